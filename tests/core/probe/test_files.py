import json

import pytest
import transformers

import core
from core.metrics.intervals import percentage
from core.probe.aspects import locate_term
from core.probe.reading import read_targets
from core.probe.report import welch_p_value
from core.probe.tagger import TAGS, Tagger
from demo.cli import main
from tests import tiny_models

SENTENCE = "The staff was nice but the soup was bad."
ROWS = [
    {"sentence": SENTENCE, "term": "staff", "polarity": "positive", "opinion": "nice"},
    {"sentence": SENTENCE, "term": "soup", "polarity": "NEG", "opinion": "bad"},
    {"sentence": "Good tea.", "term": "tea", "polarity": "Positive", "opinion": "Good"},
]


@pytest.mark.parametrize(
    ("sentence", "term", "start", "expected"),
    [
        ("price of the rice", "rice", None, 13),
        ("Dry sandwiches.", "sandwich", None, 4),
        ("Only 8GB of it.", "gb", None, 6),
        ("这里的寿司很好", "寿司", None, 3),
        ("pizza, then pizza", "pizza", 12, 12),
        ("pizza, then pizza", "pizza", 13, 12),
        ("The Wi-Fi is slow", "wi-fi", 0, 4),
        ("I love mac  & cheese", "mac & cheese", None, 7),
        ("A late delivery.", "delivary", 7, 7),
    ],
)
def test_a_term_is_placed(sentence, term, start, expected):
    assert locate_term(sentence, term, start).start == expected


@pytest.mark.parametrize(("term", "message"), [("pizza", "0 and 12"), ("pie", "not in the")])
def test_a_doubtful_term_is_refused(term, message):
    with pytest.raises(core.InputError, match=message):
        locate_term("pizza, then pizza", term)


def test_semeval_xml_of_both_kinds(tmp_path):
    path = tmp_path / "a.xml"
    path.write_text(
        '<sentences><sentence id="7"><text>Mac &amp; cheese rocks</text><aspectTerms><aspectTerm '
        'term="Mac &amp; cheese" polarity="positive" from="0" to="12"/></aspectTerms></sentence>'
        '<sentence id="8"><text>Bad tea</text><Opinions><Opinion target="NULL" from="0" to="0"/>'
        '<Opinion target="tea" polarity="negative" from="4" to="7"/></Opinions></sentence>'
        "</sentences>"
    )
    found = [(t.id, t.term, t.polarity) for t in read_targets(path)]
    assert found == [("7_0", "Mac & cheese", "positive"), ("8_0", "tea", "negative")]
    path.write_text('<!DOCTYPE s [<!ENTITY a "b">]><sentences>&a;</sentences>')
    with pytest.raises(core.InputError, match="entities"):
        read_targets(path)


def test_arts_keys_and_nested_opinions(tmp_path):
    row = {"sentence": "Bad tea", "term": "tea", "polarity": "negative", "from": 4, "to": 7}
    path = tmp_path / "a.json"
    path.write_text(json.dumps({key: {**row, "id": "a"} for key in ("a", "a_adv1", "a_adv4")}))
    found = [(t.id, t.source_id, t.strategy) for t in read_targets(path)]
    assert found == [("a", "a", "original"), ("a_adv1", "a", "revtgt"), ("a_adv4", "a", "adddiff")]
    nested = {"sentence": "Bad tea", "term_list": {"a_0": {**row, "opinion_position": [[0, 3]]}}}
    path.write_text(json.dumps({"a": nested}))
    assert read_targets(path)[0].aspect == core.Aspect(4, 7, "negative", ((0, 3),))


def test_a_text_file_is_read_by_sentence_and_polarity_wins_over_category(tmp_path, write_rows):
    (tmp_path / "a.txt").write_text("Good tea. Bad cake.\nfine soup\n")
    found = [target.sentence for target in read_targets(tmp_path / "a.txt")]
    assert found == ["Good tea.", "Bad cake.", "fine soup"]
    assert read_targets(write_rows([{**ROWS[2], "category": "drinks"}]))[0].polarity == "positive"


def test_numbered_polarities_need_a_mapping_unless_signed(write_rows):
    def labels(*given, **options):
        rows = [{**ROWS[2], "polarity": label} for label in given]
        return [target.polarity for target in read_targets(write_rows(rows), **options)]

    assert labels(-1, 0, 1) == ["negative", "neutral", "positive"]
    assert labels(0, 2, label_map={"0": "neg", "2": "pos"}) == ["negative", "positive"]
    with pytest.raises(core.InputError, match="label-map"):
        labels(0, 1, 2)


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx"])
def test_an_oracle_passes_all_and_a_blind_model_fails(write_rows, tmp_path, suffix):
    out = tmp_path / f"probes{suffix}"
    rows = core.generate_probes(write_rows(ROWS), out)
    truth = {(row["sentence"], row["from"], row["to"]): row["polarity"] for row in rows}
    assert all(row["sentence"][row["from"] : row["to"]] == row["term"] for row in rows)
    oracle = core.score_probes(out, model=lambda questions: [truth[q] for q in questions])
    assert (oracle.ars.mean, oracle.ars.n, oracle.notes) == (100, 3, ())
    blind = core.score_probes(out, model=lambda questions: ["positive"] * len(questions))
    assert (round(blind.accuracy.mean), blind.ars.mean) == (67, 0)
    assert {kind: accuracy.n for kind, accuracy in blind.other_aspects.items()} == {
        "none": 1,
        "differ": 2,
    }


