"""Making any string safe to tokenize and store."""

import re
import unicodedata

from core.errors import InputError

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_SOFT_HYPHEN = re.compile("\xad(?:\r?\n)?|\u2060")
_INVISIBLE = re.compile("[\\s\x00\u200b\ufeff]+")
_VISIBLE = re.compile("[^\\s\x00\u200b\ufeff\xad\u2060]")
_SPACE_BEFORE_FINAL_STOP = re.compile(r" +\.(?= *$)", re.MULTILINE)
# Between sentences: PEGASUS's <n>, PreSumm's <q>, OpenNMT's <t>, and <S> in PubMed's abstracts.
_SENTENCE_MARKS = re.compile(r"(?:<(?:n|q|/?[tsS])>\s*)+")
_LINK = re.compile(
    r"^(?:READ(?: MORE)?|WATCH|SEE|VIDEO|PHOTOS?|MORE|SPOILER ALERT)\b ?:"
    r"|(?i:\bclick here\b|^scroll down\b|^follow\b.*\b(?:live|on twitter|on facebook)\b)"
)


def mend_unicode(text: str) -> str:
    """Replace half characters, which UTF-8 cannot hold. Offsets stay as they were."""
    return _LONE_SURROGATE.sub("\ufffd", text)


def without_soft_hyphens(text: str) -> str:
    """Join the words that hold an unseen mark of where a line may break. Offsets change."""
    return _SOFT_HYPHEN.sub("", text)


def one_line(text: str) -> str:
    """Return the text as models read it: NFC, with single spaces and no invisible marks."""
    spaced = _INVISIBLE.sub(" ", without_soft_hyphens(mend_unicode(text)))
    return unicodedata.normalize("NFC", spaced.strip())


def is_blank(text: str) -> bool:
    """Return whether the text has no visible character."""
    return not _VISIBLE.search(text)


def require_text(text: object, what: str = "text") -> str:
    if not isinstance(text, str):
        kind = "missing" if text is None else f"a {type(text).__name__}, not a string"
        raise InputError(f"The {what} is {kind}.")
    if is_blank(text):
        raise InputError(f"The {what} is empty.")
    return mend_unicode(text)


def marks_as_lines(summary: str) -> str:
    """Return the summary with line breaks for sentence marks, such as that in "one<q>two"."""
    pieces = _SENTENCE_MARKS.split(summary)
    return "\n".join(filter(None, map(str.strip, pieces))) if len(pieces) > 1 else summary


def as_prose(summary: str) -> str:
    """Return a reference as a model should write it: "One .\\nTwo ." becomes "One. Two."."""
    lines = (one_line(line) for line in marks_as_lines(summary).splitlines())
    return " ".join(_SPACE_BEFORE_FINAL_STOP.sub(".", line) for line in lines if line)


def is_link_line(sentence: str) -> bool:
    """Return whether a sentence only points elsewhere, as "Click here for more" does."""
    return bool(_LINK.search(sentence))
