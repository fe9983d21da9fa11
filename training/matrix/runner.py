"""Filling a study's cells, and keeping them in its results file."""

import logging
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from filelock import FileLock

from core.console import progress_bar
from core.cross_dataset.cells import REFERENCES, Cell, Place, by_measure
from core.cross_dataset.loading import FORMAT, MARK, RESULTS_FILE, cell_row, header_row
from core.data.journal import (
    append_to_journal,
    read_journal,
    write_journal,
)
from core.errors import InputError
from core.models.names import resolve
from core.runs.store import Store
from training.matrix.config import KINDS, SPLITS, MatrixConfig
from training.matrix.corpus import Corpus, digest
from training.matrix.judge import CellScorer, failed_to_learn
from training.matrix.systems import Systems, Writer

log = logging.getLogger(__name__)

Row = Mapping[str, Any]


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
        stored = read_journal(out / RESULTS_FILE)[1:]
        self.systems = Systems(config, self.corpora, out, accelerator, stored)
        self.keys = {
            place: digest(self._writing_key(place), self.scorer.key) for place in self._places()
        }
        self.ledger = Ledger(out, self._header(), self.keys)

    def run(
        self,
        systems: Collection[str] = (),
        training_sets: Collection[str] = (),
        overwrite: bool = False,
        resume: bool = False,
    ) -> None:
        """Either filter leaves the other cells to another run."""
        known = (*self.config.systems, REFERENCES), self.config.datasets
        for chosen, names in zip((systems, training_sets), known, strict=True):
            for name in set(chosen) - set(names):
                raise InputError(f"The config has no {name!r}, only {', '.join(names)}.")
        self._record()
        for name in self._unversioned(systems) if not resume else ():
            self._distrust(name, overwrite)
        finished = self.ledger.finished()
        self.accelerator.wait_for_everyone()
        wanted = [
            place
            for place in self.keys
            if place not in finished
            and (not systems or place[0] in systems)
            and (not training_sets or (place[1] or place[2]) in training_sets)
        ]
        log.info(
            "%d of %d cells are done; %d to do now.", len(finished), len(self.keys), len(wanted)
        )
        for (name, train), places in groupby(wanted, key=lambda place: place[:2]):
            writer = self.systems.writer(name, train)
            for place in places:
                self._record([self._fill(place, writer)])
        log.info("`summlab matrix %s` shows the results.", self.out)

    def _unversioned(self, chosen: Collection[str]) -> Iterator[str]:
        for name, system in self.config.systems.items():
            models = filter(None, map(system.ready_model, (None, *self.corpora)))
            is_chosen = not chosen or name in chosen
            if is_chosen and not all(resolve(model, "summarizer").has_revision for model in models):
                yield name

    def _distrust(self, name: str, overwrite: bool) -> None:
        """Nothing shows whether a function or an endpoint has changed since its cells were made."""
        if overwrite and self.accelerator.is_main_process:
            shutil.rmtree(self.out / "outputs" / name, ignore_errors=True)
            self.ledger.forget(name)
        elif not overwrite and {p for p in self.keys if p[0] == name} <= self.ledger.finished():
            raise InputError(
                f"The cells of {name} are finished, but its model may have changed since: pass "
                "--resume to keep them, or --overwrite to make them again."
            )
        self.accelerator.wait_for_everyone()

    def _places(self) -> Iterator[Place]:
        yield from ((REFERENCES, None, test) for test in self.corpora)
        for train in (None, *self.corpora):
            for name, system in self.config.systems.items():
                if system.learns == bool(train) and (not system.models or train in system.models):
                    yield from ((name, train, test) for test in self.corpora)

    def _writing_key(self, place: Place) -> str:
        name, train, test = place
        return digest(self.systems.key(name, train), self.corpora[test].test_key)

    def _fill(self, place: Place, writer: Writer) -> dict[str, Any]:
        name, train, test = place
        documents, title = self.corpora[test].test, f"{name}, {train or 'untrained'}, on {test}"
        folder = self.out / "outputs" / name / f"{train or 'any'}-{test}-{self._writing_key(place)}"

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
        return cell_row(cell, self.keys[place], [writer.signature, *self.scorer.signatures])

    def _cached(self, folder: Path, count: int, work: Any, title: str) -> list[dict[str, Any]]:
        with progress_bar(title, self.accelerator.is_main_process) as progress:
            rows = Store(folder, "row").fill(range(count), work, 10, progress, self.accelerator)
        return [{k: v for k, v in rows[number].items() if k != "row"} for number in range(count)]

    def _record(self, rows: Sequence[dict[str, Any]] = ()) -> None:
        if self.accelerator.is_main_process:
            self.ledger.record(rows)
        self.accelerator.wait_for_everyone()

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


class Ledger:
    def __init__(self, folder: Path, header: Row, keys: Mapping[Place, str]) -> None:
        """`keys` has every cell of the study, in order, with the digest that it must have."""
        self.path, self.superseded = folder / RESULTS_FILE, folder / "superseded.jsonl"
        self.header, self.keys = header, keys

    def finished(self) -> set[Place]:
        return {_place(row) for row in self._read() if self._belongs(row)}

    def record(self, new: Sequence[Row] = ()) -> None:
        """Cells of other settings are set aside, and come back if those settings do."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_name(f".{RESULTS_FILE}.lock")):
            current, aside = self._read(), read_journal(self.superseded)
            if stale := [row for row in current if not self._belongs(row) and row not in aside]:
                append_to_journal(self.superseded, stale)
            cells = {_place(row): row for row in (*aside, *current, *new) if self._belongs(row)}
            rows = [self.header, *(cells[place] for place in self.keys if place in cells)]
            write_journal(self.path, rows)

    def forget(self, system: str) -> None:
        with FileLock(self.path.with_name(f".{RESULTS_FILE}.lock")):
            for path in filter(Path.exists, (self.path, self.superseded)):
                write_journal(path, [r for r in read_journal(path) if r.get("system") != system])

    def _read(self) -> list[dict[str, Any]]:
        rows = read_journal(self.path)
        if rows and rows[0].get(MARK) != FORMAT:
            raise InputError(f"{self.path} is not a study of this SummLab's: choose another --out.")
        return rows[1:]

    def _belongs(self, row: Row) -> bool:
        return bool(self.keys.get(_place(row)) == row["key"])


def _place(row: Row) -> Place:
    return row["system"], row["train"], row["test"]
