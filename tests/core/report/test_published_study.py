import random

import pytest

from core.cross_dataset.cells import Cell
from core.cross_dataset.study import Study
from core.report.published_study import verdicts_table

DATASETS = ("cnndm", "xsum", "pubmed")


def study(gain, failed=()):
    """A pointer that adds `gain` to every cell, beside a network that `failed` on some sets."""
    chance, ids = random.Random(0), list(map(str, range(50)))
    cells = [
        Cell(
            system=system,
            train=train,
            test=test,
            ids=ids,
            scores={"rouge1": [mean + chance.choice((-1, 1)) * (n % 2) for n in range(50)]},
            failed_to_learn=system == "plain" and train == test and train in failed,
        )
        for system, mean in (("plain", 20), ("copier", 20 + gain))
        for train in DATASETS
        for test in DATASETS
    ]
    kinds = {"plain": {"kind": "l2l"}, "copier": {"kind": "l2l-ptr"}}
    return Study(datasets=DATASETS, systems=tuple(kinds), settings={"systems": kinds}, _cells=cells)


@pytest.mark.parametrize(
    ("gain", "verdict"),
    [(3, "Holds"), (-3, "Does not hold"), (0, "Undecided: our gap may be chance")],
)
def test_a_verdict_follows_the_side_of_our_interval(gain, verdict):
    _, (stiffness, _) = verdicts_table(study(gain))
    assert stiffness[:4] == ["A pointer (L2L_ptr minus L2L)", "stiffness", "3", "3.9"]
    assert stiffness[-1] == verdict


def test_only_rows_from_which_both_systems_learned_count():
    _, (stiffness, _) = verdicts_table(study(3, failed=["pubmed"]))
    assert (stiffness[2], stiffness[3], stiffness[-1]) == ("2", "2.4", "Holds")
    _, lines = verdicts_table(study(3, failed=["pubmed", "xsum"]))
    assert {(line[-2], line[-1]) for line in lines} == {
        ("n/a", "Undecided: too little was learned")
    }
