"""Score labelled claims with the check of another checkout, to set it beside today's.

    PYTHONPATH=CHECKOUT python benchmarks/faithfulness_release.py DATA/test/SET.jsonl OLD/SET.jsonl

It uses only what every release has. Run it again to resume.
"""

import json
import sys
from pathlib import Path

import core


def main() -> None:
    claims, out = map(Path, sys.argv[1:])
    done = len(out.read_text().splitlines()) if out.exists() else 0
    with claims.open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    with out.open("a") as file:
        for row in rows[done:]:
            found = core.check_faithfulness(row["claim"], row["document"])
            supports = [sentence.support for sentence in found.sentences]
            result = {"id": row["id"], "supports": supports, "signature": found.signature}
            print(json.dumps(result), file=file, flush=True)


if __name__ == "__main__":
    main()
