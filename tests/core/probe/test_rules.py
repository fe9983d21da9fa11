import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import core
from core.probe.generation import corrected_aspects, reworded
from core.text.edits import apply_edits

SIGNS = {"+": "positive", "-": "negative", "0": "neutral"}
RULES = {"writer": "rules", "check": False}  # so no model is needed


@pytest.fixture(scope="module", autouse=True)
def topics(tmp_path_factory):
    path = tmp_path_factory.mktemp("topics") / "topics.csv"
    terms = ["battery life", "screen", "fan", "hinge", "case", "webcam", "trackpad"]
    rows = (f"{term},the {term} is good,the {term} is bad" for term in terms)
    path.write_text("\n".join(["term,positive,negative", *rows]))
    RULES["topics"] = path


def aspect(sentence, description):
    """From "term + opinion, opinion"."""
    term, sign, opinions = re.fullmatch(r"(.+?) ([-+0])(?: (.+))?", description).groups()
    spans = [
        re.search(re.escape(o), sentence).span() for o in filter(None, (opinions or "").split(", "))
    ]
    start = sentence.index(term)
    return core.Aspect(start, start + len(term), SIGNS[sign], tuple(spans))


def probes(sentence, *descriptions, **options):
    target, *others = (aspect(sentence, description) for description in descriptions)
    made = core.make_probes(sentence, target, core.ProbeOptions(**RULES | options), others=others)
    return {probe.strategy: probe for probe in made.probes}, made.skipped


@pytest.mark.parametrize(
    ("sentence", "target", "expected"),
    [
        ("Tasty burgers.", "burgers + Tasty", "Bland burgers."),
        ("GREAT beer!", "beer + GREAT", "TERRIBLE beer!"),
        ("It has a wonderful screen.", "screen + wonderful", "It has an awful screen."),
        ("An excellent soup.", "soup + excellent", "A terrible soup."),
        ("The menu changes often.", "menu + changes", "The menu does not change often."),
        ("The fans whined.", "fans - whined", "The fans did not whine."),
        ("I highly recommend the tea.", "tea + recommend", "I do not recommend the tea."),
        ("I would recommend the tea.", "tea + recommend", "I would not recommend the tea."),
        ("I also like the tea.", "tea + like", "I also do not like the tea."),
        ("The tea is not good.", "tea - good", "The tea is good."),
        ("The tea isn't good at all.", "tea - good", "The tea is good."),
        ("The mouse doesn't work.", "mouse - work", "The mouse works."),
        ("Not a good bar.", "bar - good", "A good bar."),
        ("The fish is not fresh or tasty.", "fish - fresh, tasty", "The fish is fresh and tasty."),
        (
            "The pie is out of this world.",
            "pie + out of this world",
            "The pie is not out of this world.",
        ),
        ("The lid is easy to clean.", "lid + easy", "The lid is difficult to clean."),
        ("The pump does n't work .", "pump - does n't work", "The pump works ."),
        ("I don 't like the lid .", "lid - don 't like", "I like the lid ."),
        ("Kind staff.", "staff + Kind", "Unkind staff."),
    ],
)
def test_revtgt_reverses_in_good_english(sentence, target, expected):
    made, _ = probes(sentence, target)
    assert made["revtgt"].sentence == expected
    assert {made[s].target.polarity for s in ("original", "revtgt")} == {"positive", "negative"}


@pytest.mark.parametrize(
    ("sentence", "target", "reason"),
    [
        ("We ordered tea.", "tea 0", "neutral"),
        ("We came for the tea.", "tea +", "No opinion"),
        ("The tea is great.", "tea - great", "at odds"),
        ("I am trying to like this toy.", "toy + like", "cannot be negated"),
        ("They have fresh fish.", "fresh fish + fresh", "changing the term"),
    ],
)
def test_an_unsound_probe_is_not_made_and_the_reason_is_given(sentence, target, reason):
    made, skipped = probes(sentence, target)
    assert set(made) == {"original", "adddiff"} and reason in skipped["revtgt"]


def test_conjunctions_follow_agreement_both_ways():
    made, _ = probes("Tasty burgers, and crispy fries.", "burgers + Tasty", "fries + crispy")
    assert made["revtgt"].sentence == "Bland burgers, but crispy fries."
    assert made["revnon"].sentence == "Tasty burgers, but soggy fries."
    assert made["revnon"].target.polarity == "positive"
    made, _ = probes("The tea is good but the cake is bad.", "tea + good", "cake - bad")
    assert made["revtgt"].sentence == "The tea is bad and the cake is bad."
    assert made["revnon"].sentence == "The tea is good but the cake is extremely bad."


def test_adddiff_is_set_against_the_target_in_a_sentence_of_one_mood():
    made, _ = probes("Support fixed my login problem.", "Support + fixed", "login - problem")
    assert made["adddiff"].sentence.startswith("Support fixed my login problem, but ")


