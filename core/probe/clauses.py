"""AddDiff: the clauses that may be added to a sentence, and joining them to it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.data.columns import column_named
from core.data.reader import read_table
from core.errors import InputError
from core.probe.aspects import OPPOSITE, Aspect, occurrences
from core.probe.probes import Probe
from core.text.edits import Edit
from core.text.spans import Span, words
from core.text.stems import content_stems

_LINK = re.compile(r" (is|are|was|were)( \w+)? ")
_OPENING = re.compile(r"(?i)(^|[,.;!] |\b(?:and|but) )(the|their) $")
_CLOSING = re.compile(r"\s*([,.;!]|$)| (and|but)\b")
_NEIGHBOURS = 12  # mined clauses for a sentence to choose among

_ENDING = " \t\r\n.!…,;:-"
_TURNS = {"but", "yet", "though", "although", "however"}
_LONGEST_JOINED = 30  # words; a longer sentence is followed by a new one


@dataclass(frozen=True)
class Clause:
    """An opinion that can be added to a sentence, and where its term stands in it."""

    text: str
    term: Span
    polarity: str

    @cached_property
    def stems(self) -> set[str]:
        term = self.term.of(self.text)
        return set(content_stems(term)) or {term.lower()}


def read_topics(source: str) -> list[Clause]:
    """Read a user's table of terms, each with a positive and a negative clause that hold it."""
    wanted = ("term", "positive", "negative")
    table = read_table(source, expected_columns=wanted)
    columns = [column_named(name, table.columns) for name in wanted]
    if None in columns or not table.rows:
        raise InputError(f"{table.name} needs rows under the columns term, positive and negative.")
    clauses = []
    for number, row in enumerate(table.rows, 1):
        term, *cells = (" ".join(str(row.values.get(c or "") or "").split()) for c in columns)
        for polarity, cell in zip(wanted[1:], cells, strict=True):
            text = re.sub(r"^(The|Its|Their|An?)\b", lambda m: m[0].lower(), cell.rstrip(" .!"))
            if not (spans := occurrences(text, term)):
                raise InputError(
                    f"{table.name}, row {number}: the {polarity} cell must be a whole clause that "
                    f"holds the term, such as “the {term or 'lens'} is …”."
                )
            clauses.append(Clause(text, spans[0], polarity))
    return clauses


def clauses_in_draft(draft: str, polarity: str) -> Iterator[Clause]:
    """Yield the clauses of a writer's draft, such as "the [ lid ] leaks; the [ cord ] is short"."""
    for part in draft.split(";"):
        if found := re.fullmatch(r"([^][]*)\[ *(\w[^][]*?) *\]([^][]*)", part.strip(" .")):
            before, term, after = found.groups()
            stems = content_stems(text := before + term + after)
            if len(set(stems)) == len(stems):  # A small model may write "flimsy and flimsy".
                yield Clause(text, Span(len(before), len(before + term)), polarity)


class MinedClauses:
    """Clauses of the form "the TERM is OPINION" in a file, where ARTS finds those that it adds."""

    def __init__(
        self, sentences: Mapping[str, Sequence[Aspect]], embedder: str, device: str
    ) -> None:
        self._embedder, self._device = embedder, device
        found = ((text, _plain_clause(text, a)) for text in sentences for a in sentences[text])
        self._origins = {clause: text for text, clause in found if clause}

    def near(self, sentence: str, polarity: str) -> list[Clause]:
        """Return the clauses of this polarity from the sentences that are most like this one."""
        clauses, mentioned = list(self._origins), set(content_stems(sentence))
        usable = [
            index
            for index, clause in enumerate(clauses)
            if clause.polarity == polarity and mentioned.isdisjoint(clause.stems)
        ]
        if len(usable) > _NEIGHBOURS:
            likeness = self._vectors @ self._embed([sentence])[0]
            usable.sort(key=lambda index: -likeness[index])
        return [clauses[index] for index in usable[:_NEIGHBOURS]]

    @cached_property
    def _vectors(self) -> np.ndarray:
        return self._embed(list(self._origins.values()))

    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        from core.models.encoders import load_embedder  # torch takes seconds to import
        from core.models.hardware import exact_hardware

        return load_embedder(self._embedder, exact_hardware(self._device)).embed(texts).numpy()


def _plain_clause(sentence: str, aspect: Aspect) -> Clause | None:
    if aspect.polarity not in OPPOSITE or not aspect.opinions:
        return None
    term, opinion = aspect.span.of(sentence), aspect.opinion_spans[0]
    if not (
        _OPENING.search(sentence[: aspect.start])
        and _LINK.fullmatch(sentence[aspect.end : opinion.start])
        and _CLOSING.match(sentence, opinion.end)
    ):
        return None
    text = f"the {term}{sentence[aspect.end : opinion.end].lower()}"
    return Clause(text, Span(4, 4 + len(term)), aspect.polarity)


def on_new_topics(sentence: str, clauses: Iterable[Clause], count: int) -> list[Clause]:
    """Return the first `count` clauses whose terms the sentence and the earlier clauses lack."""
    mentioned, chosen = set(content_stems(sentence)), []
    for clause in clauses:
        if mentioned.isdisjoint(clause.stems):
            chosen.append(clause)
            mentioned |= clause.stems
        if len(chosen) == count:
            break
    return chosen


def with_clauses(probe: Probe, clauses: Sequence[Clause]) -> Probe:
    """Return the probe with the clauses at its end, and with that one edit as its `edits`."""
    start, text = _joint(probe, clauses[0].polarity)
    added = []
    for number, clause in enumerate(clauses):
        if number:
            text += " and " if number == len(clauses) - 1 else ", "
        offset = start + len(text)
        added.append(Aspect(offset + clause.term.start, offset + clause.term.end, clause.polarity))
        text += clause.text
    edit = Edit(start, len(probe.sentence), probe.sentence[start:], f"{text}.")
    sentence = probe.sentence[:start] + edit.new
    return replace(probe, sentence=sentence, edits=(edit,), others=(*probe.others, *added))


def _joint(probe: Probe, polarity: str) -> tuple[int, str]:
    """Return where the added clauses begin, and the words that lead to them."""
    sentence = probe.sentence
    end = max(len(sentence.rstrip(_ENDING)), *(aspect.end for aspect in probe.aspects))
    last = max(probe.aspects, key=lambda aspect: aspect.start)
    is_contrast = last.polarity == OPPOSITE[polarity]
    is_contrast |= probe.target.polarity == OPPOSITE[polarity] and not probe.edits
    # After a turn, the sentence's closing mood is unsure, and a second "but" reads badly.
    has_turn = not _TURNS.isdisjoint(words(sentence))
    opening = " On another note, " if has_turn else " But " if is_contrast else " Also, "
    if sentence[end - 1] == "?" or re.search(r"[.!?]\W*[\"')]$|[:;]-?[()D]$", sentence[:end]):
        return len(sentence.rstrip()), opening
    if has_turn or len(sentence.split()) > _LONGEST_JOINED:
        return end, "." + opening
    return end, ", but " if is_contrast else ", and "
