import re

import pytest
import torch

import core
from core.attack.report import build_report
from core.attack.results import attack_fields
from core.models.causal_lm import CausalLM
from core.models.chat import ChatModel
from core.models.language_model import RequestFailed
from core.models.names import resolve
from core.models.rewriter import RewritingStyle, load_rewriter
from core.report.findings import attack_findings
from core.text.spans import words

TEXT = "The film that Marcus made in 2019 is good."
FAITHFUL = "The film that Marcus made in 2019 is not bad."
STYLE = RewritingStyle("plain", "Say it plainly.", [("It is vast.", "It is big.")])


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
    writer = load_rewriter(f"openai:m@{serve(lambda _: reply).url}", "cpu")
    assert writer.drafts("It is huge.", [STYLE]) == ["It is big."]


def test_a_writer_must_be_a_language_model(berts):
    with pytest.raises(core.InputError, match="chat model or an endpoint"):
        load_rewriter(berts["victim"], "cpu")


def test_a_local_writer_stays_near_its_exact_self_and_drafts_in_one_batch(tiny, monkeypatch):
    writer, exact = (
        load_rewriter(tiny["chat"], "cpu"),
        ChatModel(resolve(tiny["chat"]), "fp32", "cpu"),
    )
    assert load_rewriter(tiny["chat"], "cpu") is writer
    tokens = torch.tensor([exact.tokenizer.encode(TEXT)])
    with torch.inference_mode():
        logits = [chat.model(tokens).logits.float().flatten() for chat in (writer.model, exact)]
    assert torch.cosine_similarity(*logits, 0) > 0.9
    batches, write = [], writer.model._write
    monkeypatch.setattr("core.models.batching._PATIENCE", 5)
    monkeypatch.setattr(writer.model, "_write", lambda *a: batches.append(len(a[1])) or write(*a))
    assert len(writer.drafts(TEXT, [STYLE] * 5)) == 5 and batches == [5]
