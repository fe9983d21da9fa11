"""Opening a study: the shipped one, a run's, or a user's table.

A study's own file has a first row that describes it, and then one row a cell.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from importlib import resources
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from core.cross_dataset.cells import REFERENCES, Cell, draw_documents
from core.cross_dataset.layout import HEADER_NAMES, TableLayout
from core.cross_dataset.study import CEILING, FAILED_TO_LEARN, Study
from core.cross_dataset.user_tables import table_cells
from core.data.journal import read_journal
from core.data.reader import DataSource, announce, read_table
from core.errors import InputError, StopCheck, first_line, stoppable
from core.metrics.registry import ScoreOptions
from core.runs.migrations import is_current
from core.runs.rows import FORMAT
from core.settings import with_seed

_MOST_DATASETS = 40
_MOST_CELLS = 100_000  # over all systems and measures, missing ones too
_SHIPPED = resources.files("assets") / "results"
_CELLS = TypeAdapter(list[Cell], config=ConfigDict(coerce_numbers_to_str=True))

RESULTS_FILE = "results.jsonl"
MARK = "summlab_study"  # the first row's key, whose value is the format


def load_study(
    source: DataSource | None = None,
    *,
    metrics: str | Sequence[str] | None = None,
    options: ScoreOptions | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int | None = None,
    columns: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
    should_stop: StopCheck | None = None,
) -> Study:
    """Open cross-dataset results, as `summlab matrix` does.

    Args:
        source: A study's folder or results file, or a table of scores or summaries. Default: ours.
        metrics: What to score a table of summaries by, with `options`, as in `score`.
        sample: Use so many documents of each test set, the same ones in all its cells.
        seed: Replaces that of `options`, which draws the sample and the bootstrap.
        columns: The table's names for its columns, such as {"train": "source domain"}.

    Raises:
        InputError: The table cannot be read as a study.
    """
    options = with_seed(options or ScoreOptions(), seed)
    if is_ours := source is None:
        source = str(_SHIPPED / "cross_dataset.jsonl")
    elif isinstance(source, str | Path) and Path(source).expanduser().is_dir():
        source = Path(source) / RESULTS_FILE
    most = None if limit is None else limit + 1  # a stored study's first row is its header
    expected = [*HEADER_NAMES, *filter(None, (columns or {}).values())]
    table = read_table(source, limit=most, encoding=encoding, expected_columns=expected)
    if MARK in table.rows[0].values:
        study = stored_study([row.values for row in table.rows], table.name, options.seed)
        if is_ours:
            study = _with_networks(study)
            study = replace(study, _cells=study._cells[:limit])
    else:
        layout = TableLayout(table.first(limit), columns, must_score=bool(metrics))
        announce(layout.description)
        with stoppable(should_stop):
            study = _table_study(layout, metrics, options, sample)
    if sample is not None:
        documents = [(cell.test, name) for cell in study._cells for name in cell.ids]
        if not documents:
            raise InputError(f"{table.name} has no scores of single documents to sample.")
        drawn = draw_documents(documents, sample, options.seed)
        study = replace(study, _cells=[cell.only(drawn) for cell in study._cells])
    begun = {cell.system for cell in study._cells}
    if waiting := [system for system in study.systems if system not in begun]:
        systems = tuple(system for system in study.systems if system in begun)
        note = f"Not yet run: {', '.join(waiting)}."
        study = replace(study, systems=systems, notes=(*study.notes, note))
    _check_size(study, table.name)
    is_unfinished = table.promised_rows is not None or bool(waiting and limit is None)
    return replace(
        study, notes=(*study.notes, *_coverage_notes(study)), is_unfinished=is_unfinished
    )


def _with_networks(study: Study) -> Study:
    """Add our second run, of the small networks. It has the same test documents as the first."""
    path = Path(str(_SHIPPED / "cross_dataset_networks.jsonl"))
    networks = stored_study(read_journal(path), path.name, study.seed)
    described = {**networks.settings["systems"], **study.settings["systems"]}
    rows = networks.settings["network_rows"]
    return replace(
        study,
        systems=(*networks.systems, *study.systems),
        settings={**study.settings, "network_rows": rows, "systems": described},
        notes=tuple(dict.fromkeys((*study.notes, *networks.notes))),
        _cells=[*study._cells, *(cell for cell in networks._cells if cell.system != REFERENCES)],
    )


def _table_study(
    layout: TableLayout,
    metrics: str | Sequence[str] | None,
    options: ScoreOptions,
    sample: int | None,
) -> Study:
    """Return the study in a user's table, without its rows of differences."""
    cells = table_cells(layout, metrics, replace(options, faithfulness_baseline=False), sample)
    named = dict.fromkeys(cell.system for cell in cells if cell.system != REFERENCES)
    differences = [s for s in named if " minus " in s and set(s.split(" minus ")) <= named.keys()]
    remarks = {
        (layout.text(row, "system"), layout.text(row, "train"), remark)
        for row in layout.table.rows
        if (remark := row.values.get("remark")) in (CEILING, FAILED_TO_LEARN)
    }
    cells = [
        replace(cell, failed_to_learn=(cell.system, cell.train, FAILED_TO_LEARN) in remarks)
        for cell in cells
        if cell.system not in differences
    ]
    systems = tuple(system for system in named if system not in differences)
    marked = {system for system, _, remark in remarks if remark == CEILING}
    return Study(
        datasets=tuple(dict.fromkeys(name for c in cells for name in (c.train, c.test) if name)),
        systems=systems,
        ceilings=tuple(s for s in systems if s in marked or "oracle" in s.casefold()),
        notes=tuple(f"“{name}” is a difference, and is left out." for name in differences),
        seed=options.seed,
        _has_given_scores=not layout.texts,
        _cells=cells,
    )