def test_scores_worked_out_by_hand(write_rows):
    verdicts = {"a": "pos", "a_adv1": "neg", "b": "pos", "b_adv1": "pos", "b_adv3": "pos"}
    verdicts |= {"c": "neg", "c_adv3": "pos", "d": "pos", "d_adv1": "", "e_adv1": "neg"}
    rows = [
        {"id": i, "sentence": i, "gold_label": "neg" if "adv1" in i else "pos", "mine": verdict}
        for i, verdict in verdicts.items()
    ]
    report = core.score_probes(write_rows(rows), predictions="mine")
    assert (round(report.accuracy.mean), round(report.ars.mean), report.ars.n) == (67, 33, 3)
    revtgt, adddiff = report.strategies["revtgt"], report.strategies["adddiff"]
    assert (revtgt.accuracy.mean, revtgt.drop.mean, adddiff.drop.mean) == (50, 50, -50)
    assert "3 of 10 rows are left out" in report.notes[0]


def test_a_prediction_that_is_no_polarity_is_wrong(write_rows):
    verdicts = {"a": "pos", "a_adv3": "pos", "b": "pos", "b_adv3": "unsure"}
    rows = [{"id": i, "sentence": i, "label": "pos", "mine": v} for i, v in verdicts.items()]
    report = core.score_probes(write_rows(rows), predictions="mine")
    assert (report.accuracy.mean, report.ars.mean, report.ars.n) == (100, 50, 2)
    assert "unsure" in report.notes[0]


@pytest.mark.parametrize(
    ("sentence", "term"),
    [("The price was high.", "rice"), ("A fine teapot.", "tea"), ("The café shut.", "caf")],
)
def test_a_term_is_not_found_inside_another_word(sentence, term):
    with pytest.raises(core.InputError, match="is not in the sentence"):
        locate_term(sentence, term)


def test_welch_agrees_with_scipy():
    from scipy import stats

    first, second = [True] * 18 + [False] * 2, [True] * 11 + [False] * 9
    expected = stats.ttest_ind([*map(float, first)], [*map(float, second)], equal_var=False)
    assert welch_p_value(percentage(first), percentage(second)) == pytest.approx(expected.pvalue)
    assert welch_p_value(percentage(first), percentage(first)) == 1


def test_models_of_pairs_and_of_entailment(berts, tmp_path):
    question = [("a good film", 7, 11)]
    kind = transformers.AutoModelForSequenceClassification
    numbered = tiny_models.save_bert(tmp_path, kind, ["LABEL_0", "LABEL_1"], [0.0, 99.0])
    with pytest.raises(core.ModelError, match="model-labels"):
        core.load_aspect_model(numbered)
    assert core.load_aspect_model(numbered, labels=["pos", "neg"]).predict(question) == ["negative"]
    assert core.load_aspect_model(berts["disagrees"]).predict(question) == ["neutral"]
    assert core.load_aspect_model(berts["agrees"]).predict(question) != ["neutral"]
    with pytest.raises(core.ModelError, match="must return"):
        core.load_aspect_model(lambda questions: [1]).predict(question)


def test_the_commands_chain_keep_bad_rows_and_resume(run, berts, write_rows, tmp_path):
    source = write_rows([*ROWS, {**ROWS[2], "term": "pie"}])
    probes, scored = tmp_path / "probes.jsonl", tmp_path / "scored.jsonl"
    made = run(main, "probe", "generate", source, "--out", probes, "--json")
    counts = json.loads(made.out)
    assert [counts[name] for name in ("original", "revtgt", "adddiff", "invalid")] == [3, 3, 3, 1]
    assert "Row 4" in made.err
    assert run(main, "probe", "generate", source, "--out", probes).status == 2
    command = ("probe", "score", probes, "--model", berts["victim"], "--out", scored, "--json")
    first = run(main, *command, "--limit=5")
    again = run(main, *command)
    assert (first.status, json.loads(again.out)["ars"]["n"]) == (0, 3)
    assert "5 rows are already" in again.err
    assert "RevTgt" in run(main, "probe", "score", scored, "--predictions=prediction").out
    assert "either a model" in run(main, "probe", "score", probes).err


