"""How far a source supports each sentence of a summary."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

from core.errors import InputError, StopCheck, check_stop, stoppable
from core.faithfulness.facts import MissingFact, Rewrite, find_missing, respellings
from core.faithfulness.judges import (
    ChatJudge,
    EntailmentJudge,
    FunctionJudge,
    Judge,
    Judgement,
    Question,
)
from core.faithfulness.pronouns import changed_referent
from core.faithfulness.results import PASS_MARK, Faithfulness, SentenceSupport
from core.faithfulness.source import Source
from core.faithfulness.trained import MultilingualJudge, TrainedJudge
from core.models.adapters import find_adapter
from core.models.hardware import exact_hardware
from core.models.loading import model_file
from core.models.names import CHECKER_FILE, SHIPPED_FOLDER, ModelName, resolve
from core.signature import Signature
from core.text.claims import Claim, find_claims
from core.text.function_words import STOP_WORDS
from core.text.language import ENGLISH, language_of, language_of_summary
from core.text.spans import Span, word_spans, words

RULES = 4  # the version of the rules for claims, evidence and numbers, for signatures

_CONFLICT = 0.1  # the most support for the wrong currency, magnitude or half of the day


@dataclass(frozen=True)
class Case:
    """A claim made ready for judging."""

    claim: Claim
    missing: Sequence[MissingFact]
    evidence: Sequence[Span]
    question: Question | None  # None for a true copy, which needs no judge
    rewrites: Sequence[Rewrite]  # in order; they turned the claim into the question's

    def original(self, span: Span) -> Span:
        """Map a span of the rewritten claim back to the claim as the summary has it."""
        shift = 0
        for old, new in self.rewrites:
            placed = Span(old.start + shift, old.start + shift + len(new))
            if placed.overlaps(span):
                return old
            if placed.end <= span.start:
                shift += len(new) - (old.end - old.start)
        return Span(span.start - shift, span.end - shift)


class FaithfulnessChecker:
    """Checks summaries against their sources.

    Args:
        model: A trained checker, an entailment classifier, a chat model, an endpoint or a function.
            Our own checker hands what is not English to a multilingual model.
        device: Where a local model runs.
        precision: What a local model computes in.
        kept_sources: How many of the latest sources keep their index and verdicts in memory.

    Raises:
        ModelError: The model cannot be loaded, or cannot judge.
    """

    def __init__(
        self,
        model: ModelName,
        device: str = "auto",
        precision: str = "auto",
        *,
        kept_sources: int = 1,
    ) -> None:
        self.judge = load_judge(model, device, precision)
        self.settings = Signature(self.judge.signature, rules=RULES)
        self.signature = Signature("faithfulness", self.settings)
        self._device = device
        self._is_ours = resolve(model, "checker").location == str(SHIPPED_FOLDER / "checker")
        self._indexed = lru_cache(kept_sources)(Source)
        # By claim, for as long as its source is kept. Beams and candidates share many sentences.
        self._verdicts: WeakKeyDictionary[Source, dict[tuple[str, str], Judgement]]
        self._verdicts = WeakKeyDictionary()

    def check(
        self, summary: str, document: str, should_stop: StopCheck | None = None
    ) -> Faithfulness:
        """Return each sentence's support, evidence and doubtful words.

        Raises:
            InputError: The document has no words.
            Stopped: `should_stop` returned True.
        """
        judge, source, language = self._choose(summary, document)
        claims, size = find_claims(summary, language), judge.at_once
        checked, known = [], self._verdicts.setdefault(source, {})
        with stoppable(should_stop):
            for first in range(0, len(claims), size):
                check_stop()
                cases = [prepare(claim, source) for claim in claims[first : first + size]]
                keys = [(case.claim.text, case.claim.before) for case in cases]
                asked = {
                    key: case.question
                    for key, case in zip(keys, cases, strict=True)
                    if case.question and key not in known
                }
                verdicts = judge.verdicts(source, list(asked.values())) if asked else ()
                known |= dict(zip(asked, verdicts, strict=True))
                for key, case in zip(keys, cases, strict=True):
                    verdict = known[key] if case.question else Judgement(1.0)
                    checked.append(_result(case, verdict, summary, source))
        signature = Signature("faithfulness", judge.signature, rules=RULES)
        return Faithfulness(sentences=tuple(checked), signature=signature)

    def index(self, document: str, summary: str = "") -> Source:
        """Return the document as `check` searches it. Raises InputError if it has no words."""
        return self._choose(summary, document)[1]

    def _choose(self, summary: str, document: str) -> tuple[Judge, Source, str]:
        """Return the judge of these texts, the indexed document and the summary's language."""
        document_language = language_of(document)
        language = language_of_summary(summary, document_language)
        is_english = language == document_language == ENGLISH
        judge = self._multilingual if self._is_ours and not is_english else self.judge
        source = self._indexed(document, judge.embed, document_language)
        if not source.sentences:
            raise InputError("The document has no words to check a summary against.")
        return judge, source, language

    @cached_property
    def _multilingual(self) -> Judge:
        return MultilingualJudge(self._device)


