"""Time `summlab compare` on many ready-made summaries, with ROUGE and the report."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.report import save_report
from core.data.journal import write_journal
from core.data.records import read_records
from core.text.spans import sentences

_ROOT = Path(__file__).parents[1]
_SYSTEMS = ("first", "second")
_CHECKS = """
short = { require = "words<=80" }
no_address = { forbid = '\\S+@\\S+' }
has_stop = { contains = '[.!?]' }
"""


def write_rows(data: str, count: int, path: Path) -> None:
    """Repeat the documents, with three sentences drawn anew as each summary, so none is cached."""
    chance = random.Random(0)
    articles = [(r, sentences(r.document or "")) for r in read_records(data) if not r.problem]
    rows = (
        {
            "id": number,
            "document": f"{record.document} ({number})",
            "reference": f"{record.reference} ({number})",
            **{system: " ".join(chance.choices(parts, k=3)) for system in _SYSTEMS},
        }
        for number, (record, parts) in enumerate(islice(cycle(articles), count))
    )
    write_journal(path, rows)


def measure(checkout: Path, source: Path, out: Path, *more_flags: str) -> dict[str, float]:
    """Run the command of one checkout in a new process, and return what it took."""
    flags = ["--metrics=rouge", f"--out={out}", *(f"--predictions={s}" for s in _SYSTEMS)]
    command = [sys.executable, "-m", "summlab", "compare", str(source), *flags, *more_flags]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=checkout, env=environment, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"The command failed in {checkout}.")
    return {
        "seconds": time.perf_counter() - began,
        "processor_seconds": usage.ru_utime + usage.ru_stime,
        "peak_gb": usage.ru_maxrss * 1024 / 1e9,
        "report_mb": (out / "report.html").stat().st_size / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="Documents with references.")
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--against", type=Path, help="Also time this checkout, and a test suite.")
    arguments, figures = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source, checks = folder / "rows.jsonl", folder / "checks.toml"
        checks.write_text(_CHECKS)
        for count in arguments.rows:
            write_rows(arguments.data, count, source)
            figures[str(count)] = measure(_ROOT, source, folder / str(count))
            if arguments.against:
                suite = f"--checks={checks}", f"--baseline={folder / str(count)}"
                figures[f"{count}, as a suite"] = measure(
                    _ROOT, source, folder / f"s{count}", *suite
                )
                other = measure(arguments.against, source, folder / f"o{count}")
                figures[f"{count}, other checkout"] = other
    save_report("compare_speed" if arguments.against else "compare_scaling", figures)


if __name__ == "__main__":
    main()
