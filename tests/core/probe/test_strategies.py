import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import core
from core.probe.generation import corrected_aspects, reworded
from core.text.edits import apply_edits

SIGNS = {"+": "positive", "-": "negative", "0": "neutral"}
RULES = {"check": False, "domain": "laptop"}  # so no model is needed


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
        ("The fish is fresh and tasty.", "fish + fresh", "The fish is stale and bland."),
        ("The keys are way too small.", "keys - small", "The keys are just right."),
        ("The bun is a bit soggy.", "bun - soggy", "The bun is crispy."),
        (
            "The pie is out of this world.",
            "pie + out of this world",
            "The pie is not out of this world.",
        ),
        ("I had a problem with the lid.", "lid - problem", "I had no problem with the lid."),
        ("It has plenty of ports.", "ports + plenty", "It has very few ports."),
        ("It keeps having issues.", "It - issues", "It keeps having no issues."),
        ("The check-in took forever.", "check-in - took forever", "The check-in took no time."),
        ("It has too many ads.", "ads - too many", "It has very few ads."),
        ("The lid is easy to clean.", "lid + easy", "The lid is difficult to clean."),
        ("The pump works great.", "pump + works great", "The pump works poorly."),
        ("The cord is a little short.", "cord - a little short", "The cord is long."),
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
        ("The price can't be beat.", "price + beat", "idiom"),
        ("I wish the tea were hot.", "tea - hot", "wish"),
        ("The tea is great.", "tea - great", "at odds"),
        ("I love it, the pan is great.", "pan + great", "contradict"),
        ("Unfortunately the lid is flimsy.", "lid - flimsy", "regret"),
        ("Luckily, the tea is good.", "tea + good", "relief"),
        ("The cord is short hence my return.", "cord - short", "reason or a result"),
        ("The lamp works great as advertised.", "lamp + great", "beside another"),
        ("The plot is good in spite of the typos.", "plot + good", "beside another"),
        ("I am trying to like this toy.", "toy + like", "cannot be negated"),
        ("The sauce is nice and cool.", "sauce + nice, cool", "same opposite"),
        ("They have fresh fish.", "fresh fish + fresh", "changing the term"),
    ],
)
def test_an_unsound_probe_is_not_made_and_the_reason_is_given(sentence, target, reason):
    made, skipped = probes(sentence, target)
    assert set(made) == {"original", "adddiff"} and reason in skipped["revtgt"]


@pytest.mark.parametrize(
    "ending",
    [
        "at 10:30 in the morning",
        "in 1,000 of their shops",
        "with that old lemon cake",
        "for so many of us",
        "in twenty -five of their shops",
    ],
)
def test_a_reversal_cuts_no_phrase_short(ending):
    target = core.Aspect(4, 7, "positive", ((11, 15),))
    options = core.ProbeOptions(check=False, domain="general")
    made = core.make_probes(f"The tea is good {ending}.", target, options)
    assert made.probes[1].sentence == f"The tea is bad {ending}."


def test_conjunctions_follow_agreement_both_ways():
    made, _ = probes("Tasty burgers, and crispy fries.", "burgers + Tasty", "fries + crispy")
    assert made["revtgt"].sentence == "Bland burgers, but crispy fries."
    assert made["revnon"].sentence == "Tasty burgers, but soggy fries."
    assert made["revnon"].target.polarity == "positive"
    made, _ = probes("The tea is good but the cake is bad.", "tea + good", "cake - bad")
    assert made["revtgt"].sentence == "The tea is bad and the cake is bad."
    assert made["revnon"].sentence == "The tea is good but the cake is extremely bad."


@pytest.mark.parametrize(
    ("sentence", "aspects", "reversed_"),
    [
        ("The view is good, though the tea is bad.", ["tea - bad", "view + good"],
         "The view is good, and the tea is good."),
        ("The lid is good, but it leaks.", ["lid + good"], "The lid is bad."),
        ("The pan is great, I love it.", ["pan + great"], "The pan is terrible."),
        ("The cord is short so I bought another.", ["cord - short"], "The cord is long."),
        ("Good tea and cake, and we all had more!", ["tea + Good", "cake + Good"],
         "Bad tea and cake!"),
        ("The tea is good and the cake is stale, as we found.", ["tea + good", "cake - stale"],
         "The tea is bad and the cake is stale, as we found."),
        ("We had good tea at a bed and breakfast in town.", ["tea + good"],
         "We had bad tea at a bed and breakfast in town."),
        ("The tea is good at noon and we had more.", ["tea + good"], "The tea is bad at noon."),
        ("When the tea is good, we all stay on.", ["tea + good"],
         "When the tea is bad, we all stay on."),
        ("The good tea, in a pot, came at noon.", ["tea + good"],
         "The bad tea, in a pot, came at noon."),
        ("It is the best tea my wife and I have had.", ["tea + best"],
         "It is the worst tea my wife and I have had."),
        ("It leaks, but the lid is good.", ["lid + good"], "It leaks, and the lid is bad."),
        ("The fan is out of order.", ["fan - out of order"], "The fan is in perfect order."),
        ("The parcel arrived late.", ["parcel - late"], "The parcel arrived on time."),
        ("The glue holds without staining.", ["glue + without staining"], None),
        ("The scent is nothing like roses.", ["scent - nothing like"], None),
        ("The arm is too weak to hold it.", ["arm - too weak"],
         "The arm is strong enough to hold it."),
        ("The watch felt way too small.", ["watch - too small"], "The watch felt just right."),
        ("I gave up because the saw is weak.", ["saw - weak"], None),
        ("It is good old cotton.", ["cotton + good"], None),
        ("The hose sprays water just fine.", ["hose + fine"], "The hose sprays water poorly."),
        ("The hose is just fine.", ["hose + fine"], "The hose is bad."),
        ("The lid is much more convenient.", ["lid + much more convenient"],
         "The lid is much less convenient."),
        ("It is the longest lasting flag I own.", ["flag + longest lasting"], None),
        ("I sat in the lobby for ninety minutes.", ["lobby - ninety"], None),
        ("It has free parking.", ["parking + free"], None),
        ("A snooty clerk met us.", ["clerk - snooty"], "A polite clerk met us."),
        ("However, the tea is bad and the cake is stale.", ["tea - bad", "cake - stale"],
         "However, the tea is good and the cake is stale."),
    ],
)  # fmt: skip
def test_a_reversal_leaves_no_word_that_fitted_only_the_old_opinion(sentence, aspects, reversed_):
    made, _ = probes(sentence, *aspects)
    assert (made["revtgt"].sentence if "revtgt" in made else None) == reversed_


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


