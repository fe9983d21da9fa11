"""Probes that a writer drafts, and the checks that they face."""

import re

import pytest
import transformers

import core
from core.models.language_model import RequestFailed
from core.probe import checks
from core.probe.clauses import clauses_in_draft
from core.probe.strategies import WrittenProbes
from core.text.edits import apply_edits
from core.text.spans import words
from tests import tiny_models

SENTENCE = "The tea is good and the cake is fresh."
TEA, CAKE = core.Aspect(4, 7, "positive", ((11, 15),)), core.Aspect(24, 28, "positive", ((32, 37),))
CUPS = "the [cups] are pretty"
ROW = {"sentence": "The tea is good.", "term": "tea", "polarity": "positive", "opinions": "good"}


def probes(sentence=SENTENCE, target=TEA, others=(CAKE,), **options):
    made = core.make_probes(sentence, target, core.ProbeOptions(**options), others=others)
    return {probe.strategy: probe for probe in made.probes}, made.skipped


def sound_writer(prompt):
    sentence = re.findall("Sentence: (.*)", prompt)[-1]
    if "short negative clauses" in prompt:
        return "the [cakes] are dry; the [cups] are chipped"
    if "short positive clauses" in prompt:
        return CUPS
    if "“tea”" in prompt:
        return f'Sentence: "{sentence.replace("good and", "dire but").replace("good", "dire")}"'
    return sentence.replace("and the cake is fresh", "but the cake is days old")


@pytest.fixture
def written(serve):
    def make(writer=sound_writer, *given, **options):
        serve(writer)
        return probes(*given, **{"writer": "openai:mock", "check": False, **options})

    return make


@pytest.fixture(scope="module")
def undecided(tmp_path_factory, berts):
    """Options that name tiny models. Their scores are random, so tests move the thresholds."""
    kind = transformers.AutoModelForSequenceClassification
    folder = tmp_path_factory.mktemp("undecided")
    model = tiny_models.save_bert(folder, kind, ["contradiction", "entailment"])
    return {"check": True, "label_model": model, "fluency_model": berts["causal_lm"]}


def test_a_chat_model_writes_probes_with_offsets_and_labels(written):
    made, skipped = written(combined=True)
    assert not skipped.keys() - {"combined"}
    assert [(p.sentence, p.term, p.target.polarity) for p in made.values()][1:] == [
        ("The tea is dire but the cake is fresh.", "tea", "negative"),
        ("The tea is good but the cake is days old.", "tea", "positive"),
        ("The tea is good and the cake is fresh, but the cups are chipped.", "tea", "positive"),
    ]
    assert [(a.start, a.polarity) for a in made["revnon"].others] == [(24, "negative")]
    assert all(apply_edits(SENTENCE, probe.edits) == probe.sentence for probe in made.values())


def test_combined_sets_every_other_opinion_against_the_reversed_target(written):
    def writer(prompt):
        if "“cake”" in prompt:
            return "The tea is dire but the cake is fresh."
        return "The tea is dire and the cake is stale." if "Rewrite" in prompt[:7] else CUPS

    cake = core.Aspect(24, 28, "negative", ((32, 37),))
    made, _ = written(writer, "The tea is good but the cake is stale.", TEA, [cake], combined=True)
    probe = made["combined"]
    assert probe.sentence == (
        "The tea is dire but the cake is fresh. On another note, the cups are pretty."
    )
    assert [aspect.polarity for aspect in probe.aspects] == ["negative", "positive", "positive"]


def test_a_probe_that_fails_a_check_is_dropped_with_its_reason(written, undecided, monkeypatch):
    monkeypatch.setattr(checks, "_LEAST_MARGIN", 1e9)
    made, skipped = written(**undecided)
    assert set(made) == {"original"} and skipped["revtgt"] == checks.UNSURE
    monkeypatch.setattr(checks, "_LEAST_MARGIN", -1e9)
    monkeypatch.setattr(checks, "_LEAST_IN_A_PART", -1e9)
    monkeypatch.setattr(checks, "_LEAST_LIKELIHOOD", -1e9)
    monkeypatch.setattr(checks, "_LARGEST_LOSS", 1e9)
    assert len(written(**undecided)[0]) == 4
    monkeypatch.setattr(checks, "_LARGEST_LOSS", -1e9)
    made, skipped = written(**undecided)
    assert set(made) == {"original", "adddiff"} and skipped["revtgt"] == checks.AWKWARD


def test_a_reason_that_still_fits_the_old_opinion_drops_a_reversal(written, undecided, monkeypatch):
    def margins(_, texts, *__):
        return [9.0 if "dire" in text else -9.0 for text in texts]

    monkeypatch.setattr(checks.ProbeChecks, "_margins", margins)
    monkeypatch.setattr(checks, "_LARGEST_LOSS", 1e9)
    assert "revtgt" in written(sound_writer, "The tea is good.", TEA, (), **undecided)[0]
    sentence = "We came for more, since the tea is good."
    tea = core.Aspect(28, 31, "positive", ())
    _, skipped = probes(sentence, tea, (), writer="openai:m", **undecided)
    assert skipped["revtgt"] == checks.UNSURE


def test_the_likeliest_clause_is_added_and_the_rules_give_the_first_draft_of_a_reversal(
    written, undecided, monkeypatch
):
    def log_probs(_, texts):
        return [
            -1.0 * ("pot" in text) - 9 * ("lid" in text) - 99 * ("sock" in text) for text in texts
        ]

    monkeypatch.setattr(checks.ProbeChecks, "_margins", lambda _, texts, *__: [9.0] * len(texts))
    monkeypatch.setattr(checks.ProbeChecks, "_log_probs", log_probs)
    draft = "the [sock] is torn; the [lid] is loose; the [pot] is cracked"
    made, skipped = written(
        lambda _: draft, "The tea is good.", TEA, (), added_aspects=2, **undecided
    )
    assert (
        made["adddiff"].sentence == "The tea is good, but the pot is cracked and the lid is loose."
    )
    assert made["revtgt"].sentence == "The tea is bad." and set(skipped) == {"revnon"}


