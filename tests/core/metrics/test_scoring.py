import random
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

import core
from core.data.journal import read_journal
from core.metrics.intervals import estimate
from core.metrics.registry import METRICS, OMITTED, Metric
from core.metrics.rouge import MEASURES, rouge
from core.signature import Signature
from core.summarize.loading import load_summarizer
from tests.tiny_models import SENTENCES


def row(*texts, metrics=None, **options):
    return core.score(*texts, metrics=metrics, options=core.ScoreOptions(**options)).rows[0]


def test_rouge_equals_rouge_score_on_english():
    theirs = RougeScorer(["rouge1", "rouge2", "rougeL", "rougeLsum"], use_stemmer=True)
    generator = random.Random(0)
    for _ in range(20):
        prediction, reference = (generator.sample(SENTENCES[:9], 3) for _ in range(2))
        expected = theirs.score("\n".join(reference), "\n".join(prediction))
        assert row(" ".join(prediction), " ".join(reference)) == pytest.approx(
            {name: 100 * score.fmeasure for name, score in expected.items()}
        )


def test_lsum_finds_sentences_without_newlines():
    scores = row("Dogs bark loudly. Cats sleep late.", "Cats sleep late.<n>Dogs bark loudly.")
    assert (scores["rougeL"], scores["rougeLsum"]) == (50, 100)


@pytest.mark.parametrize(
    "text", ["Рост цен замедлился", "ارتفعت الأسعار اليوم", "价格上涨了", "कीमतें बढ़ गईं"]
)
def test_other_scripts_are_scored(text):
    assert set(row(text, text).values()) == {100}


def test_other_scripts_are_not_reduced_to_their_digits():
    assert row("Рост в 2020", "Падение до 2020")["rouge1"] == pytest.approx(100 / 3)


def test_accents_can_be_kept():
    assert row("Müller", "Möller")["rouge1"] == 100
    assert row("Müller", "Möller", rouge_accents=True)["rouge1"] == 0


def test_a_zero_is_never_silent():
    scores = core.score(["😀", "", "a"], ["😀", "b", None])
    assert scores.means["rouge1"].n == 2
    assert scores.notes == (
        "1 of 3 rows: no word that ROUGE can count, so it is 0.",
        "1 of 3 rows: empty prediction.",
        "1 of 3 rows: no reference, so no rouge.",
    )


def test_novel_ngrams():
    scores = row("The red cat", None, "the red dog")
    assert scores == pytest.approx({"novel1": 100 / 3, "novel2": 50, "novel3": 100, "novel4": None})


def test_intervals_are_seeded_and_match_theory():
    generator = random.Random(0)
    values = [generator.gauss(0, 1) for _ in range(400)]
    interval = estimate(values)
    assert interval == estimate(values) != estimate(values, seed=1)
    assert interval.mean == pytest.approx(fmean(values))
    assert interval.high - interval.low == pytest.approx(2 * 1.96 / 20, rel=0.1)


@pytest.mark.parametrize(
    ("arguments", "metrics", "message"),
    [
        ((["a", "b"], ["a"]), None, "2 predictions but 1 references"),
        (([], []), None, "no predictions"),
        ((["a"],), None, "nothing to score against"),
        (("a", "a"), "bleu", "Unknown metric 'bleu'"),
        (("a", "a"), "novelty", "needs a document"),
        (([None], ["a"]), None, "row 1 is not a string"),
    ],
)
def test_bad_calls_are_explained(arguments, metrics, message):
    with pytest.raises(core.InputError, match=message):
        core.score(*arguments, metrics=metrics)


def test_two_files_are_paired_by_id(write_rows, tmp_path):
    ours = [{"id": n, "prediction": "a b", "reference": "a b"} for n in range(3)]
    theirs = [{"id": "2", "prediction": "a b"}, {"id": "0", "prediction": "a c"}]
    source = write_rows([*ours, {"id": 3, "prediction": None}])
    scores = core.score_file(source, tmp_path / "out.jsonl", against=write_rows(theirs, "b.jsonl"))
    assert [row["rouge1"] for row in scores.difference.rows] == [50, 0]
    gap = {"mean": 25, "low": -100, "high": 100, "n": 2, "too_few_rows": True, "missing": 2}
    assert scores.to_dict()["difference"]["rouge1"] == gap
    assert [row.get("rouge1") for row in read_journal(tmp_path / "out.jsonl")] == [100] * 3 + [None]
    assert core.score_file(source, tmp_path / "out.jsonl").means == scores.means

    mismatched = write_rows([{**ours[0], "reference": "other"}], "c.jsonl")
    with pytest.raises(core.InputError, match="different references for id 0"):
        core.score_file(source, against=mismatched)


