"""What every aspect model takes and gives: the polarity of a term in a sentence."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from core.models.names import ModelRef
from core.probe.aspects import Aspect, check_aspect, require_sentence
from core.signature import Signature

_QUESTIONS_AT_ONCE = 256

Question = tuple[str, int, int]  # a sentence, and its term's start and end


class AspectModel(ABC):
    """Get one from `load_aspect_model`. Threads may share it."""

    def __init__(self, ref: ModelRef, signature: Signature) -> None:
        self.ref, self.name, self.signature = ref, ref.name, signature

    def predict(self, questions: Sequence[Question]) -> list[str]:
        """For each (sentence, start, end), say negative, neutral or positive.

        A reply that names none of them comes back as "no label: " and its text.

        Raises:
            InputError: A sentence is empty or too long, or a span holds none of its words.
            ModelError: The model failed.
        """
        for sentence, start, end in questions:
            check_aspect(require_sentence(sentence), Aspect(start, end))
        return self._predict(list(questions)) if questions else []

    def stream(self, questions: Sequence[Question]) -> Iterator[dict[str, Any]]:
        """The fields of each question's result row, as soon as they are ready."""
        for first in range(0, len(questions), _QUESTIONS_AT_ONCE):
            answers = self.predict(questions[first : first + _QUESTIONS_AT_ONCE])
            yield from ({"prediction": answer} for answer in answers)

    @abstractmethod
    def _predict(self, questions: list[Question]) -> list[str]: ...
