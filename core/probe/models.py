"""Loading any aspect model by name, and those that are functions or chat models."""

import time
from collections.abc import Sequence
from typing import Any

from core.errors import ModelError
from core.models.language_model import load_language_model
from core.models.names import ModelName, ModelRef, resolve
from core.models.prompts import ASPECT, Prompt, refuse_prompt
from core.probe.aspect_model import AspectModel, AspectQuery
from core.probe.aspects import NO_LABEL, POLARITIES, occurrences, polarity_named
from core.signature import Signature


class FunctionModel(AspectModel):
    def _predict(self, questions: list[AspectQuery]) -> list[str]:
        answer = self.ref.call(questions)
        is_list = hasattr(answer, "__iter__") and not isinstance(answer, str)
        replies = list(answer) if is_list else []
        if len(replies) != len(questions) or not all(isinstance(r, str) for r in replies):
            raise ModelError(f"{self.name} must return negative, neutral or positive for each row.")
        return [polarity_named(reply) or NO_LABEL + reply for reply in replies]


class PromptedModel(AspectModel):
    """A chat model or an endpoint, asked for the polarity."""

    def __init__(self, ref: ModelRef, device: str, prompt: str | None) -> None:
        self.prompt = Prompt(ASPECT.choose(prompt).fill(labels=", ".join(POLARITIES)))
        self.model = self.language_model = load_language_model(ref, device=device)
        super().__init__(ref, Signature(self.model.signature, prompt=self.prompt.signature))

    def _predict(self, questions: list[AspectQuery]) -> list[str]:
        self.model.announce(len(questions))
        return [row["prediction"] for row in self.model.map(self._ask, questions)]

    def result_fields(self, questions: Sequence[AspectQuery]) -> list[dict[str, Any]]:
        return list(map(self._ask, questions))

    def _ask(self, question: AspectQuery) -> dict[str, Any]:
        (sentence, start, end), began = question, time.perf_counter()
        term = sentence[start:end]
        if len(occurrences(sentence.lower(), term.lower())) > 1:  # brackets show which is meant
            term = f"[{term}]"
            sentence = sentence[:start] + term + sentence[end:]
        verdict = self.model.classify(self.prompt.fill(sentence=sentence, term=term), POLARITIES)
        prediction = verdict.label or f"{NO_LABEL}{verdict.unlabelled_reply}"
        seconds = round(time.perf_counter() - began, 3)
        return {"prediction": prediction, **verdict.usage.fields(), "seconds": seconds}


def load_aspect_model(
    model: ModelName | AspectModel,
    *,
    labels: Sequence[str] = (),
    device: str = "auto",
    prompt: str | None = None,
) -> AspectModel:
    """Load a model of aspect sentiment.

    Args:
        model: A name from docs/models.md, or a function from questions to polarities.
        labels: The polarities of a model's classes, in order, if their names do not say.
        prompt: A chat model's instruction, in which {sentence}, {term} and {labels} are filled in.

    Raises:
        ModelError: The model cannot be found, or its classes are not polarities.
    """
    if isinstance(model, AspectModel) and not prompt:
        return model
    ref = resolve(model.ref if isinstance(model, AspectModel) else model, "aspect", "tagger")
    if ref.is_language_model:
        return PromptedModel(ref, device, prompt)
    refuse_prompt(ref, prompt)
    if ref.kind == "function":
        return FunctionModel(ref, Signature(model=ref.name, revision=ref.code_revision))
    from core.probe.neural import load_neural_model  # torch takes seconds to import

    return load_neural_model(ref, labels, device)
