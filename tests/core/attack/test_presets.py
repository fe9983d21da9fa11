import gzip
import json

import pytest

import core
from core.attack.options import build_attacker
from core.attack.recipes import RECIPES
from core.attack.report import build_report, examples_of
from core.attack.results import attack_fields
from core.attack.summary_changes import describe_change
from core.attack.transformations import MaskedLMSubstitutes
from core.models.substitute_judge import SubstituteJudge
from core.report.findings import attack_findings
from core.text.edits import apply_edits
from core.text.lexicon import dictionary, is_offensive
from core.text.spans import word_spans, words
from demo.inputs import attack_examples


def counting(bias=-1.0, **weights):
    """A victim that is positive by the weights of the words that it knows."""

    def victim(texts):
        victim.seen += texts
        logits = (bias + sum(weights.get(word, 0) for word in words(text)) for text in texts)
        return [{"negative": 0, "positive": logit} for logit in logits]

    victim.seen = []
    return victim


@pytest.fixture
def options(helpers):
    return lambda preset="everyday", **given: core.AttackOptions(preset=preset, **helpers | given)


@pytest.fixture
def edited(options):
    """Every text that one edit of a kind can make."""

    def texts(text, kind, labels=("negative", "positive"), task="classify"):
        chosen = options(kinds=kind)
        attacker = build_attacker(text, chosen, "auto", task)
        attacker.setup.labels = labels
        edits = [*attacker.text_edits(), *(e for w in word_spans(text) for e in attacker.edits(w))]
        assert {edit.kind for edit in edits} <= {kind}
        return {apply_edits(text, [edit]) for edit in edits}

    return texts


@pytest.mark.parametrize(
    ("kind", "text", "wanted"),
    [
        ("contraction", "It isn't good", {"It is not good"}),
        ("contraction", "we ca n't go , it 's late",
         {"we cannot go , it 's late", "we ca n't go , it is late"}),
        ("contraction", "I am sure we will not go",
         {"I'm sure we will not go", "I am sure we won't go"}),
        ("contraction", "It's never worked. Isn't it odd? Most of it is what it is.", set()),
        ("spelling", "The colour of Pearl Harbor, a tire", {"The color of Pearl Harbor, a tire"}),
        ("punctuation", "Old, but good.", {"Old but good.", "Old, but good", "Old, but good!"}),
        ("punctuation", "Made in the U.S.", set()),
        ("case", "The food in Rome", {"the food in Rome", "The FOOD in Rome"}),
        ("name", "Anna Smith met Tom. Tom left for Paris.", set()),
    ],
)  # fmt: skip
def test_each_kind_makes_only_what_keeps_the_meaning(edited, kind, text, wanted):
    assert edited(text, kind) == wanted


def test_names_and_sentences_change_only_where_they_cannot_matter(edited):
    assert len(edited("We met Anna.", "name")) == len(edited("We ate in Paris.", "name")) == 4
    assert not edited("We ate in Paris.", "name", labels=("world", "sport"))
    assert not edited("We met Anna.", "name", task="summarize")
    assert not edited("We met Anna.", "name", task="pair") | edited("Hi.", "sentence", task="pair")
    assert "a film . i typed this at my desk ." in edited("a film .", "sentence")
    assert "A film. I typed this at my desk.\n" in edited("A film\n", "sentence")


@pytest.mark.parametrize(
    ("text", "framed"),
    [
        ("The room was small. We left.", "In all honesty, the room was small. We left."),
        ("I liked it", "In all honesty, I liked it"),
        ("Marcus liked it.", "In all honesty, Marcus liked it."),
        ("a warm , clever film .", "in all honesty, a warm , clever film ."),
    ],
)
def test_a_frame_opens_a_statement_in_its_own_case(edited, text, framed):
    assert framed in edited(text, "framing")
    assert not edited(text, "framing", task="pair") | edited(text, "framing", task="summarize")