def test_an_opinion_before_enough_is_not_intensified():
    sentence = "The tea is bad but the cake is good{}."
    plain, enough = (
        probes(sentence.format(s), "tea - bad", "cake + good")[0] for s in ("", " enough")
    )
    assert plain["revnon"].sentence == "The tea is bad but the cake is extremely good."
    assert enough["revnon"].sentence == "The tea is bad and the cake is not good enough."


def test_an_opinion_shared_with_the_target_is_left_by_revnon():
    made, skipped = probes("Great tea and cake.", "tea + Great", "cake + Great")
    assert "revnon" in skipped and made["revtgt"].sentence == "Terrible tea and cake."
    assert [other.polarity for other in made["revtgt"].others] == ["negative"]


def test_combined_flips_the_target_and_sets_all_else_against_it():
    made, _ = probes("Good tea, and crispy fries.", "tea + Good", "fries + crispy", combined=True)
    probe = made["combined"]
    assert probe.sentence.startswith("Bad tea, but extremely crispy fries. On another note, the ")
    assert probe.target.polarity == "negative"
    assert {other.polarity for other in probe.others} == {"positive"}


@pytest.mark.parametrize("count", range(1, 6))
def test_adddiff_adds_unmentioned_aspects_of_the_domain_and_the_other_polarity(count):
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
    probe = reworded(original, "revtgt", "So, " + sentence[:-4] + "fine", "positive", 36)
    assert probe.target.start == 40 and apply_edits(sentence, probe.edits) == probe.sentence
    with pytest.raises(core.InputError, match="not in the sentence"):
        reworded(original, "revtgt", "The pie was fine", "positive", 36)


@pytest.mark.real_model
def test_a_plain_sentence_is_enough_and_the_shipped_models_differ():
    sentence = "Tasty burgers, and crispy fries."
    assert [a.span.of(sentence) for a in core.find_aspects(sentence)] == ["burgers", "fries"]
    made = core.make_probes(sentence, "fries").probes
    assert made[1].sentence == "Tasty burgers, but soggy fries."
    questions = [(probe.sentence, *probe.target.span) for probe in made]
    assert core.load_aspect_model("robust").predict(questions) == [p.target.polarity for p in made]
    mixed = "The staff was nice but the service was bad"
    both = core.load_aspect_model("sentence-only").predict([(mixed, 4, 9), (mixed, 27, 34)])
    assert both[0] == both[1]


@pytest.mark.parametrize(
    ("sentence", "target"),
    [
        ("We were seated and ignored by the staff.", "staff - ignored"),
        ("The decor left much to be desired.", "decor - desired"),
    ],
)
def test_a_verb_or_idiom_that_cannot_take_a_negation_gives_no_probe(sentence, target):
    assert "revtgt" not in probes(sentence, target)[0]


def test_revnon_leaves_an_opinion_on_which_a_reason_hangs():
    aspects = ("soup + good", "bread + fresh")
    assert "revnon" in probes("The soup is good and the bread is fresh.", *aspects)[0]
    assert "revnon" not in probes("The soup is good because the bread is fresh.", *aspects)[0]


def test_an_opinion_that_the_tagger_gives_to_two_clauses_stays_with_its_own():
    sentence = "The battery lasts all day and the camera takes great photos."
    made, _ = probes(sentence, "battery + lasts, great", "camera + great")
    assert made["revtgt"].sentence == (
        "The battery barely lasts an hour but the camera takes great photos."
    )
    assert [other.polarity for other in made["revtgt"].others] == ["positive"]
    assert "No opinion" in probes(sentence, "battery + great", "camera + great")[1]["revtgt"]


def test_an_opinion_in_the_next_clause_is_not_taken_for_the_targets():
    sentence = "We queued an hour for a seat and the pasta was overcooked."
    assert "No opinion" in probes(sentence, "seat - overcooked", "pasta - overcooked")[1]["revtgt"]
    made, _ = probes("The seat and the pasta were bad.", "seat - bad", "pasta - bad")
    assert made["revtgt"].sentence == "The seat and the pasta were good."


def test_the_whole_product_is_not_reversed_against_its_parts():
    aspects = ("product + Good", "seasonings + great")
    assert "parts" in probes("Good product, great seasonings.", *aspects)[1]["revtgt"]


@pytest.mark.parametrize(
    ("sentence", "other", "expected"),
    [
        (
            "Bad tea but the room is spotless.",
            "room + spotless",
            "Bad tea but the room is truly spotless.",
        ),
        ("Bad tea but we loved the view.", "view + loved", "Bad tea and we hated the view."),
    ],
)
def test_only_what_has_degrees_becomes_extreme(sentence, other, expected):
    assert probes(sentence, "tea - Bad", other)[0]["revnon"].sentence == expected
