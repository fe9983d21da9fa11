"""Aspect models, which give the polarity of a term in a sentence, and loading any by name."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from core.errors import ModelError
from core.models.names import ModelName, ModelRef, resolve
from core.probe.aspects import Aspect, check_aspect, polarity_named, require_sentence
from core.signature import Signature

Question = tuple[str, int, int]  # a sentence, and its term's start and end


class AspectModel(ABC):
    """Get one from `load_aspect_model`. Threads may share it."""

    batch_size = 256

    def __init__(self, ref: ModelRef, signature: Signature) -> None:
        self.ref, self.name, self.signature = ref, ref.name, signature

    def predict(self, questions: Sequence[Question]) -> list[str]:
        """For each (sentence, start, end), say negative, neutral or positive.

        Raises:
            InputError: A sentence is empty or too long, or a span holds none of its words.
            ModelError: The model failed.
        """
        for sentence, start, end in questions:
            check_aspect(require_sentence(sentence), Aspect(start, end))
        return self._predict(list(questions)) if questions else []

    @abstractmethod
    def _predict(self, questions: list[Question]) -> list[str]: ...


class FunctionModel(AspectModel):
    def _predict(self, questions: list[Question]) -> list[str]:
        answer = self.ref.place(questions)
        named = list(map(polarity_named, answer)) if hasattr(answer, "__iter__") else []
        if len(named) != len(questions) or None in named:
            raise ModelError(f"{self.name} must return negative, neutral or positive for each row.")
        return [polarity for polarity in named if polarity]


def load_aspect_model(
    model: ModelName | AspectModel, *, labels: Sequence[str] = (), device: str = "auto"
) -> AspectModel:
    """Load a model of aspect sentiment.

    Args:
        model: A name from docs/models.md, or a function from questions to polarities.
        labels: The polarities of a model's classes, in order, if their names do not say.

    Raises:
        ModelError: The model cannot be found, or its classes are not polarities.
    """
    if isinstance(model, AspectModel):
        return model
    ref = resolve(model, "aspect", "tagger")
    if ref.kind == "function":
        return FunctionModel(ref, Signature(model=ref.name))
    from core.probe.neural import load_neural_model  # torch takes seconds to import

    return load_neural_model(ref, labels, device)
