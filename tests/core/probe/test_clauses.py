import numpy as np
import pytest

import core
from core.probe.clauses import MinedClauses, clauses_in_draft, read_topics

TEA = core.Aspect(5, 8, "positive", ((0, 4),))


def plain(text, polarity):
    """The aspect of a sentence such as "The sauna is poor."."""
    end = text.index(" is")
    return [core.Aspect(4, end, polarity, ((end + 4, len(text) - 1),))]


def test_a_users_topics_come_first_however_they_are_typed(tmp_path, serve):
    path = tmp_path / "topics.csv"
    path.write_text(
        "Term;Positive;Negative\ncup; The cup is warm. ;The  cup is chipped.\n", "utf-16"
    )
    serve(lambda _: "the [cups] leak; the [tray] is bent")
    options = core.ProbeOptions(writer="openai:mock", check=False, topics=path, added_aspects=2)
    probe = core.make_probes("Good tea.", TEA, options).probes[-1]
    assert probe.sentence == "Good tea, but the cup is chipped and the tray is bent."
    assert [other.span.of(probe.sentence) for other in probe.others] == ["cup", "tray"]
    assert "topics:topics.csv|" in options.signature()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("term,good,bad\ncup,a,b\n", "columns term, positive and negative"),
        ("term,positive,negative\ncup,warm,chipped\n", "row 1: the positive cell must be a whole"),
        ("term,positive,negative\ncup,the cup is warm,\n", "the negative cell"),
    ],
)
def test_a_faulty_table_of_topics_is_explained(tmp_path, text, message):
    (tmp_path / "topics.csv").write_text(text)
    with pytest.raises(core.InputError, match=message):
        read_topics(str(tmp_path / "topics.csv"))


def test_the_rules_add_clauses_from_the_nearest_sentences_of_the_file(monkeypatch):
    monkeypatch.setattr("core.probe.clauses._NEIGHBOURS", 1)
    places = {"The gym is poor.": [0, 1], "The sauna is poor.": [1, 0], "The spa is great.": [1, 0]}
    monkeypatch.setattr(MinedClauses, "_embed", lambda _, ts: np.array([places[t] for t in ts]))
    known = {text: plain(text, "negative" if "poor" in text else "positive") for text in places}
    mined = MinedClauses(known, "any", "cpu")
    assert [c.text for c in mined.near("The spa is great.", "negative")] == ["the sauna is poor"]
    assert not mined.near("The spa is great.", "positive")


def test_only_the_clauses_of_a_draft_that_mark_one_term_are_read():
    faulty = "no term; [a] or [b]; the [] is bad; the [cap] is thin and thin"
    draft = f"the [lid] leaks; {faulty}; it lacks a [ carry case ]."
    found = [(c.text, c.term.of(c.text)) for c in clauses_in_draft(draft, "negative")]
    assert found == [("the lid leaks", "lid"), ("it lacks a carry case", "carry case")]