def _check_size(study: Study, name: str) -> None:
    if not (study.systems and study.datasets and study.measures):
        raise InputError(f"{name} has no scores yet.")
    if len(study.datasets) > _MOST_DATASETS:
        raise InputError(
            f"{name} has {len(study.datasets)} data sets; the limit is {_MOST_DATASETS}."
        )
    if len(study.systems) * len(study.measures) * len(study.datasets) ** 2 > _MOST_CELLS:
        raise InputError(f"{name}'s matrices have more than {_MOST_CELLS:,} cells in all.")


def _coverage_notes(study: Study) -> list[str]:
    """Return a note on each system that lacks cells, and each measure that has negative scores."""
    scored = {cell.key for cell in study._cells if any(map(_has_value, cell.scores.values()))}
    notes = []
    for system in study.systems:
        missing = sum(
            not {(system, train, test), (system, None, test)} & scored
            for train in study.datasets
            for test in study.datasets
        )
        if missing:
            notes.append(
                f"{system} lacks {missing} of {len(study.datasets) ** 2} cells. It has a stiffness "
                "and a stableness only on data sets among which it lacks none."
            )
    negative = [measure for measure in study.measures if not study.has_ratios(measure)]
    return notes + [
        f"{measure} has negative scores, so it has no stableness, and its normalised cells are "
        "gaps to the in-dataset cell."
        for measure in negative
    ]


def _has_value(scores: Sequence[float | None]) -> bool:
    return any(score is not None for score in scores)


def header_row(
    datasets: Sequence[str],
    systems: Sequence[str],
    ceilings: Sequence[str],
    settings: Mapping[str, Any],
    notes: Sequence[str],
) -> dict[str, Any]:
    """Return the first row of a results file, which describes the study."""
    names = {"datasets": datasets, "systems": systems, "ceilings": ceilings, "notes": notes}
    return {
        MARK: FORMAT,
        **{key: list(items) for key, items in names.items()},
        "settings": settings,
    }


def cell_row(cell: Cell, key: str, signatures: Sequence[str]) -> dict[str, Any]:
    """Return a cell as a results file holds it. `key` is a digest of all that it depends on."""
    rounded = {m: [v and round(v, 3) for v in values] for m, values in cell.scores.items()}
    return {**asdict(cell), "scores": rounded, "key": key, "signatures": list(signatures)}


def stored_study(rows: Sequence[Mapping[str, Any]], name: str, seed: int) -> Study:
    """Return the study in a results file's rows. `name` is the file's, for errors."""
    header, *cells = rows
    is_current(header[MARK], name)  # Format 1 differs only in the keys, which are not read here.
    try:
        names = {
            k: tuple(map(str, header[k])) for k in ("datasets", "systems", "ceilings", "notes")
        }
        settings = dict(header["settings"])
        return Study(**names, settings=settings, seed=seed, _cells=_CELLS.validate_python(cells))  # type: ignore[arg-type]
    except ValidationError as error:
        number, field = error.errors()[0]["loc"][:2]
        raise InputError(f"{name} is damaged, at {field!r} of cell {int(number) + 1}.") from error
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{name} is damaged, at {first_line(error)}.") from error
