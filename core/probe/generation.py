"""Making a sentence's probes, and applying a user's corrections to its aspects or its probes."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path

from core.errors import InputError
from core.probe.aspects import Aspect, check_aspect, locate_term, nearest, require_sentence
from core.probe.probes import Probe, ProbeOptions, ProbeSet, edits_between
from core.probe.strategies import ProbeMaker, RuleProbes, WrittenProbes
from core.runs.rows import FORMAT, ResultRow
from core.runs.store import Store
from core.text.language import require_english
from core.text.spans import Span

_SENTENCES_AT_ONCE = 128


def require_probeable(text: object) -> str:
    sentence = require_sentence(text)
    require_english(sentence, "making probes", "Write the probes yourself, and use `probe score`.")
    return sentence


def find_aspects(sentence: str, *, tagger: str = "tagger", device: str = "auto") -> list[Aspect]:
    """Find a sentence's aspects with the tagger.

    Returns:
        The aspects in order, each with its polarity and opinions.

    Raises:
        InputError: The sentence is empty or too long.
        ModelError: `tagger` cannot be loaded, or is no tagger.
    """
    sentence = require_probeable(sentence)
    return completed_aspects({sentence: ()}, tagger, device)[sentence]


def make_probes(
    sentence: str,
    target: str | Aspect | None = None,
    options: ProbeOptions | None = None,
    *,
    others: Sequence[Aspect] = (),
    device: str = "auto",
) -> ProbeSet:
    """Make the probes of one aspect of a sentence.

    Args:
        target: A term or an aspect. The default is the first aspect found.
        others: The sentence's other aspects. The tagger fills in whatever is not given.

    Returns:
        The original and its probes, and why any strategy gave none.

    Raises:
        InputError: The sentence is empty, or the term is absent or ambiguous.
    """
    options, sentence = options or ProbeOptions(), require_probeable(sentence)
    if isinstance(target, str):
        target = Aspect(*locate_term(sentence, target))
    stated = [*([target] if target else []), *others]
    for aspect in stated:
        check_aspect(sentence, aspect)
    known = completed_aspects({sentence: stated}, options.tagger, device)
    if not known[sentence]:
        raise InputError("No aspect was found in the sentence: name one.")
    original = original_of(sentence, (target or known[sentence][0]).span, known[sentence])
    return next(probe_maker(known, options, device).probe_all([original]))


def original_of(sentence: str, target: Span, aspects: Sequence[Aspect]) -> Probe:
    """Return the unchanged sentence as a probe of the aspect at `target`."""
    probed = next(aspect for aspect in aspects if aspect.span == target)
    others = tuple(aspect for aspect in aspects if not aspect.span.overlaps(target))
    return Probe("original", sentence, probed, (), others)


def probe_maker(
    known: Mapping[str, Sequence[Aspect]], options: ProbeOptions, device: str
) -> ProbeMaker:
    """Return the maker that the options ask for. The rules add clauses from `known` sentences."""
    from core.models.hardware import choose_device

    device = choose_device(device)
    if not options.writer:
        return RuleProbes(options, device, known)
    return WrittenProbes(options, device)


def completed_aspects(
    sentences: Mapping[str, Sequence[Aspect]],
    tagger: str,
    device: str,
    on_progress: Callable[[int, int], None] | None = None,
    cache: Path | None = None,
) -> dict[str, list[Aspect]]:
    """Return each sentence's aspects, with the tagger filling in whatever is unknown.

    The tagger is loaded only if it is needed. Its answers are kept in `cache`, for resuming.
    """
    result = {sentence: list(stated) for sentence, stated in sentences.items()}
    lacking = [
        sentence
        for sentence, stated in result.items()
        if not stated or not all(a.polarity and a.opinions is not None for a in stated)
    ]
    if not lacking:
        return result
    from core.probe.tagger import Tagger

    model = Tagger(tagger, device)
    questions = (ascii((model.model.revision, sentence, result[sentence])) for sentence in lacking)
    keys = (hashlib.sha256(question.encode()).hexdigest()[:24] for question in questions)
    by_key = dict(zip(keys, lacking, strict=True))

    def tag(batch: Sequence[str]) -> list[ResultRow]:
        tagged = model.complete({by_key[key]: result[by_key[key]] for key in batch}).values()
        return [{"aspects": list(map(astuple, aspects)), "format": FORMAT} for aspects in tagged]

    rows = Store(cache).fill(by_key, tag, _SENTENCES_AT_ONCE, on_progress)
    for key, sentence in by_key.items():
        result[sentence] = [
            Aspect(start, end, polarity, tuple(Span(*opinion) for opinion in opinions))
            for start, end, polarity, opinions in rows[key]["aspects"]
        ]
    return result


def corrected_aspects(
    sentence: str,
    aspects: Sequence[Aspect],
    term: str,
    start: int | None,
    polarity: str | None,
    opinions: str,
) -> tuple[Aspect, list[Aspect]]:
    """Return the target that a user described, and the `aspects` that do not overlap it."""
    span = locate_term(sentence, term.strip(), start)
    phrases = filter(None, map(str.strip, opinions.split(",")))
    spans = tuple(nearest(sentence, phrase, span.start) for phrase in phrases)
    target = Aspect(*span, polarity, spans or None)
    return target, [aspect for aspect in aspects if not aspect.span.overlaps(span)]


def reworded(original: Probe, strategy: str, sentence: str, polarity: str, near: int) -> Probe:
    """Make a probe of a user's sentence. A repeated term is taken nearest to the offset `near`."""
    target = Aspect(*nearest(require_sentence(sentence), original.term, near), polarity)
    check_aspect(sentence, target)
    return Probe(strategy, sentence, target, edits_between(original.sentence, sentence))
