import random

import pytest

from core.faithfulness.checker import load_judge
from core.faithfulness.judges import Judgement
from core.faithfulness.trained import TrainedJudge
from core.metrics.rouge import rouge
from core.summarize.guards import Guard
from core.summarize.mending import Mender
from core.summarize.salience import Salience, word_uses

FAIR = (
    "The Elm fair opened on a wet morning. Ana Holt (pictured) sold three goats to a farmer . "
    "She counted the sheep twice. Bo Reed won the prize for cheese. Rain closed the road at noon."
)


def mend(document, *drafts, judge=None):
    judge = judge or load_judge(lambda pairs: [float("wrongly" not in c) for _, c in pairs], "cpu")
    return Mender(Guard(document, judge, True), drafts, lambda _: True).best()


@pytest.mark.parametrize(
    ("draft", "expected"),
    [
        (
            "The fair opened. Holt wrongly sold goats to a farmer.",
            "The fair opened. Ana Holt sold three goats to a farmer.",
        ),
        ("The fair opened. Pigs wrongly flew. Rain fell.", "The fair opened. Rain fell."),
        ("The fair opened. 'Pigs wrongly flew.' Rain fell.", "The fair opened. Rain fell."),
        ("The fair opened. Click here for more goats.", "The fair opened."),
        ("The fair opened. Men wrongly counted sheep twice.", "The fair opened."),
        (
            "Reed wrongly won. Reed won a cheese prize. Rain fell.",
            "Bo Reed won the prize for cheese. Rain fell.",
        ),
        ("Rain closed the road. Rain wrongly closed it at noon.", "Rain closed the road at noon."),
        ("Pigs wrongly flew.", "Pigs wrongly flew."),
    ],
)
def test_a_doubted_sentence_gives_way_to_the_source_or_goes(draft, expected):
    found = mend(FAIR, draft)
    assert found.text == expected and found.passes == ("wrongly" not in expected)


def test_a_trained_checker_looks_twice_only_when_unsure():
    class Scripted(TrainedJudge):
        def __init__(self):
            self.asked = []

        def verdicts(self, source, questions):
            self.asked += [(question.claim, len(question.evidence.wide)) for question in questions]
            return [Judgement(supports[question.claim].pop(0)) for question in questions]

    supports = {"The fair opened.": [0.99], "Reed won.": [0.7, 0.95], "Rain fell.": [0.7, 0.8]}
    found = mend(FAIR, " ".join(supports), judge=(judge := Scripted()))
    assert found.text == "The fair opened. Reed won. Rain closed the road at noon."
    assert [count for _, count in judge.asked] == [1, 1, 1, 5, 5]


def test_of_drafts_that_pass_the_one_about_the_main_matter_wins():
    aside, main = "Rain closed the road at noon.", "The Elm fair opened on a wet morning."
    assert mend(FAIR, aside, main)[:2] == (main, 1)


@pytest.mark.parametrize(
    ("ending", "is_restored"),
    [(", except for the nursery", True), (" from 9 am to 4 pm", True), (", as is usual", False)],
)
def test_a_short_notice_keeps_the_conditions_of_its_facts(ending, is_restored):
    whole, cut = f"The school will close on Friday{ending}.", "The school will close on Friday."
    notice = f"{whole} Teachers will be in training."
    assert mend(notice, cut).text == (whole if is_restored else cut)
    assert mend(notice + " Rain fell on the road." * 60, cut).text == cut


@pytest.mark.parametrize(("ending", "is_restored"), [(" left", True), (", sadly", False)])
def test_a_sentence_does_not_stop_just_short_of_its_end(ending, is_restored):
    cut = "The reminder went to a mailbox that nobody has read since Alex."
    whole = cut.replace(".", f"{ending}.")
    assert mend(f"{whole} The shop was down.", cut).text == (whole if is_restored else cut)


def test_an_author_must_have_a_byline_in_the_source():
    draft = "Bo Reed: The fair opened on a wet morning."
    assert mend(FAIR, draft).text == "The Elm fair opened on a wet morning."
    assert mend(f"Bo Reed: Good news. {FAIR}", draft).text == draft


@pytest.mark.parametrize(
    ("sentence", "stands_in"),
    [
        ("Farmers sold goats at the fair.", True),
        ("Why did farmers sell goats at the fair?", False),
        ("They sold goats at the fair.", False),
        ("Farmers sold goats at the fair,' said one.", False),
        ('Farmers sold goats at the fair," said one.', False),
        ("Farmers sold goats, seen above, at the fair.", False),
        ("Farmers on goats.", False),
        ("Farmers sold my goats at the fair.", False),
        ("Farmers sold goats at 'our fair' today.", True),
    ],
)
def test_a_stand_in_makes_sense_out_of_its_place(sentence, stands_in):
    found = mend(f"Rain fell. {sentence}", "Rain fell. Farmers wrongly sold goats at the fair.")
    assert found.text == (f"Rain fell. {sentence}" if stands_in else "Rain fell.")


def test_a_post_in_the_first_person_lends_its_sentences():
    post = "I went out. Farmers sold my goats at the fair."
    assert mend(post, "I went out. Farmers wrongly sold goats at the fair.").text == post


def test_a_stand_in_does_not_say_an_earlier_sentence_again():
    document = "Rain fell. Bo Reed won the prize, and later sold nine goats to a farmer from Elm."
    ending = "Rain fell. Nine goats were wrongly sold to a farmer from Elm."
    assert "nine goats" in mend(document, ending).text
    assert mend(document, f"Bo Reed won. {ending}").text == "Bo Reed won. Rain fell."


def test_word_uses_overlap_as_rouge_counts():
    rng, vocabulary = random.Random(0), ["goat", "goats", "The", "the", "fair", "sold", "3"]
    for _ in range(50):
        texts = [" ".join(rng.choices(vocabulary, k=rng.randint(1, 12))) for _ in range(2)]
        one, other = (set(word_uses(text)) for text in texts)
        f1 = 200 * len(one & other) / (len(one) + len(other))
        assert f1 == pytest.approx(rouge(*texts)["rouge1"])


def test_padding_a_summary_lowers_the_rouge_that_it_can_expect():
    draft = "The Elm fair opened."
    score = Salience(FAIR, [draft]).expected_rouge
    assert 0 == score("") < score(f"{draft} Zebras eat jam daily.") < score(draft) < 100
    assert score(f"{draft} {draft} {draft}") < score(draft)
