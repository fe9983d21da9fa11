"""A team's own checks on each summary, read from a TOML file with one table for each."""

import copy
import math
import os
import tomllib
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import regex

from core.data.decoding import decode
from core.data.records import as_list, cell_text
from core.errors import FunctionFailed, InputError, check_stop
from core.metrics.registry import ScoreOptions, load_checker
from core.models.functions import FileFunction
from core.models.language_model import LanguageModel, RequestFailed, load_language_model
from core.models.names import resolve
from core.models.prompts import QUESTION
from core.runs.requirement import Requirement
from core.runs.rows import ResultRow, digest, result_column
from core.runs.store import Store

CheckTables = Mapping[str, Mapping[str, Any]]  # by name: one of KINDS, with its value
CheckSource = str | os.PathLike[str] | CheckTables

KINDS = ("require", "forbid", "contains", "function", "states", "question")

_PATTERN_SECONDS = 1
_MOST_REPEATS = 100_000  # Compiling a pattern writes its counted repeats out, which has no timeout.
_COUNTED_REPEAT = regex.compile(r"\{\s*(\d+)")
_YES, _NO = "yes", "no"


def result(passed: bool | None, reason: str = "") -> ResultRow:
    """Return a check's result. `passed` is None if it has no answer: the row is then missing."""
    return {"passed": passed, "reason": "" if passed else reason}


def parse_checks(text: str, name: str) -> CheckTables:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        advice = "Put a pattern, or a name with spaces or accents, between single quotation marks."
        raise InputError(f"{name} is not valid TOML: {error}. {advice}") from None


def check_bound(text: str, row: ResultRow) -> ResultRow:
    """Check one row against a requirement such as "words<=60"."""
    bound = Requirement.parse(text)
    if (value := row.get(bound.name)) is None:
        return result(None, f"It has no {bound.name}.")
    reason = f"{bound.name} is {value:z.4g}, and must be {bound.bound_text}."
    return result(bound.is_met(value), reason)


