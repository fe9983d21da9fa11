"""The files of aspect sentiment: SemEval's XML, PyABSA's lines and ASTE's triplets.

Each format gives one row for each aspect, with `sentence`, `term`, `from`, `to` and `polarity`.
"""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

from defusedxml import DefusedXmlException, ElementTree

from core.data.table import ReadContext, Row
from core.errors import InputError

ASPECT_SUFFIXES = (".seg", ".raw", ".apc", ".atepc", ".dat", ".inference", ".ignore")

_FIELDS = ("sentence", "term", "from", "to", "polarity", "opinions")
_PLACEHOLDER = "$T$"
_TRIPLETS = re.compile(r"(\S.*?)\s*####\s*(\[.*)")
_MARKED = re.compile(r"\[(?:B-)?ASP\]\s*(.+?)\s*\[(?:E-)?ASP\]")
_MARKED_LABELS = re.compile(r"\$LABEL\$|!sent!")
_TAGGED = re.compile(r"(\S+)\s+(O|[BI]-ASP)\s+(\S+)")
_LONGEST_LABEL = 15

Lines = Sequence[tuple[int, str]]  # those that are not blank, with their numbers


def semeval_rows(data: bytes, name: str) -> Iterator[Row]:
    """Yield a row for each `aspectTerm` (2014) or `Opinion` with a target (2015 and 2016)."""
    try:
        root = ElementTree.fromstring(data)
    except DefusedXmlException:
        raise InputError(f"{name} declares XML entities, which are not read.") from None
    except ElementTree.ParseError as error:
        raise InputError(f"{name} is not valid XML: {error}.") from None
    sentences = list(root.iter("sentence"))
    if not sentences:
        raise InputError(f"{name} has no <sentence>. Only SemEval's XML can be read.")
    for number, sentence in enumerate(sentences, 1):
        aspects = (
            (tag.get("term") or tag.get("target"), *map(tag.get, ("from", "to", "polarity")))
            for tag in (*sentence.iter("aspectTerm"), *sentence.iter("Opinion"))
        )
        # Later years repeat a target for each of its categories.
        named = dict.fromkeys(aspect for aspect in aspects if aspect[0] not in (None, "NULL"))
        for index, aspect in enumerate(named):
            identity = {"id": f"{sentence.get('id', number)}_{index}"}
            cells = dict(zip(("term", "from", "to", "polarity"), aspect, strict=True))
            yield Row({**identity, "sentence": sentence.findtext("text"), **cells})


def aspect_rows(text: str, reading: ReadContext) -> Iterator[Row] | None:
    """Return the rows of a text in one of these formats, or None for any other text."""
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    head = [line for _, line in lines[:30]]

    def are_most(test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(line)) for line in head) > len(head)

    # A paper's "Let $T$ be a tree" is not followed by a term and a label.
    labelled = sum(
        _PLACEHOLDER in line and len(label) <= _LONGEST_LABEL and " " not in label
        for line, label in zip(head, head[2:], strict=False)
    )
    formats = (
        ("PyABSA's three lines", 6 * labelled > len(head), _three_line_rows),
        ("ASTE triplets", are_most(_TRIPLETS.match), _triplet_rows),
        ("PyABSA's marked aspects", are_most(_MARKED.search), _marked_rows),
        ("PyABSA's tagged words", are_most(_TAGGED.fullmatch), _tagged_rows),
    )
    for title, fits, parse in formats:
        if fits:
            reading.note(f"its format is {title}")
            reading.origins.update(dict.fromkeys(_FIELDS, ""))
            return parse(lines, reading)
    return None


def _aspect(sentence: str, span: Any, polarity: object) -> dict[str, Any]:
    start, end = span
    term = {"term": sentence[start:end], "from": start, "to": end}
    return {"sentence": sentence, **term, "polarity": polarity}


def _three_line_rows(lines: Lines, _reading: ReadContext) -> Iterator[Row]:
    """Parse groups of three lines: a sentence with $T$ for its term, the term, the polarity."""
    starts = sorted({0, *(n for n, (_, line) in enumerate(lines) if _PLACEHOLDER in line)})
    for first, last in pairwise([*starts, len(lines)]):
        for index in range(first, last, 3):
            number, texts = lines[index][0], [line for _, line in lines[index:last][:3]]
            if len(texts) < 3 or _PLACEHOLDER not in texts[0]:
                problem = "It is not a sentence with $T$ that a term and a polarity follow."
                yield Row(line=number, problem=problem)
                continue
            template, term, polarity = texts
            start = template.index(_PLACEHOLDER)
            sentence = template.replace(_PLACEHOLDER, term)
            yield Row(_aspect(sentence, (start, start + len(term)), polarity), number)


