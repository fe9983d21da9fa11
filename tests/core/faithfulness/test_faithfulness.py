import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import core
from core.data.journal import read_journal
from core.faithfulness.checker import FaithfulnessChecker
from core.faithfulness.source import Source
from demo.cli import main
from tests.tiny_models import SENTENCES

LAST = "The Orkney lifeboat rescued 14 sailors on Tuesday."
LONG = " ".join([*SENTENCES * 40, LAST])


def check(summary, document, model):
    return core.check_faithfulness(summary, document, core.ScoreOptions(faithfulness_model=model))


def test_only_a_whole_copied_sentence_passes_without_the_model(berts):
    document = "She denied that the dam is safe. It was -5 degrees. Costs rose by 1 2 percent."
    claims = ["she denied that the dam is safe .", "The dam is safe.", "It was 5 degrees."]
    found = check(" ".join([*claims, "Costs rose by 12 percent."]), document, berts["disagrees"])
    assert [sentence.supported for sentence in found.sentences] == [True, False, False, False]
    assert (found.sentences[0].support, found.supported) == (1, 25)


def test_a_sentence_copied_out_of_a_quotation_passes(berts):
    document = "'It's late. We lost the boat. Go home,' she said. \"Nobody came.\""
    assert check("We lost the boat. Nobody came.", document, berts["disagrees"]).score == 1


def test_evidence_is_found_anywhere_and_in_several_places():
    document = f"Puffins nest on the cliffs of Sumburgh. {LONG}"
    evidence = Source(document).evidence("A lifeboat rescued sailors where puffins nest.")
    assert {span.of(document) for span in evidence.sentences} == {document[:39], LAST}
    assert set(evidence.sentences) < set(evidence.context)


def test_a_short_source_is_its_own_evidence():
    source = Source(" ".join([*SENTENCES[:6], LAST]))
    assert list(source.evidence("A lifeboat rescued sailors.").wide) == list(source.sentences)


def test_the_evidence_holds_the_last_word_on_the_matter_and_its_reply():
    talk = [
        f"{name}: {text}" for name, text in zip(["Ann", "Bo"] * 99, SENTENCES * 9, strict=False)
    ]
    early = ["Ann: Shall we hire the red van on Friday?", "Bo: The red van on Friday suits me."]
    document = "\n".join([*early, *talk, "Ann: The red van is dear.", "Bo: Forget it.", *talk])
    wide = Source(document).evidence("They will hire the red van on Friday.").wide
    assert "Bo: Forget it." in [span.of(document) for span in wide]


def test_a_source_without_stops_is_read_in_parts():
    document = "word " * 5000 + "lifeboat rescue"
    (found,) = Source(document).evidence("A lifeboat rescue.").sentences
    assert found.end == len(document)
    assert len(found.of(document).split()) <= 100


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_texts_give_true_spans_and_scores_from_0_to_1(berts, summary, document):
    summary, document = summary + " a", "b " + document
    found = check(summary, document, berts["agrees"])
    assert found.sentences
    for sentence in found.sentences:
        assert sentence.span.of(summary) == sentence.text
        assert 0 <= sentence.support <= 1
        assert all(0 <= start < end <= len(document) for start, end in sentence.evidence_spans)


def test_the_command_gives_sentences_a_baseline_and_no_score_for_nothing(run, write_rows, berts):
    row = {"document": LONG, "reference": LAST}
    path = write_rows(
        [{**row, "prediction": LAST.replace("14", "9999")}, {**row, "prediction": ""}]
    )
    out = path.with_name("out.jsonl")
    flags = ["--metrics=faithfulness,bias", "--faithfulness-model", berts["disagrees"], "--json"]
    for _resumed in range(2):
        report = json.loads(run(main, "score", path, "--out", out, *flags).out)
        assert (report["faithfulness"]["n"], report["reference_faithfulness"]["mean"]) == (1, 1)
    changed, empty = read_journal(out)
    (sentence,) = changed["faithfulness_sentences"]
    assert (sentence["evidence"], sentence["missing"]) == ([LAST], ["9999"])
    assert (sentence["doubtful"], sentence["doubtful_spans"]) == (["9999"], [[28, 32]])
    assert [LONG[start:end] for start, end in sentence["evidence_spans"]] == [LAST]
    assert (sentence["span"], changed["any_unsupported"]) == ([0, len(LAST) + 2], 100)
    assert (empty["faithfulness"], empty["notes"]) == (None, ["empty prediction"])
    assert report["any_unsupported"]["n"] == 1


