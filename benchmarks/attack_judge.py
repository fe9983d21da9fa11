"""The judge's precision on rated substitutes, such as Swords' (Lee et al., 2021).

It sees those that an attack would put to it and that people rated. One is good if more than half
of them would use it, and conceivable if any would. Intervals resample the words.
"""

import argparse
from collections import defaultdict

from benchmarks.report import ratio_of_sums, save_report
from core.attack.transformations import LOWEST_JUDGED_FIT, NEIGHBOURS
from core.console import prepare_process
from core.models.hardware import exact_hardware
from core.models.names import weights_of
from core.models.substitute_judge import load_substitute_judge
from core.text.lexicon import load_lexicon
from training.substitutes.rows import read_targets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--judge", default="substitutes")
    arguments = parser.parse_args()
    prepare_process()
    judge = load_substitute_judge(
        weights_of(arguments.judge, "substitute_judge"), exact_hardware("cpu")
    )
    lexicon, targets = load_lexicon(), read_targets(arguments.data)
    shares: dict[str, list[list[float]]] = defaultdict(list)  # by who chose them, for each word
    for text, word, rated, _ in targets:
        old = word.of(text).lower()
        synonyms = set().union(*lexicon.synonyms(old).values())
        near = synonyms.union(judge.neighbours(old, NEIGHBOURS))
        offered = [new for new in rated if new.lower() in near]
        fits = zip(offered, judge.fits(text, word, offered), strict=True)
        for name, chosen in {
            "wordnet": [new for new in offered if new.lower() in synonyms],
            "with_neighbours": offered,
            "judged": [new for new, fit in fits if fit >= LOWEST_JUDGED_FIT],
        }.items():
            shares[name].append([rated[new] for new in chosen])

    def above(name: str, bar: float) -> list[int]:
        return [sum(share > bar for share in found) for found in shares[name]]

    figures = {
        name: {
            "substitutes": sum(above(name, -1)),
            "good": ratio_of_sums(above(name, 0.5), above(name, -1)),
            "conceivable": ratio_of_sums(above(name, 0), above(name, -1)),
            "recall": ratio_of_sums(above(name, 0.5), above("with_neighbours", 0.5)),
        }
        for name in shares
    }
    save_report("attack_judge", {"words": len(targets), "bar": LOWEST_JUDGED_FIT, **figures})


if __name__ == "__main__":
    main()
