"""Reading sentences with aspects: ARTS's JSON, SetFit's spans, or any table."""

import json
import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from core.data.columns import chosen_columns, column_named, find_columns, plain_name
from core.data.reader import DataSource, announce, read_table
from core.data.records import InputRow, InputRows, require_usable
from core.data.table import Row
from core.errors import InputError
from core.probe.aspects import (
    POLARITIES,
    Aspect,
    check_aspect,
    locate_term,
    nearest,
    occurrences,
    polarity_named,
    require_sentence,
)
from core.probe.probes import STRATEGIES
from core.text.function_words import word_set
from core.text.spans import Span, sentences

log = logging.getLogger(__name__)

# The name that users give each column's role, and the name that the table reader gives it.
_ROLES = {"id": "id", "sentence": "text", "polarity": "label"}
_ROLES |= {"term": "term", "from": "from", "to": "to"}
_EXTRA_COLUMNS = word_set("key sourceid strategy opinion opinions opinionposition ordinal")
_SIGNED = {"-1": "negative", "0": "neutral", "1": "positive"}

_NUMBERS = {"revtgt": "1", "revnon": "2", "adddiff": "3", "combined": "5"}
# ARTS has no strategy 5, and some of its files number AddDiff 4.
_STRATEGIES = {number: strategy for strategy, number in _NUMBERS.items()} | {"4": "adddiff"}
_PROBE_ID = re.compile(r"(.+)_adv([1-5])")


@dataclass(frozen=True, kw_only=True)
class Target(InputRow):
    """One input row: a sentence, with whatever the row says about one aspect of it."""

    sentence: str = ""
    term: str | None = None
    polarity: str | None = None
    prediction: str | None = None
    source_id: str = ""
    strategy: str = "original"
    given_label: str = ""
    aspect: Aspect | None = None
    cells: Mapping[str, Any] = field(default_factory=dict)

    @property
    def source_text(self) -> str:
        return self.sentence

    @property
    def inputs(self) -> tuple[str | None, ...]:
        unit = f"{self.source_id} {self.strategy} {self.aspect}"
        return None, unit, self.prediction, self.sentence or None, self.term, self.polarity


def read_targets(
    source: DataSource,
    *,
    required: Sequence[str] = (),
    needs_place: bool = True,
    columns: Mapping[str, str | None] | None = None,
    label_map: Mapping[str, str] | None = None,
    limit: int | None = None,
    encoding: str | None = None,
    also_used: Sequence[str] = (),
) -> InputRows[Target]:
    """Read a table of sentences and aspects. A bad row is kept, with its `problem` set.

    `required` names the columns needed beside the sentence. With `needs_place`, each term must be
    found in its sentence. `also_used` names the columns that the caller will take from the cells.
    """
    user_columns = chosen_columns(columns, _ROLES)
    expected = [*user_columns.values(), *also_used]
    table = read_table(
        source, limit=limit, encoding=encoding, expected_columns=expected, role="text"
    )
    every = [flat for row in table.rows for flat in _flattened(row)]
    rows = every[:limit]
    names = list(dict.fromkeys(name for row in rows for name in row.values))
    wanted = ["text", *(_ROLES[role] for role in required)]
    named = {_ROLES[role]: name for role, name in user_columns.items()}
    flags = {item: role for role, item in _ROLES.items()}
    by_role = find_columns(names, wanted, list(flags), named, table.name, flags, rows)
    by_role |= {plain_name(name): name for name in names if plain_name(name) in _EXTRA_COLUMNS}
    cells = [{role: row.values.get(name) for role, name in by_role.items()} for row in rows]
    labels = [_text(item.get("label")) for item in cells if not _lacks_aspect(item)]
    polarity_of = polarity_names(labels, label_map or {})
    targets = [
        _target(number, row, item, polarity_of, wanted, needs_place)
        for number, (row, item) in enumerate(zip(rows, cells, strict=True), 1)
    ]
    require_usable(targets, table.name)
    starts = zip(targets, (_offset(item.get("from")) for item in cells), strict=True)
    if repaired := sum(start not in (None, t.aspect.start) for t, start in starts if t.aspect):
        log.warning("The offsets of %d rows were wrong, and are repaired.", repaired)
    roles = {flags.get(role, name): [name] for role, name in by_role.items()}
    roles["prediction"] = [column for name in also_used if (column := column_named(name, names))]
    table = replace(table, columns=tuple(names), is_cut=table.is_cut or len(every) > len(rows))
    is_prose = table.origins.get("document") == ""
    notes = ["a row a sentence"] if is_prose else []
    table = replace(table, origins={**table.origins, "sentence": ""}) if is_prose else table
    read = InputRows(_with_unique_ids(targets), table, roles, notes)
    announce(read.description)
    return read