@pytest.mark.parametrize("wordless", ['""', "“ ” ‘’", "... ?!"])
def test_a_document_without_words_is_a_bad_row(write_rows, berts, wordless):
    options = core.ScoreOptions(faithfulness_model=berts["agrees"])
    path = write_rows([{"document": text, "prediction": LAST} for text in (wordless, LAST)])
    out = path.with_name("out.jsonl")
    scores = core.score_file(path, out, metrics="faithfulness", options=options, against=path)
    assert "no words" in read_journal(out)[0]["error"]
    assert (scores.means["faithfulness"].mean, len(scores.difference.rows)) == (1, 1)
    listed = core.score(
        [LAST] * 2, documents=[wordless, LAST], metrics="omissions", options=options
    )
    assert (listed.means["untouched"].n, "no words" in listed.notes[0]) == (1, True)
    with pytest.raises(core.InputError, match="no words"):
        check(LAST, wordless, berts["agrees"])


@pytest.mark.parametrize(
    ("document", "quote"),
    [
        ("Ida: Morning.\nRaj: Hello. I'll repaint the shed.", "Raj: I'll repaint the shed."),
        (
            "[10:02] Ida: Hi\n[10:03] Raj: I'll repaint the shed",
            "[10:03] Raj: I'll repaint the shed",
        ),
        ("Ida: Morning. Raj: Hello. I'll repaint the shed.", "Raj: I'll repaint the shed."),
        (
            "From: Ida <i@example.com>\n\nHello.\n\nFrom: Raj Rao <r@example.com>\nTo: Ida\n"
            "Subject: Jobs\n\nI'll repaint the shed.",
            "Raj Rao: I'll repaint the shed.",
        ),
        ("Hi Ida.\n\nI'll repaint the shed.\n\nBest,\nRaj", "Raj: I'll repaint the shed."),
        ("Update: it rained.\nThey repaint the shed.", "They repaint the shed."),
    ],
)
def test_evidence_keeps_its_speaker(berts, document, quote):
    (sentence,) = check("Somebody will repaint a shed.", document, berts["agrees"]).sentences
    assert sentence.evidence == (quote,)


STORY = (
    "Maria Lopez founded the bakery. She retired in May. The mayor opened the fair. "
    "He praised the band. Tom Reed drove the van. He was fined for speeding. Ken Ito sang."
)


@pytest.mark.parametrize(
    ("summary", "asked"),
    [
        ("Ken Ito sang. He was fined for speeding.", ["Ken Ito was fined for speeding."]),
        (
            "The mayor opened the fair. He was fined for speeding.",
            ["The mayor was fined for speeding."],
        ),
        ("Tom Reed drove the van. He praised the band.", ["Tom Reed praised the band."]),
        ("Tom Reed drove the van. He was fined for speeding.", []),
        ("The mayor opened the fair. He praised the band.", []),
        (STORY, []),
    ],
)
def test_a_copied_pronoun_is_judged_as_its_reader_takes_it(summary, asked):
    claims = []

    def doubt(pairs):
        claims.extend(claim for _, claim in pairs)
        return [0] * len(pairs)

    found = FaithfulnessChecker(doubt).check(summary, STORY)
    assert (claims, found.any_unsupported) == (asked, bool(asked))


@pytest.mark.parametrize(("kept", "asked"), [(1, 3), (2, 2)])
def test_a_claim_is_judged_once_for_as_long_as_its_source_is_kept(kept, asked):
    judged = []

    def agree_on_lifeboats(pairs):
        judged.extend(pairs)
        return [float("lifeboat" in evidence) for evidence, _ in pairs]

    checker = FaithfulnessChecker(agree_on_lifeboats, kept_sources=kept)
    found = [
        checker.check("A boat saved them.", source) for source in (LAST, "The boat sank.", LAST)
    ]
    assert ([result.score for result in found], len(judged)) == ([1, 0, 1], asked)


def test_a_sum_in_another_magnitude_fails_whatever_the_judge_says(berts):
    summary = "It cost £7 million. It cost £7 billion. It cost $7 million."
    found = check(summary, "The pier cost £7,000,000.", berts["agrees"]).sentences
    assert [sentence.doubtful for sentence in found] == [(), ("£7 billion",), ("$7 million",)]


def test_an_endpoint_judges_with_the_source_and_the_sentence_before(serve):
    server = serve(lambda prompt: "No." if "Claim: It sank" in prompt else "Yes")
    found = check("A lifeboat saved sailors. It sank.", f"Ann: Hello.\nBo: {LAST}", "openai:judge")
    assert [sentence.support for sentence in found.sentences] == [1, 0]
    assert all(f"Bo: {LAST}" in prompt for prompt in server.prompts)
    assert all("A lifeboat saved sailors." in prompt for prompt in server.prompts)