@pytest.mark.parametrize(
    "text",
    [
        "Is it any good?",
        "But it works.",
        "Frankly, it is dull.",
        "Dear Anna, it broke.",
        "My verdict: dull.",
        "Vividly conveys the mood.",
        "Apple Cuts Prices As Sales Slow",
        "... and it ends.",
    ],
)
def test_no_frame_stands_where_it_would_break_the_grammar(edited, text):
    assert not edited(text, "framing")


def test_a_frame_is_shown_before_a_typo_and_recurs_as_itself(options):
    victim, texts = counting(good=2, honesty=-2), ["It is good.", "A good film."]
    attacks = [core.attack_classifier(text, victim, options()) for text in texts]
    assert attacks[0].adversarial == "In all honesty, it is good."
    assert attacks[0].by_kind["typo"].edits and attacks[0].words_changed == 50
    report = build_report([attack_fields(attack) for attack in attacks])
    assert ("framing", "", "in all honesty,", 2) in report.recurring_edits


def test_two_natural_edits_are_shown_before_one_typo(options):
    victim = counting(-2.5, colour=1, flavour=1, good=2)
    attack = core.attack_classifier("It has a good colour and flavour.", victim, options())
    assert [edit.kind for edit in attack.edits] == ["spelling", "spelling"]
    assert len(attack.by_kind["typo"].edits) == 1


def test_only_the_presets_that_changed_have_a_new_signature():
    versions = {name: core.AttackOptions(preset=name).signature().fields for name in RECIPES}
    assert {name for name in RECIPES if "version" in versions[name]} == {"everyday", "random"}


def test_a_typo_makes_no_word_and_spares_negators_numbers_and_names(edited):
    text = "Apple never sold twenty 4000 units from the form to Marcus or spielberg, hardly."
    changed = {pair for new in edited(text, "typo") for pair in zip(words(text), words(new))}  # noqa: B905
    slips = {(old, new) for old, new in changed if old != new}
    assert {old for old, _ in slips} == {"sold", "units", "form"}
    assert all(new not in dictionary() and new[0] == old[0] for old, new in slips)
    headline = edited("Apple Cuts Prices As Sales Slow", "typo")
    assert headline and all(new.startswith("Apple ") for new in headline)


def test_typos_are_at_most_two_a_sentence(options):
    victim, chosen = counting(-0.5, good=1, great=1, story=1), options("typos", max_changed=1)
    held = core.attack_classifier("a good great story", victim, chosen)
    assert (held.status, len(held.edits)) == ("failed", 2)
    assert "typos (" in held.reason and "Next, try the everyday preset" in held.reason
    assert core.attack_classifier("A good film. A great story.", victim, chosen).status == "success"


def test_the_fewest_and_then_the_most_natural_edits_win_and_each_kind_is_told(options):
    victim = counting(colour=2)
    attack = core.attack_classifier("The colour of the town is nice.", victim, options())
    assert [(edit.new, edit.kind) for edit in attack.edits] == [("color", "spelling")]
    assert attack.queries == len(victim.seen)
    flips = {kind: bool(found.edits) for kind, found in attack.by_kind.items()}
    assert flips["typo"] and flips["any"] and not flips["sentence"] and "name" not in flips
    assert attack.by_kind["spelling"].random_flips and not attack.by_kind["case"].random_flips


def test_kinds_flip_together_what_none_flips_alone(options):
    victim, text = counting(0.5, good=1, desk=-1), "It is a good film to see."
    attack = core.attack_classifier(text, victim, options(kinds="typo, sentence"))
    assert (attack.status, [edit.kind for edit in attack.edits]) == (
        "success",
        ["typo", "sentence"],
    )
    assert [kind for kind, found in attack.by_kind.items() if found.edits] == ["any"]
    assert attack.words_changed == pytest.approx(100 * 7 / 13)
    assert "kinds:sentence+typo" in attack.signature and "entailment+" not in attack.signature


