"""A chat model or an endpoint that drafts new versions of a sentence, for its caller to check."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

from core.errors import InputError
from core.models.language_model import LanguageModel, RequestFailed, load_language_model
from core.models.names import resolve

DEFAULT_WRITER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

_SPARE_TOKENS = 12
_ABOUT_THE_TASK = re.compile(r"(?i)\b(?:sentence|rewrit)")
# Without a colon, the whole line is taken for an announcement.
_PREFACE = re.compile(r"(?i)\A.*\b(?:sentence|rewrit)[^:\n]*:?")


@dataclass(frozen=True)
class RewritingStyle:
    """Holds an instruction with examples, without which a small model explains its task."""

    name: str
    instruction: str
    examples: Sequence[Sequence[str]]  # each is a sentence and its new version

    def prompt(self, sentence: str) -> str:
        shown = (f"Sentence: {old}\nRewritten: {new}" for old, new in self.examples)
        return "\n\n".join([self.instruction, *shown, f"Sentence: {sentence}\nRewritten:"])


@dataclass(frozen=True)
class Rewriter:
    model: LanguageModel

    def drafts(self, sentence: str, styles: Sequence[RewritingStyle]) -> list[str]:
        """Return a draft in each style, or "" where the reply was cut or refused.

        Raises:
            RequestFailed: A request failed for a passing cause, or every request failed.
        """
        limit = len(self.model.split(sentence)) * 5 // 4 + _SPARE_TOKENS
        failures = []

        def draft(style: RewritingStyle) -> str:
            try:
                reply = self.model.answer(style.prompt(sentence), limit, may_be_cut=True)
            except RequestFailed as failure:
                failures.append(failure)
                return ""
            # A model may announce its answer, and may go on after it.
            text = reply.text if _ABOUT_THE_TASK.search(sentence) else _PREFACE.sub("", reply.text)
            line, has_ended, _ = text.strip().partition("\n")
            is_quoted = line[:1] == line[-1:] == '"' and line.count('"') == 2
            return "" if reply.is_cut and not has_ended else line[1:-1] if is_quoted else line

        drafts = list(self.model.map(draft, styles))
        for failure in failures:
            if failure.retry or len(failures) == len(styles):
                raise failure
        return drafts


# A large writer leaves the cache of models at once, so whoever runs many rows holds on to it.
_IN_USE: WeakValueDictionary[tuple[str, str], Rewriter] = WeakValueDictionary()


def load_rewriter(name: str, device: str) -> Rewriter:
    """Return the writer of this name, which is the same one for as long as anyone holds it."""
    from core.models.hardware import choose_device  # torch takes seconds to import

    device = choose_device(device)
    if rewriter := _IN_USE.get((name, device)):
        return rewriter
    if not (ref := resolve(name)).is_language_model:
        raise InputError(f"The writer must be a chat model or an endpoint, and {name} is neither.")
    if ref.is_remote:
        model = load_language_model(ref)
    else:
        from core.models.chat import DraftingChatModel

        model = DraftingChatModel(ref, "auto", device)
    _IN_USE[name, device] = rewriter = Rewriter(model)
    return rewriter
