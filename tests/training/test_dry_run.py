import itertools
import re

import pytest

from tests.tiny_models import SENTENCES, invented_rows
from training.cli import main

PAIRS = [(document, word) for document in SENTENCES[:10] for word in ("good", "bad")]
ROWS = {
    "train": invented_rows(9),
    "candidates": invented_rows(5),
    "classifier": [{"text": f"{word} {text}", "label": word} for text, word in PAIRS],
    "absa": [
        {"sentence": f"a film: {text}", "term": "film", "polarity": "positive"} for text, _ in PAIRS
    ],
    "checker": [
        {"document": d, "claim": f"a {w} film", "label": int(w == "good")} for d, w in PAIRS
    ],
    "substitutes": [
        {"text": f"good {text}", "word": "good", "start": 0, "pos": "ADJ", "substitutes": shares}
        for text in SENTENCES[:20]
        for shares in [{"great": 0.9, "bad": 0.0}]
    ],
}


@pytest.fixture
def flags(tiny, berts, deberta):
    small = ["--model", tiny["bart"], "--set=candidates=2", "--set=batch_size=4"]
    checker = ["--model", deberta, "--embedder", berts["masked_lm"], "--frozen-layers=0"]
    heads = dict.fromkeys(("classifier", "absa", "substitutes"), ("--model", berts["masked_lm"]))
    return {"train": small, "candidates": small, "checker": [*checker, "--dialogues=0"], **heads}


@pytest.mark.parametrize("command", ROWS)
def test_a_dry_run_prints_settings_and_costs_and_keeps_nothing(
    run, write_rows, flags, tmp_path, command
):
    data = write_rows(ROWS[command])
    done = run(main, command, data, "--out", tmp_path / "run", *flags[command], "--dry-run")
    assert done.status == 0, done.err
    for line in ("learning_rate: .+", r"Time for the whole run: \d\d:\d\d", r"Peak .+: [\d.]+ GB"):
        assert re.search(f"^{line}", done.out, re.MULTILINE)
    assert list(tmp_path.iterdir()) == [data]


def test_the_forecast_is_the_timed_steps_times_those_of_the_run(
    run, write_rows, flags, tmp_path, monkeypatch
):
    """By this clock every timed piece of work takes a minute."""
    clock = type("Clock", (), {"perf_counter": itertools.count(0, 60).__next__})
    monkeypatch.setattr("training.dry_run.time", clock)
    monkeypatch.setattr("training.loop.time", type("Clock", (), {"perf_counter": int}))
    settings = [*flags["classifier"], "--batch-size=6", "--epochs=10", "--dry-run"]
    done = run(
        main, "classifier", write_rows(ROWS["classifier"]), "--out", tmp_path / "r", *settings
    )
    assert "30 steps: 30:00" in done.out and "10 validations: 10:00" in done.out
    assert "the whole run: 40:00" in done.out
