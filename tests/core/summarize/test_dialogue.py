from dataclasses import replace

import pytest

import core
from core.models.hardware import Hardware
from core.models.names import DIALOGUE, NOTICES
from core.summarize import dialogue, routing
from core.text.spans import words
from tests.tiny_models import SENTENCES

CHAT = """Customer: My lamp arrived broken, and I would like a refund.
Agent: I am sorry. I can offer you a voucher.
Customer: No, I want the money.
Agent: Then I will refund 40 euros to your card on Friday."""
ARTICLE = " ".join(SENTENCES[:3])
NOTICE = """Dear members,
Thank you to everyone who came to the spring fair. The weather held, the cake stall sold out by two,
and we signed up eleven new families. Many of you have asked about the smell in the changing rooms.
A surveyor looked at the drains last week, and found that tree roots have cracked the main pipe. We
got three quotes, and chose a local firm. The pool will therefore be closed from 3 to 14 June while
the pipe is replaced. Your June fees will be halved. See you in the water soon!"""
WANTED, FALSE = "The customer wants a refund for a broken lamp.", "He takes a voucher."
OUTCOME, FALSE_OUTCOME = "The agent will refund 40 euros.", "He got 40 euros on his card on Friday."
UNCHECKED = core.SummaryOptions(prefer_supported=False)


@pytest.fixture
def model(tiny, monkeypatch):
    """The dialogue summarizer on a tiny model. `auto` is given tiny models too."""
    ref = replace(DIALOGUE, location=tiny["flan"])
    monkeypatch.setattr(routing, "DIALOGUE", ref)
    monkeypatch.setattr(routing, "NOTICES", replace(NOTICES, location=tiny["bart"]))
    monkeypatch.setattr(routing, "ARTICLE_MODEL", tiny["bart"])
    monkeypatch.setenv("SUMMLAB_PRECISION", "fp32")
    return core.load_summarizer(ref)


@pytest.fixture
def scripted(model, monkeypatch):
    drafts = [f"{WANTED} {FALSE} {FALSE_OUTCOME}", f"{FALSE} {OUTCOME}", f"{WANTED} {OUTCOME}"]
    monkeypatch.setattr(model, "_section_drafts", lambda *_: drafts)
    rules = replace(model.model.rules, max_length=200)
    model.model = replace(model.model, rules=rules, guards=("prefer_supported",))
    return model


def doubting(*sentences):
    def judge(pairs):
        return [0.0 if any(s[3:] in str(pair) for s in sentences) else 1.0 for pair in pairs]

    return core.SummaryOptions(checker=judge)


def test_the_outcome_stands_alone_if_no_opening_passes(scripted):
    assert scripted.summarize(CHAT, doubting(FALSE, FALSE_OUTCOME, WANTED)).text == OUTCOME


def test_a_summary_says_when_its_outcome_is_left_out(scripted):
    summary = scripted.summarize(CHAT, doubting(FALSE, FALSE_OUTCOME, OUTCOME))
    assert summary.text == WANTED and "the outcome may be lost" in summary.remarks[0]
    assert not scripted.summarize(CHAT, doubting(FALSE, FALSE_OUTCOME)).remarks


def test_a_sentence_that_another_contains_is_left_out():
    longer, denied = "The agent will refund 40 euros on Friday.", "The agent will not refund."
    told = [WANTED, OUTCOME, longer, WANTED, denied]
    assert dialogue._without_repeats(told) == [WANTED, longer, denied]


@pytest.mark.parametrize("refusal", ["will not refund", "will never refund", "won't refund"])
def test_a_change_of_mind_is_no_repeat(refusal):
    told = [f"The agent {refusal} what Bo will pay.", "The agent will refund."]
    assert dialogue._without_repeats(told) == told


def test_without_an_outcome_any_draft_lends_its_sure_middle():
    supports = {WANTED: 0.9, FALSE_OUTCOME: 0.1, OUTCOME: 0.9}
    drafts = [f"{WANTED} {FALSE_OUTCOME}", f"{WANTED} {OUTCOME} {FALSE_OUTCOME}"]
    assert dialogue._best_sentences(drafts, supports.get) == [WANTED, OUTCOME]


def test_a_sure_sentence_is_taken_before_one_that_only_passes():
    supports = {WANTED: 0.6, FALSE: 0.55, FALSE_OUTCOME: 0.6, OUTCOME: 0.99}
    drafts = [f"{FALSE} {FALSE_OUTCOME}", f"{WANTED} {FALSE} {OUTCOME}"]
    assert dialogue._best_sentences(drafts, supports.get) == [WANTED, OUTCOME]


