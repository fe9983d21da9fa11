"""How many of each attack's successes are valid, to a reader who is not told the attack.

Without --labels it writes the shuffled pairs. The reader gives each id `valid`: true if the edited
text keeps the meaning and the label, and a person could have written it.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

from benchmarks.report import save_report
from core.data.export import export_rows
from core.data.journal import read_journal
from core.metrics.intervals import percentage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="what `summlab attack` wrote")
    parser.add_argument("--pairs", type=Path, default=Path("runs/attacks/pairs.jsonl"))
    parser.add_argument("--labels", type=Path, help="JSON lines of id and valid")
    parser.add_argument("--name", default="attack_validity", help="of the figures' file")
    parser.add_argument("--sample", type=int, default=50, help="successes of each file")
    arguments = parser.parse_args()
    chance, drawn = random.Random(0), []
    for path in arguments.results:
        won = [row for row in read_journal(path) if row["status"] == "success"]
        drawn += [(path.stem, row) for row in chance.sample(won, min(arguments.sample, len(won)))]
    chance.shuffle(drawn)
    if arguments.labels is None:
        pairs = [
            {"id": n, "original": row["text"], "edited": row["adversarial"], "label": row["label"]}
            for n, (_, row) in enumerate(drawn)
        ]
        export_rows(pairs, arguments.pairs)
        return
    valid = {int(row["id"]): row["valid"] is True for row in read_journal(arguments.labels)}
    verdicts: dict[str, list[tuple[str, bool]]] = defaultdict(list)
    for number, (name, row) in enumerate(drawn):
        for group in (name, *(f"{name}: {k}" for k in {edit["kind"] for edit in row["edits"]})):
            verdicts[group].append((row["id"], valid[number]))
    figures = {
        group: {
            **percentage([is_valid for _, is_valid in found]).to_dict(),
            "invalid": " ".join(sorted(str(row) for row, is_valid in found if not is_valid)),
        }
        for group, found in sorted(verdicts.items())
    }
    save_report(arguments.name, figures)


if __name__ == "__main__":
    main()
