"""Summaries of chats, meetings and threads, which say who wanted what and how it ended.

The model was trained to open a summary with the matter, and to end it with the outcome. It writes
several drafts, and the opening and the outcome are each taken from one that the check supports.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, groupby

from core.faithfulness.checker import FaithfulnessChecker
from core.faithfulness.facts import known_forms
from core.faithfulness.results import PASS_MARK
from core.models.names import ModelRef, resolve
from core.models.seq2seq.rules import SearchRules
from core.signature import Signature
from core.summarize.abstractive import AbstractiveSummarizer, checker_model
from core.summarize.guards import invented_facts
from core.summarize.progress import Progress, report
from core.summarize.sections import mend_ending, split_into_sections
from core.summarize.summarizer import Summary, SummaryOptions
from core.text.claims import points_back
from core.text.conversations import FIRST_AND_SECOND_PERSON, Turn, conversation_turns
from core.text.function_words import NEGATORS
from core.text.spans import sentences, words
from core.text.stems import content_stems

_SECTION_TOKENS = 900
_SHORTEST_CONVERSATION, _DRAFT_TOKENS = 20, 100

_DIVERSITY = 1.0  # Plain beams differ only in their last words, so they share their errors.
_SURE = 0.8  # a support, chosen on validation chats

Support = Callable[[str], float]  # of one sentence


class DialogueSummarizer(AbstractiveSummarizer):
    def __init__(self, ref: ModelRef, precision: str, device: str) -> None:
        super().__init__(ref, precision, device, None)
        # Without "I", "you" and a speaker's colon, the model must report a turn and not copy it.
        banned = [form for word in FIRST_AND_SECOND_PERSON for form in (word, word.title())]
        sequences = [tuple(self.model.encode(word)) for word in banned]
        sequences.append((self.model.encode("a:")[-1],))
        rules = replace(self.model.rules, banned_sequences=tuple(sequences))
        self.model = replace(self.model, rules=rules)

    def signature(self, options: SummaryOptions) -> Signature:
        return Signature(super().signature(options), choice="sentences")

    def _summarize(
        self,
        options: SummaryOptions,
        checker: FaithfulnessChecker | None,
        is_shown: bool,
        document: str,
    ) -> Summary:
        sections, rules = self.sections(document), self.rules(options)
        sizes = [len(self.model.encode(section)) for section in sections]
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

        def compose(support: Support) -> str:
            told = chain.from_iterable(_best_sentences(found, support) for found in drafts)
            return self._shortened(_without_repeats(told), rules)

        text = draft = compose(lambda _: 1.0)
        report(Progress("Checking its sentences", tentative=draft))
        if support := self._support("\n".join(sections), options, checker):
            if not (text := compose(support)):
                remark = "The check doubts this summary, and every other draft."
                text, summary = draft, replace(summary, remarks=(remark,))
            elif not _best_outcome(drafts[-1], support):
                remark = "No draft has an ending that passes the check, so the outcome may be lost."
                summary = replace(summary, remarks=(remark,))
            if checker:
                judge = resolve(checker_model(options), "checker")
                summary = replace(summary, checked_by=judge.name, draft=draft)
        return replace(summary, text=text, ending=mend_ending(text, met_limit=False)[1])

    def sections(self, document: str) -> list[str]:
        """Return the transcripts that the model reads. A split turn names its speaker in each."""
        # A sentence stands once for each of its tokens, since that is what a window counts.
        pieces = [
            [(turn.speaker, sentence)] * len(self.model.encode(label * (not number) + sentence))
            for turn in conversation_turns(document)
            for label in [f"{turn.speaker}: "]
            for number, sentence in enumerate(turn.sentences)
        ]
        return [
            _transcript(
                Turn(speaker, [sentence for (_, sentence), _ in groupby(tokens)])
                for speaker, tokens in groupby(section, lambda token: token[0])
            )
            for section in split_into_sections(pieces, _SECTION_TOKENS)
        ]

    def _section_drafts(self, section: str, rules: SearchRules) -> list[str]:
        """Return the model's drafts, the likeliest first."""
        source = self.model.source(self.model.encode(section))
        # A draft that a short limit cut off would lose its outcome, so it is shortened afterwards.
        rules = replace(rules, max_length=max(_DRAFT_TOKENS, 2 * rules.min_length))
        rules = replace(rules, beams=1, groups=rules.beams, diversity_penalty=_DIVERSITY)
        (found,) = self.model.search([source], [rules])
        texts = (self.model.tokenizer.decode(beam.tokens) for beam in found)
        return list(dict.fromkeys(mend_ending(text, met_limit=True)[0] for text in texts))

    def _support(
        self, transcript: str, options: SummaryOptions, checker: FaithfulnessChecker | None
    ) -> Support | None:
        """Return the test that the options ask each sentence to face, if they ask for one."""
        known = known_forms(transcript) if self._uses("keep_to_source", options) else None

        @cache
        def support(sentence: str) -> float:
            if known and invented_facts(sentence, known):
                return 0.0
            if not checker:
                return 1.0
            judged = checker.check(sentence, transcript).sentences
            return min((claim.support for claim in judged), default=0.0)

        return support if checker or known else None

    def _shortened(self, told: list[str], rules: SearchRules) -> str:
        """Drop the sentences that add least, until the text fits. The last one always stays."""

        def worth(index: int) -> tuple[bool, int]:
            others = content_stems(" ".join(told[:index] + told[index + 1 :]))
            return points_back(told[index + 1]), len({*content_stems(told[index])} - {*others})

        while len(told) > 1 and len(self.model.encode(" ".join(told))) + 2 > rules.max_length:
            del told[min(range(len(told) - 1), key=worth)]
        return " ".join(sentence[0].upper() + sentence[1:] for sentence in told)


def _best_sentences(drafts: Sequence[str], support: Support) -> list[str]:
    """Return an opening, an outcome, and the sure sentences that led to it in its draft."""
    told, outcome = list(filter(None, map(sentences, drafts))), _best_outcome(drafts, support)
    # Where no outcome passes, any draft may tell what led up to it.
    leading = [draft for draft in told if draft[-1:] == outcome][:1] or told
    middles = ([s for s in draft[1:-1] if support(s) >= _SURE] for draft in leading)
    middle: list[str] = next(filter(None, middles), [])
    return [*_best((draft[0] for draft in told), support), *middle, *outcome]


def _best_outcome(drafts: Sequence[str], support: Support) -> list[str]:
    return _best((told[-1] for told in map(sentences, drafts) if len(told) > 1), support)


def _best(candidates: Iterable[str], support: Support) -> list[str]:
    """Return the first sure sentence, or else the best that passes, or else none."""
    seen = []
    for sentence in candidates:
        if support(sentence) >= _SURE:
            return [sentence]
        seen.append(sentence)
    return sorted((s for s in seen if support(s) >= PASS_MARK), key=support)[-1:]


def _without_repeats(told: Iterable[str]) -> list[str]:
    """Leave out each sentence whose words all stand in one other, unless that one denies it."""
    by_words = {frozenset(words(sentence)): sentence for sentence in told}
    return [
        text
        for said, text in by_words.items()
        if not any(said < other and NEGATORS.isdisjoint(other - said) for other in by_words)
    ]


def _transcript(turns: Iterable[Turn]) -> str:
    lines = (f"{turn.speaker}: {' '.join(turn.sentences)}" for turn in turns)
    return "\n".join(line.removeprefix(": ") for line in lines)