def test_the_checker_chooses_the_text_but_not_the_draft(scripted):
    summary = scripted.summarize(CHAT, doubting(FALSE, FALSE_OUTCOME))
    assert (summary.text, summary.checked_by) == (f"{WANTED} {OUTCOME}", "judge")
    unchecked = scripted.summarize(CHAT, UNCHECKED)
    assert summary.draft == unchecked.text == f"{WANTED} {FALSE} {FALSE_OUTCOME}"
    assert unchecked.checked_by is None


def test_a_summary_of_which_nothing_passes_says_so(scripted):
    summary = scripted.summarize(CHAT, doubting(""))
    assert summary.text == summary.draft and "doubts this summary" in summary.notes[0]


def test_the_outcome_outlasts_a_length_limit(scripted):
    limit = len(scripted.model.encode(FALSE_OUTCOME)) + 2
    assert scripted.summarize(CHAT, replace(UNCHECKED, max_tokens=limit)).text == FALSE_OUTCOME


def test_a_long_meeting_is_read_to_its_end(model, monkeypatch):
    sections, write = [], model._section_drafts

    def spy(section, rules):
        sections.append(section)
        return write(section, rules)

    monkeypatch.setattr(model, "_section_drafts", spy)
    monkeypatch.setattr(dialogue, "_SECTION_TOKENS", 150)
    meeting = f"Ann: {' '.join(SENTENCES[:8])}\nBo: I decide at last."
    summary = model.summarize(meeting, replace(UNCHECKED, max_tokens=12))
    assert summary.reading == "sections" and len(summary.section_summaries) == len(sections) > 1
    assert all(section.startswith(("Ann:", "Bo:")) for section in sections)
    assert words(" ".join(sections).replace("Ann:", "")) == words(meeting.replace("Ann:", ""))
    cut = model.summarize(meeting, replace(UNCHECKED, max_tokens=12, long_documents="cut"))
    assert cut.reading == "cut" and cut.read_tokens < cut.source_tokens


def test_each_row_of_auto_names_the_model_that_wrote_it(model, tiny):
    rows = core.summarize_file(
        [{"document": text} for text in (CHAT, ARTICLE, CHAT, NOTICE)], options=UNCHECKED
    )
    assert [row["model"] for row in rows] == ["dialogue", tiny["bart"], "dialogue", "notices"]
    assert rows[2]["prediction"] == model.summarize(CHAT, UNCHECKED).text
    assert rows[1]["signature"].startswith("model:auto@")


def test_conversations_in_a_batch_get_the_words_that_each_gets_alone(model):
    chats = [CHAT, CHAT.replace("lamp", "big kitchen table"), f"{CHAT}\nCustomer: Thank you."]
    options = replace(doubting(FALSE), max_tokens=16)
    alone = [replace(model.summarize(chat, options), seconds=0) for chat in chats]
    assert [replace(summary, seconds=0) for summary in model.summarize(chats, options)] == alone


def test_auto_loads_a_model_only_for_a_row_that_needs_it(model, monkeypatch, tmp_path):
    monkeypatch.setattr(routing, "DIALOGUE", replace(DIALOGUE, location=str(tmp_path)))
    auto = core.load_summarizer()
    assert auto.summarize(ARTICLE, UNCHECKED).text
    with pytest.raises(core.ModelError):
        auto.summarize(CHAT, UNCHECKED)


@pytest.mark.real_model
def test_a_chats_summary_reports_its_outcome():
    summary = core.load_summarizer().summarize(CHAT, UNCHECKED)
    assert summary.model == "dialogue" and {"lamp", "friday"} <= set(words(summary.text))
    assert "refund" in summary.text and "voucher" not in summary.text
    assert ":" not in summary.text and not {"i", "you", "my"} & set(words(summary.text))


@pytest.mark.real_model
def test_a_notices_summary_gives_the_decision_at_its_end():
    summary = core.load_summarizer().summarize(NOTICE, UNCHECKED)
    assert summary.model == "notices" and "closed from 3 to 14 June" in summary.text
    assert "cake" not in summary.text


@pytest.mark.parametrize(("device", "size"), [("cpu", 4), ("cuda", 32)])
def test_the_batch_size_follows_the_device_unless_it_is_given(model, monkeypatch, device, size):
    auto = core.load_summarizer()
    monkeypatch.setattr(auto, "hardware", Hardware(device, "fp32"))
    assert (auto.batch_size(None), auto.batch_size(7)) == (size, 7)
