"""What every aspect model takes and gives: the polarity of a term in a sentence."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from core.models.language_model import LanguageModel
from core.models.names import ModelRef
from core.probe.aspects import Aspect, check_aspect, require_sentence
from core.signature import Signature

AspectQuery = tuple[str, int, int]  # a sentence, and its term's start and end


class AspectModel(ABC):
    """A model of aspect sentiment, as `load_aspect_model` returns it. Threads may share it."""

    language_model: LanguageModel | None = None  # for one that is prompted

    def __init__(self, ref: ModelRef, signature: Signature) -> None:
        self.ref, self.name, self.signature = ref, ref.name, signature

    def predict(self, questions: Sequence[AspectQuery]) -> list[str]:
        """Return negative, neutral or positive for each (sentence, start, end).

        A reply that names none of them comes back as "no label: " and its text.

        Raises:
            InputError: A sentence is empty or too long, or a span holds none of its words.
            ModelError: The model failed.
        """
        for sentence, start, end in questions:
            check_aspect(require_sentence(sentence), Aspect(start, end))
            self.ref.require_language(sentence)
        return self._predict(list(questions)) if questions else []

    def result_fields(self, questions: Sequence[AspectQuery]) -> list[dict[str, Any]]:
        """Return the fields of each question's result row."""
        return [{"prediction": answer} for answer in self.predict(questions)]

    @abstractmethod
    def _predict(self, questions: list[AspectQuery]) -> list[str]: ...
