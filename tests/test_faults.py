"""Real processes that are killed, run out of room, or find no Hub."""

import os
import resource
import socket
import subprocess
import sys
import time

import pytest

from core.data.journal import read_journal, unfinished_marker
from demo.cli import main
from tests.tiny_models import invented_rows

SUMMLAB = [sys.executable, "-c", "from demo.cli import main; main()"]


def test_a_killed_command_keeps_its_rows_and_resumes(write_rows, tmp_path, run):
    out = tmp_path / "out.jsonl"
    arguments = ["summarize", write_rows(invented_rows(3000)), "--model=lead", "--out", out]
    with subprocess.Popen([*SUMMLAB, *arguments]) as process:
        while process.poll() is None and not read_journal(out):
            time.sleep(0.002)
        process.kill()
    kept = read_journal(out)
    assert kept
    assert unfinished_marker(out).exists() or len(kept) == 3000
    assert run(main, *arguments).status == 0
    rows = read_journal(out)
    assert (len(rows), rows[: len(kept)], unfinished_marker(out).exists()) == (3000, kept, False)


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_a_full_disk_gets_one_line_and_leaves_nothing_that_looks_whole(
    write_rows, tmp_path, run, name
):
    out = tmp_path / name
    arguments = ["summarize", write_rows(invented_rows(40)), "--model=lead", "--out", out]
    stopped = subprocess.run(
        [*SUMMLAB, *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
        capture_output=True,
        text=True,
    )
    assert (stopped.returncode, stopped.stderr.count("\n")) == (2, 1)
    assert unfinished_marker(out).exists() or not out.exists()
    assert "rows are already in" in run(main, *arguments).err
    assert "r39" in out.read_text()


def test_no_network_gets_one_sentence_without_a_wait(write_rows, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and never listening
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_HOME": str(tmp_path),
        }
        # The Hub's client sleeps longer after each of its retries.
        impatient = f"import time, sys; time.sleep = lambda s: s > 1 and sys.exit(9); {SUMMLAB[-1]}"
        result = subprocess.run(
            [*SUMMLAB[:-1], impatient, "summarize", write_rows(invented_rows(1)), "--model=bart"],
            env=os.environ | hub,
            capture_output=True,
            text=True,
        )
    assert (result.returncode, result.stderr.count("\n")) == (3, 1)
    assert "the Hub is unreachable" in result.stderr


@pytest.mark.parametrize(("policy", "spins"), [({}, "3000"), ({"OMP_WAIT_POLICY": "active"}, "")])
def test_threads_spin_briefly_unless_the_user_chose_how_they_wait(policy, spins):
    code = (
        "import os, sys, demo.cli, demo.page, core.console; core.console.prepare_process();"
        "assert 'torch' not in sys.modules; print(os.environ.get('GOMP_SPINCOUNT', ''))"
    )
    inherited = {k: v for k, v in os.environ.items() if k not in ("GOMP_SPINCOUNT", *policy)}
    found = subprocess.check_output([sys.executable, "-c", code], env=inherited | policy, text=True)
    assert found.strip() == spins
