import pytest
import torch
import transformers

from core.errors import ModelError
from core.faithfulness.network import CheckerNetwork, extra_tensors
from core.faithfulness.trained import least_supported
from core.models.hardware import Hardware
from core.models.weights import weights_from
from core.text.spans import word_spans
from tests.tiny_models import SENTENCES


def load(folder):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder).eval()
    return model, CheckerNetwork(
        weights_from(folder, model, Hardware("cpu", "fp32"), extra_tensors)
    )


def test_each_pair_of_a_batch_gets_what_transformers_gives_it_alone(deberta):
    model, network = load(deberta)
    pairs = [network.pair(" ".join(SENTENCES[:count]), SENTENCES[9]) for count in (1, 8, 3)]
    assert len(pairs[1].ids) > model.config.position_buckets / 2  # where distances are shared
    for pair, ours in zip(pairs, network.logits(pairs, {}), strict=True):
        theirs = model(torch.tensor([pair.ids])).logits.softmax(-1)[0, 1]
        torch.testing.assert_close(ours[0].sigmoid(), theirs)


def test_the_sentence_before_is_read_and_not_judged(deberta):
    _, network = load(deberta)
    alone, after = (network.pair("It rained.", "It sank.", own) for own in ("", "A ferry left."))
    assert alone.words == after.words and len(after.ids) > len(alone.ids)
    for first, second in zip(alone.positions, after.positions, strict=True):
        assert [alone.ids[n] for n in first] == [after.ids[n] for n in second]


def test_the_words_nearest_the_worst_are_doubtful():
    claim = "Ida sold nine goats"
    found = least_supported(word_spans(claim), [4, 3, -4, -3])
    assert [span.of(claim) for span in found] == ["nine", "goats"]


def test_a_model_of_another_kind_is_refused(berts):
    with pytest.raises(ModelError, match="DeBERTa-v3"):
        load(berts["agrees"])