def aspects_by_sentence(targets: Sequence[Target]) -> dict[str, list[Aspect]]:
    """Group the rows' aspects by sentence. Of repeated aspects, one with opinions is kept."""
    grouped: dict[str, dict[Span, Aspect]] = defaultdict(dict)
    for target in targets:
        if target.aspect and not target.problem:
            by_span = grouped[target.sentence]
            if target.aspect.span not in by_span or by_span[target.aspect.span].opinions is None:
                by_span[target.aspect.span] = target.aspect
    return {sentence: list(by_span.values()) for sentence, by_span in grouped.items()}


def _flattened(row: Row) -> list[Row]:
    """Split a document into its sentences, or a row with a `term_list` into its aspects."""
    if row.values.keys() == {"id", "document"} and isinstance(text := row.values["document"], str):
        split = (sentence for line in text.splitlines() for sentence in sentences(line))
        name = row.values["id"]
        rows = [Row({"id": f"{name}:{n}", "sentence": part}) for n, part in enumerate(split, 1)]
        return rows or [row]
    nested = row.values.get("term_list")
    if not isinstance(nested, dict) or not all(isinstance(v, dict) for v in nested.values()):
        return [row]
    return [
        replace(row, values={"sentence": row.values.get("sentence"), **v}) for v in nested.values()
    ]


def _target(
    number: int,
    row: Row,
    cells: Mapping[str, Any],
    polarity_of: Mapping[str, str],
    required: Sequence[str],
    needs_place: bool,
) -> Target:
    """Turn a row's `cells`, which are keyed by role, into a target. A bad row gets a problem."""
    row_id = _text(cells.get("id")) or str(number)
    # In ARTS's files a probe's key is its id, and its `id` is its original's.
    if split_probe_id(key := _text(cells.get("key")))[1] != "original":
        row_id = key
    source_id, strategy = split_probe_id(row_id)
    label, term = _text(cells.get("label")), _text(cells.get("term"))
    target = Target(
        number=number,
        id=row_id,
        line=row.line,
        problem=row.problem,
        sentence=cells["text"] if isinstance(cells["text"], str) else _text(cells["text"]),
        term=term or None,
        polarity=polarity_of.get(label),
        given_label=label,
        source_id=_text(cells.get("sourceid")) or source_id,
        strategy=plain_name(cells.get("strategy") or strategy),
        cells=row.values,
    )
    try:
        target = replace(target, sentence=require_sentence(target.sentence or None))
        if target.strategy not in STRATEGIES:
            raise InputError(f"The strategy is none of {', '.join(STRATEGIES)}.")
        if _lacks_aspect(cells):
            if "term" in required or ("label" in required and not target.polarity):
                raise InputError("The row names no aspect: its term is missing.")
            return target  # every aspect that is found in it gets its own polarity
        if not target.polarity and (label or "label" in required):
            state = f"{label!r}, not" if label else "missing: it is one of"
            raise InputError(f"The polarity is {state} {', '.join(POLARITIES)}.")
        if needs_place and (aspect := _aspect(target.sentence, term, cells, target.polarity)):
            return replace(target, aspect=aspect, term=aspect.span.of(target.sentence))
        if needs_place and "term" in required:
            raise InputError("The term is missing.")
    except InputError as error:
        return replace(target, problem=target.problem or str(error))
    return target


def _lacks_aspect(cells: Mapping[str, Any]) -> bool:
    """Say whether a row leaves its term blank, in a table that has terms."""
    has_offsets = None not in (_offset(cells.get("from")), _offset(cells.get("to")))
    is_blank = _text(cells.get("term")) in ("", "NULL") and not polarity_named(cells.get("label"))
    return "term" in cells and is_blank and not has_offsets


