"""Filling a study's cells, and keeping them in its results file."""

import logging
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from filelock import FileLock

from core.console import progress_bar
from core.cross_dataset.cells import REFERENCES, Cell, CellKey, by_measure
from core.cross_dataset.loading import MARK, RESULTS_FILE, cell_row, header_row
from core.data.journal import (
    read_journal,
    write_journal,
)
from core.errors import InputError
from core.models.names import resolve
from core.runs.migrations import is_current, upgrade_study_cells
from core.runs.rows import ResultRow
from core.runs.store import Store, locked
from training.dry_run import is_dry_run
from training.matrix.config import KINDS, SPLITS, MatrixConfig
from training.matrix.corpus import Corpus, digest
from training.matrix.judge import CellScorer, failed_to_learn
from training.matrix.systems import Systems, Writer

log = logging.getLogger(__name__)


class Runner:
    def __init__(
        self,
        config: MatrixConfig,
        corpora: Mapping[str, Corpus],
        out: Path,
        accelerator: Accelerator,
    ) -> None:
        self.config, self.corpora, self.out, self.accelerator = config, corpora, out, accelerator
        self.scorer = CellScorer(config, str(accelerator.device))
        self.systems = Systems(config, self.corpora, out, accelerator)
        self.keys = {cell_id: self._locate(cell_id)[1] for cell_id in self._cell_ids()}

    def run(
        self,
        systems: Collection[str] = (),
        training_sets: Collection[str] = (),
        overwrite: bool = False,
        resume: bool = False,
    ) -> None:
        """Fill the missing cells. Either filter leaves the other cells to another run."""
        known = (*self.config.systems, REFERENCES), self.config.datasets
        for chosen, names in zip((systems, training_sets), known, strict=True):
            for name in set(chosen) - set(names):
                raise InputError(f"The config has no {name!r}, only {', '.join(names)}.")
        self.out.mkdir(parents=True, exist_ok=True)
        filled = sorted(set(training_sets or self.corpora))
        if is_dry_run():
            self.systems.rehearse([n for n in self.config.systems if n in (systems or [n])], filled)
        with ExitStack() as locks:
            # Each data set's cells have one writer, so that runs can share them out.
            for name in filled if self.accelerator.is_main_process else ():
                locks.enter_context(locked(self.out / f"{name}.cells"))
            self._record()
            for name in self._unversioned(systems) if not resume else ():
                self._distrust(name, overwrite)
            self._fill_missing(systems, training_sets)
        log.info("`summlab matrix %s` shows the results.", self.out)

    def _fill_missing(self, systems: Collection[str], training_sets: Collection[str]) -> None:
        finished = self._finished()
        self.accelerator.wait_for_everyone()
        wanted = [
            cell_id
            for cell_id in self.keys
            if cell_id not in finished
            and (not systems or cell_id[0] in systems)
            and (not training_sets or (cell_id[1] or cell_id[2]) in training_sets)
        ]
        log.info(
            "%d of %d cells are done; %d to do now.", len(finished), len(self.keys), len(wanted)
        )
        for (name, train), cell_ids in groupby(wanted, key=lambda cell_id: cell_id[:2]):
            writer = self.systems.writer(name, train)
            for cell_id in cell_ids:
                self._record([self._fill(cell_id, writer)])

    def _unversioned(self, chosen: Collection[str]) -> Iterator[str]:
        for name, system in self.config.systems.items():
            models = filter(None, map(system.ready_model, (None, *self.corpora)))
            is_chosen = not chosen or name in chosen
            if is_chosen and not all(resolve(model, "summarizer").has_revision for model in models):
                yield name

    def _distrust(self, name: str, overwrite: bool) -> None:
        """Drop or refuse the cells of a function or an endpoint, which may have changed unseen."""
        if overwrite:
            self._record(forget=name)
        elif {p for p in self.keys if p[0] == name} <= self._finished():
            raise InputError(
                f"The cells of {name} are finished, but its model may have changed since: pass "
                "--resume to keep them, or --overwrite to make them again."
            )
        self.accelerator.wait_for_everyone()

    def _cell_ids(self) -> Iterator[CellKey]:
        yield from (CellKey(REFERENCES, None, test) for test in self.corpora)
        for train in (None, *self.corpora):
            for name, system in self.config.systems.items():
                if system.learns == bool(train) and (not system.models or train in system.models):
                    yield from (CellKey(name, train, test) for test in self.corpora)

    def _locate(self, cell_id: CellKey, version: list[str] | None = None) -> tuple[Path, str]:
        """Return the folder of a cell's summaries, and a digest of all that the cell depends on."""
        name, train, test = cell_id
        writing = digest(self.systems.key(name, train, version), self.corpora[test].test_key)
        folder = self.out / "outputs" / name / f"{train or 'any'}-{test}-{writing}"
        return folder, digest(writing, self.scorer.key)

    def _fill(self, cell_id: CellKey, writer: Writer) -> dict[str, Any]:
        name, train, test = cell_id
        documents, title = self.corpora[test].test, f"{name}, {train or 'untrained'}, on {test}"
        folder, key = self._locate(cell_id)

        def write(numbers: Sequence[int]) -> list[dict[str, Any]]:
            batch = [documents[number] for number in numbers]
            pairs = zip(batch, writer.write(batch), strict=True)
            return [{"id": document.id, "prediction": text} for document, text in pairs]

        def measure(numbers: Sequence[int]) -> list[dict[str, Any]]:
            return [
                self.scorer.measure(n, written[n]["prediction"], documents[n], name == REFERENCES)
                for n in numbers
            ]

        written = self._cached(folder, len(documents), write, title)
        scores = self._cached(
            folder / f"scores-{self.scorer.key}", len(documents), measure, "Scoring"
        )
        log.info("Done: %s.", title)
        # Numbered, since a data set's own ids may repeat.
        ids = [str(number) for number in range(len(documents))]
        cell = Cell(system=name, train=train, test=test, scores=by_measure(scores), ids=ids)
        if train == test and KINDS[self.config.systems[name].kind].from_scratch:
            summaries = [row["prediction"] for row in written]
            cell = replace(cell, failed_to_learn=failed_to_learn(summaries, documents))
        if self.config.keep_examples and name != REFERENCES:
            texts = (
                {"prediction": row["prediction"], "reference": d.reference, "document": d.opening}
                for row, d in zip(written, documents, strict=True)
            )
            cell = cell.with_examples(dict(zip(ids, texts, strict=True)))
        return cell_row(cell, key, [writer.signature, *self.scorer.signatures])

    def _cached(self, folder: Path, count: int, work: Any, title: str) -> list[dict[str, Any]]:
        with progress_bar(title, self.accelerator.is_main_process) as progress:
            rows = Store(folder, "row").fill(range(count), work, 10, progress, self.accelerator)
        return [{k: v for k, v in rows[number].items() if k != "row"} for number in range(count)]

    def _record(self, new: Sequence[ResultRow] = (), forget: str = "") -> None:
        """Store new cells, or drop a system's, and write today's cells as the results file.

        The store keeps the cells of other settings, which come back if those settings do.
        """
        if self.accelerator.is_main_process:
            with FileLock(self.out / f".{RESULTS_FILE}.lock"):
                store = Store(self.out / "cells.jsonl")
                # The results file may be all that was brought from another machine.
                found = {_store_key(_cell_id(c), c["key"]): c for c in self._published()}
                cells = {key: cell for key, cell in found.items() if key not in store.rows}
                cells |= {_store_key(_cell_id(cell), cell["key"]): cell for cell in new}
                store.put([{"key": key, "cell": cell} for key, cell in cells.items()])
                if forget:
                    shutil.rmtree(self.out / "outputs" / forget, ignore_errors=True)
                    store.put([{"key": k} for k in store.rows if k.startswith(f"{forget}/")])
                wanted = [_store_key(*pair) for pair in self.keys.items()]
                if outdated := len(found.keys() - wanted):
                    log.info(
                        "%d cells are of other settings or methods, and are set aside.", outdated
                    )
                current = (store.rows.get(key, {}).get("cell") for key in wanted)
                write_journal(self.out / RESULTS_FILE, [self._header(), *filter(None, current)])
        self.accelerator.wait_for_everyone()

    def _finished(self) -> set[CellKey]:
        return {_cell_id(c) for c in self._published() if self.keys.get(_cell_id(c)) == c["key"]}

    def _published(self) -> list[dict[str, Any]]:
        """Return the cells of the results file."""
        rows = read_journal(path := self.out / RESULTS_FILE)
        if rows and MARK not in rows[0]:
            raise InputError(f"{path} is not a study of this SummLab's: choose another --out.")
        if not rows or is_current(rows[0][MARK], path):
            return rows[1:]
        folders = {
            (name, train, test): Path(ref.location)
            for name, train, test in self.keys
            if name != REFERENCES and (model := self.config.systems[name].ready_model(train))
            if not (ref := resolve(model, "summarizer")).named_kind and Path(ref.location).is_dir()
        }
        return upgrade_study_cells(self.out, rows[1:], folders, self._locate)

    def _header(self) -> dict[str, Any]:
        config = self.config
        settings = {
            **{name: value for name, value in asdict(config).items() if name != "note"},
            "systems": {name: system.settings_of_kind() for name, system in config.systems.items()},
            "datasets": {
                name: {split: len(getattr(corpus, split)) for split in SPLITS}
                for name, corpus in self.corpora.items()
            },
        }
        notes = [
            f"Systems trained on up to {config.train_rows:,} documents, and read only the whole "
            f"sentences within each one's first {config.document_words:,} words."
        ]
        if sizes := [
            len(c.network_train) for c in self.corpora.values() if c.network_train != c.train
        ]:
            notes.append(
                f"The networks that learn from scratch got up to {max(sizes):,} documents."
            )
        ceilings = [
            name for name, system in config.systems.items() if KINDS[system.kind].is_ceiling
        ]
        notes = list(filter(None, (config.note, *notes)))
        return header_row(list(self.corpora), list(config.systems), ceilings, settings, notes)


def _cell_id(cell: ResultRow) -> CellKey:
    return CellKey(cell["system"], cell["train"], cell["test"])


def _store_key(cell_id: CellKey, key: str) -> str:
    return "/".join(map(str, (*cell_id, key)))
