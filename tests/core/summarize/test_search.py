import random
from collections import Counter
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, GenerationConfig

from core import Stopped
from core.models.hardware import Hardware, has_fast_int8
from core.models.seq2seq.model import load_model
from core.models.seq2seq.rules import rules_from_config
from core.summarize.candidates import diverse_candidates
from tests.counting import CountedCalls
from tests.tiny_models import EXAMPLES, SENTENCES, VOCABULARY, save_adapter

EXACT, PADDED = Hardware("cpu", "fp32"), Hardware("cpu", "fp32", padded=True)
KINDS = ["bart", "pegasus", "t5", "flan", "marian"]


def random_sources(generator, count):
    lengths = [generator.randint(3, 40) for _ in range(count)]
    return [[generator.randrange(5, VOCABULARY) for _ in range(n)] for n in lengths]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(8))
def test_beam_search_returns_the_tokens_of_generate(tiny, kind, seed):
    generator = random.Random(f"{kind} {seed}")
    theirs = AutoModelForSeq2SeqLM.from_pretrained(tiny[kind])
    settings = theirs.generation_config.to_diff_dict() | {
        "num_beams": generator.choice([1, 2, 4, 7]),
        "min_length": generator.choice([0, 5, 10]),
        "max_length": generator.choice([12, 30]),
        "no_repeat_ngram_size": generator.choice([0, 1, 2, 3]),
        "repetition_penalty": generator.choice([1.0, 1.0, 1.5]),
        "suppress_tokens": generator.choice([None, list(range(5, 200))]),
        "forced_eos_token_id": generator.choice([None, 2]),
    }
    if settings["num_beams"] > 1:
        settings["length_penalty"] = generator.choice([-0.5, 0.0, 1.0, 2.0])
        settings["early_stopping"] = generator.choice([True, False, "never"])
    config = theirs.generation_config = GenerationConfig(**settings)
    sources = random_sources(generator, 3)

    expected = [theirs.generate(torch.tensor([source]))[0].tolist() for source in sources]

    for hardware in (EXACT, PADDED):
        found = load_model(tiny[kind], hardware).search(sources, [rules_from_config(config)] * 3)
        assert [hypotheses[0].tokens for hypotheses in found] == expected


def plain_diverse_search(model, source, rules):
    """No cache and no shortlist: every beam is run whole, and every token considered."""
    live = [[(0.0, [rules.start_token])] for _ in range(rules.groups)]
    done = [[] for _ in range(rules.groups)]
    while any(live):
        taken = Counter()
        for group, beams in enumerate(live):
            options = []
            for total, tokens in beams:
                inputs = {"input_ids": [source], "decoder_input_ids": [tokens]}
                logits = model(**{k: torch.tensor(v) for k, v in inputs.items()}).logits[0, -1]
                trigrams = set(zip(tokens, tokens[1:], tokens[2:], strict=False))
                for token, log_prob in enumerate(logits.log_softmax(-1).tolist()):
                    too_early = token == 2 and len(tokens) < rules.min_length
                    if not too_early and (*tokens[-2:], token) not in trigrams:
                        penalty = rules.diversity_penalty * taken[token]
                        options.append((total + log_prob - penalty, [*tokens, token]))
            options.sort(reverse=True)

            def ended(tokens):
                return tokens[-1] == 2 or len(tokens) == rules.max_length

            done[group] += [(s / (len(t) - 1), t) for s, t in options[: rules.beams] if ended(t)]
            going = [option for option in options if not ended(option[1])][: rules.beams]
            live[group] = going if len(done[group]) < rules.beams else []
            taken.update(tokens[-1] for _, tokens in live[group])
    return [t for finished in done for _, t in sorted(finished, reverse=True)[: rules.beams]]


@pytest.mark.parametrize("kind", ["bart", "pegasus"])
@pytest.mark.parametrize(("groups", "beams", "penalty"), [(16, 1, 1.0), (3, 2, 0.5), (4, 1, 9.0)])
@torch.no_grad()
def test_diverse_search_equals_the_plain_algorithm(tiny, kind, groups, beams, penalty):
    model = load_model(tiny[kind], EXACT)
    rules = replace(
        model.rules,
        groups=groups,
        beams=beams,
        diversity_penalty=penalty,
        max_length=14,
        early_stopping=True,
        forced_first_token=None,
        forced_last_tokens=(),
    )
    sources = random_sources(random.Random(groups), 2)
    plain = AutoModelForSeq2SeqLM.from_pretrained(tiny[kind])

    found = model.search(sources, [rules] * 2)

    for source, hypotheses in zip(sources, found, strict=True):
        assert [h.tokens for h in hypotheses] == plain_diverse_search(plain, source, rules)


