import pytest

from core import InputError
from training.summarizer.recipe import load_recipe


@pytest.mark.parametrize("step", [1, 500, 10_000, 90_000])
@pytest.mark.parametrize("name", ["cnndm", "xsum"])
def test_the_papers_recipes_have_its_learning_rate(name, step):
    expected = 2e-3 * min(step**-0.5, step * 10_000**-1.5)
    assert load_recipe(name).schedule_for(320_000).rate_at(step) == pytest.approx(expected)


def test_the_linear_schedule_warms_up_and_decays():
    recipe = load_recipe("few-shot", overrides=["learning_rate=1", "warmup_steps=2"])
    assert [recipe.schedule_for(40).rate_at(step) for step in range(1, 6)] == [
        0.5,
        1,
        0.75,
        0.5,
        0.25,
    ]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("learning_rat=1", "Did you mean learning_rate"),
        ("batch_size=0", "at least 1"),
        ("batch_size=two", "a whole number"),
        ("learning_rate=nan", "finite"),
        ("sdsa_rate=1.5", "from 0 to 1"),
        ("precision=fp16", "auto, bf16, fp32"),
        ("epochs", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named(override, message):
    with pytest.raises(InputError, match=message):
        load_recipe("few-shot", overrides=[override])
