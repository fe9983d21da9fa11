import random

import numpy as np
import pytest

import core
from core.probe.rules.phrases import build_phrase_book
from core.probe.topics import DOMAINS, LazyEmbedder, listed_phrases, read_topics, widening

TEA = core.Aspect(5, 8, "positive", ((0, 4),))


def added(sentence, target, **options):
    made = core.make_probes(sentence, target, core.ProbeOptions(check=False, **options))
    probe = made.probes[-1]
    return probe.sentence, [other.span.of(probe.sentence) for other in probe.others]


@pytest.mark.parametrize("domain", DOMAINS)
def test_every_domain_can_add_five_aspects_and_ends_in_the_general_one(domain):
    assert len(set(added("Good tea.", TEA, domain=domain, added_aspects=5)[1])) == 5
    assert list(widening(domain))[-1] == "general"
    good, bad = listed_phrases(domain).values()
    assert all(a.text != b.text and a.term == b.term for a, b in zip(good, bad, strict=True))


def test_a_users_topics_come_first_however_they_are_typed(tmp_path):
    path = tmp_path / "topics.csv"
    path.write_text(
        "Term;Positive;Negative\ncup; The cup is warm. ;The  cup is chipped.\n", "utf-16"
    )
    sentence, terms = added("Good tea.", TEA, domain="general", topics=path, added_aspects=2)
    assert sentence.startswith("Good tea, but the cup is chipped and the ") and terms[0] == "cup"
    assert "topics:topics.csv|" in core.ProbeOptions(topics=path).signature()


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


def test_clauses_are_mined_from_the_nearest_sentences_and_never_from_other_products(monkeypatch):
    monkeypatch.setattr("core.probe.rules.phrases._NEIGHBOURS", 1)
    texts = ["The sauna is poor.", "The gym is poor.", "The spa is great."]
    sentences = {
        text: [core.Aspect(4, end, polarity, ((end + 4, len(text) - 1),))]
        for text, polarity in zip(texts, ("negative", "negative", "positive"), strict=True)
        for end in [text.index(" is")]
    }

    def embed(_):
        return np.array([[1, 0], [0, 1], [0.9, 0.1]])

    mined = build_phrase_book(sentences, embed, "hotel").mined[texts[2]]
    assert [phrase.text for phrase in mined["negative"]] == ["the sauna is poor"]
    assert not build_phrase_book(sentences, embed, "product").mined[texts[2]]["negative"]


@pytest.mark.parametrize(
    ("domain", "term", "listed_under"),
    [
        ("equipment", "kettle", "product"),
        ("equipment", "manual", "equipment"),
        ("shoes", "boots", "product"),
        ("shoes", "soles", "shoes"),
        ("laptop", "Ubuntu", "laptop"),
    ],
)
def test_added_clauses_do_not_fault_a_target_that_may_be_the_whole_product(
    domain, term, listed_under
):
    sentence = f"I love the {term}."
    book = build_phrase_book({sentence: ()}, None, domain)
    for seed in range(20):
        (clause,) = book.draw(sentence, term, "negative", 1, random.Random(seed))
        assert clause in listed_phrases(listed_under)["negative"]


def test_praise_of_the_delivery_gets_no_clause_on_how_the_box_arrived():
    sentence = "I love the kettle and the quick delivery."
    book = build_phrase_book({sentence: ()}, None, "product")
    drawn = (book.draw(sentence, "kettle", "negative", 1, random.Random(s)) for s in range(40))
    assert {clause.term.of(clause.text) for (clause,) in drawn} == {"packaging", "seller"}


@pytest.mark.real_model
def test_each_sentence_of_a_mixed_file_gets_clauses_on_its_own_subject():
    embed = LazyEmbedder(core.ProbeOptions().similarity_model, "cpu")
    expected = {
        "This Bible is easy to read.": "book",
        "The beds in our hotel were hard.": "hotel",
        "The waiter forgot our pasta.": "restaurant",
        "My son plays with this toy all day.": "toy",
        "It was fine.": "general",
    }
    book = build_phrase_book(dict.fromkeys(expected, ()), embed)
    assert book.domains == expected
    (clause,) = book.draw("This Bible is easy to read.", "Bible", "negative", 1, random.Random(0))
    assert clause in listed_phrases("book")["negative"]
    hotel = [f"Our hotel {part} was lovely." for part in ("room", "pool", "bed", "lobby")]
    domains = build_phrase_book(dict.fromkeys([*hotel, "It was fine."], ()), embed).domains
    assert domains["It was fine."] == "hotel"
    services = {"The doctor rushed me.": "clinic", "Our flight was late.": "travel"}
    assert build_phrase_book(dict.fromkeys(services, ()), embed).domains == services
