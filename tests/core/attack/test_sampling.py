"""A victim that samples changes its answer by chance, and that is no attack's success."""

import random

import pytest

import core

TEXT = "The big ferry left Dover with many people. A good story about the storm came later."


@pytest.fixture
def options(helpers):
    return lambda preset, **given: core.AttackOptions(preset=preset, top_k=6, **helpers, **given)


@pytest.fixture
def sampling(serve, monkeypatch):
    """Starts a server that refuses a temperature. It returns the prompts that were answered."""
    monkeypatch.setenv("SUMMLAB_CONCURRENCY", "1")

    def start(answer):
        def reply(prompt):
            if "temperature" in server.requests[-1]:
                return 400, {"error": {"message": "Unsupported parameter: 'temperature'."}}
            prompts.append(prompt)
            return answer(prompt)

        prompts, server = [], serve(reply)
        return prompts

    return start


@pytest.mark.parametrize("preset", ["typos", "paper", "random"])
def test_a_flip_by_chance_is_no_success(sampling, options, preset):
    answers = random.Random(0)
    prompts = sampling(lambda _: "no" if len(prompts) > 1 and answers.random() < 0.5 else "yes")
    victim = core.load_victim("openai:m", labels=["yes", "no"])
    attack = core.attack_classifier(TEXT, victim, options(preset, max_queries=60), label="yes")
    assert attack.status in ("failed", "budget") and attack.queries == len(prompts)


def test_a_flip_that_recurs_is_a_success(sampling, options):
    prompts = sampling(lambda prompt: "yes" if "big ferry" in prompt else "no")
    victim = core.load_victim("openai:m", labels=["yes", "no"])
    attack = core.attack_classifier(TEXT, victim, options("typos"))
    assert attack.status == "success" and "sampled" in attack.signature.fields
    assert sum(attack.adversarial in prompt for prompt in prompts) > 5


@pytest.mark.parametrize("by_chance", [True, False])
def test_a_summary_must_lose_more_than_it_does_by_chance(sampling, options, by_chance):
    def answer(prompt):
        is_usual = len(prompts) % 3 == 1 if by_chance else "big ferry left" in prompt
        return "The big ferry left." if is_usual else "Nothing happened."

    prompts = sampling(answer)
    victim = core.load_summarizer("openai:m")
    attack = core.attack_summarizer(TEXT, victim, options("typos"))
    assert attack.status == ("failed" if by_chance else "success")
    assert attack.queries == len(prompts) <= 25
