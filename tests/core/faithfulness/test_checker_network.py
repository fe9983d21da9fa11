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
from training.frozen import differentiable


def load(folder, padded=False):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder).eval()
    hardware, layers = Hardware("cpu", "fp32", padded), dict(model.named_modules())
    return model, CheckerNetwork(
        weights_from(folder, model, hardware, extra_tensors),
        lambda name, packed: differentiable(hardware, layers[name], packed),
    )


@pytest.mark.parametrize("padded", [False, True])
def test_each_pair_of_a_batch_gets_what_transformers_gives_it_alone(deberta, padded):
    model, network = load(deberta, padded)
    pairs = [network.pair(" ".join(SENTENCES[:count]), SENTENCES[9]) for count in (1, 8, 3)]
    assert len(pairs[1].ids) > model.config.position_buckets / 2  # where distances are shared
    for pair, ours in zip(pairs, network.logits(pairs, {}), strict=True):
        theirs = model(torch.tensor([pair.ids])).logits.softmax(-1)[0, 1]
        torch.testing.assert_close(ours[0].sigmoid(), theirs)


def test_a_padded_batch_has_the_gradient_of_its_pairs_alone(deberta):
    name, gradients = "deberta.encoder.layer.0.output.dense", []
    down, up = torch.randn(4, 64, requires_grad=True), torch.randn(32, 4, requires_grad=True)
    for padded in (False, True):
        _, network = load(deberta, padded)
        pairs = [network.pair(" ".join(SENTENCES[:count]), SENTENCES[9]) for count in (1, 3)]
        batches = [pairs] if padded else [[pair] for pair in pairs]
        found = [
            logits for batch in batches for logits in network.logits(batch, {name: (down, up)})
        ]
        gradients.append(torch.autograd.grad(torch.cat(found).sum(), (down, up)))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


def test_the_sentence_before_is_read_and_not_judged(deberta):
    _, network = load(deberta)
    alone, after = (
        network.pair("It rained.", "It sank.", before) for before in ("", "A ferry left.")
    )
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