def test_an_interrupted_generation_keeps_the_taggers_work(write_rows, tmp_path, monkeypatch):
    kind = transformers.AutoModelForTokenClassification
    options = core.ProbeOptions(tagger=tiny_models.save_bert(tmp_path / "tagger", kind, TAGS))
    source = write_rows([{"sentence": f"good film {n}", "term": "film"} for n in range(5)])
    expected, out = core.generate_probes(source, options=options), tmp_path / "probes.csv"
    tagged, complete = [], Tagger.complete
    monkeypatch.setattr("core.probe.generation._SENTENCES_AT_ONCE", 2)
    monkeypatch.setattr(
        Tagger, "complete", lambda tagger, s: tagged.extend(s) or complete(tagger, s)
    )
    with pytest.raises(core.Stopped):
        core.generate_probes(source, out, options=options, should_stop=lambda: len(tagged) > 3)
    assert not out.exists()
    assert core.generate_probes(source, out, options=options) == expected
    assert len(tagged) == 5
    assert list(tmp_path.glob("probes*")) == [out]


TEA = "The green tea was warm but the bread was dry ."
ASPECT_FILES = {
    "three.txt": f"{TEA.replace('green tea', '$T$')}\ngreen tea\nPositive\n"
    f"{TEA.replace('bread', '$T$')}\nbread\nNegative\n",
    "three.xml.seg": f"{TEA.replace('green tea', '$T$')}\r\ngreen tea\r\n1\r\n"
    f"{TEA.replace('bread', '$T$')}\r\nbread\r\n-1\r\n",
    "triplets.txt": f"{TEA}####[([1, 2], [4], 'POS'), ([7], [9], 'NEG')]\n",
    "quads.txt": f"{TEA}####[['green tea', 'drinks', 'positive', 'warm'], "
    "['bread', 'food', 'negative', 'dry'], ['NULL', 'service', 'negative', 'dry']]\n",
    "marked.inference": "The [B-ASP]green tea[E-ASP] was warm but the [B-ASP]bread[E-ASP] was dry ."
    " $LABEL$ Positive, Negative\n",
    "words.atepc": "".join(
        f"{word} {tag} {label}\n"
        for word, tag, label in zip(
            TEA.split(),
            ["O", "B-ASP", "I-ASP", *"OOOO", "B-ASP", *"OOO"],
            [-100, "Positive", "Positive", *[-100] * 4, "Negative", *[-100] * 3],
            strict=True,
        )
    ),
    "setfit.csv": f"text,span,label,ordinal\n{TEA},green tea,positive,0\n{TEA},bread,negative,0\n",
}


@pytest.mark.parametrize("name", ASPECT_FILES)
def test_the_fields_aspect_files_keep_their_terms_and_polarities(tmp_path, name):
    (tmp_path / name).write_bytes(ASPECT_FILES[name].encode())
    found = [
        (t.sentence, t.aspect.start, t.term, t.polarity) for t in read_targets(tmp_path / name)
    ]
    assert found == [(TEA, 4, "green tea", "positive"), (TEA, 31, "bread", "negative")]


def test_a_term_is_found_however_its_accents_are_stored():
    (target,) = read_targets([{"sentence": "A nice cafe\u0301.", "term": "café"}])
    assert target.aspect.span == (7, 12)


def test_setfits_ordinal_chooses_among_repeats():
    row = {"text": "Hot soup, then cold soup.", "span": "soup", "label": "neutral"}
    first, second, third = read_targets([{**row, "ordinal": n} for n in range(3)])
    assert (first.aspect.start, second.aspect.start) == (4, 20)
    assert "not in the sentence 3 times" in third.problem


@pytest.mark.parametrize("polarity", ["", "none"])
def test_a_row_without_an_aspect_is_told_so(polarity):
    rows = [ROWS[2], {"sentence": "We left.", "term": "", "polarity": polarity}]
    assert "names no aspect" in read_targets(rows, required=("polarity", "term"))[1].problem
    assert read_targets(rows)[1].problem is None


def test_a_resumed_generation_follows_an_edit_of_its_topics(tmp_path):
    def write_topics(term):
        topics.write_text(f"term,positive,negative\n{term},the {term} is fine,the {term} is poor\n")

    topics, out, done = tmp_path / "topics.csv", tmp_path / "probes.jsonl", []
    options = core.ProbeOptions(topics=str(topics), check=False, domain="restaurant")
    write_topics("saucer")
    with pytest.raises(core.Stopped):
        core.generate_probes(
            ROWS,
            out,
            options=options,
            on_progress=lambda count, _: done.append(count),
            should_stop=lambda: max(done, default=0) > len(ROWS),
        )
    write_topics("spoon")
    rows = core.generate_probes(ROWS, out, options=options)
    assert rows == core.generate_probes(ROWS, options=options) and "spoon" in str(rows)