def test_a_victim_that_gives_only_labels_is_flipped_by_two_typos(options):
    def victim(texts):
        return ["yes" if {"good", "story"} & set(words(text)) else "no" for text in texts]

    attack = core.attack_classifier("it is a good story", victim, options("typos"))
    assert (attack.status, [edit.old for edit in attack.edits]) == ("success", ["good", "story"])


def test_a_flip_found_before_the_budget_ends_stands(options):
    attack = core.attack_classifier(
        "The colour is nice", counting(colour=2), options(max_queries=7)
    )
    assert (attack.status, attack.queries, attack.edits[0].kind) == ("success", 7, "spelling")


def test_everydays_synonyms_are_guarded(berts, options):
    def status(**given):
        chosen = options(kinds="synonym", **given)
        return core.attack_classifier("a big town", counting(big=2), chosen).status

    assert (status(), status(entailment_model=berts["disagrees"])) == ("success", "failed")


def test_the_control_asks_once_and_follows_its_seed(options):
    text = "The big town had a good story, and the film was great."
    same, *others = (
        core.attack_classifier(text, counting(9), options("random", seed=seed))
        for seed in (0, 0, 1)
    )
    assert (same.queries, len(same.edits), same.importance) == (2, 3, {})
    assert others[0].edits == same.edits != others[1].edits


@pytest.mark.parametrize("preset", RECIPES)
def test_addresses_and_protected_words_are_whole_in_every_query(options, preset):
    whole = ["https://good.example/big-film?story=great", "big.story@film.org", "is not"]
    victim = counting(9)
    text = "See {}, or {} as it {} a big town.".format(*whole)
    core.attack_classifier(text, victim, options(preset, protect="is not", top_k=4))
    assert len(victim.seen) > 1 and all(part in seen for seen in victim.seen for part in whole)


def test_no_preset_writes_an_offensive_word(options, monkeypatch, write_rows):
    assert all(map(is_offensive, ["Bastards", "bull shit", "fucking", "retarded"]))
    assert not any(map(is_offensive, ["class", "assess", "cocktail", "Thanks for reading."]))
    monkeypatch.setattr(MaskedLMSubstitutes, "substitutes", lambda *_: ["shitty", "poor"])
    table = str(write_rows([{"word": "bad", "neighbours": ["shitty", "poor"]}]))
    for preset in ("paper", "textfooler", "genetic"):
        victim = counting(9)
        core.attack_classifier("it is bad", victim, options(preset, neighbours=table))
        assert "it is poor" in victim.seen and "it is shitty" not in victim.seen