def _triplet_rows(lines: Lines, reading: ReadContext) -> Iterator[Row]:
    """Parse lines of a sentence, ####, and its triplets by word index or ASQP's quadruples."""
    for number, line in lines:
        try:
            sentence, listed = _TRIPLETS.match(line).groups()  # type: ignore[union-attr]
            triplets = ast.literal_eval(" ".join(listed.split("####")[0].split()))
            parsed = [_triplet(sentence, triplet) for triplet in triplets]
        except (AttributeError, LookupError, SyntaxError, TypeError, ValueError, RecursionError):
            yield Row(line=number, problem="Its triplets cannot be read, or miss the sentence.")
            continue
        reading.skip("aspect", sum(span is None for span, _, _ in parsed), "that no word names")
        reading.skip("sentence", not parsed, "without triplets")
        for span in dict.fromkeys(span for span, _, _ in parsed if span):
            # An aspect has a triplet for each of its opinions.
            same = [(opinion, label) for other, opinion, label in parsed if other == span]
            labels = {label for _, label in same}
            cells = _aspect(sentence, span, labels.pop() if len(labels) == 1 else "conflict")
            opinions = [list(opinion) for opinion, _ in same if opinion]
            yield Row({**cells, "opinions": opinions}, number)


def _triplet(sentence: str, triplet: Any) -> tuple[Any, Any, str]:
    if isinstance(triplet[0], str) and len(triplet) == 4:
        aspect, _category, polarity, opinion = triplet
    else:
        aspect, opinion, polarity = triplet[:3]
    return _span(sentence, aspect), _span(sentence, opinion), str(polarity)


def _span(sentence: str, words: Any) -> tuple[int, int] | None:
    """Return the character span of a phrase or of word indices, or None if it is implicit."""
    if words in ("NULL", [], [-1], [-1, -1]):
        return None
    if isinstance(words, str):
        return re.search(rf"(?i)(?<!\w){re.escape(words)}(?!\w)", sentence).span()  # type: ignore[union-attr]
    spans = dict(enumerate(word.span() for word in re.finditer(r"\S+", sentence)))
    return spans[min(words)][0], spans[max(words)][1]


def _marked_rows(lines: Lines, _reading: ReadContext) -> Iterator[Row]:
    """Parse lines such as "The [B-ASP]soup[E-ASP] was good. $LABEL$ Positive"."""
    for number, line in lines:
        text, *suffix = _MARKED_LABELS.split(line, 1)
        pieces = _MARKED.split(text.strip())  # every second one is a term
        labels = [label.strip() for label in suffix[0].split(",")] if suffix else []
        if len(pieces) == 1 or len(labels) not in (0, len(pieces) // 2):
            yield Row(line=number, problem="It does not have one label for each marked aspect.")
            continue
        for index in range(1, len(pieces), 2):
            start, label = len("".join(pieces[:index])), labels[index // 2] if labels else None
            yield Row(_aspect("".join(pieces), (start, start + len(pieces[index])), label), number)


def _tagged_rows(lines: Lines, _reading: ReadContext) -> Iterator[Row]:
    """Parse blocks with a word, its tag and its polarity on each line."""
    blocks = [list(b) for _, b in groupby(enumerate(lines), lambda pair: pair[1][0] - pair[0])]
    for block in blocks:
        number, matches = block[0][1][0], [_TAGGED.fullmatch(line) for _, (_, line) in block]
        if len(words := [match.groups() for match in matches if match]) < len(matches):
            yield Row(line=number, problem="A line of it is not a word, a tag and a polarity.")
            continue
        sentence = " ".join(word for word, _, _ in words)
        for first, (_, tag, polarity) in enumerate(words):
            if tag == "B-ASP" and polarity not in ("-100", "-999"):
                rest = (n for n in range(first + 1, len(words)) if words[n][1] != "I-ASP")
                span = _span(sentence, [first, next(rest, len(words)) - 1])
                yield Row(_aspect(sentence, span, polarity), number)
