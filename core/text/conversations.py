"""Telling a conversation from other texts, and reading it as turns in the order of time."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from core.text.cleaning import one_line
from core.text.function_words import word_set
from core.text.spans import ends_a_sentence, sentences, words
from core.text.speakers import Sentence, is_mail_header, spoken_sentences

FIRST_AND_SECOND_PERSON = word_set("i me my we us our you your")

_LEAST_SPOKEN = 0.8  # of a conversation's sentences
_LEAST_PERSONAL = 0.15  # of its turns. Labels such as "Price:" and "Methods:" address nobody.
_SHORT_TURN = 4  # sentences
_LONGEST_MESSAGE = 400  # words
_LEAST_OWN_VOICE = 0.2  # of a message's sentences. One news article in a hundred has as many.
_QUOTED = re.compile(r"""(?<!\S)(?:["“].*?(?:["”]|$)|['‘].*?['’](?!\w))""", re.MULTILINE)
_UNNAMED_SENDER = "Sender"
_FIRST_SUBJECT = re.compile(r"^[ \t>]*subject:[ \t]*(re:)?", re.IGNORECASE | re.MULTILINE)
_QUOTATION_MARKS = re.compile(r"^[ \t]*>[ \t>]*", re.MULTILINE)
_HESITATION = re.compile(r"\b(?:[Uu][hm]|[Mm]m|[Hh]mm)(?:-h[mu]\w*)?\b(?: ?[,.])?")


class Turn(NamedTuple):
    speaker: str
    sentences: list[str]


def is_conversation(text: str) -> bool:
    """Whether the text is a chat, a meeting or a thread of e-mails, and not prose with labels."""
    turns = conversation_turns(text)
    named = [turn for turn in turns if turn.speaker]
    speakers = {turn.speaker for turn in named}
    spoken, total = (sum(len(turn.sentences) for turn in part) for part in (named, turns))
    if len(speakers) < 2 or spoken < _LEAST_SPOKEN * total:
        return False
    personal = sum(_is_personal(" ".join(turn.sentences)) for turn in named) / len(named)
    if len(speakers) < len(named) or any(map(is_mail_header, text.splitlines())):
        return personal >= _LEAST_PERSONAL
    # Where nobody speaks twice, the labels are as likely to be headings or a photo's captions.
    is_chat = personal > 0.5 and spoken <= _SHORT_TURN * len(named)
    return is_chat or all(_is_own_voice(" ".join(turn.sentences)) for turn in named)


def is_message(text: str) -> bool:
    """Whether it is a short notice, e-mail, ticket or post, which says "I", "we" or "you"."""
    return len(words(text)) <= _LONGEST_MESSAGE and _is_own_voice(text)


def conversation_turns(text: str) -> list[Turn]:
    """Return what each speaker says in turn, without labels, mail headers and hesitations."""
    text = _QUOTATION_MARKS.sub("", text)
    spoken, said = spoken_sentences(text), []
    for span, speaker, labelled in spoken:
        if is_mail_header(sentence := span.of(text)):
            continue
        if labelled:
            sentence = re.sub(r"^.*?:\**(?:\s|$)", "", sentence, count=1)
        if words(sentence := one_line(_HESITATION.sub("", sentence))):
            said.append((speaker, sentence))
    turns = [
        Turn(speaker, [sentence for _, sentence in group])
        for speaker, group in groupby(said, lambda pair: pair[0])
    ]
    if len(turns) < 2 or not _is_newest_first(text, spoken):
        return turns
    return [*turns[:0:-1], turns[0]._replace(speaker=turns[0].speaker or _UNNAMED_SENDER)]


def _is_newest_first(text: str, spoken: Sequence[Sentence]) -> bool:
    """Whether it is a thread that opens with a reply: one with "Re:", or one above any header."""
    lines = [sentence.span.of(text) for sentence in spoken]
    headers = [index for index, line in enumerate(lines) if is_mail_header(line)]
    if not headers or any(sentence.labelled for sentence in spoken):
        return False
    subject = _FIRST_SUBJECT.search(text)
    return any(map(ends_a_sentence, lines[: headers[0]])) or bool(subject and subject[1])


def _is_own_voice(text: str) -> bool:
    said = sentences(_QUOTED.sub("", text))
    return sum(map(_is_personal, said)) >= _LEAST_OWN_VOICE * max(1, len(said))


def _is_personal(text: str) -> bool:
    return "?" in text or not FIRST_AND_SECOND_PERSON.isdisjoint(words(text))