@pytest.mark.parametrize(
    ("sentence", "joint"),
    [
        ("The tea is good but the cake is bad", ". On another note, "),
        ("Although it rained, the tea is good", ". On another note, "),
        ("The tea is good" + " and we sat there" * 7, ". But "),
    ],
)
def test_adddiff_starts_a_new_sentence_after_a_turn_or_a_long_one(sentence, joint):
    probe = probes(sentence + ".", "tea + good")[0]["adddiff"]
    assert probe.sentence.startswith(sentence + joint)


def test_an_opinion_shared_with_the_target_is_left_by_revnon():
    made, skipped = probes("Great tea and cake.", "tea + Great", "cake + Great")
    assert "revnon" in skipped and made["revtgt"].sentence == "Terrible tea and cake."
    assert [other.polarity for other in made["revtgt"].others] == [None]


def test_combined_flips_the_target_and_sets_all_else_against_it():
    made, _ = probes("Good tea, and crispy fries.", "tea + Good", "fries + crispy", combined=True)
    probe = made["combined"]
    assert probe.sentence.startswith("Bad tea, but extremely crispy fries. On another note, the ")
    assert probe.target.polarity == "negative"
    assert {other.polarity for other in probe.others} == {"positive"}


@pytest.mark.parametrize("count", range(1, 6))
def test_adddiff_adds_unmentioned_aspects_of_the_other_polarity(count):
    probe = probes("The battery is great!", "battery + great", added_aspects=count)[0]["adddiff"]
    terms = [other.span.of(probe.sentence) for other in probe.others]
    assert probe.sentence.startswith("The battery is great, but the ")
    assert len(set(terms)) == count and not {"battery", "battery life", "soup"} & set(terms)
    assert {other.polarity for other in probe.others} == {"negative"}


def test_the_seed_alone_decides_the_phrases():
    made = [probes("Good tea.", "tea + Good", seed=s)[0]["adddiff"].sentence for s in (0, 0, 1, 2)]
    assert made[0] == made[1] and len(set(made)) > 1


WORDS = ["not", "a", "An", "good", "BAD", "too", "isn't", "and", "but", ",", "rice", "price", "."]
WORDS += [
    "does",
    "works",
    "mac & cheese",
    "😀",
    "İ",
    "no",
    "any",
    "?",
    "very",
    "at all",
    ":)",
    "\n",
]


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=10), st.data())
def test_every_probe_keeps_its_term_and_is_its_edits_applied(words, data):
    sentence = " ".join(["tea", *words][::-1] if len(words) % 2 else ["tea", *words])
    spans = st.sampled_from([m.span() for m in re.finditer(r"\S+", sentence)])
    polarities, opinions = st.sampled_from(list(SIGNS.values())), st.lists(spans, max_size=3)
    target, *others = (
        core.Aspect(*span, data.draw(polarities), tuple(data.draw(opinions)))
        for span in data.draw(st.lists(spans, min_size=1, max_size=3, unique=True))
    )
    made = core.make_probes(
        sentence, target, core.ProbeOptions(combined=True, **RULES), others=others
    )
    assert len(made.probes) + len(made.skipped) == 5
    for probe in made.probes:
        assert probe.term == target.span.of(sentence)
        assert all(sentence[e.start : e.end] == e.old for e in probe.edits)
        assert apply_edits(sentence, probe.edits) == probe.sentence


def test_a_person_can_correct_a_target_and_reword_a_probe():
    sentence = "The pizza was great but yesterday's pizza was cold"
    target, _ = corrected_aspects(sentence, [], "pizza", 36, "negative", "cold")
    original, revtgt = core.make_probes(sentence, target, core.ProbeOptions(**RULES)).probes[:2]
    assert (revtgt.sentence[-13:], revtgt.target.start) == ("pizza was hot", 36)
    own = reworded(original, "revtgt", "So, " + sentence[:-4] + "fine", "positive", 36)
    assert own.target.start == 40 and apply_edits(sentence, own.edits) == own.sentence
    with pytest.raises(core.InputError, match="not in the sentence"):
        reworded(original, "revtgt", "The pie was fine", "positive", 36)


def test_an_opinion_that_the_tagger_gives_to_two_clauses_stays_with_its_own():
    sentence = "The battery is good and the camera takes great photos."
    made, _ = probes(sentence, "battery + good, great", "camera + great")
    assert made["revtgt"].sentence == "The battery is bad but the camera takes great photos."
    assert [other.polarity for other in made["revtgt"].others] == ["positive"]
    assert "No opinion" in probes(sentence, "battery + great", "camera + great")[1]["revtgt"]


def test_an_opposing_opinion_that_has_no_degrees_is_reversed():
    made, _ = probes("Bad tea but we loved the view.", "tea - Bad", "view + loved")
    assert made["revnon"].sentence == "Bad tea and we hated the view."