class Checks:
    """Checks that are ready to run. A mistake in one is found here, before any work.

    Args:
        source: A TOML file, or its tables. In tables, a `function` can be the function itself.
        options: Its `faithfulness_model` judges `states`, and its `judge` answers `question`.
        measures: Those that the rows will have.
        columns: The user's own columns.

    Attributes:
        tables: Each check's kind and value, as text.
        store: Where the models' answers are kept.
        has_gaps: Whether a model has left a question unanswered.
    """

    def __init__(
        self,
        source: CheckSource,
        options: ScoreOptions,
        measures: Collection[str],
        columns: Collection[str],
    ) -> None:
        self._options, self._measures, self.columns = options, measures, columns
        self._folder = Path()
        if not isinstance(source, Mapping):
            if not (path := Path(source).expanduser()).is_file():
                raise InputError(f"There is no file of checks {path}.")
            self._folder = path.parent
            source = parse_checks(decode(path.read_bytes(), path.name), path.name)
        if not source:
            raise InputError("There is no check. Write a table for each, such as [short].")
        self.store, self.has_gaps = Store(None), False
        self.tables: dict[str, dict[str, str]] = {}
        self._checks: dict[str, Callable[[ResultRow], ResultRow]] = {}
        for name, table in source.items():
            if not isinstance(table, Mapping) or len(table) != 1 or not table.keys() <= set(KINDS):
                raise InputError(
                    f"The check [{name}] must be a table with one of {', '.join(KINDS)}."
                )
            ((kind, value),) = table.items()
            try:
                self._checks[name] = self._prepare(kind, value)
            except InputError as error:
                raise InputError(f"In the check [{name}]: {error}") from None
            self.tables[name] = {kind: str(getattr(value, "__name__", value))}

    def results(self, row: ResultRow) -> dict[str, ResultRow]:
        """Return whether a summary's row passes each check, and why not."""
        check_stop()
        return {name: check(row) for name, check in self._checks.items()}

    def _prepare(self, kind: str, value: Any) -> Callable[[ResultRow], ResultRow]:
        if kind == "function" and callable(value):
            return partial(_check_function, resolve(value).call)
        if not isinstance(value, str) or not value.strip():
            raise InputError(f"{kind} must be a text in quotation marks.")
        if kind == "require":
            bound = Requirement.parse(value)
            if bound.is_change or bound.name not in self._measures:
                known = ", ".join(self._measures)
                raise InputError(f"This run measures {known}. For {bound.name}, see --metrics.")
            return partial(check_bound, value)
        if kind in ("forbid", "contains"):
            return partial(_check_pattern, _compiled(value), kind == "contains")
        if kind == "function":
            return partial(_check_function, self._function(value))
        if kind == "states":
            if (column := result_column(value)) not in self.columns:
                known = ", ".join(map(repr, self.columns)) or "none"
                raise InputError(
                    f"There is no column {value!r} of facts. Your other columns: {known}."
                )
            self._checker = load_checker(self._options)
            check_facts = partial(self._check_facts, column)
            return partial(self._stored, self._checker.signature, check_facts, (column,))
        ask = partial(self._ask, value)
        return partial(self._stored, f"{self._judge.signature} {value}", ask, ("document",))

    def _function(self, value: str) -> FileFunction:
        file, _, name = value.rpartition(":")
        if not (file.endswith(".py") and name):
            raise InputError("Name a function as in checks.py:is_polite.")
        beside = self._folder / Path(file).expanduser()
        function = FileFunction(str(beside) if beside.is_file() else file, name)
        function.load()
        return function

    @cached_property
    def _judge(self) -> LanguageModel:
        options = self._options
        if not options.judge or not (ref := resolve(options.judge)).is_language_model:
            raise InputError("A question needs a chat model or an endpoint, given as --judge.")
        return load_language_model(ref, options.precision, options.device)

    def _stored(
        self,
        settings: str,
        check: Callable[[ResultRow], ResultRow],
        fields: Collection[str],
        row: ResultRow,
    ) -> ResultRow:
        """Run a check that asks a model, unless its answer is in the store."""
        key = digest([settings, row["prediction"], *map(row.get, fields)])
        if key not in self.store.rows:
            try:
                self.store.put([{"key": key, **check(row)}])
            except (FunctionFailed, RequestFailed) as error:
                self.has_gaps = True
                return result(None, str(error))
        return result(self.store.rows[key]["passed"], self.store.rows[key]["reason"])

    def _check_facts(self, column: str, row: ResultRow) -> ResultRow:
        """Check that the summary supports each fact in the row's `column`."""
        cell = row.get(column)
        if (text := "" if cell is None else cell_text(as_list(cell))) is None:
            return result(None, f"Its {column} is not text.")
        unstated = []
        for fact in filter(None, map(str.strip, regex.split(r"\n|;\s", text))):
            try:
                checked = self._checker.check(fact, row["prediction"])
            except InputError as error:
                return result(None, str(error))
            if not checked.sentences:
                return result(None, f"The checker finds no claim in “{fact}”.")
            unstated += [f"“{claim.text}”" for claim in checked.sentences if not claim.supported]
        return result(not unstated, f"It does not state {', '.join(unstated)}")

    def _ask(self, question: str, row: ResultRow) -> ResultRow:
        texts = {"document": row.get("document") or "(not given)", "summary": row["prediction"]}
        answer = self._judge.classify(QUESTION.fill(question=question, **texts), (_YES, _NO))
        if answer.label is None:
            reply = (answer.unlabelled_reply or "")[:80]
            raise RequestFailed(f"The judge answered neither yes nor no: {reply!r}.")
        return result(answer.label == _YES, f"The judge answers no to “{question}”")


def _compiled(pattern: str) -> regex.Pattern[str]:
    if math.prod(max(1, int(n[:9])) for n in _COUNTED_REPEAT.findall(pattern)) > _MOST_REPEATS:
        raise InputError("The pattern's counted repeats are too large.")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise InputError(f"The pattern is not valid: {error}.") from None


def _check_pattern(pattern: regex.Pattern[str], is_wanted: bool, row: ResultRow) -> ResultRow:
    try:
        match = pattern.search(row["prediction"], timeout=_PATTERN_SECONDS)
    except (MemoryError, TimeoutError):
        return result(None, "The pattern takes too long on this summary.")
    if is_wanted:
        return result(bool(match), f"Nothing in it matches {pattern.pattern}")
    return result(not match, f"It has “{match and match[0][:80]}”.")


def _check_function(function: Callable[[Any], Any], row: ResultRow) -> ResultRow:
    try:
        answer = function(copy.deepcopy(row))
    except FunctionFailed as error:
        return result(None, str(error))
    is_pair = isinstance(answer, tuple | list) and len(answer) == 2
    passed, reason = answer if is_pair else (answer, "The function returned False.")
    if not isinstance(passed, bool | np.bool_):
        return result(None, f"The function must return True or False, not {repr(answer)[:80]}.")
    return result(bool(passed), str(reason))
