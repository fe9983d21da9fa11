"""Count the English rows that are taken for another language, in the test files below FOLDER.

Some rows of those files really are in another language, so each row that is counted is printed.
"""

import argparse
from dataclasses import asdict
from pathlib import Path

from benchmarks.report import save_report
from core.data.reader import read_table
from core.metrics.intervals import percentage
from core.text.language import ENGLISH, language_of

FILES = (
    "summarization/*/test.jsonl.gz",
    "classification/*/attack.jsonl.gz",
    "absa/products/test.jsonl.gz",
    "factuality/*.jsonl.gz",
    "substitutes/swords_test.jsonl.gz",
    "published/*.jsonl.gz",
)
COLUMNS = ("document", "summary", "claim", "text", "text_pair", "sentence", "prediction")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    counted: dict[str, list[bool]] = {}
    for path in (path for pattern in FILES for path in sorted(folder.glob(pattern))):
        rows = counted[path.relative_to(folder).as_posix()] = []
        for row in read_table(path).rows:
            texts = [row.values.get(column) or "" for column in COLUMNS]
            foreign = [text for text in texts if language_of(text) != ENGLISH]
            rows.append(bool(foreign))
            if foreign:
                print(language_of(foreign[0]), ascii(foreign[0][:80]))
    figures = {
        "percent_not_english": asdict(
            percentage([row for rows in counted.values() for row in rows])
        ),
        "files": {
            name: {"not_english": sum(rows), "n": len(rows)} for name, rows in counted.items()
        },
    }
    save_report("language", figures, ["pycld2"])


if __name__ == "__main__":
    main()