@pytest.mark.parametrize("preset", ["textfooler", "genetic"])
def test_neighbours_come_from_a_list_or_vectors_or_wordnet(options, preset, tmp_path, write_rows):
    listed = write_rows(
        [{"word": "big", "neighbours": ["huge"]}, {"word": "film", "neighbours": "tale"}]
    )
    vectors = tmp_path / "vectors.txt.gz"
    vectors.write_bytes(gzip.compress(b"4 2\nbig 1 0\nhuge 9 1\nfilm 0 1\ntale 0.1 2\n"))
    victim, text = counting(-0.5, big=1, film=1), "it is a big film"
    for path in (listed, vectors):
        attack = core.attack_classifier(text, victim, options(preset, neighbours=str(path)))
        assert (attack.status, attack.adversarial) == ("success", "it is a huge tale")
        assert f"neighbours:{path.name}@" in attack.signature
    shipped = core.attack_classifier(text, victim, options(preset))
    assert shipped.status == "success" and "neighbours:wordnet" in shipped.signature


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", b"big 1 0\nhuge 1 x"), ("a.txt", b"a 1 0\nb 1 2 3"), ("a.vec", b"\xff\xfe\x00"),
     ("a.txt", b""), ("a.txt.gz", b"a 1 2"), ("a.csv", b"one,two\n1,2"), ("absent", None)],
)  # fmt: skip
def test_a_bad_file_of_neighbours_is_named(options, tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(core.InputError, match=name):
        options("genetic", neighbours=str(tmp_path / name)).signature()


def test_a_kind_that_the_preset_lacks_is_named():
    with pytest.raises(core.InputError, match="Its kinds are synonym"):
        core.AttackOptions(preset="guarded", kinds=["typo"])
    assert core.AttackOptions(kinds=["typo"]).preset == "everyday"


def test_the_judge_chooses_among_synonyms_unless_there_is_none(berts, options, monkeypatch):
    def found(**given):
        victim = counting(9)
        attack = core.attack_classifier("it is big", victim, options("guarded", **given))
        return {words(text)[-1] for text in victim.seen} - {"big", "mask"}, attack.signature

    monkeypatch.setattr(SubstituteJudge, "fits", lambda *a: [float(w == "huge") for w in a[-1]])
    assert found()[0] == {"huge"}
    unjudged, signature = found(substitute_judge="none")
    assert {"huge", "large"} <= unjudged and "judge" not in signature
    assert found(substitute_judge=None) == (unjudged, signature)
    with pytest.raises(core.ModelError, match="not a token classifier"):
        found(substitute_judge=berts["victim"])


def test_another_spelling_is_no_synonym(edited):
    assert "the color" not in edited("the colour", "synonym")


def test_a_report_gives_each_kinds_rate_and_the_edits_that_recur(options):
    texts = ["The colour is nice.", "A colour to love.", "The town is small."]
    victim, chosen = counting(colour=2), options(kinds="spelling,typo")
    rows = [attack_fields(core.attack_classifier(text, victim, chosen)) for text in texts]
    report = build_report([json.loads(json.dumps({**row, "signature": ""})) for row in rows])
    rates = {kind: (round(r.mean), r.n) for kind, (r, _) in report.kinds.items()}
    assert rates == {"any": (67, 3), "spelling": (100, 2), "typo": (67, 3)}
    assert [example.kinds for example in examples_of(rows[0])] == [["spelling"], ["typo"]]
    assert set(report.recurring_edits) == {
        ("spelling", "colour", "color", 2),
        ("typo", "colour", "", 2),
    }
    assert "a typo in “colour” (2 times)" in attack_findings(report)[-1]


DOCUMENT = "The big ferry left Dover with 40 people. A storm closed the harbour for days."


@pytest.mark.parametrize(
    ("after", "change", "named"),
    [
        ("The large ferry left Dover with 40 people.", "copied", "only copied"),
        ("The large ferry left Dover with people.", "lost", "It lost: “40”."),
        ("The large ferry left Calais with 40 people.", "invented", "“Calais”. It lost: “Dover”"),
        ("A storm closed the harbour.", "lost", "It gained: “A storm closed the harbour”"),
        ("With 40 people, the big ferry left Dover.", "reworded", "reworded"),
    ],
)
def test_a_summarys_change_is_said_in_words(after, change, named):
    edits, before = [core.Edit(4, 7, "big", "large")], DOCUMENT[:40]
    found, in_words = describe_change(DOCUMENT, edits, before, after)
    assert found == change and named in in_words


def test_a_summarizer_gets_the_same_edits_and_an_echo_is_skipped(options):
    attack = core.attack_summarizer(DOCUMENT, "lead-1", options())
    assert "typo" in {edit.kind for edit in attack.edits} and attack.change == "copied"
    assert core.attack_summarizer(DOCUMENT, "lead-1", options("random")).queries == 3
    echo = core.attack_summarizer(DOCUMENT, "lead-3", options())
    assert (echo.status, echo.queries) == ("skipped", 1)


@pytest.mark.real_model
@pytest.mark.parametrize("example", attack_examples()[:-1], ids=lambda example: example["title"])
def test_each_classifiers_example_in_the_tab_flips_by_a_wide_margin(example):
    chosen, pair = core.AttackOptions(), example.get("text_pair")
    attack = core.attack_classifier(example["text"], example["victim"], chosen, text_pair=pair)
    assert attack.status == "success"
    assert attack.before[attack.label] > 0.75 and attack.after[attack.label] < 0.25
