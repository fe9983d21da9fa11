import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

import core
from core.attack.base_victim import Context, is_right
from core.attack.constraints import MutualEntailment
from core.attack.meter import LimitReached, Meter
from core.attack.options import build_attacker
from core.models.classifier import Entailment
from core.models.language_model import Verdict
from core.models.masked_lm import MaskedLM
from core.text.spans import Span, words
from tests.tiny_models import SENTENCES

LONG = " ".join(" ".join(SENTENCES).split()[:200])


class Counting:
    """Positive by the weights of the words that it knows. It keeps every text that it sees."""

    def __init__(self, bias=-1.0, **weights):
        self.bias, self.weights, self.seen = bias, weights, []

    def __call__(self, texts):
        self.seen += texts
        return [{"negative": 0, "positive": self.logit(str(text))} for text in texts]

    def logit(self, text):
        return self.bias + sum(self.weights.get(word, 0) for word in words(text))


@pytest.fixture
def options(helpers):
    return lambda preset="paper", **given: core.AttackOptions(preset=preset, **helpers | given)


def substitutes(text, word, options, labels=()):
    start = text.index(word)
    attacker = build_attacker(text, options, "auto", "classify")
    attacker.setup.labels = labels
    return [edit.new for edit in attacker.edits(Span(start, start + len(word)))]


def test_the_most_important_word_goes_first_and_the_last_is_ranked(options):
    victim = Counting(good=0.5, story=3)
    attack = core.attack_classifier("A good town and a story", victim, options())
    assert attack.status == "success"
    assert [edit.old for edit in attack.edits] == ["story"]
    importance = {span.of(attack.text): score for span, score in attack.importance.items()}
    assert importance == pytest.approx({"good": 0.5, "town": 0, "story": 3})
    assert attack.queries == len(victim.seen)
    assert victim.seen[-1] == attack.adversarial
    assert attack.after["negative"] > 0.5 > attack.before["negative"]


def test_only_edits_that_help_stay_and_the_cap_holds(options):
    victim = Counting(bias=5, good=1, great=1, story=1)
    text = "good town great story ferry"
    attack = core.attack_classifier(text, victim, options(max_changed=1))
    assert (attack.status, attack.reason[:10]) == ("failed", "No allowed")
    assert [edit.old for edit in attack.edits] == ["good", "great", "story"]
    capped = core.attack_classifier(text, victim, options())
    assert (len(capped.edits), capped.words_changed) == (2, 40)
    assert "most allowed" in capped.reason


def test_a_wrong_victim_is_skipped_after_one_query(options):
    attack = core.attack_classifier("A good film", Counting(good=2), options(), label="NEGATIVE")
    assert (attack.status, attack.queries, attack.label) == ("skipped", 1, "negative")


@pytest.mark.parametrize("budget", [1, 2, 5, 100])
def test_a_budget_is_never_passed(options, budget):
    victim = Counting(bias=9)
    attack = core.attack_classifier(LONG, victim, options(max_queries=budget))
    assert (attack.status, attack.queries, len(victim.seen)) == ("budget", budget, budget)


