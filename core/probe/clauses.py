"""AddDiff: reading a writer's clauses, and joining clauses to a sentence."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from core.probe.aspects import OPPOSITE, Aspect
from core.probe.probes import Probe
from core.probe.topics import Phrase, stems
from core.text.edits import Edit
from core.text.spans import Span, words
from core.text.stems import content_stems

_ENDING = " \t\r\n.!…,;:-"
_TURNS = {"but", "yet", "though", "although", "however"}
_LONGEST_JOINED = 30  # words; a longer sentence is followed by a new one


def clauses_in_draft(draft: str) -> Iterator[Phrase]:
    """Yield the clauses of a writer's draft, such as "the [ lid ] leaks; the [ cord ] is short"."""
    for part in draft.split(";"):
        if found := re.fullmatch(r"([^][]*)\[ *(\w[^][]*?) *\]([^][]*)", part.strip(" .")):
            before, term, after = found.groups()
            said = content_stems(text := before + term + after)
            if len(set(said)) == len(said):  # A small model may write "flimsy and flimsy".
                span = Span(len(before), len(before + term))
                yield Phrase(text, span, tuple(sorted(stems(term) or {term.lower()})))


def on_new_topics(sentence: str, clauses: Iterable[Phrase], count: int) -> list[Phrase]:
    """Return the first `count` clauses on topics that the sentence and the earlier ones lack."""
    mentioned, chosen = stems(sentence), []
    for clause in clauses:
        if mentioned.isdisjoint(clause.topic):
            chosen.append(clause)
            mentioned |= stems(clause.term.of(clause.text))
        if len(chosen) == count:
            break
    return chosen


def with_clauses(probe: Probe, clauses: Sequence[Phrase], polarity: str) -> Probe:
    """Return the probe with the clauses at its end, and with that one edit as its `edits`."""
    start, text = _joint(probe, polarity)
    added = []
    for number, clause in enumerate(clauses):
        if number:
            text += " and " if number == len(clauses) - 1 else ", "
        offset = start + len(text)
        added.append(Aspect(offset + clause.term.start, offset + clause.term.end, polarity))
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
