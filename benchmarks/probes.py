"""How many test targets get each probe, how many probes are sound, and the tagger's F1.

A first run writes a shuffled sample of probes. A reader gives each id `sound`: true if the probe is
fluent, on topic and rightly labelled. A second run, with --labels, counts them.
"""

import argparse
import random
import time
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
from core.probe.generation import completed_aspects
from core.probe.reading import aspects_by_sentence, read_targets
from core.runs.rows import ResultRow

_JUDGED = 60  # probes of the products, and as many of the other fields
_TARGETS = {"products": 50}  # The other fields are probed whole.
# Driving schools, removals, campsites and photographers, which our lists and the tagger never saw.
_OTHER_FIELDS = Path(__file__).parent / "written" / "other_fields.txt"


def f1(found: Sequence[Set[Any]], gold: Sequence[Set[Any]]) -> dict[str, float]:
    """Of exact matches, with a bootstrap over the sentences."""
    pairs = list(zip(found, gold, strict=True))
    hits, sizes = [200 * len(a & b) for a, b in pairs], [len(a) + len(b) for a, b in pairs]
    return {**ratio_of_sums(hits, sizes), "n": len(pairs)}


def tagger_scores(path: Path, opinions_path: Path, tagger: str) -> dict[str, Any]:
    gold = aspects_by_sentence(read_targets(path))
    found = completed_aspects(dict.fromkeys(gold, ()), tagger, "auto")
    paired = aspects_by_sentence(read_targets(opinions_path))
    bare = {text: [replace(a, opinions=None) for a in aspects] for text, aspects in paired.items()}
    filled = completed_aspects(bare, tagger, "auto")
    measures = {
        "aspects": (found, gold, lambda a: [a.span]),
        "aspects_with_polarity": (found, gold, lambda a: [(a.span, a.polarity)]),
        "opinions_of_given_aspects": (
            {
                s: [a for a in aspects if a.span in {g.span for g in bare[s]}]
                for s, aspects in filled.items()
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
        for row in random.Random(seed).sample(probes, _JUDGED)
    ]


def count_sound(sample: Path, labels: Path) -> dict[str, Any]:
    sound = {row["id"]: row["sound"] is True for row in read_journal(labels)}
    groups = defaultdict(list)
    for row in read_journal(sample):
        group = row["id"].partition(":")[0]
        kind = "adddiff" if row["strategy"] == "adddiff" else "reversals"
        for name in (group, f"{group}: {kind}"):
            groups[name].append(sound[row["id"]])
    return {name: asdict(percentage(groups[name])) for name in sorted(groups)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with rest/, laptop/ and products/")
    parser.add_argument("--tagger", default="tagger")
    parser.add_argument("--sample", type=Path, default=Path("runs/probes.jsonl"))
    parser.add_argument("--labels", type=Path, help="JSON lines of id and sound")
    parser.add_argument("--writer", help="the figures go to probes_writer.json")
    parser.add_argument("--f1", action="store_true", help="measure the tagger instead")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    arguments = parser.parse_args()
    suffix = "_writer" if arguments.writer else ""
    if arguments.labels:
        save_report(f"probe_validity{suffix}", count_sound(arguments.sample, arguments.labels))
        return
    prepare_process()
    if arguments.f1:
        tests = {d: arguments.data / d / "test.json" for d in ("rest", "laptop")}
        scores = {
            name: tagger_scores(test, test.with_name("test_opinions.json"), arguments.tagger)
            for name, test in tests.items()
        }
        save_report("tagger", scores)
        return
    options = core.ProbeOptions(tagger=arguments.tagger, writer=arguments.writer)
    began = time.process_time()
    sources = {
        "products": arguments.data / "products" / "test.jsonl.gz",
        "other_fields": _OTHER_FIELDS,
    }
    made = {
        group: core.generate_probes(
            source, options=options, sample=_TARGETS.get(group), seed=arguments.seed
        )
        for group, source in sources.items()
    }
    drawn = [row for group in made for row in to_judge(made[group], group, arguments.seed)]
    export_rows(random.Random(arguments.seed).sample(drawn, len(drawn)), arguments.sample)
    figures: dict[str, Any] = {group: coverage(rows) for group, rows in made.items()}
    targets = sum(row["strategy"] == "original" for rows in made.values() for row in rows)
    figures["processor_seconds_a_target"] = (time.process_time() - began) / targets
    save_report(f"probes{suffix}", figures)


if __name__ == "__main__":
    main()
