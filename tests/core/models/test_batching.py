import threading

import pytest
import torch

import core
from core.errors import Stopped, stoppable
from core.models.batching import Batcher, batched, in_flight
from core.models.language_model import load_language_model
from core.models.names import resolve
from tests.counting import CountedCalls
from tests.tiny_models import SENTENCES, invented_rows


class Doubler:
    def __init__(self):
        self.batches, self.threads = [], set()

    @batched
    def double(self, numbers):
        self.batches.append(list(numbers))
        self.threads.add(threading.current_thread())
        if None in numbers:
            raise core.ModelError("No number.")
        return [2 * number for number in numbers]


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """So that a busy machine does not split a batch."""
    monkeypatch.setattr("core.models.batching._PATIENCE", 30)


@pytest.mark.parametrize(
    ("same_length", "batches"),
    [(False, [[12], [5, 4], [2, 2, 1]]), (True, [[12], [5], [4], [2, 2], [1]])],
)
def test_batches_are_of_like_length_and_results_are_in_order(same_length, batches):
    model, lengths = Doubler(), [2, 5, 12, 1, 4, 2]
    assert Batcher(10, same_length).map(model.double, lengths, lengths) == [4, 10, 24, 2, 8, 4]
    assert model.batches == batches


def test_a_batch_is_halved_until_it_fits_and_a_single_item_is_an_error():
    sizes = []

    def cramped(batch):
        sizes.append(len(batch))
        if sum(batch) > 6:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return batch

    assert Batcher(100).map(cramped, [3] * 8, [3] * 8) == [3] * 8
    assert sizes == [8, 4, 2, 2, 2, 2]
    with pytest.raises(torch.OutOfMemoryError):
        Batcher(100).map(cramped, [7], [7])


def test_rows_in_flight_share_calls_on_the_callers_thread_even_when_nested():
    model = Doubler()

    def row(number):
        parts = in_flight(lambda part: model.double([part])[0], [number, 10], 2)
        return model.double(list(parts))

    assert list(in_flight(row, range(3), 3)) == [[0, 40], [4, 40], [8, 40]]
    assert list(map(len, model.batches)) == [6, 6]
    assert model.threads == {threading.current_thread()}


def test_a_row_that_holds_a_lock_is_answered_without_those_that_wait_for_it(monkeypatch):
    monkeypatch.setattr("core.models.batching._PATIENCE", 0.01)
    model, lock = Doubler(), threading.Lock()

    def row(number):
        with lock:
            return model.double([number])[0]

    assert list(in_flight(row, range(3), 3)) == [0, 2, 4]


def test_an_error_reaches_the_caller_and_a_stop_ends_every_row():
    model, ended = Doubler(), threading.Semaphore(0)
    with pytest.raises(core.ModelError, match="No number"):
        list(in_flight(model.double, [[1], [None]], 2))

    def endless(number):
        try:
            while True:
                model.double([number])
        finally:
            ended.release()

    with pytest.raises(Stopped), stoppable(lambda: len(model.batches) > 5):
        list(in_flight(endless, range(2), 2))
    assert ended.acquire(timeout=30) and ended.acquire(timeout=30)


@pytest.mark.parametrize("padded", ["0", "1"])
def test_a_chat_model_answers_a_batch_as_it_answers_each_prompt(tiny, monkeypatch, padded):
    monkeypatch.setenv("SUMMLAB_PADDED", padded)
    chat, prompts = load_language_model(resolve(tiny["chat"]), "fp32", "cpu"), SENTENCES[:4]
    # One reply ends early, at its third token.
    third = chat.model.generate(torch.tensor([chat._encode(prompts[0], 3)]), max_new_tokens=3)
    monkeypatch.setattr(chat.model.generation_config, "eos_token_id", [int(third[0, -1])])
    alone = [chat.generate(prompt, 8) for prompt in prompts]
    with CountedCalls() as calls:
        assert list(chat.map(lambda prompt: chat.generate(prompt, 8), prompts)) == alone
    assert calls.counts["embedding"] == 8 and {reply.is_cut for reply in alone} == {False, True}

    def likelihoods(number):
        replies = ["a", "quite good", "bad news"][number % 2 :]
        return chat.loglikelihood(prompts[number], replies)[0]

    for number, together in enumerate(chat.map(likelihoods, range(4))):
        assert together == pytest.approx(likelihoods(number), rel=1e-4)


def in_both_layouts(monkeypatch, work):
    """Return the work's result and its passes through a model, when packed and when padded."""
    for padded in "01":
        monkeypatch.setenv("SUMMLAB_PADDED", padded)
        with CountedCalls() as calls:
            result = work()
        yield result, calls.counts["embedding"]


def test_padded_rows_in_flight_get_the_same_scores_in_fewer_passes(tiny, write_rows, monkeypatch):
    source = write_rows([{**row, "prediction": row["document"][-60:]} for row in invented_rows(4)])
    options = core.ScoreOptions(bertscore_model=tiny["roberta"], bartscore_model=tiny["bart"])

    def score():
        rows = core.score_file(source, metrics="bertscore,bartscore", options=options).rows
        return [row[metric] for row in rows for metric in ("bertscore", "bartscore")]

    (packed, many), (padded, few) = in_both_layouts(monkeypatch, score)
    assert padded == pytest.approx(packed, rel=1e-4) and 4 * few == many


def test_padded_attacks_in_flight_make_the_same_edits(berts, helpers, write_rows, monkeypatch):
    source = write_rows([{"text": text} for text in SENTENCES[:4]])
    options = core.AttackOptions(preset="guarded", top_k=4, max_queries=40, **helpers)

    def attack():
        rows = core.attack_file(source, victim=berts["victim"], options=options, precision="fp32")
        return [(row["status"], row["adversarial"], row["queries"]) for row in rows.rows]

    (packed, many), (padded, few) = in_both_layouts(monkeypatch, attack)
    assert padded == packed and few < many
