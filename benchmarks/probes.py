"""The tagger's F1, how many test targets get each probe, and how many probes are sound.

A first run writes a shuffled sample of probes. A reader gives each id `sound`: true if the probe is
fluent, on topic and rightly labelled. A second run, with --labels, counts them.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import core
from benchmarks.report import ratio_of_sums, save_report
from core.console import prepare_process
from core.data.export import export_rows
from core.data.journal import read_journal
from core.metrics.intervals import percentage
from core.probe.aspects import OPPOSITE
from core.probe.checks import AWKWARD, UNSURE
from core.probe.generation import completed_aspects
from core.probe.reading import aspects_by_sentence, read_targets
from core.runs.rows import ResultRow

_JUDGED = {"products": 60, "hotels_and_apps": 30}
_PRODUCT_TARGETS = 600
_OWN_REVIEWS = Path(__file__).parent / "hotels_and_apps.txt"


def f1(found: Sequence[Set[Any]], gold: Sequence[Set[Any]]) -> dict[str, float]:
    """Of exact matches, with a bootstrap over the sentences."""
    pairs = list(zip(found, gold, strict=True))
    hits, sizes = [200 * len(a & b) for a, b in pairs], [len(a) + len(b) for a, b in pairs]
    return {**ratio_of_sums(hits, sizes), "n": len(pairs)}


def tagger_scores(path: Path, opinions_path: Path, tagger: str) -> dict[str, Any]:
    gold = aspects_by_sentence(read_targets(path))
    found = completed_aspects(dict.fromkeys(gold, ()), tagger, "auto")
    paired = aspects_by_sentence(read_targets(opinions_path))
    bare = {text: [replace(a, opinions=None) for a in own] for text, own in paired.items()}
    filled = completed_aspects(bare, tagger, "auto")
    measures = {
        "aspects": (found, gold, lambda a: [a.span]),
        "aspects_with_polarity": (found, gold, lambda a: [(a.span, a.polarity)]),
        "opinions_of_given_aspects": (
            {
                s: [a for a in own if a.span in {g.span for g in bare[s]}]
                for s, own in filled.items()
            },
            paired,
            lambda a: [(a.span, opinion) for opinion in a.opinion_spans],
        ),
    }
    return {
        name: f1(
            *([{i for a in side[s] for i in items(a)} for s in truth] for side in (ours, truth))
        )
        for name, (ours, truth, items) in measures.items()
    }


def coverage(rows: Sequence[ResultRow]) -> dict[str, Any]:
    polar = [r for r in rows if r["strategy"] == "original" and r["polarity"] in OPPOSITE]
    shares = {
        s: [s not in row["skipped"] for row in polar] for s in ("revtgt", "revnon", "adddiff")
    }
    shares["revtgt_unchecked"] = [
        row["skipped"].get("revtgt") in (None, UNSURE, AWKWARD) for row in polar
    ]
    return {name: asdict(percentage(hits)) for name, hits in shares.items()}


def to_judge(rows: Sequence[ResultRow], group: str, seed: int) -> list[dict[str, Any]]:
    originals = {row["source_id"]: row for row in rows if row["strategy"] == "original"}
    probes = [row for row in rows if row["strategy"] != "original"]
    return [
        {
            "id": f"{group}:{row['id']}",
            "original": originals[row["source_id"]]["sentence"],
            **{name: row[name] for name in ("strategy", "sentence", "term", "polarity")},
        }
        for row in random.Random(seed).sample(probes, _JUDGED[group])
    ]


def count_sound(sample: Path, labels: Path) -> None:
    sound = {row["id"]: row["sound"] is True for row in read_journal(labels)}
    groups = defaultdict(list)
    for row in read_journal(sample):
        group = row["id"].partition(":")[0]
        kind = "adddiff" if row["strategy"] == "adddiff" else "reversals"
        for name in (group, f"{group}: {kind}"):
            groups[name].append(sound[row["id"]])
    save_report("probe_validity", {k: asdict(percentage(groups[k])) for k in sorted(groups)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with rest/, laptop/ and products/")
    parser.add_argument("--tagger", default="tagger")
    parser.add_argument("--sample", type=Path, default=Path("runs/probes.jsonl"))
    parser.add_argument("--labels", type=Path, help="JSON lines of id and sound")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    arguments = parser.parse_args()
    if arguments.labels:
        count_sound(arguments.sample, arguments.labels)
        return
    prepare_process()
    options = core.ProbeOptions(tagger=arguments.tagger)
    products = arguments.data / "products" / "test.jsonl.gz"
    made = {
        "products": core.generate_probes(products, options=options, sample=_PRODUCT_TARGETS),
        "hotels_and_apps": core.generate_probes(_OWN_REVIEWS, options=options),
    }
    drawn = [row for group, rows in made.items() for row in to_judge(rows, group, arguments.seed)]
    export_rows(random.Random(arguments.seed).sample(drawn, len(drawn)), arguments.sample)
    figures = {group: {"coverage": coverage(rows)} for group, rows in made.items()}
    for domain, name in (("restaurant", "rest"), ("laptop", "laptop")):
        test = arguments.data / name / "test.json"
        figures[domain] = {
            "f1": tagger_scores(test, test.with_name("test_opinions.json"), arguments.tagger),
            "coverage": coverage(core.generate_probes(test, options=options)),
        }
    save_report("probes", figures)


if __name__ == "__main__":
    main()
