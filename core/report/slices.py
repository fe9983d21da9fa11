"""Dividing a run's rows into groups, by length and by the user's own columns."""

from collections.abc import Sequence

import numpy as np

from core.data.records import cell_text
from core.runs.run import Run

LENGTH = "Document length in words"
MOST_GROUPS = 12  # values in a column that the rows can be sliced by

_LONGEST_GROUP_NAME = 80
_NO_VALUE = "(empty)"

Slices = dict[str, dict[str, list[int]]]


def run_slices(run: Run) -> Slices:
    """Return the indices of each group's rows, for each column that has a few groups."""
    lengths = [str(len((row.get("document") or "").split()) or "") for row in run.inputs]
    found = {LENGTH: slice_groups(lengths, as_numbers=True)}
    found[LENGTH].pop(_NO_VALUE, None)
    for name in run.columns:
        cells = [cell_text(row.get(name)) or "" for row in run.inputs]
        is_short = max(map(len, cells)) <= _LONGEST_GROUP_NAME
        if is_short and len(groups := slice_groups(cells)) < len(cells):
            found[name] = groups
    return {name: groups for name, groups in found.items() if len(groups) > 1}


def slice_groups(cells: Sequence[str], as_numbers: bool = False) -> dict[str, list[int]]:
    """Return the cells' indices by value. Many numbers go in thirds; many texts give {}."""
    labels, distinct = [cell.strip() for cell in cells], {cell.strip() for cell in cells} - {""}
    order = sorted(distinct)
    if as_numbers or len(distinct) > MOST_GROUPS:
        try:
            numbers = np.array([float(label or "nan") for label in labels])
        except ValueError:
            return {}
        known = numbers[np.isfinite(numbers)]
        cuts = np.quantile(known, [1 / 3, 2 / 3]) if len(known) else known
        thirds = np.where(np.isfinite(numbers), np.searchsorted(cuts, numbers), -1)
        names = {
            third: " to ".join(dict.fromkeys(f"{end:,.10g}" for end in (part.min(), part.max())))
            for third in range(3)
            if len(part := numbers[thirds == third])
        }
        labels, order = [names.get(third, "") for third in thirds], list(names.values())
    groups = {name: [n for n, label in enumerate(labels) if label == name] for name in [*order, ""]}
    return {name or _NO_VALUE: indices for name, indices in groups.items() if indices}