def test_bertscore_takes_blank_and_overlong_text(tiny):
    options = core.ScoreOptions(bertscore_model=tiny["roberta"])
    predictions = ["A cat sat.", "", " ", "word " * 3000]
    scores = core.score(predictions, ["A cat sat."] * 4, metrics="bertscore", options=options)
    assert [row["bertscore"] for row in scores.rows[:3]] == pytest.approx([1, 0, 0], abs=1e-5)
    assert scores.notes == (
        "2 of 4 rows: empty prediction.",
        "1 of 4 rows: cut to 64 tokens for BERTScore.",
    )
    assert scores.signatures["bertscore"].endswith("|raw")


def test_bertscore_cannot_be_rescaled_without_a_baseline(tiny):
    with pytest.raises(core.InputError, match="no English baseline"):
        row("a", "a", metrics="bertscore", bertscore_model=tiny["roberta"], bertscore_rescale=True)


@pytest.mark.real_model
def test_bertscore_keeps_robertas_prefix_space():
    # Without the space, the same pair scores 0.5888.
    scores = row("This is a cat", "A cat sat on a mat", metrics="bertscore", bertscore_rescale=True)
    assert scores["bertscore"] == pytest.approx(0.3255, abs=2e-4)


def test_bartscore_is_the_mean_log_probability_in_the_stated_direction(tiny):
    model = load_summarizer(tiny["bart"], precision="fp32").model
    prediction, reference, document = SENTENCES[:3]

    def likelihood(text, given):
        return model.log_probs(model.target(given), [model.target(text)])[0].mean().item()

    expected = {
        "precision": likelihood(prediction, reference),
        "recall": likelihood(reference, prediction),
        "document": likelihood(prediction, document),
    }
    expected["both"] = (expected["precision"] + expected["recall"]) / 2
    for direction, value in expected.items():
        options = {"bartscore_model": tiny["bart"], "bartscore_direction": direction}
        scores = row(prediction, reference, document, metrics="bartscore", **options)
        assert scores["bartscore"] == pytest.approx(value, rel=1e-4)


lines = st.lists(st.lists(st.sampled_from("abcd"), max_size=9).map(" ".join), max_size=4).map(
    "\n".join
)


@settings(max_examples=400)
@given(lines, lines)
def test_rouge_is_exactly_rouge_scores_on_any_lines(prediction, reference):
    expected = RougeScorer(list(MEASURES)).score(reference, prediction)
    assert rouge(prediction, reference) == {m: 100 * s.fmeasure for m, s in expected.items()}


@given(lines, st.lists(lines.filter(str.strip), min_size=1, max_size=3))
def test_the_best_reference_counts_as_in_rouge_score(prediction, references):
    expected = RougeScorer(list(MEASURES)).score_multi(references, prediction)
    assert row([prediction], [references]) == {m: 100 * s.fmeasure for m, s in expected.items()}


@pytest.mark.parametrize(
    "marked", ["b c<q>a d", "b c <n>a d", "<t> b c </t> <t> a d </t>", "<S> b c </S><S> a d </S>"]
)
def test_a_toolkits_sentence_marks_are_no_words(marked):
    scores = row(marked, "a d\nb c", "a d b c")
    assert (scores["rouge1"], scores["rougeLsum"], scores["novel1"]) == (100, 100, 0)


def test_details_are_those_of_the_best_reference(monkeypatch):
    def measure(texts):
        return {"size": len(texts["reference"]), OMITTED: texts["reference"]}

    monkeypatch.setitem(
        METRICS, "size", ("reference", lambda _: Metric(Signature("size"), measure))
    )
    scores = core.score(["a"], [["bb", "cccc", "d"]], metrics="size")
    assert (scores.rows[0], scores.run.inputs[0][OMITTED]) == ({"size": 4}, "cccc")


def test_a_text_too_long_for_rouge_is_a_bad_row():
    long = {"prediction": "a " * 20_001, "reference": "a"}
    with pytest.raises(core.InputError, match="20,001 words, and ROUGE takes 20,000"):
        core.score(*long.values())
    with pytest.raises(core.InputError, match="20,001 words"):
        core.score_file([long])
    assert core.score_file([long, {"prediction": "a", "reference": "a"}]).ids == ("2",)