def test_an_endpoint_gets_the_evidence_of_a_source_beyond_its_context(serve, monkeypatch):
    monkeypatch.setenv("SUMMLAB_CONTEXT_TOKENS", "600")
    server = serve(lambda prompt: "yes")
    assert check("A lifeboat saved sailors.", LONG, "openai:judge").score == 1
    assert LAST in server.prompts[0] and len(server.prompts[0]) < 3 * 600


def test_a_judges_evasion_spoils_one_row_and_its_rows_are_not_reused(serve, run, write_rows):
    serve(lambda prompt: "Hard to say." if "puffins" in prompt else "yes")
    path = write_rows([{"document": LAST, "prediction": p} for p in ("It saw puffins.", "It ran.")])
    out = path.with_name("out.jsonl")
    command = [
        "score",
        path,
        "--metrics=faithfulness",
        "--faithfulness-model=openai:j",
        "--out",
        out,
    ]
    run(main, *command)
    evaded, judged = read_journal(out)
    assert ("neither yes nor no" in evaded["error"], judged["faithfulness"]) == (True, 1)
    assert "--resume" in run(main, *command).err
    assert "already" in run(main, *command, "--resume").err


def test_a_local_chat_model_judges_by_likelihood(tiny):
    found = check("A lifeboat saved sailors.", LONG, tiny["chat"])
    assert 0 < found.score < 1 and "prompt:" in found.signature


def test_a_function_in_a_file_judges(tmp_path):
    path = tmp_path / "judge.py"
    path.write_text("good = lambda pairs: [0.75] * len(pairs)\nbad = lambda pairs: ['yes']\n")
    assert check("It ran.", LAST, f"{path}:good").score == 0.75
    with pytest.raises(core.ModelError, match="a number from 0 to 1"):
        check("It ran.", LAST, f"{path}:bad")


def test_a_model_that_knows_no_entailment_is_refused(berts):
    with pytest.raises(core.ModelError, match="no label named entailment"):
        check("A.", "B.", berts["victim"])


@pytest.fixture
def in_fp32(monkeypatch):
    """int8 rounds differently on each processor, which can tip a close verdict."""
    monkeypatch.setenv("SUMMLAB_PRECISION", "fp32")


@pytest.mark.real_model
def test_the_real_model_tells_a_paraphrase_from_a_changed_fact(in_fp32):
    claims = [LAST, "On Tuesday, 14 sailors were rescued by a lifeboat.", LAST.replace("14", "41")]
    found = core.check_faithfulness(" ".join([*claims, "The Orkney lifeboat sank."]), LONG)
    assert [sentence.supported for sentence in found.sentences] == [True, True, False, False]
    assert all(LAST in sentence.evidence for sentence in found.sentences)


CHAT = (
    "Nadia: The venue wants an answer on the caterer.\nOwen: I'll phone the florist this evening.\n"
    "Nadia: Good. As for the caterer, we won't choose today.\nPiet: I can bring the chairs."
)
MAILS = (
    "From: Greta Holm\nSubject: Audit\n\nI will send the receipts on Monday.\n\n"
    "From: Yusuf Demir\nSubject: Re: Audit\n\nThanks. I am away until Thursday."
)
PLAN = "Ruth: When will the export bug go?\nIvo: The fix is planned for version 2.6."
QUOTE = "Agent: The larger plan would cost you 30 pounds a month.\nClient: I will think it over."
REPLY = (
    "From: Mona Weiss\nSubject: Re: Keys\n\nCould you send me the spare key?\n\n"
    "On Monday, Karl Brandt wrote:\n> The locks have been changed."
)


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("document", "true", "false"),
    [
        (CHAT, "Owen will call the florist.", "Piet will call the florist."),
        (CHAT, "No caterer was picked.", "A caterer was picked."),
        ("Kim: Shall we?\nLee: We won't decide now.", "Nothing was settled.", "It was settled."),
        (MAILS, "Greta will send the receipts.", "Yusuf will send the receipts."),
        (STORY, "Tom Reed drove. He got a fine.", "Ken Ito sang. He was fined for speeding."),
        (PLAN, "A fix is planned for version 2.6.", "The export bug was fixed in version 2.6."),
        (QUOTE, "The larger plan costs 30 pounds.", "The client moved to the larger plan."),
        (REPLY, "Mona Weiss asks for the spare key.", "Karl Brandt asks for the spare key."),
    ],
)
def test_the_real_model_knows_who_said_and_did_what(document, true, false, in_fp32):
    passed, failed = (core.check_faithfulness(summary, document) for summary in (true, false))
    assert (passed.any_unsupported, failed.any_unsupported) == (False, True)
    assert all(sentence.evidence for sentence in passed.sentences)
