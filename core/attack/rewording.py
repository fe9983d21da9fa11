"""Rewordings: a writer drafts a sentence in several styles, and checks keep the faithful drafts."""

from collections import Counter
from dataclasses import replace

from core.attack.constraints import WordRoles
from core.attack.settings import AttackSetup
from core.attack.transformations import Transformation
from core.models.writer import STYLES, WritingRequest, load_writer
from core.text.edits import Edit
from core.text.function_words import NUMBER_WORDS, STOP_WORDS
from core.text.lexicon import dictionary
from core.text.spans import Span, word_spans, words
from core.text.stems import content_stems

_MOST_SENTENCES = 3  # of a text, since each takes the writer many seconds
_LONGEST_SENTENCE = 400  # characters
# These two were chosen on model-labelled drafts of SST-2 rows that the benchmark does not use.
_LOWEST_ENTAILMENT = 0.99
_LARGEST_LOSS = 0.5  # in log-probability a word
MOST_WRITER_REQUESTS = len(STYLES) * (_MOST_SENTENCES + 1)  # a round a sentence, and one more


class Rewordings(Transformation):
    """Replaces the sentence that holds a word with another way to say it."""

    kind, settings, is_default, tried_a_word = "rewording", ("writer",), False, None
    guards = ("numbers", "names", "fluency", "entailment")
    risks_meaning = False  # The recipe's constraints judge words, so it has checks of its own.

    def __init__(self, setup: AttackSetup) -> None:
        from core.models.causal_lm import load_causal_lm
        from core.models.classifier import load_entailment

        super().__init__(setup)
        self._writer = load_writer(self.options.writer, setup.device)
        self._writer.announce(MOST_WRITER_REQUESTS)
        self._entailment = load_entailment(self.options.entailment_model, setup.hardware)
        self._fluency = load_causal_lm(self.options.fluency_model, setup.hardware)
        self._roles = WordRoles(self.text)
        self._by_sentence: dict[Span, list[Edit]] = {}

    def may_change(self, word: Span) -> bool:
        return len(self._roles.sentence_of(word.start).of(self.text)) <= _LONGEST_SENTENCE

    def edits(self, word: Span) -> list[Edit]:
        sentence = self._roles.sentence_of(word.start)
        is_wanted = sentence not in self._by_sentence and self.may_change(word)
        if is_wanted and len(self._by_sentence) < _MOST_SENTENCES:
            self._by_sentence[sentence] = self.revisions(
                self.edit(sentence, sentence.of(self.text))
            )
        return self._by_sentence.get(sentence, [])

    def revisions(self, edit: Edit) -> list[Edit]:
        """Return rewordings of the edit's new sentence that are faithful to its old one."""
        styles = [style for style in STYLES if style != edit.style]
        self.meter.step()
        found = self._writer.drafts([WritingRequest(style, edit.new) for style in styles])
        edits = []
        for style, drafts in zip(styles, found, strict=True):
            for draft in drafts:
                new = draft.lower() if self.text.islower() else draft
                edits.append(replace(edit, new=new, style=f"{edit.style}+{style}".lstrip("+")))
        return list(filter(self._is_faithful, dict.fromkeys(edits)))

    def _is_faithful(self, edit: Edit) -> bool:
        old, new = edit.old, edit.new
        # A draft that only adds words, or only changes spaces and stops, is no rewording.
        if not words(new) or "".join(words(old)) in "".join(words(new)):
            return False
        kept = (
            old[max(0, a - edit.start) : max(0, b - edit.start)] for a, b in self.setup.protected
        )
        if not (all(part in new for part in kept) and _keeps_facts(old, new)):
            return False
        # A draft that repeats itself is entailed, and a language model even finds it likelier.
        had = Counter(content_stems(old))
        if any(count > max(1, had[stem]) for stem, count in Counter(content_stems(new)).items()):
            return False
        self.meter.step()
        if min(self._entailment.probabilities([old, new], [new, old])) < _LOWEST_ENTAILMENT:
            return False
        before, after = self._fluency.log_probs([old, new])
        return before / len(words(old)) - after / len(words(new)) <= _LARGEST_LOSS


def _keeps_facts(old: str, new: str) -> bool:
    """Return whether each name and number in either sentence is also in the other."""

    def facts(text: str, is_original: bool) -> set[str]:
        roles, found = WordRoles(text), set()
        for span, word in zip(word_spans(text), words(text), strict=True):
            # A word that the dictionary lacks may be a name in lower case.
            is_unknown = is_original and word not in dictionary()
            is_fact = is_unknown or roles.is_name(span) or not word.isalpha()
            if word in NUMBER_WORDS or (is_fact and word not in STOP_WORDS):
                found.add(word)
        return found

    in_both = set(words(old)) & set(words(new))
    return facts(old, is_original=True) | facts(new, is_original=False) <= in_both
