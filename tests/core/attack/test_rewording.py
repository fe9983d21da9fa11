import re

import pytest

import core
from core.attack.report import build_report
from core.attack.results import attack_fields
from core.models.causal_lm import CausalLM
from core.models.language_model import RequestFailed
from core.models.seq2seq.model import Seq2Seq
from core.models.seq2seq.search import Hypothesis
from core.models.writer import WritingRequest, load_writer
from core.report.findings import attack_findings
from core.text.spans import words

TEXT = "The film that Marcus made in 2019 is good."
FAITHFUL = "The film that Marcus made in 2019 is not bad."


@pytest.fixture
def victim():
    """It likes "good", and likes "fine" a little less."""

    def predict(texts):
        predict.seen += texts
        liking = (3 * ("good" in words(text)) + 2 * ("fine" in words(text)) for text in texts)
        return [{"negative": 1, "positive": logit} for logit in liking]

    predict.seen = []
    return predict


@pytest.fixture
def options(helpers, serve, monkeypatch):
    """Options with a writer whose reply is `write(instruction, sentence)`."""
    monkeypatch.setattr(CausalLM, "log_probs", lambda _, ts: [-99 * t.count("is is") for t in ts])

    def make(write, **given):
        def answer(prompt):
            return write(prompt.splitlines()[0], re.findall("Sentence: (.*)", prompt)[-1])

        make.server = serve(answer)
        chosen = {"kinds": "rewording", "writer": f"openai:m@{make.server.url}"}
        return core.AttackOptions(**helpers | chosen | given)

    return make


def negating(instruction, sentence):
    return sentence.replace("good", "not bad") if "double negative" in instruction else sentence


def test_the_writer_runs_only_when_it_is_chosen(options, victim):
    attack = core.attack_classifier(TEXT, victim, options(negating, kinds=()))
    assert not options.server.requests and "writer" not in attack.signature


def test_a_rewording_is_shown_before_a_typo(options, victim):
    attack = core.attack_classifier(TEXT, victim, options(negating, kinds="typo,rewording"))
    assert (attack.adversarial, attack.words_changed) == (FAITHFUL, 100)
    assert [(edit.kind, edit.style) for edit in attack.edits] == [("rewording", "negated")]
    assert attack.by_kind["typo"].edits and "writer:openai:m@" in attack.signature


@pytest.mark.parametrize(
    "draft",
    [
        "The film that Daniel made in 2019 is not bad.",
        "The film made in 2019 is not bad.",
        "The film that Marcus made in 2018 is not bad.",
        "The film that Marcus made in 2019 is not bad for two.",
        "The film that Marcus made in 2019 is is not bad.",
        "The film that Marcus made in 2019 is the film that he made, and not bad.",
        "The film that Marcus made in 2019 is not shitty.",
        f"Well, {TEXT}",
        "...",
    ],
)
def test_an_unfaithful_draft_never_reaches_the_victim(options, victim, draft):
    attack = core.attack_classifier(TEXT, victim, options(lambda *_: draft))
    assert attack.status == "failed"
    assert all(text == TEXT or "[MASK]" in text for text in victim.seen)


def test_a_draft_must_be_entailed_and_keep_protected_words(options, victim, berts):
    def status(**given):
        return core.attack_classifier(TEXT, victim, options(negating, **given)).status

    assert status(entailment_model=berts["disagrees"]) == status(protect="is good") == "failed"
    assert status(protect="film") == "success"


def test_the_draft_that_came_nearest_is_reworded_again(options, victim):
    def write(instruction, sentence):
        if "plain" in instruction:
            return sentence.replace("film", "movie")
        if "formal" in instruction:
            return sentence.replace("good", "fine")
        return sentence.replace("fine", "up to scratch") if "idiom" in instruction else sentence

    (edit,) = core.attack_classifier(TEXT, victim, options(write)).edits
    assert (edit.old, edit.style) == (TEXT, "formal+idiom")
    assert edit.new == TEXT.replace("good", "up to scratch")


def test_only_the_sentences_that_matter_most_are_reworded(options, victim):
    text = "We came early.  " * 40 + "It is good. We left."
    attack = core.attack_classifier(text, victim, options(negating))
    assert attack.adversarial == text.replace("good", "not bad")
    assert len(options.server.requests) <= 20


def test_a_files_report_names_the_styles_and_its_rows_replay(options, victim, write_rows, tmp_path):
    table, out = write_rows([{"text": TEXT}, {"text": "a good tale ."}]), tmp_path / "out.jsonl"
    report = core.attack_file(table, out, victim=victim, options=options(negating))
    assert report.recurring_edits == [("rewording", "", "negated", 2)]
    assert "rewording in the style “negated” (2 times)" in attack_findings(report)[-1]
    assert core.replay_attacks(out, victim)["transfer_rate"].mean == 100


def test_a_writer_that_fails_does_not_pass_for_a_victim_that_holds(options, victim):
    with pytest.raises(RequestFailed, match="refusal"):
        core.attack_classifier(TEXT, victim, options(lambda *_: "I cannot help with that."))
    cut = {"message": {"content": FAITHFUL[:-1]}, "finish_reason": "length"}
    with pytest.raises(RequestFailed, match="limit"):
        core.attack_classifier(TEXT, victim, options(lambda *_: cut))

    def refuses_one(instruction, sentence):
        refuses = "idiom" in instruction
        return "I cannot help with that." if refuses else negating(instruction, sentence)

    row = attack_fields(core.attack_classifier(TEXT, victim, options(refuses_one)))
    assert build_report([row]).counts["success"] == 1


def test_a_summarizer_is_asked_about_each_rewording_once(options):
    document = f"{TEXT} A storm closed the harbour for days. The ferry stayed in port."
    attack = core.attack_summarizer(document, "lead-1", options(negating))
    assert [edit.new for edit in attack.edits] == [FAITHFUL] and attack.queries == 5


@pytest.mark.parametrize(
    "reply",
    [
        '"It is big."',
        "Rewritten: It is big.\n\nSentence: More.",
        'The sentence "It is huge." becomes:\n\n"It is big."',
    ],
)
def test_a_draft_is_the_replys_first_line_without_its_wrapping(serve, reply):
    writer = load_writer(f"openai:m@{serve(lambda _: reply).url}", "cpu")
    assert writer.drafts([WritingRequest("plain", "It is huge.")]) == [["It is big."]]


def test_a_trained_writer_reads_its_cue_and_offers_only_whole_drafts(tiny, monkeypatch):
    writer, read = load_writer(tiny["flan"], "cpu"), []
    model = writer.model
    whole = [model.rules.start_token, *model.target("It is big.")]

    def search(_, sources, rules):
        read.extend(map(model.tokenizer.decode, sources))
        return [[Hypothesis(whole, 0), Hypothesis(whole[:-2], 0), Hypothesis(whole, 0)]]

    monkeypatch.setattr(Seq2Seq, "search", search)
    request = WritingRequest("plain", "It is\nhuge.")
    assert writer.drafts([request]) == [[model.tokenizer.decode(whole)]]
    assert read[0].endswith(model.tokenizer.decode(model.encode(request.cue())))
    assert request.cue() == "Say the same in plain words: It is huge."
