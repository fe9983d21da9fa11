"""Summaries of chats, meetings and threads, which say who wanted what and how it ended.

Whatever its instruction, Flan-T5 tends to stop before a conversation's outcome. So it first drafts
a summary, and is then made to go on from it with one more sentence, in several ways.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, pairwise

from core.faithfulness.checker import FaithfulnessChecker
from core.faithfulness.facts import known_forms
from core.models.names import ModelRef, resolve
from core.signature import Signature
from core.summarize.abstractive import AbstractiveSummarizer, checker_model
from core.summarize.engine.model import Seq2Seq
from core.summarize.engine.rules import SearchRules
from core.summarize.engine.search import Hypothesis
from core.summarize.guards import invented_facts
from core.summarize.progress import Progress, report
from core.summarize.sections import mend_ending, split_into_sections
from core.summarize.summarizer import Summary, SummaryOptions
from core.text.claims import points_back
from core.text.conversations import FIRST_AND_SECOND_PERSON, Turn, conversation_turns
from core.text.function_words import word_set
from core.text.spans import ends_a_sentence, sentences
from core.text.stems import content_stems

# The instruction, the openings and the limits were chosen on validation conversations.
_PROMPT = "{document} Briefly summarize that dialogue."
_GROUP_OPENINGS = ("The group agreed", "")  # besides the name of the first speaker
_OUTCOME_OPENINGS = ("In the end,", "")
_ROLES = word_set("customer agent user assistant client caller doctor patient")
_WINDOW = 900  # tokens. T5's positions are relative, so it reads past the 512 that it states.
_SHORTEST_CONVERSATION, _DRAFT_TOKENS, _OUTCOME_TOKENS = 20, 80, 40
_LEAST_NEWS = 0.6  # An outcome must add about one content word of the last turns.

Screen = Callable[[str], list[bool]]  # says which of a text's sentences may stay


class DialogueSummarizer(AbstractiveSummarizer):
    def __init__(self, ref: ModelRef, precision: str, device: str) -> None:
        super().__init__(ref, precision, device, _PROMPT)
        # Without "I", "you" and a speaker's colon, the model must report a turn and not copy it.
        banned = [form for word in FIRST_AND_SECOND_PERSON for form in (word, word.title())]
        rules = replace(
            self.model.rules,
            beams=2,
            min_length=10,
            max_length=200,
            early_stopping=True,
            banned_sequences=(
                *(tuple(self.model.encode(word)) for word in banned),
                (self.model.encode("a:")[-1],),
            ),
        )
        self.model = replace(self.model, rules=rules, guards=("prefer_supported",))

    def signature(self, options: SummaryOptions) -> Signature:
        return Signature(super().signature(options), choice="outcome")

    def _summarize(
        self,
        options: SummaryOptions,
        checker: FaithfulnessChecker | None,
        is_shown: bool,
        document: str,
    ) -> Summary:
        sections, rules = self._sections(conversation_turns(document)), self.rules(options)
        sizes = [len(self.model.encode(_transcript(section))) for section in sections]
        summary = Summary(
            text=document.strip(),
            model=self.name,
            signature=self.signature(options),
            source_tokens=sum(sizes),
            read_tokens=sum(sizes),
        )
        if sum(sizes) < _SHORTEST_CONVERSATION:
            return replace(summary, reading="too_short")
        if len(sections) > 1 and options.long_documents == "cut":
            sections, summary = sections[:1], replace(summary, reading="cut", read_tokens=sizes[0])
        drafts = []
        for done, section in enumerate(sections):
            report(Progress(f"Writing part {done + 1} of {len(sections)}"))
            drafts.append(self._section_drafts(section, rules))
        if len(sections) > 1:
            firsts = tuple(found[0] for found in drafts)
            summary = replace(summary, reading="sections", section_summaries=firsts)
        outcomes = self._outcomes(sections[-1], drafts[-1][0], rules)

        def compose(screen: Screen) -> str:
            parts = map(partial(_best_draft, screen=screen), drafts, sections)
            told = list(dict.fromkeys(chain.from_iterable(parts)))
            return self._shortened(_with_outcome(told, outcomes, sections[-1], screen), rules)

        text = draft = compose(lambda text: [True] * len(sentences(text)))
        report(Progress("Checking its sentences", tentative=draft))
        if screen := self._screen("\n".join(map(_transcript, sections)), options, checker):
            if not (text := compose(screen)):
                remark = "The check doubts this summary, and every other draft."
                text, summary = draft, replace(summary, remarks=(remark,))
            if checker:
                judge = resolve(checker_model(options), "checker")
                summary = replace(summary, checked_by=judge.name, draft=draft)
        return replace(summary, text=text, ending=mend_ending(text, met_limit=False)[1])

    def _sections(self, turns: Sequence[Turn]) -> list[list[Turn]]:
        """Split the turns into windows. Where a turn is split, each part names its speaker."""
        # A sentence stands once for each of its tokens, since that is what a window counts.
        pieces = [
            [(turn.speaker, sentence)] * len(self.model.encode(label * (not number) + sentence))
            for turn in turns
            for label in [f"{turn.speaker}: "]
            for number, sentence in enumerate(turn.sentences)
        ]
        return [
            [
                Turn(speaker, [sentence for (_, sentence), _ in groupby(tokens)])
                for speaker, tokens in groupby(section, lambda token: token[0])
            ]
            for section in split_into_sections(pieces, _WINDOW)
        ]

    def _section_drafts(self, turns: Sequence[Turn], rules: SearchRules) -> list[str]:
        """Return drafts, the fullest first. Between two people, the first one wants something."""
        first = next((turn.speaker for turn in turns if turn.speaker), "")
        openings = [_subject(first), *(_GROUP_OPENINGS if _is_group(turns) else ())]
        longest = min(rules.max_length, max(_DRAFT_TOKENS, 2 * rules.min_length))
        found = self._continue(turns, "", openings, replace(rules, max_length=longest))
        return sorted(found, key=lambda draft: -_news(draft, [], turns)) or [""]

    def _outcomes(self, turns: Sequence[Turn], draft: str, rules: SearchRules) -> list[str]:
        """Return sentences that may follow the draft and say how the conversation ended."""
        # In a group, a forced name would often be given another speaker's act.
        names = ["The group"] if _is_group(turns) else [_subject(t.speaker) for t in turns[:-3:-1]]
        longest = min(rules.max_length, _OUTCOME_TOKENS)
        rules = replace(rules, beams=1, min_length=8, max_length=longest)
        found = self._continue(turns, draft, [*names, *_OUTCOME_OPENINGS], rules)
        return [first for text in found for first in sentences(text)[:1] if ends_a_sentence(first)]

    def _continue(
        self, turns: Sequence[Turn], start: str, openings: Iterable[str], rules: SearchRules
    ) -> list[str]:
        """Return what the model writes after `start`. The rules' lengths count only that."""
        model, given = self.model, self.model.encode(start)
        source = [*model.encode(_PROMPT.format(document=_transcript(turns))), *rules.end_tokens]
        forced = [model.encode(opening) for opening in dict.fromkeys(openings)]
        rules = replace(
            rules,
            min_length=len(given) + rules.min_length,
            max_length=len(given) + rules.max_length,
        )
        found = search_from(model, source, [given + opening for opening in forced], rules)
        texts = (model.tokenizer.decode(beam.tokens[1 + len(given) :]) for beam in found)
        return list(dict.fromkeys(mend_ending(text, met_limit=True)[0] for text in texts))

    def _screen(
        self, transcript: str, options: SummaryOptions, checker: FaithfulnessChecker | None
    ) -> Screen | None:
        """Return the test that the options ask each sentence to pass, if they ask for one."""
        known = known_forms(transcript) if self._uses("keep_to_source", options) else None

        def passes(sentence: str, before: str) -> bool:
            if known and invented_facts(sentence, known):
                return False
            if not checker:
                return True
            judged = checker.check(f"{before} {sentence}".strip(), transcript).sentences
            return bool(judged) and judged[-1].supported

        def screen(text: str) -> list[bool]:
            return [passes(now, before) for before, now in pairwise(["", *sentences(text)])]

        return screen if checker or known else None

    def _shortened(self, told: list[str], rules: SearchRules) -> str:
        """Drop the sentences that add least, until the text fits. The last one always stays."""

        def worth(index: int) -> tuple[bool, int]:
            others = content_stems(" ".join(told[:index] + told[index + 1 :]))
            return points_back(told[index + 1]), len({*content_stems(told[index])} - {*others})

        while len(told) > 1 and len(self.model.encode(" ".join(told))) + 2 > rules.max_length:
            del told[min(range(len(told) - 1), key=worth)]
        return " ".join(sentence[0].upper() + sentence[1:] for sentence in told)


