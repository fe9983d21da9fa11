"""Summaries written by an encoder-decoder, for documents of any length."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from core.errors import InputError, ModelError
from core.faithfulness.checker import FaithfulnessChecker
from core.faithfulness.facts import known_forms
from core.metrics.registry import ScoreOptions
from core.models.batching import in_flight
from core.models.hardware import choose_hardware
from core.models.names import ModelRef, resolve
from core.models.prompts import SUMMARIZE, Prompt
from core.models.seq2seq.model import Seq2Seq, load_model
from core.models.seq2seq.rules import SearchRules
from core.signature import Signature
from core.summarize.guards import (
    Guard,
    bans_for,
    invented_facts,
    pairs_within_words,
)
from core.summarize.long_documents import join_parts, options_for_part, read_in_sections
from core.summarize.mending import Mender
from core.summarize.parts import main_parts
from core.summarize.progress import Progress, is_watched, report
from core.summarize.sections import Ending, mend_ending
from core.summarize.summarizer import Summarizer, Summary, SummaryOptions
from core.text.cleaning import one_line
from core.text.spans import ends_a_sentence, word_spans

_SHORTEST_DOCUMENT = 12  # tokens
_SHORTEST_COMPRESSION = 3  # a summary is never forced past a third of its source's length
_MOST_SEARCHES = 3  # for a summary without invented names and numbers


DraftRequest = tuple[list[int], SearchRules]  # a document's tokens, and the rules for its summary


class Draft(NamedTuple):
    text: str
    ending: Ending


class AbstractiveSummarizer(Summarizer):
    model: Seq2Seq

    def __init__(self, ref: ModelRef, precision: str, device: str, prompt: str | None) -> None:
        super().__init__(ref)
        self.model = load_model(ref.location, choose_hardware(device, precision))
        self.hardware = self.model.hardware
        if prompt:
            before, _, after = SUMMARIZE.choose(prompt).template.partition("{document}")
            self.model = replace(self.model, prompt=before.strip(), prompt_end=after.strip())
            if self.model.capacity < _SHORTEST_DOCUMENT:
                raise InputError(f"The prompt leaves no room for the text in {self.name}'s window.")
        self._precision = precision

    def signature(self, options: SummaryOptions) -> Signature:
        rules, hardware, checker = self.rules(options), self.model.hardware, self._checker(options)
        template = f"{self.model.prompt} {{document}} {self.model.prompt_end}".strip()
        return Signature(
            Signature(model=self.name, revision=self.model.revision),
            str(hardware),
            prompt=Prompt(template).signature if template != "{document}" else None,
            lowercase="yes" if self.model.lowercase else None,
            beams=rules.beams,
            tokens=f"{rules.min_length}-{rules.max_length}",
            length_penalty=rules.length_penalty,
            no_repeat_ngram=rules.no_repeat_ngram,
            long_documents=options.long_documents,
            keep_to_source="yes" if self._uses("keep_to_source", options) else None,
            prefer_supported=f"({checker.settings})" if checker else None,
            choice="expected_rouge" if checker else None,
        )

    def _uses(self, guard: str, options: SummaryOptions) -> bool:
        chosen = getattr(options, guard)
        return guard in self.model.guards if chosen is None else chosen

    def _checker(self, options: SummaryOptions) -> FaithfulnessChecker | None:
        if not self._uses("prefer_supported", options):
            return None
        return load_checker(self.name, options, self.model.hardware.device, self._precision)

    def rules(self, options: SummaryOptions) -> SearchRules:
        """Return the model's search rules, changed as the options ask."""
        defaults, window = self.model.rules, self.model.tokenizer.window
        asked = max(options.max_tokens or 0, options.min_tokens or 0)
        if asked > window:
            raise InputError(f"{self.name} can write at most {window} tokens, not {asked}.")
        # If the user sets only one length limit, the model's other limit moves to fit it.
        max_length = options.max_tokens or min(window, max(defaults.max_length, 2 * asked))
        min_length = (
            min(defaults.min_length, max_length // 2) if options.max_tokens else defaults.min_length
        )
        chosen = {
            "beams": options.beams,
            "min_length": options.min_tokens,
            "length_penalty": options.length_penalty,
            "no_repeat_ngram": options.no_repeat_ngram,
        }
        rules = replace(defaults, min_length=min_length, max_length=max_length)
        return replace(rules, **{key: value for key, value in chosen.items() if value is not None})  # type: ignore[arg-type]

    def drafts(self, document: str, options: SummaryOptions) -> list[str]:
        """Return the finished beams as they are before any check, the likeliest first."""
        summary, tokens = self._prepare(document, options)
        (found,) = self._drafts([(tokens, self._rules_for(document, summary, options))])
        return [draft.text for draft in found]

    def _summarize_batch(self, documents: Sequence[str], options: SummaryOptions) -> list[Summary]:
        # Only a document that is written alone is shown as it is written.
        is_shown = is_watched() and len(documents) == 1
        summarize = partial(self._summarize, options, self._checker(options), is_shown)
        return list(in_flight(summarize, documents, len(documents)))

    def _summarize(
        self,
        options: SummaryOptions,
        checker: FaithfulnessChecker | None,
        is_shown: bool,
        document: str,
    ) -> Summary:
        is_long = len(self.model.encode(one_line(document))) > self.model.capacity
        parts = main_parts(document) if is_long and options.long_documents != "cut" else [document]
        share = options_for_part(options, self.rules(options).max_length, len(parts))
        if share is None:
            return self._summarize_part(options, checker, is_shown, document)
        summaries = [self._summarize_part(share, checker, False, part) for part in parts]
        return replace(join_parts(summaries), signature=self.signature(options))

    def _summarize_part(
        self,
        options: SummaryOptions,
        checker: FaithfulnessChecker | None,
        is_shown: bool,
        document: str,
    ) -> Summary:
        summary, tokens = self._prepare(document, options)
        if summary.reading == "too_short":
            return summary
        search = tokens, self._rules_for(document, summary, options)
        chosen = self._choose(
            self._drafts([search], is_shown)[0], document, search, options, checker
        )
        remarks = tuple(chosen.pop("remarks", ()))
        if (options.min_tokens or 0) > (lowered := len(tokens) // _SHORTEST_COMPRESSION):
            remarks += (f"The text is short, so the minimum length is {lowered} tokens here.",)
        return replace(summary, **chosen, remarks=remarks)

    def _choose(
        self,
        drafts: list[Draft],
        document: str,
        search: DraftRequest,
        options: SummaryOptions,
        checker: FaithfulnessChecker | None,
    ) -> dict[str, Any]:
        """Return the fields of a `Summary`: one of the finished beams, perhaps mended."""
        keeps_to_source = self._uses("keep_to_source", options)
        if not (checker and word_spans(document)):
            if keeps_to_source:
                drafts = self._without_inventions(drafts, document, *search)
            return drafts[0]._asdict()
        report(Progress("Checking its sentences", tentative=drafts[0].text))
        limit = search[1].max_length - 1  # the start token counts

        def fits(text: str) -> bool:
            return len(self.model.tokenizer.frame(self.model.encode(text.strip()))) <= limit

        guard = Guard(document, checker.judge, keeps_to_source)
        mended = Mender(guard, [draft.text for draft in drafts], fits).best()
        ending: Ending = "complete" if ends_a_sentence(mended.text) else "unfinished"
        is_whole = mended.text == drafts[mended.draft].text
        remarks = mended.remarks
        # Mending screens more strictly than the check does, so only the check may voice a doubt.
        if not mended.passes and checker.check(mended.text, document).any_unsupported:
            remarks = ["The check doubts this summary, and it could not be mended."]
        return {
            "text": mended.text,
            "ending": drafts[mended.draft].ending if is_whole else ending,
            "remarks": remarks,
            "checked_by": resolve(checker_model(options), "checker").name,
            "draft": drafts[mended.draft].text,
        }

    def _rules_for(self, document: str, summary: Summary, options: SummaryOptions) -> SearchRules:
        """Return the rules. Several windows get a longer summary, unless the user set a length."""
        rules = self.rules(options)
        if self._uses("keep_to_source", options):
            rules = replace(rules, repeatable=pairs_within_words(document, self.model.encode))
        has_length = options.min_tokens is not None or options.max_tokens is not None
        if summary.reading != "sections" or has_length:
            return rules
        windows = (summary.source_tokens or 0) // self.model.capacity
        midway = (rules.min_length + rules.max_length) // 2
        return replace(rules, min_length=min(round(rules.min_length * math.sqrt(windows)), midway))

    def _without_inventions(
        self, drafts: list[Draft], document: str, tokens: list[int], rules: SearchRules
    ) -> list[Draft]:
        """Return the drafts that invent no name or number. If all do, ban those and try again."""
        known = known_forms(document)
        for search in range(_MOST_SEARCHES):
            if search:
                facts = (fact for draft in drafts for fact in invented_facts(draft.text, known))
                bans = bans_for(dict.fromkeys(facts), tokens, self.model.encode)
                rules = replace(rules, banned_sequences=(*rules.banned_sequences, *bans))
                (drafts,) = self._drafts([(tokens, rules)])
            if clean := [draft for draft in drafts if not invented_facts(draft.text, known)]:
                return clean
        return drafts

    def _prepare(self, document: str, options: SummaryOptions) -> tuple[Summary, list[int]]:
        """Return a blank summary that says how the document is read, and the tokens to read."""
        tokens, capacity = self.model.encode(one_line(document)), self.model.capacity
        blank = Summary(
            text="",
            model=self.name,
            signature=self.signature(options),
            source_tokens=len(tokens),
            read_tokens=len(tokens),
        )
        # A model invents text to reach its minimum length, so a shorter document is left as it is.
        shortest = max(_SHORTEST_DOCUMENT, self.model.rules.min_length)
        if len(tokens) <= min(shortest, self.rules(options).max_length, capacity):
            return replace(blank, text=document.strip(), reading="too_short"), tokens
        if len(tokens) <= capacity:
            return blank, tokens
        if options.long_documents == "cut":
            return replace(blank, reading="cut", read_tokens=capacity), tokens[:capacity]
        summarize = partial(self._summarize_sections, options=options)
        summaries, tokens = read_in_sections(document, self.model, summarize, self.name)
        return replace(blank, reading="sections", section_summaries=tuple(summaries)), tokens

    def _summarize_sections(
        self, sections: Sequence[list[int]], options: SummaryOptions
    ) -> list[str]:
        # Each round must shrink the text several times over for the total to stay linear.
        limit = max(5, min(self.model.rules.max_length, self.model.capacity // 4))
        rules = self.rules(replace(options, min_tokens=None, max_tokens=limit))
        summaries: list[str] = []
        size = self.model.hardware.batch_rows
        for first in range(0, total := len(sections), size):
            report(Progress(f"Summarized {first} of {total} sections", sections=(first, total)))
            batch = [(section, rules) for section in sections[first : first + size]]
            summaries += [best.text for best, *_ in self._drafts(batch)]
        report(Progress(f"Summarized all {total} sections", sections=(total, total)))
        return summaries

    def _drafts(
        self, documents: Sequence[DraftRequest], is_shown: bool = False
    ) -> list[list[Draft]]:
        """Return each document's finished beams, the likeliest first."""
        fitted = [fit_to_source(rules, len(tokens)) for tokens, rules in documents]
        sources = [self.model.source(tokens) for tokens, _ in documents]
        decode = self.model.tokenizer.decode

        def show(best: list[int], settled: int) -> None:
            # A token may end in mid-letter.
            text, opening = (decode(part).rstrip("\ufffd") for part in (best, best[:settled]))
            report(Progress("Writing", opening, text[len(opening) :]))

        found = self.model.search(sources, fitted, None, show if is_shown else None)
        return [
            [Draft(*mend_ending(decode(b.tokens), len(b.tokens) >= used.max_length)) for b in beams]
            for beams, used in zip(found, fitted, strict=True)
        ]


def checker_model(options: SummaryOptions) -> str:
    return options.checker or ScoreOptions.faithfulness_model


def load_checker(
    summarizer: str, options: SummaryOptions, device: str, precision: str
) -> FaithfulnessChecker:
    try:
        return FaithfulnessChecker(checker_model(options), device, precision)
    except ModelError as error:
        raise type(error)(
            f"{summarizer} checks its sentences, but the checker cannot run. {error} To go "
            "without it, pass --no-prefer-supported."
        ) from error


def fit_to_source(rules: SearchRules, source_tokens: int) -> SearchRules:
    """Lower the length limits for a short source, which the model would pad with invention."""
    return replace(
        rules,
        min_length=min(rules.min_length, source_tokens // _SHORTEST_COMPRESSION),
        max_length=min(rules.max_length, source_tokens + 5),
    )