def test_a_time_limit_is_never_passed(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("core.attack.meter.perf_counter", lambda: now[0])
    meter = Meter(None, 20)
    with pytest.raises(LimitReached, match="time limit") as caught:
        for batch in meter.batches(range(100), 16):
            now[0] += len(batch)
    assert caught.value.status == "timeout"
    assert 5 < meter.seconds <= 20


def test_stop_leaves_the_best_so_far(options):
    seen = []
    with pytest.raises(core.Stopped):
        core.attack_classifier(
            "good town great story ferry",
            Counting(bias=5, good=2, great=1),
            options(),
            on_progress=seen.append,
            should_stop=lambda: bool(seen and seen[-1].edits),
        )
    assert [edit.old for edit in seen[-1].edits] == ["good"]
    assert (seen[-1].status, seen[-1].reason) == ("stopped", "Stopped.")


def test_a_stop_after_the_flip_leaves_a_success(options):
    seen = []
    with pytest.raises(core.Stopped):
        core.attack_classifier(
            "The colour of the town is nice.",
            Counting(colour=3),
            options("everyday"),
            on_progress=seen.append,
            should_stop=lambda: bool(seen) and seen[-1].after["negative"] > 0.5,
        )
    assert (seen[-1].status, seen[-1].adversarial) == ("success", "The color of the town is nice.")


def count_opinions(texts):
    return [{"negative": text.count("awful"), "positive": text.count("good")} for text in texts]


@pytest.mark.parametrize("preset", ["paper", "typos"])
@pytest.mark.parametrize(("text", "label"), [("A good film", "positive"), ("An awful film", None)])
def test_losing_the_sole_lead_is_a_flip(options, preset, text, label):
    attack = core.attack_classifier(text, count_opinions, options(preset), label=label)
    assert (attack.status, attack.after) == ("success", {"negative": 0.5, "positive": 0.5})


@pytest.mark.parametrize("label", ["negative", "positive", None])
def test_an_original_that_only_ties_is_not_right(options, label):
    attack = core.attack_classifier("A film", count_opinions, options(), label=label)
    assert attack.status == "skipped" and "undecided" in attack.reason


@pytest.mark.parametrize(
    ("verdict", "right"),
    [
        (Verdict({"Yes": 0.4, "No": 0.3, "Maybe": 0.3}), True),
        (Verdict({"Yes": 0.4, "No": 0.4, "Maybe": 0.2}), False),
        (Verdict({"Yes": 0, "No": 0}, False, "I cannot say."), False),
        (Verdict({"YES": 1}, False), True),
        (Verdict({"No": 1}, False), False),
    ],
)
def test_only_the_sole_lead_is_right(verdict, right):
    assert is_right(verdict, "yes") == right


def test_a_functions_scores_are_read_one_way_and_signed():
    scores = {"logits": [2.0, -1.0], "shares": [0.25, 0.75], "counts": [0, 1]}

    def after(first):
        victim = core.load_victim(lambda texts: [scores[text] for text in texts])
        victim.predict(first)
        return victim

    for first in ("logits", "counts"):
        assert after(first).signature.fields["scores"] == "logits"
        assert after(first).predict("shares")["1"] == pytest.approx(1 / (1 + np.exp(-0.5)))
    assert after("shares").signature.fields["scores"] == "probabilities"
    assert after("shares").predict("counts") == {"0": 0, "1": 1}
    with pytest.raises(core.ModelError, match="first gave probabilities"):
        after("shares").predict("logits")


def test_a_files_rows_are_signed_with_how_its_scores_are_read(options):
    def victim(texts):  # the first text's logits happen to sum to one
        return [[0.0, float(text.count("good"))] for text in texts]

    rows = [{"text": "A good film"}, {"text": "A good and good film"}]
    report = core.attack_file(rows, victim=victim, options=options("typos"))
    assert "|scores:logits|" in report.signature
    assert [row["before"]["1"] for row in report.rows] == pytest.approx([0.731, 0.881], abs=1e-3)


def test_a_function_that_answers_in_words_needs_its_task_or_labels(options):
    def attack(**said):
        def victim(texts):
            return ["a very good review indeed" if "good" in text else "no" for text in texts]

        rows = [{"text": "It is a good film"}]
        return core.attack_file(rows, victim=victim, options=options("typos"), **said).rows[0]

    with pytest.raises(core.InputError, match="a classifier or a summarizer"):
        attack()
    assert attack(task="classify")["after"] == {"no": 1}
    assert attack(task="summarize")["adversarial_summary"] == "no"


def test_a_model_whose_folder_says_that_it_reads_pairs_refuses_one_text(berts, options, tmp_path):
    folder = shutil.copytree(berts["victim"], tmp_path / "model")
    (folder / "labels.json").write_text('{"reads_pairs": true}')
    with pytest.raises(core.InputError, match="judges a pair"):
        core.attack_classifier("a film", folder, options())
    assert core.attack_classifier("a film", folder, options(top_k=1), text_pair="a tale").before


def test_a_flip_that_does_not_hold_alone_is_no_success(options):
    def fickle(texts):
        return [[0.9, 0.1] if len(texts) == 1 else [0.1, 0.9] for _ in texts]

    assert core.attack_classifier("A good film", fickle, options(top_k=6)).status == "failed"


@pytest.mark.parametrize("side", ["premise", "hypothesis"])
def test_protected_words_and_the_other_half_are_whole_in_every_query(options, side):
    victim, pair = Counting(bias=9), ("Good  Story, big town", "good story, big ferry")
    core.attack_classifier(
        pair[0],
        victim,
        options(side=side, protect="good story"),
        text_pair=pair[1],
        protect=[(14, 15)],
    )
    attacked = side == "hypothesis"
    assert {seen[not attacked] for seen in victim.seen} == {pair[not attacked]}
    assert len({seen[attacked] for seen in victim.seen}) > 5
    assert {seen[attacked][:16] for seen in victim.seen} == {pair[attacked][:16]}


PIECES = ["Great", "film", "can't", "[MASK]", "café", "😀", "!!!", " ", "  ", "\r\n", "\ud83d", "İ"]


@pytest.mark.parametrize("preset", ["paper", "guarded"])
def test_any_text_keeps_all_but_its_edits(berts, options, preset):
    @settings(max_examples=25)
    @given(
        st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map(" ".join).filter(str.strip)
    )
    def check(text):
        attack = core.attack_classifier(text, berts["victim"], options(preset, top_k=8))
        restored = attack.adversarial
        for edit in attack.edits:
            assert restored[edit.start :].startswith(edit.new)
            restored = restored[: edit.start] + edit.old + restored[edit.start + len(edit.new) :]
        assert restored == text

    check()


def test_words_past_the_victims_window_cost_nothing(berts, options):
    attack = core.attack_classifier(LONG, berts["victim"], options(top_k=1, subwords=False))
    assert 100 < max(span.end for span in attack.importance) < len(LONG) / 2


def test_a_model_gives_what_transformers_gives_and_masks_as_it_does(berts):
    victim = core.load_victim(berts["victim"], precision="fp32")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(berts["victim"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(berts["victim"])

    def theirs(*texts):
        with torch.no_grad():
            return model(**tokenizer(*texts, return_tensors="pt")).logits.softmax(-1)[0].numpy()

    assert np.allclose(
        list(victim.predict("a film", "a tale").values()), theirs("a film", "a tale")
    )
    masked = victim.query_masked("a zxq film", [Span(2, 5)], Context("the town", "hypothesis"))
    assert np.allclose(
        list(masked[0].probabilities.values()), theirs("the town", "a [MASK] film"), atol=1e-6
    )
    assert not np.allclose(list(victim.predict("a [MASK]").values()), theirs("a [MASK]"))


def test_the_papers_substitutes_are_the_top_k_less_its_filters(berts, options):
    model = transformers.AutoModelForMaskedLM.from_pretrained(berts["masked_lm"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(berts["masked_lm"])
    logits = model(**tokenizer("a good film", return_tensors="pt")).logits[0, 2]
    top = tokenizer.convert_ids_to_tokens(logits.topk(48).indices)
    found = substitutes("a good film", "good", options())
    assert len(found) > 10
    assert found == [token for token in top if token in found]
    every = options(top_k=9999)
    assert "bad" in substitutes("a good film", "good", every, ["sport", "world"])
    for labels in (["neg", "pos"], ["LABEL_0", "LABEL_1"]):
        assert not {"bad", "awful", "the", "not"} & {
            *substitutes("a good film", "good", every, labels)
        }


def test_piece_combinations_are_bounded_and_can_be_turned_off(options, monkeypatch):
    batches, log_probs = [], MaskedLM.log_probs
    monkeypatch.setattr(
        MaskedLM, "log_probs", lambda self, rows: batches.append(len(rows)) or log_probs(self, rows)
    )
    substitutes("a snoozefest", "snoozefest", options())
    assert substitutes("a snoozefest", "snoozefest", options(subwords=False)) == []
    assert batches == [1, 24, 1]


def test_substitutes_reach_past_the_masked_lms_window(options):
    assert substitutes(LONG + " Movie", "Movie", options())[0].istitle()


@pytest.mark.parametrize(
    ("text", "word", "wanted", "refused"),
    [
        ("it is a big town", "big", {"large", "huge"}, {"small", "enormous"}),
        ("it is an enormous town", "enormous", set(), {"big", "large"}),
        ("Movies are good", "Movies", {"Films"}, {"Film", "films"}),
    ],
)
def test_guarded_substitutes_keep_sense_form_and_article(options, text, word, wanted, refused):
    found = set(substitutes(text, word, options("guarded")))
    assert wanted <= found and not refused & found


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("we saw Big Ben", "Big"),
        ("Big Ben is old", "Big"),
        ("a big-budget film", "big"),
        ("it is hardly good", "hardly"),
        ("the first film", "first"),
        ("in 2020", "2020"),
    ],
)
def test_names_numbers_negation_and_compounds_are_guarded(options, text, word):
    assert substitutes(text, word, options("guarded")) == []


def test_the_meaning_guards_can_refuse_every_flip(berts, options):
    def status(**given):
        return core.attack_classifier("a big town", Counting(big=2), options(**given)).status

    assert status(preset="guarded") == "success"
    assert status(preset="guarded", entailment_model=berts["disagrees"]) == "failed"
    assert status(min_similarity=1) == "failed"
    with pytest.raises(core.ModelError, match="no label named entailment"):
        status(preset="guarded", entailment_model=berts["victim"])


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("old", "new", "fluent"),
    [("begins", "starts", True), ("begins", "commenceth", False), ("play", "gambling", False)],
)
def test_a_substitute_must_read_naturally_in_its_place(old, new, fluent):
    text, options = "the play begins with a long speech", core.AttackOptions(preset="guarded")
    check = build_attacker(text, options, "auto", "classify")
    edit = core.Edit(text.index(old), text.index(old) + len(old), old, new)
    assert check.passes_screening(edit) == fluent


def test_guarded_drops_an_edit_that_the_flip_does_not_need(options):
    victim = Counting(bias=1, big=2, movie=1, film=-9)
    attack = core.attack_classifier("it is a big movie", victim, options("guarded"))
    assert (attack.status, attack.adversarial) == ("success", "it is a big film")


@pytest.mark.parametrize("answer", [None, [0.5], [[1.0]], [[0, float("nan")]], [["a", "b"]], []])
def test_a_functions_bad_answer_is_named(options, answer):
    with pytest.raises(core.ModelError, match="must return"):
        core.attack_classifier("a film", lambda texts: answer, options())


def test_a_multi_label_classifier_is_refused(berts, tmp_path):
    config = shutil.copytree(berts["victim"], tmp_path / "model") / "config.json"
    settings = {**json.loads(config.read_text()), "problem_type": "multi_label_classification"}
    config.write_text(json.dumps(settings))
    with pytest.raises(core.ModelError, match="multi-label"):
        core.load_victim(config.parent)


def test_constraints_judge_every_edit_and_not_only_the_last(options, monkeypatch):
    text, chosen = "A big town. An old film.", options("guarded")
    edits = [core.Edit(2, 5, "big", "tiny"), core.Edit(19, 23, "film", "movie")]
    monkeypatch.setattr(Entailment, "probabilities", lambda _, a, b: [float("tiny" not in a[1])])
    constraint = MutualEntailment(build_attacker(text, chosen, "cpu", "classify").setup)
    assert (constraint.holds(edits[1:]), constraint.holds(edits)) == (True, False)


def test_the_wrong_kind_of_model_is_named(berts):
    with pytest.raises(core.ModelError, match="not a sequence classifier"):
        core.load_victim(berts["masked_lm"])


@pytest.mark.parametrize(
    "given",
    [{"preset": "x"}, {"top_k": 0}, {"max_queries": 0}, {"time_limit": -1}, {"max_changed": 40}],
)
def test_bad_options_are_named(given):
    with pytest.raises(core.InputError, match=next(iter(given))):
        core.AttackOptions(**given)


@pytest.mark.real_model
def test_real_models_flip_a_review_and_the_guards_hold():
    text = "One of the finest films of the year."
    paper = core.attack_classifier(text, "sentiment", core.AttackOptions(preset="paper"))
    assert paper.status == "success"
    assert core.load_victim("sentiment").predict(paper.adversarial)["NEGATIVE"] > 0.5
    assert substitutes(
        "an unwatchably dull film", "unwatchably", core.AttackOptions(preset="paper")
    )
    guarded = core.attack_classifier(text, "sentiment", core.AttackOptions(preset="guarded"))
    assert not {"worst", "not", "never"} & set(words(guarded.adversarial))
    assert "entailment" in guarded.signature.partition("guards:")[2]


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("victim", "texts", "label"),
    [
        ("topic", ["The striker scored twice as his team won the cup final."], "Sports"),
        ("inference", ["A dog runs on the beach.", "A cat sleeps indoors."], "contradiction"),
    ],
)
def test_the_shipped_victims_know_their_tasks(victim, texts, label):
    assert core.load_victim(victim).predict(*texts)[label] > 0.5
