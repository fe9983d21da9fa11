"""The whole `summarize` command on 100 documents, against a mock that takes a second a reply."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.mock_endpoint import MockEndpoint
from benchmarks.report import save_report
from core.data.journal import read_journal, write_journal
from demo.inputs import summary_examples

_DOCUMENTS = 100


def _slow_reply(_prompt: str) -> str:
    time.sleep(1)
    return "A summary."


def main() -> None:
    server, examples = MockEndpoint(_slow_reply), summary_examples()
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "documents.jsonl"), Path(folder, "summaries.jsonl")
        write_journal(source, (examples[number % len(examples)] for number in range(_DOCUMENTS)))
        flags = [f"--model=openai:mock@{server.url}", f"--out={out}"]
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "summlab", "summarize", source, *flags], check=True)
        seconds, rows = time.perf_counter() - began, len(read_journal(out))
    server.close()
    save_report("endpoint", {"rows": rows, "requests": len(server.requests), "seconds": seconds})


if __name__ == "__main__":
    main()