def _ordinal_offset(sentence: str, term: str, ordinal: int) -> int:
    """Return where a repeat of the term starts. SetFit counts from 0, and inside words too."""
    whole = [span.start for span in occurrences(sentence, term)]
    anywhere = [match.start() for match in re.finditer(f"(?={re.escape(term)})", sentence)]
    for starts in (anywhere, whole):
        if ordinal < len(starts) and starts[ordinal] in whole:
            return starts[ordinal]
    raise InputError(f"The term {term!r} is not in the sentence {ordinal + 1} times.")


def _aspect(sentence: str, term: str, cells: Mapping[str, Any], label: str | None) -> Aspect | None:
    """Locate the aspect by its term or offsets, or return None if the row has neither."""
    start, end = _offset(cells.get("from")), _offset(cells.get("to"))
    # The term and the sentence may spell an accent in different Unicode forms.
    forms = (term, *(unicodedata.normalize(form, term) for form in ("NFC", "NFD")))
    term = next((form for form in forms if form in sentence), term)
    if term and start is None and (ordinal := _offset(cells.get("ordinal"))) is not None:
        start = _ordinal_offset(sentence, term, ordinal) if occurrences(sentence, term) else None
    if term:
        start, end = locate_term(sentence, term, start)
    if start is None or end is None:
        return None
    aspect = Aspect(start, end, label, _opinions(sentence, start, cells))
    check_aspect(sentence, aspect)
    return aspect


def _opinions(sentence: str, near: int, cells: Mapping[str, Any]) -> tuple[Span, ...] | None:
    """Read a row's opinions, as offsets or words. A repeated word is taken nearest to `near`."""
    listed = cells.get("opinionposition") or cells.get("opinions") or cells.get("opinion")
    if not listed:
        return None
    try:
        if isinstance(listed, str):
            listed = json.loads(listed) if listed.lstrip()[:1] == "[" else re.split("[,;]", listed)
        return tuple(
            nearest(sentence, item, near) if isinstance(item, str) else Span(*map(int, item))
            for item in listed
            if str(item).strip()
        )
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise InputError("The opinions are neither words of the sentence nor offsets.") from None


def polarity_names(labels: Sequence[str], label_map: Mapping[str, str]) -> dict[str, str]:
    """Map each label to its polarity. -1, 0 and 1 need no `label_map`, but 0, 1 and 2 do."""
    plain = {label: label.casefold().removesuffix(".0").lstrip("+") for label in labels if label}
    mapping = {str(k).strip().casefold(): v for k, v in label_map.items()}
    if "-1" in plain.values() and set(plain.values()) <= _SIGNED.keys():
        mapping = _SIGNED | mapping
    named = {label: polarity_named(mapping.get(key, key)) for label, key in plain.items()}
    unknown = [label for label in labels if label and not named[label]]
    if 2 * len(unknown) > sum(map(bool, labels)):
        raise InputError(
            f"The polarities {', '.join(map(repr, sorted(set(unknown))[:6]))} are unknown. Give a "
            "mapping, as in --label-map '0=negative,1=neutral,2=positive'."
        )
    return {label: polarity for label, polarity in named.items() if polarity}


def _with_unique_ids(targets: Sequence[Target]) -> list[Target]:
    """Add the row's number to an id that several originals share, as a sentence's aspects do."""
    counts = Counter(t.id for t in targets if t.strategy == "original")
    probed = {t.source_id for t in targets if t.strategy != "original"}
    if unclear := next((i for i, count in counts.items() if count > 1 and i in probed), None):
        raise InputError(f"Several originals have the id {unclear!r}, so its probes fit none.")
    return [
        replace(t, id=f"{t.id}_{t.number}", source_id=f"{t.id}_{t.number}")
        if t.strategy == "original" and counts[t.id] > 1
        else t
        for t in targets
    ]


def _text(cell: Any) -> str:
    return "" if cell is None or cell != cell else str(cell).strip()


def _offset(cell: Any) -> int | None:
    match = re.fullmatch(r"(\d{1,9})(\.0)?", _text(cell))
    return int(match[1]) if match else None


def probe_id(source_id: str, strategy: str) -> str:
    return source_id if strategy == "original" else f"{source_id}_adv{_NUMBERS[strategy]}"


def split_probe_id(row_id: str) -> tuple[str, str]:
    """Split an id such as "12_adv1" into its original's id and its strategy."""
    match = _PROBE_ID.fullmatch(row_id)
    return (match[1], _STRATEGIES[match[2]]) if match else (row_id, "original")