def test_the_judge_is_not_shown_the_other_aspects_clauses(written):
    made, _ = written()
    assert checks._own_clauses(made["revtgt"].target, made["revtgt"]) == "The tea is dire"
    assert checks._own_clauses(*made["revnon"].others, made["revnon"]) == "the cake is days old."


def test_a_label_model_must_know_contradiction(written, berts):
    with pytest.raises(core.ModelError, match="no contradiction"):
        written(check=True, label_model=berts["agrees"])


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("The tea is bad and the cake is stale.", "another opinion"),
        ("The brew is bad and the cake is fresh.", "changing the term"),
        (SENTENCE.replace(".", "!"), "no word"),
        ("The tea is shitty and the cake is fresh.", "no usable"),
        ("I cannot help with that.", "refusal"),
    ],
)
def test_a_draft_that_breaks_its_strategy_is_refused(written, reply, reason):
    made, skipped = written(lambda _: reply)
    assert set(made) == {"original"} and reason in skipped["revtgt"]


def test_the_first_draft_that_holds_is_taken_and_the_sentences_spacing_stays(tiny, monkeypatch):
    drafts = ["The tea is bad and the cake is stale.", "The tea is bad but the cake is fresh."]
    monkeypatch.setattr(WrittenProbes, "_drafts", lambda *_: drafts)
    sentence = SENTENCE.replace("cake is", "cake\nis")
    made, _ = probes(sentence, writer=tiny["flan"], check=False)
    assert made["revtgt"].sentence == "The tea is bad but the cake\nis fresh."


def test_an_outage_ends_the_run_and_the_same_call_resumes_it(serve, tmp_path):
    rows = [ROW, {**ROW, "sentence": "The tea is good today."}]
    cut = {"message": {"content": ""}, "finish_reason": "stop"}
    outage = ["today"]
    server = serve(lambda p: cut if any(word in p for word in outage) else sound_writer(p))
    options, out = core.ProbeOptions(writer="openai:mock", check=False), tmp_path / "out.jsonl"
    with pytest.raises(RequestFailed):
        core.generate_probes(rows, out, options=options)
    outage.clear()
    server.requests.clear()
    made = core.generate_probes(rows, out, options=options)
    assert [row["strategy"] for row in made] == ["original", "revtgt", "adddiff"] * 2
    assert all("today" in str(request) for request in server.requests)
    assert [path.name for path in tmp_path.glob("out*")] == ["out.jsonl"]


def test_only_the_clauses_of_a_draft_that_mark_one_term_are_read():
    faulty = "no term; [a] or [b]; the [] is bad; the [cap] is thin and thin"
    found = clauses_in_draft(f"the [lid] leaks; {faulty}; it lacks a [ carry case ].")
    assert [(c.text, c.term.of(c.text)) for c in found] == [
        ("the lid leaks", "lid"),
        ("it lacks a carry case", "carry case"),
    ]


def test_a_dropped_remark_does_not_make_a_probe_seem_fluent(undecided, monkeypatch):
    read = []
    monkeypatch.setattr(checks.ProbeChecks, "_margins", lambda _, texts, *__: [9.0] * len(texts))
    monkeypatch.setattr(checks.ProbeChecks, "_log_probs", lambda _, ts: read.extend(ts) or [0, 0])
    probes("The tea is good, and we had more.", TEA, (), domain="general", **undecided)
    assert read == ["The tea is good.", "The tea is bad."]


@pytest.mark.real_model
def test_the_real_checks_keep_a_sound_reversal_and_drop_one_that_reverses_nothing():
    assert probes()[0]["revtgt"].sentence == "The tea is bad but the cake is fresh."
    sentence = "These are my third pair of boots."
    skipped = probes(sentence, core.Aspect(27, 32, "positive", ((10, 26),)), ())[1]
    assert skipped["revtgt"] == checks.UNSURE


def test_a_classifier_cannot_write(berts):
    with pytest.raises(core.InputError, match="cannot write"):
        probes(writer=berts["victim"])


def test_scoring_the_model_that_checked_the_probes_warns(berts, caplog):
    row = {"sentence": "good film", "term": "film", "polarity": "positive"}
    core.score_probes(
        [{**row, "signature": f"label_model:{berts['agrees']}"}], model=berts["agrees"]
    )
    assert "helped to make these probes" in caplog.text


@pytest.mark.real_model
def test_our_writer_gives_each_kind_of_probe():
    sentence = "The risotto was creamy and the waiter was attentive."
    made = core.make_probes(sentence, "risotto", core.ProbeOptions(writer="writer")).probes
    assert [probe.strategy for probe in made] == ["original", "revtgt", "revnon", "adddiff"]
    assert "creamy" in made[2].sentence and "attentive" in words(made[1].sentence)
    questions = [(probe.sentence, *probe.target.span) for probe in made]
    assert core.load_aspect_model("robust").predict(questions) == [p.target.polarity for p in made]


@pytest.mark.real_model
def test_an_opinion_that_a_fact_implies_is_reversed_in_its_own_clause_or_not_at_all():
    sentence = "We queued forty minutes for a seat and the pasta was overcooked."
    made, _ = probes(sentence, core.Aspect(30, 34, "negative"), (), writer="writer")
    assert all(
        "the pasta was overcooked" in made[name].sentence for name in made.keys() - {"revnon"}
    )
