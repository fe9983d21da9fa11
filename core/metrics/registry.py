"""The metrics by name: which texts each needs, and how it scores one row."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Annotated, Any

from core.errors import InputError
from core.metrics.bias import BiasMeter, novel_ngrams
from core.metrics.rouge import MEASURES as ROUGE_MEASURES
from core.metrics.rouge import rouge
from core.settings import check_settings, flag, one_of
from core.signature import Signature
from core.text.stems import rouge_words

if TYPE_CHECKING:
    from core.faithfulness.checker import FaithfulnessChecker

DETAILS, OMITTED = "faithfulness_sentences", "omitted"
DRAFT_DETAILS = "draft_sentences"
DETAIL_FIELDS = (DETAILS, OMITTED)  # beside a row's measures, but not among them
CHECKED_MEASURES = ("faithfulness", "supported", "any_unsupported")
JUDGED_METRICS = ("faithfulness", "omissions")  # those that `faithfulness_model` judges

# Each direction's (text, given) pairs. Their scores are averaged.
_BARTSCORE_DIRECTIONS = {
    "both": (("prediction", "reference"), ("reference", "prediction")),
    "precision": (("prediction", "reference"),),
    "recall": (("reference", "prediction"),),
    "document": (("prediction", "document"),),
}

Texts = Mapping[str, str]  # by role: prediction, reference, document


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """The settings of the metrics. Each field is a flag of `summlab score`.

    Raises:
        InputError: A value is of the wrong type or out of range.
    """

    rouge_accents: Annotated[bool, flag("Keep accented words whole.")] = False
    bertscore_model: Annotated[str, flag("An encoder.")] = "FacebookAI/roberta-large"
    bertscore_layer: Annotated[int | None, flag("Default: bert-score's.")] = None
    bertscore_rescale: Annotated[bool, flag("Rescale with the English baseline.")] = False
    bartscore_model: Annotated[str, flag("An encoder-decoder.")] = "facebook/bart-large-cnn"
    bartscore_direction: Annotated[
        str, flag("both, precision, recall or document."), one_of(_BARTSCORE_DIRECTIONS)
    ] = "both"
    faithfulness_model: Annotated[
        str, flag("The judge: a checker, an entailment model, a chat model or a function.")
    ] = "checker"
    judge: Annotated[
        str | None, flag("A chat model or an endpoint, for the checks' questions.")
    ] = None
    faithfulness_baseline: Annotated[bool, flag("Check the references too.")] = True
    device: Annotated[str, flag("auto, cpu, cuda, cuda:N or mps.")] = "auto"
    precision: Annotated[str, flag("Of the judge and any search: auto, fp32, bf16 or int8.")] = (
        "auto"
    )
    seed: Annotated[int, flag("Seeds --sample and the bootstrap.", ge=0)] = 0

    def __post_init__(self) -> None:
        check_settings(self, from_python=True)


@dataclass(frozen=True)
class Metric:
    signature: Signature
    measure: Callable[[Texts], Mapping[str, Any]]
    # Texts that the metric cannot take whole are flagged with the caveat.
    mishandles: Callable[[str], bool] = lambda _text: False
    caveat: str = ""
    measures: tuple[str, ...] = ()  # those of its figures that a check may bound


def needed_role(name: str, options: ScoreOptions, available: Collection[str] = ()) -> str:
    """Return the role of the text that a metric compares a prediction with."""
    if name not in METRICS:
        raise InputError(f"Unknown metric {name!r}: use {', '.join(METRICS)}.")
    if name == "omissions" and "reference" in available and "document" not in available:
        return "reference"
    on_document = name == "bartscore" and options.bartscore_direction == "document"
    return "document" if on_document else METRICS[name][0]


def load_metric(name: str, options: ScoreOptions) -> Metric:
    return METRICS[name][1](options)


def _rouge(options: ScoreOptions) -> Metric:
    accents = options.rouge_accents
    package, accent_rule = {"rouge-score": version("rouge-score")}, "kept" if accents else "split"
    return Metric(
        Signature("rouge-f1", package, stemmed="yes", lsum="sentences", accents=accent_rule),
        lambda texts: rouge(texts["prediction"], texts["reference"], accents=accents),
        lambda text: bool(text.strip()) and not rouge_words(text, accents),
        "no word that ROUGE can count, so it is 0",
        measures=ROUGE_MEASURES,
    )


def _novelty(_options: ScoreOptions) -> Metric:
    return Metric(
        Signature("novel-ngrams", "percent", case="folded", stemmed="no"),
        lambda texts: novel_ngrams(texts["prediction"], texts["document"]),
        measures=("novel1", "novel2", "novel3", "novel4"),
    )


def _bias(_options: ScoreOptions) -> Metric:
    sizes = {"novelty": "2-grams", "repetition": "3-grams"}
    return Metric(
        Signature("bias", fragments="greedy", **sizes, case="folded"),
        lambda texts: BiasMeter(texts["document"]).measure(texts["prediction"]),
        measures=("coverage", "copy_length", "novelty", "repetition", "fusion"),
    )


def load_checker(options: ScoreOptions) -> "FaithfulnessChecker":
    from core.faithfulness.checker import FaithfulnessChecker  # It imports torch.

    return FaithfulnessChecker(options.faithfulness_model, options.device, options.precision)


def _faithfulness(options: ScoreOptions) -> Metric:
    checker = load_checker(options)

    @lru_cache(100_000)  # every system in a comparison has the same references
    def reference_score(reference: str, document: str) -> float | None:
        return checker.check(reference, document).score

    def measure(texts: Texts) -> dict[str, Any]:
        checked = checker.check(texts["prediction"], texts["document"])
        row: dict[str, Any] = {"faithfulness": checked.score, "supported": checked.supported}
        row["any_unsupported"] = 100.0 * checked.any_unsupported if checked.sentences else None
        if options.faithfulness_baseline and "reference" in texts:
            row["reference_faithfulness"] = reference_score(texts["reference"], texts["document"])
        return {**row, DETAILS: [sentence.to_dict() for sentence in checked.sentences]}

    baseline = "yes" if options.faithfulness_baseline else "no"
    signature = Signature(checker.signature, baseline=baseline)
    return Metric(signature, measure, measures=CHECKED_MEASURES)


def _omissions(options: ScoreOptions) -> Metric:
    from core.metrics.omissions import measure_omissions, omissions_signature

    checker = load_checker(options)

    def measure(texts: Texts) -> dict[str, Any]:
        document, reference = texts.get("document"), texts.get("reference")
        omissions = measure_omissions(checker, texts["prediction"], document, reference)
        shares = {"conveyed": omissions.conveyed, "untouched": omissions.untouched}
        return {**{k: v for k, v in shares.items() if v is not None}, OMITTED: omissions.to_dict()}

    return Metric(omissions_signature(checker), measure, measures=("conveyed", "untouched"))


def _bertscore(options: ScoreOptions) -> Metric:
    from core.metrics.model_scores import BertScore
    from core.models.hardware import exact_hardware

    hardware = exact_hardware(options.device)
    scorer = BertScore(
        options.bertscore_model, options.bertscore_layer, options.bertscore_rescale, hardware
    )
    return Metric(
        scorer.signature,
        lambda texts: {"bertscore": scorer(texts["prediction"], texts["reference"])},
        scorer.cuts,
        f"cut to {scorer.tokenizer.window} tokens for BERTScore",
        measures=("bertscore",),
    )


def _bartscore(options: ScoreOptions) -> Metric:
    from core.metrics.model_scores import BartScore
    from core.models.hardware import exact_hardware

    scorer = BartScore(options.bartscore_model, exact_hardware(options.device))
    pairs = _BARTSCORE_DIRECTIONS[options.bartscore_direction]

    def measure(texts: Texts) -> dict[str, float]:
        scores = [scorer(texts[text], texts[condition]) for text, condition in pairs]
        return {"bartscore": sum(scores) / len(scores)}

    return Metric(
        Signature(scorer.signature, direction="+".join(f"{b}->{a}" for a, b in pairs)),
        measure,
        scorer.cuts,
        f"cut to {scorer.tokenizer.window} tokens for BARTScore",
        measures=("bartscore",),
    )


# By name: the text that the prediction is compared with, and the loader.
METRICS: Mapping[str, tuple[str, Callable[[ScoreOptions], Metric]]] = {
    "rouge": ("reference", _rouge),
    "novelty": ("document", _novelty),
    "bertscore": ("reference", _bertscore),
    "bartscore": ("reference", _bartscore),
    "faithfulness": ("document", _faithfulness),
    "omissions": ("document", _omissions),
    "bias": ("document", _bias),
}
