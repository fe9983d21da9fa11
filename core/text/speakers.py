"""Who says each sentence of a dialogue, a transcript or a thread of e-mails."""

import re
from bisect import bisect_right
from typing import NamedTuple

import regex

from core.text.claims import list_items, sentence_units, without_list_marks
from core.text.cleaning import one_line
from core.text.language import language_of
from core.text.spans import Span

_TIME = r"[\[(]?\d[\d:./, -]{2,20}(?:[AaPp][Mm])?[\])]?"
_NAME = r"[#@]?\p{L}[\w'’.#-]{0,30}(?: [\w'’.#-]{1,30}){0,3}"
_TURN = regex.compile(
    rf"^[ \t>]*(?:{_TIME}[ \t-]*)?\**({_NAME})(?: ?[\[(][^\n\])]{{1,40}}[\])])?\**:\**(?=\s)",
    regex.MULTILINE,
)
_TURN_WITHIN_LINE = regex.compile(r"(?<=[.?!] )(\p{Lu}\w{1,30}(?: \p{Lu}\w{0,30})?):(?= )")
_PROSE = re.compile(
    r" (?:said|says|added|adds|wrote|writes|asked|told|explained|read)\b|[a-z]{4}\. "
)
_FEWEST_TURNS = 0.1  # of a dialogue's lines
_HEADER = re.compile(
    r"^[ \t>]*(from|to|cc|bcc|subject|date|sent):[ \t]*(.*)", re.IGNORECASE | re.MULTILINE
)
_QUOTED_MAIL = regex.compile(
    r"^[ \t>]*On .{0,60}\d(?: ?[AP]M)?,? (\p{Lu}[^\d\n<]{0,40}?)(?: <[^\n>]*>)? wrote:",
    regex.MULTILINE,
)
_SIGNATURE = regex.compile(
    r"^(?i:(?:best|kind|warm|many)? ?(?:regards|wishes|thanks)|best|cheers|(?:yours )?sincerely)"
    r",[ \t]*\s{1,4}(\p{Lu}[\w'’-]+(?: \p{Lu}[\w'’-]+)?)[ \t\r]*$",
    regex.MULTILINE,
)


class Sentence(NamedTuple):
    span: Span
    speaker: str  # empty where nobody is named
    labelled: bool  # whether its own text opens with the speaker's name


class _TurnStart(NamedTuple):
    start: int
    speaker: str
    labelled: bool = False


def spoken_sentences(text: str, language: str | None = None) -> list[Sentence]:
    """Return a text's sentences, each with its speaker or sender. No sentence spans two turns."""
    turns = sorted([_TurnStart(-1, ""), *(_mail_turns(text) or _dialogue_turns(text))])
    starts = [turn.start for turn in turns]
    found: list[Sentence] = []
    previous = None
    cuts = [*starts[1:], *list_items(text)]
    for span in sentence_units(without_list_marks(text), cuts, language or language_of(text)):
        turn = turns[bisect_right(starts, span.start) - 1]
        found.append(Sentence(span, turn.speaker, turn.labelled and turn is not previous))
        previous = turn
    return found


def is_mail_header(sentence: str) -> bool:
    return bool(_HEADER.match(sentence) or _QUOTED_MAIL.match(sentence))


def _dialogue_turns(text: str) -> list[_TurnStart]:
    found = (label for label in _TURN.finditer(text) if not _HEADER.match(label[0]))
    labels = [label for label in found if not _PROSE.search(label[1])]
    if labels and "\n" not in text.strip():
        labels += _TURN_WITHIN_LINE.finditer(text)
    turns = [_TurnStart(label.start(), label[1], labelled=True) for label in labels]
    # In prose, a label such as "Update:" speaks for its own line alone.
    if len({turn.speaker for turn in turns}) < 2 or len(turns) < _FEWEST_TURNS * text.count("\n"):
        ends = (text.find("\n", label.end() + 1) for label in labels)
        turns += [_TurnStart(end, "") for end in ends if end > 0]
    return turns


def _mail_turns(text: str) -> list[_TurnStart]:
    """A mail's body belongs to the sender in its header, or else to the name that signs it."""
    headers = list(_HEADER.finditer(text))
    senders = [(line.start(), _sender(line[2])) for line in headers if line[1].lower() == "from"]
    senders = sorted([*senders, *((line.start(), line[1]) for line in _QUOTED_MAIL.finditer(text))])
    start = 0
    for signature in _SIGNATURE.finditer(text, endpos=senders[0][0] if senders else len(text)):
        senders.append((start, signature[1]))
        start = signature.end()
    senders.sort()
    turns = {start: _TurnStart(start, name) for start, name in senders}
    starts = [start for start, _ in senders]
    for header in headers if senders else ():
        before = bisect_right(starts, header.start())
        name = senders[before - 1][1] if before else ""
        turns[header.start()] = _TurnStart(header.start(), "")
        turns[header.end()] = _TurnStart(header.end(), name)
    for line in _QUOTED_MAIL.finditer(text):
        turns[line.start()], turns[line.end()] = (
            _TurnStart(line.start(), ""),
            _TurnStart(line.end(), line[1]),
        )
    return list(turns.values())


def _sender(field: str) -> str:
    """Return the name in "Ann Lee <ann@example.com>", or the address if it stands alone."""
    return one_line(re.sub(r'<[^>]*>|"', "", field)) or one_line(field).strip("<>")
