"""Finding a sentence's aspects, their polarities and each one's opinions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from core.errors import ModelError
from core.models.names import weights_of
from core.probe.aspects import POLARITIES, Aspect
from core.probe.rules.vocabulary import usual_polarity
from core.text.spans import Span, word_spans

NOTHING, OPINION = "O", "opinion"
TAGS = (*POLARITIES, OPINION, NOTHING)

_INSIDE_A_PHRASE = re.compile(r"\s*[-'’&]?\s*")
_LOWEST_LONE_OPINION = 0.15  # if no word reaches 0.5, the likeliest counts if it has this


def marked(sentence: str, aspect: Span, words: Sequence[Span]) -> tuple[str, list[Span]]:
    """Return the sentence with braces around the aspect, and the words' spans in that text."""
    text = f"{sentence[: aspect.start]}{{ {aspect.of(sentence)} }}{sentence[aspect.end :]}"
    shifts = (2 * (word.start >= aspect.start) + 2 * (word.start >= aspect.end) for word in words)
    return text, [Span(w.start + by, w.end + by) for w, by in zip(words, shifts, strict=True)]


class Tagger:
    def __init__(self, name: str, device: str = "auto") -> None:
        # Imported here, so that reading the tags does not wait for torch.
        from core.models.hardware import exact_hardware
        from core.models.span_classifier import load_span_classifier

        self.model = load_span_classifier(
            weights_of(name, "aspect", "tagger"), exact_hardware(device)
        )
        if self.model.labels != TAGS:
            raise ModelError(f"{name} is not a tagger: train one with `absa --kind tagger`.")

    def complete(self, sentences: Mapping[str, Sequence[Aspect]]) -> dict[str, list[Aspect]]:
        """Return each sentence's given and newly found aspects, with polarities and opinions."""
        tagged = dict(zip(sentences, self._aspects(sentences), strict=True))
        lacking = [(s, a) for s, aspects in tagged.items() for a in aspects if a.opinions is None]
        opinions = dict(zip(lacking, self._opinions(lacking), strict=True))
        return {
            sentence: [
                replace(a, opinions=opinions.get((sentence, a), a.opinions)) for a in aspects
            ]
            for sentence, aspects in tagged.items()
        }

    def _aspects(self, sentences: Mapping[str, Sequence[Aspect]]) -> list[list[Aspect]]:
        """Return each sentence's stated and newly tagged aspects, each with a polarity."""
        words = {sentence: word_spans(sentence) for sentence in sentences}
        spans = [[*words[s], *(a.span for a in stated)] for s, stated in sentences.items()]
        results = []
        for sentence, table in zip(sentences, self.model.classify(list(words), spans), strict=True):
            stated, in_sentence = sentences[sentence], words[sentence]
            by_word, by_aspect = table[:, : len(POLARITIES)].split([len(in_sentence), len(stated)])
            aspects = [
                replace(aspect, polarity=aspect.polarity or POLARITIES[int(row.argmax())])
                for aspect, row in zip(stated, by_aspect, strict=True)
            ]
            tagged = (by_word.sum(1) > 0.5).tolist()
            for run in _runs(sentence, in_sentence, tagged):
                # Menus name dishes such as "crispy duck", but a probe needs the opinion apart.
                leads = len(run) > 1 and usual_polarity(in_sentence[run[0]].of(sentence).lower())
                span = Span(in_sentence[run[1 if leads else 0]].start, in_sentence[run[-1]].end)
                if not any(span.overlaps(aspect.span) for aspect in stated):
                    aspects.append(Aspect(*span, POLARITIES[int(by_word[run].sum(0).argmax())]))
            results.append(sorted(aspects, key=lambda aspect: aspect.span))
        return results

    def _opinions(self, pairs: Sequence[tuple[str, Aspect]]) -> list[tuple[Span, ...]]:
        """Return the spans of the opinions on each (sentence, aspect)."""
        words = [[w for w in word_spans(s) if not w.overlaps(a.span)] for s, a in pairs]
        inputs = [marked(s, a.span, rest) for (s, a), rest in zip(pairs, words, strict=True)]
        tables = self.model.classify([text for text, _ in inputs], [rest for _, rest in inputs])
        results = []
        for (sentence, _), rest, table in zip(pairs, words, tables, strict=True):
            probabilities = table[:, TAGS.index(OPINION)].tolist()
            floor = min(0.5, max([_LOWEST_LONE_OPINION, *probabilities]))
            runs = _runs(sentence, rest, [share >= floor for share in probabilities])
            spans = (Span(rest[run[0]].start, rest[run[-1]].end) for run in runs)
            results.append(tuple(_with_contraction(sentence, span) for span in spans))
        return results


def _with_contraction(sentence: str, span: Span) -> Span:
    """Extend a span that begins inside a contraction, so that "t good" becomes "isn't good"."""
    opening = re.search(r"\w{1,12}['’]$", sentence[: span.start])
    return Span(opening.start(), span.end) if opening else span


def _runs(sentence: str, words: Sequence[Span], tagged: Sequence[bool]) -> list[list[int]]:
    """Return the indices of the tagged words, grouped into phrases of neighbouring words."""
    runs: list[list[int]] = []
    for index in (index for index, hit in enumerate(tagged) if hit):
        gap = sentence[words[index - 1].end : words[index].start]
        if runs and runs[-1][-1] == index - 1 and _INSIDE_A_PHRASE.fullmatch(gap):
            runs[-1].append(index)
        else:
            runs.append([index])
    return runs
