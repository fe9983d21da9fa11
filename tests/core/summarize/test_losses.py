import math

import pytest
import torch

from core.models.hardware import Hardware
from core.models.seq2seq.likelihood import target_logits
from core.models.seq2seq.model import load_model
from core.summarize import losses
from core.summarize.losses import sample_hidden_keys

T = torch.tensor


def seeded():
    return torch.Generator().manual_seed(0)


def test_score_divides_by_a_power_of_length():
    assert losses.sequence_score(T([-1.0, -2.0, -3.0, -2.0]), 2.0) == -0.5
    assert losses.sequence_score(T([-4.0, -1.0, -2.0, -1.0]), 0.5, forced=1) == -2.0


def test_reference_loss_is_smoothed():
    logits = T([[0.5, 0.25, 0.25]]).log()
    expected = 0.9 * math.log(2) + 0.1 * (math.log(2) + 2 * math.log(4)) / 3
    assert losses.reference_loss(logits[:, 0], logits.mean(1)).item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scores", "qualities", "expected"),
    [
        ([-1.0, -2.0, -3.0], [3, 2, 1], 0.0),
        ([-1.0, -0.5, -1.1], [3, 2, 1], (0.6 + 0) / 2 + 0.1),
        ([-3.0, -2.0, -1.0], [3, 2, 1], (1.1 + 1.1) / 2 + 2.2),
        ([-3.0, -2.0, -1.5], [3, 3, 1], 0.6 + 1.7),  # the tie makes no pair
        ([-3.0, -2.0, -1.0], [1, 1, 1], 0.0),
        ([-3.0], [1], 0.0),
    ],
)
def test_fine_loss(scores, qualities, expected):
    assert losses.fine_loss(T(scores), T(qualities), 0.1).item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scores", "bounds", "expected"),
    [
        # Resamples of two values have gaps of 0 or 0.4, so the margin is 0.8 - (0 + 0.4) / 2.
        ([-0.1, -0.5], (0, 1), 0.6),
        ([-0.1, -0.5], (0, 0.002), 0.002),
        ([-0.3, -0.3, -0.3], (1e-4, 1), 1e-4),
        # Nearly every resample holds both values, so both quantiles are the gap itself.
        ([0.0, -1.5] * 8, (0, 1), 0.1),
        ([-0.3], (1e-4, 1), 1e-4),
    ],
)
def test_bootstrap_margin(scores, bounds, expected):
    margin = losses.bootstrap_margin(T(scores, requires_grad=True), bounds, seeded())
    assert margin == pytest.approx(expected)


@pytest.mark.parametrize(("rouge", "positive"), [([30.0, 10.0], -1.25), ([0.0, 0.0], -1.5)])
def test_coarse_loss(rouge, positive):
    loss = losses.coarse_loss(T([-1.0, -2.0]), T(rouge), T([-3.0, -5.0]), strength=2)
    assert loss.item() == pytest.approx(math.log(1 + math.exp(-4 - 2 * positive)))


def test_sdsa_rate_rises_over_each_true_length():
    hidden = sample_hidden_keys([5, 3] * 20_000, 0.4, seeded()).float()
    assert hidden[::2].mean(0).tolist() == pytest.approx([0, 0.1, 0.2, 0.3, 0.4], abs=0.012)
    assert hidden[1::2].mean(0).tolist() == pytest.approx([0, 0.2, 0.4, 0, 0], abs=0.012)


def test_sdsa_never_hides_the_start_token():
    hidden = sample_hidden_keys([1, 2, 9] * 100, 1.0, seeded())
    assert not hidden[:, 0].any()
    assert hidden[2::3, 8].all()


@pytest.fixture(params=["bart", "pegasus"])
def logits_of(request, tiny):
    model = load_model(tiny[request.param], Hardware("cpu", "fp32"))
    source = model.network.read([[7, 8, 9, 10]])

    def run(target, hidden):
        targets = [target, [30, 31, 32]]
        return target_logits(model.network, source, targets, model.rules.start_token, hidden)[0]

    return run


@pytest.mark.parametrize("rate", [0.0, 0.5, 1.0])
def test_no_future_token_leaks(logits_of, rate):
    target = list(range(10, 18))
    hidden = sample_hidden_keys([8, 3], rate, seeded())
    before = logits_of(target, hidden)
    assert before.isfinite().all()
    for position in range(7):
        after = logits_of([*target[:position], 99, *target[position + 1 :]], hidden)
        assert torch.equal(after[: position + 1], before[: position + 1])
        assert not torch.allclose(after[position + 1], before[position + 1])


def test_a_hidden_key_reaches_no_later_token_in_any_layer(logits_of):
    hidden = torch.zeros(2, 6, dtype=torch.bool)
    hidden[0, 2] = True  # the decoder's input at 2 is the target's token 1
    before = logits_of([10, 11, 12, 13, 14, 15], hidden)
    after = logits_of([10, 99, 12, 13, 14, 15], hidden)
    assert torch.equal(after[3:], before[3:])
