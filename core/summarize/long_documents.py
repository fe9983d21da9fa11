"""Reading a document that is longer than a model's window: by main part, and in sections."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate

from core.errors import InputError
from core.models.seq2seq.model import Seq2Seq
from core.summarize.sections import split_into_sections
from core.summarize.summarizer import Summary, SummaryOptions
from core.text.cleaning import one_line
from core.text.spans import sentences

_MOST_IN_BRIEF = 0.75  # of the window; the rest is for the document's opening
_LEAST_PART, _USUAL_PART = 20, 60  # tokens in the summary of one main part


def options_for_part(options: SummaryOptions, max_length: int, parts: int) -> SummaryOptions | None:
    """Return the options with each main part's share of the length, or None to keep them as one."""
    longest = max_length // parts
    if not options.max_tokens:
        longest = max(longest, min(max_length, _USUAL_PART))
    if parts == 1 or longest < _LEAST_PART:
        return None
    shortest = options.min_tokens and min(longest, math.ceil(options.min_tokens / parts))
    return replace(options, min_tokens=shortest, max_tokens=longest)


def join_parts(parts: Sequence[Summary]) -> Summary:
    """Join the summaries of a document's main parts."""
    tokens, last = sum(part.source_tokens or 0 for part in parts), parts[-1]
    return replace(
        last,
        text=" ".join(part.text for part in parts),
        draft=last.draft and " ".join(part.draft or part.text for part in parts),
        reading="sections",
        source_tokens=tokens,
        read_tokens=tokens,
        section_summaries=tuple(
            text for part in parts for text in part.section_summaries or [part.text]
        ),
        remarks=tuple(dict.fromkeys(remark for part in parts for remark in part.remarks)),
    )


def read_in_sections(
    document: str, model: Seq2Seq, summarize: Callable[[list[list[int]]], list[str]], name: str
) -> tuple[list[str], list[int]]:
    """Return each section's summary, and a window of the opening and then the rest in brief.

    From the summaries alone a model writes too little, and has lost the opening's detail.

    Args:
        summarize: Returns a summary for each section's tokens.
        name: The model's, for an error.
    """

    def sentence_tokens(text: str) -> list[list[int]]:
        return [model.encode(" " + one_line(sentence)) for sentence in sentences(text)]

    def joined(texts: Sequence[str]) -> list[int]:
        return model.encode(" " + " ".join(texts))

    capacity, pieces = model.capacity, sentence_tokens(document)
    sections = split_into_sections(pieces, capacity)
    summaries = summarize(sections)
    rest = summaries[1:]
    if len(sections[0]) + len(joined(rest)) > capacity:
        rest = summaries  # the opening will not hold all of the first section
    while len(brief := joined(rest)) > _MOST_IN_BRIEF * capacity:
        rest = summarize(split_into_sections(sentence_tokens(" ".join(rest)), capacity))
        if len(joined(rest)) >= len(brief):
            raise InputError(f"{name} does not shorten this document: ask for it cut.")
    room = capacity - len(brief)
    count = sum(end <= room for end in accumulate(map(len, pieces)))
    opening = model.encode(one_line(" ".join(sentences(document)[: count or 1])))
    return summaries, [*opening[:room], *brief]