def load_judge(model: ModelName, device: str, precision: str = "auto") -> Judge:
    """Return the judge for any name that `resolve` takes."""
    ref = resolve(model, "checker")
    if ref.named_kind == "function":
        return FunctionJudge(ref)
    if not ref.named_kind and find_adapter(ref.location) and model_file(ref.location, CHECKER_FILE):
        return TrainedJudge(ref.name, ref.location, device, precision)
    if ref.is_language_model:
        return ChatJudge(ref, device, precision)
    return EntailmentJudge(ref.name, ref.location, exact_hardware(device))


def prepare(claim: Claim, source: Source) -> Case:
    """Find a claim's evidence, and rewrite its numbers and opening pronoun for the judge."""
    missing = find_missing(claim.text, source.known, claim.language)
    rewrites = respellings(claim.text, source.known, claim.language)
    if rewrites:  # Where the claim's evidence lies tells which figure it has rounded.
        middle = sum(source.evidence(claim.text).nearest) // 2
        rewrites = respellings(claim.text, source.known, claim.language, middle)
    text, before = _rewritten(claim.text, rewrites), claim.before
    copied = source.copy_of(text)
    evidence = None if copied else source.evidence(text)
    found = list(evidence.sentences) if evidence else list(filter(None, [copied]))
    if found and (referent := changed_referent(claim, source, found[0], bool(copied))):
        rewrites = sorted([referent, *rewrites])
        text, before = _rewritten(claim.text, rewrites), ""
        evidence = source.evidence(text)
        found = list({found[0], *evidence.sentences})
    question = Question(text, before, evidence, missing) if evidence else None
    return Case(claim, missing, sorted(found), question, rewrites)


def _result(case: Case, verdict: Judgement, summary: str, source: Source) -> SentenceSupport:
    claim, conflicts = case.claim, any(fact.conflicts for fact in case.missing)
    is_passed, evidence = verdict.support >= PASS_MARK, case.evidence
    if is_passed and not evidence and case.question:
        evidence = [case.question.evidence.nearest]
    result = SentenceSupport(
        text=claim.span.of(summary),
        span=claim.span,
        support=min(verdict.support, _CONFLICT) if conflicts else verdict.support,
        evidence=tuple(map(source.quote, evidence)),
        evidence_spans=tuple(evidence),
        missing=tuple(dict.fromkeys(fact.span.of(claim.text) for fact in case.missing)),
    )
    if result.supported:
        return result
    judged = () if is_passed else map(case.original, verdict.doubtful)
    marks = _joined([*judged, *(fact.span for fact in case.missing)], claim.text)
    # Beside other marks, one on "the" would tell a reader nothing.
    marks = [mark for mark in marks if set(words(mark.of(claim.text))) - STOP_WORDS] or marks
    spans = tuple(Span(claim.span.start + start, claim.span.start + end) for start, end in marks)
    return replace(result, doubtful=tuple(span.of(summary) for span in spans), doubtful_spans=spans)


def _joined(spans: Iterable[Span], text: str) -> list[Span]:
    """Return the spans in order, merging those that have no word between them."""
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and not word_spans(text[joined[-1].end : span.start]):
            joined[-1] = Span(joined[-1].start, max(joined[-1].end, span.end))
        else:
            joined.append(span)
    return joined


def _rewritten(text: str, rewrites: Sequence[Rewrite]) -> str:
    for span, new in reversed(rewrites):
        text = text[: span.start] + new + text[span.end :]
    return text