def search_from(
    model: Seq2Seq, source: Sequence[int], openings: Sequence[list[int]], rules: SearchRules
) -> list[Hypothesis]:
    """Return the finished beams of each opening in turn. They share one reading of the source."""
    rules = replace(rules, groups=len(openings), openings=tuple(map(tuple, openings)))
    return model.search([source], [rules])[0]


def _best_draft(drafts: Sequence[str], turns: Sequence[Turn], screen: Screen) -> list[str]:
    """Return the passing sentences of the draft that tells most with those alone."""
    best: list[str] = []
    most = -1.0
    for draft in drafts:
        if _news(draft, [], turns) <= most:  # The drafts are in order, so no later one can win.
            break
        kept: list[str] = []
        for sentence, passes in zip(sentences(draft), screen(draft), strict=True):
            # "He" needs an earlier sentence to say who that is.
            if passes and (kept or not points_back(sentence)):
                kept.append(sentence)
        if kept and (news := _news(" ".join(kept), [], turns)) > most:
            best, most = kept, news
    return best


def _with_outcome(
    told: list[str], outcomes: Sequence[str], turns: Sequence[Turn], screen: Screen
) -> list[str]:
    """Add the outcome that tells most of what the last turns say, of those that pass."""
    news = {outcome: _news(outcome, told, turns) for outcome in outcomes}
    for outcome in sorted(news, key=news.__getitem__, reverse=True):
        if news[outcome] >= _LEAST_NEWS and screen(" ".join([*told[-1:], outcome]))[-1]:
            return [*told, outcome]
    return told


def _news(text: str, told: Sequence[str], turns: Sequence[Turn]) -> float:
    """Weigh the content words that the text adds to `told`, from 0 to 1 by how late each is."""
    said = content_stems(" ".join(sentence for turn in turns for sentence in turn.sentences))
    weights = {stem: ((index + 1) / len(said)) ** 2 for index, stem in enumerate(said)}
    known = content_stems(" ".join([*told, *(turn.speaker for turn in turns)]))
    return sum(weights.get(stem, 0) for stem in sorted({*content_stems(text)} - {*known}))


def _is_group(turns: Iterable[Turn]) -> bool:
    return len({turn.speaker for turn in turns if turn.speaker}) > 2


def _subject(speaker: str) -> str:
    return f"The {speaker.lower()}" if speaker.lower() in _ROLES else speaker


def _transcript(turns: Iterable[Turn]) -> str:
    lines = (f"{turn.speaker}: {' '.join(turn.sentences)}" for turn in turns)
    return "\n".join(line.removeprefix(": ") for line in lines)
