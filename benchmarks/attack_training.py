"""What training on an attack's examples gains: two victims' results on the same rows, paired."""

import argparse
from pathlib import Path

from benchmarks.report import ratio_of_sums, save_report
from core.attack.report import build_report
from core.data.journal import read_journal
from core.metrics.intervals import paired_percentage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path, help="what `summlab attack` wrote")
    parser.add_argument("after", type=Path, help="the same, for the victim that trained on them")
    parser.add_argument("--name", default="attack_training", help="the figures go to NAME.json")
    arguments = parser.parse_args()
    before, after = read_journal(arguments.before), read_journal(arguments.after)
    if [row["input_digest"] for row in before] != [row["input_digest"] for row in after]:
        parser.error("The two files are not attacks on the same rows.")
    pairs = [(a["status"], b["status"]) for a, b in zip(before, after, strict=True)]
    valid = [pair for pair in pairs if "invalid" not in pair]
    # Only rows that both get right, so that a new mistake does not pass for a flip avoided.
    flips = [(a == "success", b == "success") for a, b in valid if "skipped" not in (a, b)]
    gains = [100 * ((a == "skipped") - (b == "skipped")) for a, b in valid]
    figures = {
        # A signature holds the path of the run's folder.
        **{
            name: {k: v for k, v in build_report(rows).to_dict().items() if k != "signature"}
            for name, rows in (("before", before), ("after", after))
        },
        "fewer_flips_in_points": paired_percentage([100 * (a - b) for a, b in flips]).to_dict(),
        "share_of_flips_left": ratio_of_sums([b for _, b in flips], [a for a, _ in flips]),
        "clean_accuracy_gain": paired_percentage(gains).to_dict(),
    }
    save_report(arguments.name, figures)


if __name__ == "__main__":
    main()