def test_sixteen_candidates_come_back_and_differ(tiny):
    (texts,) = diverse_candidates(load_model(tiny["bart"], EXACT), [SENTENCES[0]])
    assert len(texts) == 16
    assert len(set(texts)) > 12


@pytest.mark.parametrize("kind", ["bart", "flan"])
def test_the_padded_path_finds_the_packed_paths_tokens_and_scores(tiny, kind):
    """The documents have other rules, so they have other numbers of beams and end apart."""
    packed, padded = (load_model(tiny[kind], hardware) for hardware in (EXACT, PADDED))
    changes = [
        {"max_length": 7},
        {"beams": 1, "groups": 16, "diversity_penalty": 1.0},
        {"beams": 1, "repetition_penalty": 1.5},
        {"beams": 3, "min_length": 30, "max_length": 40, "repetition_penalty": 1.2},
    ]
    sources = random_sources(random.Random(0), 4)
    rules = [replace(packed.rules, **change) for change in changes]
    for source, rule, found in zip(sources, rules, padded.search(sources, rules), strict=True):
        (expected,) = packed.search([source], [rule])
        assert [h.tokens for h in found] == [h.tokens for h in expected]
        assert [h.score for h in found] == pytest.approx([h.score for h in expected], rel=1e-4)


@pytest.mark.parametrize("kind", ["bart", "flan"])
def test_the_padded_paths_operations_do_not_grow_with_the_documents(tiny, kind):
    model = load_model(tiny[kind], PADDED)
    rules = replace(model.rules, min_length=8, max_length=8)

    def operations(count):
        with CountedCalls() as calls:
            model.search(random_sources(random.Random(count), count), [rules] * count)
        return calls.counts

    one, many = operations(1), operations(32)
    assert one["scaled_dot_product_attention"] == 2 + 7 * 4 and one["cpu"] == 7 * 2
    for name in ("scaled_dot_product_attention", "cpu", "tensor", "as_tensor", "item", "tolist"):
        assert many[name] == one[name]


@pytest.mark.skipif(not has_fast_int8("cpu"), reason="only x86 kernels promise it")
@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize(
    ("kind", "adapted"), [("bart", ["q_proj", "v_proj", "fc1", "fc2"]), ("flan", ["q", "wo"])]
)
def test_a_documents_scores_are_the_same_bits_in_any_batch(
    tiny, tmp_path, kind, adapted, precision
):
    """Equal bits give equal words, whichever way int8 happens to round."""
    save_adapter(tmp_path, tiny[kind], r=24, target_modules=adapted)
    model = load_model(str(tmp_path), Hardware("cpu", precision))
    sources = random_sources(random.Random(0), 7)
    rules = [replace(model.rules, beams=beams) for beams in (1, 2, 3, 4, 4, 5, 1)]
    alone = [model.search([source], [rule])[0] for source, rule in zip(sources, rules, strict=True)]
    found = model.search(sources, rules)
    assert [[h[:2] for h in beams] for beams in found] == [[h[:2] for h in b] for b in alone]


def test_the_search_stops_within_a_step(tiny):
    model = load_model(tiny["bart"], EXACT)
    answers = iter([False, False, True])
    with pytest.raises(Stopped):
        model.search([[5, 6, 7]], [model.rules], lambda: next(answers))


@pytest.mark.parametrize("kind", KINDS)
def test_likelihoods_equal_those_of_transformers(tiny, kind):
    source, *targets = random_sources(random.Random(0), 4)
    theirs = AutoModelForSeq2SeqLM.from_pretrained(tiny[kind])
    losses = [theirs(torch.tensor([source]), labels=torch.tensor([t])).loss.item() for t in targets]
    for hardware in (EXACT, PADDED):
        ours = load_model(tiny[kind], hardware).log_probs(source, targets)
        assert [-log_probs.mean().item() for log_probs in ours] == pytest.approx(losses, rel=1e-4)


@pytest.mark.real_model
def test_real_bart_returns_the_tokens_of_generate():
    name = "facebook/bart-large-cnn"
    model = load_model(name, EXACT)
    source = model.source(model.encode(EXAMPLES[1]["document"]))
    expected = AutoModelForSeq2SeqLM.from_pretrained(name).generate(torch.tensor([source]))
    assert model.search([source], [model.rules])[0][0].tokens == expected[0].tolist()
