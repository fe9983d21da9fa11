from types import SimpleNamespace

import pytest
import transformers

import core
from core.probe import checks
from tests import tiny_models

SENTENCE = "The tea is good and the cake is fresh."
TEA, CAKE = core.Aspect(4, 7, "positive", ((11, 15),)), core.Aspect(24, 28, "positive", ((32, 37),))


def probes(sentence=SENTENCE, target=TEA, others=(CAKE,), **options):
    made = core.make_probes(sentence, target, core.ProbeOptions(**options), others=others)
    return {probe.strategy: probe for probe in made.probes}, made.skipped


@pytest.fixture(scope="module")
def undecided(tmp_path_factory, berts):
    """Options that name tiny models. Their scores are random, so tests move the thresholds."""
    kind = transformers.AutoModelForSequenceClassification
    folder = tmp_path_factory.mktemp("undecided")
    model = tiny_models.save_bert(folder, kind, ["contradiction", "entailment"])
    return {"label_model": model, "fluency_model": berts["causal_lm"]}


def test_a_reversal_that_fails_a_check_is_dropped_with_its_reason(undecided, monkeypatch):
    options = {**undecided, "domain": "general", "combined": True}
    monkeypatch.setattr(checks, "_LEAST_MARGIN", 1e9)
    made, skipped = probes(**options)
    assert set(made) == {"original", "adddiff"} and set(skipped.values()) == {checks.UNSURE}
    monkeypatch.setattr(checks, "_LEAST_MARGIN", -1e9)
    monkeypatch.setattr(checks, "_SHORT_SENTENCE", 1e9)
    monkeypatch.setattr(checks, "_LARGEST_LOSS", 1e9)
    assert len(probes(**options)[0]) == 5
    monkeypatch.setattr(checks, "_LARGEST_LOSS", -1e9)
    assert probes(**options)[1] == dict.fromkeys(("revtgt", "revnon", "combined"), checks.AWKWARD)


@pytest.mark.parametrize(
    ("strategy", "place", "expected"),
    [("revtgt", 0, "The tea is bad"), ("revnon", 1, "the cake is stale.")],
)
def test_the_judge_is_not_shown_the_other_aspects_clauses(strategy, place, expected):
    probe = probes(check=False, domain="general")[0][strategy]
    assert checks._target_clauses([probe.target, *probe.others][place], probe) == expected


def test_a_dropped_remark_does_not_make_a_probe_seem_fluent(monkeypatch):
    read = []
    model = SimpleNamespace(log_probs=lambda texts: read.extend(texts) or [0.0] * len(texts))
    monkeypatch.setattr("core.models.causal_lm.load_causal_lm", lambda *_: model)
    target = core.Aspect(4, 7, "positive", ((11, 15),))
    sentence = "The tea is good, and we had more."
    made = probes(sentence, target, (), check=False, domain="general")[0]
    assert not list(checks._disfluent([(made["original"], made["revtgt"])], "any", "cpu"))
    assert read == ["Review: The tea is good.", "Review: The tea is bad."]


def test_a_label_model_must_know_contradiction(berts):
    with pytest.raises(core.ModelError, match="no contradiction"):
        probes(domain="general", label_model=berts["agrees"])


@pytest.mark.real_model
def test_the_real_checks_keep_a_sound_reversal_and_drop_one_that_reverses_nothing():
    assert probes()[0]["revtgt"].sentence == "The tea is bad but the cake is fresh."
    sentence = "These are my third pair of boots."
    skipped = probes(sentence, core.Aspect(27, 32, "positive", ((10, 26),)), ())[1]
    assert skipped["revtgt"] == checks.UNSURE


def write(serve, replies, **options):
    tasks = dict(
        zip(("Reverse the opinion on", "Reverse the opinions", "Keep all"), replies, strict=True)
    )
    serve(lambda prompt: next(reply for task, reply in tasks.items() if task in prompt))
    return probes(writer="openai:mock", **{"check": False, **options})


REPLIES = [
    'Sentence: "The tea is dire but the cake is fresh."',
    "The tea is good but the cake is days old.",
    "The tea is good and the cake is fresh, but the cups are chipped.",
]


def test_a_chat_model_writes_probes_with_offsets_and_labels(serve):
    made, skipped = write(serve, REPLIES)
    assert not skipped and made["revtgt"].sentence == "The tea is dire but the cake is fresh."
    assert [(p.term, p.target.polarity[:3]) for p in made.values()] == [
        ("tea", label) for label in ("pos", "neg", "pos", "pos")
    ]
    assert [(a.start, a.polarity) for a in made["revnon"].others] == [(24, "negative")]


def test_a_chat_models_probes_face_the_same_checks(serve, undecided, monkeypatch):
    monkeypatch.setattr(checks, "_LEAST_MARGIN", 1e9)
    made, skipped = write(serve, REPLIES, check=True, **undecided)
    assert set(made) == {"original"} and set(skipped.values()) == {checks.UNSURE}


@pytest.mark.parametrize(
    ("replies", "reason"),
    [
        (["The tea is bad and the cake is stale."] * 3, "had to stay"),
        (["The brew is good and the cake is fresh, sadly."] * 3, "had to stay"),
        ([SENTENCE.replace(".", "!")] * 3, "no word"),
        ([f"Here you are:\n{reply}" for reply in REPLIES], "more than one"),
    ],
)
def test_a_reply_that_breaks_its_strategy_is_refused(serve, replies, reason):
    made, skipped = write(serve, replies)
    assert set(made) == {"original"} and all(reason in why for why in skipped.values())


def test_only_a_chat_model_can_write(berts):
    with pytest.raises(core.InputError, match="cannot write probes"):
        probes(writer=berts["victim"])


def test_scoring_the_model_that_checked_the_probes_warns(berts, caplog):
    row = {"sentence": "good film", "term": "film", "polarity": "positive"}
    core.score_probes(
        [{**row, "signature": f"label_model:{berts['agrees']}"}], model=berts["agrees"]
    )
    assert "helped to make these probes" in caplog.text
