import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import core
from core.models.names import DOMAIN_MODELS
from core.models.seq2seq.model import Seq2Seq
from core.models.seq2seq.search import Hypothesis
from core.summarize.progress import watching
from core.summarize.sections import split_into_sections
from core.text.spans import words
from tests.tiny_models import EXAMPLES, SENTENCES, WINDOW

LONG = " ".join(SENTENCES)


@pytest.fixture(autouse=True)
def one_subject(monkeypatch):
    """LONG joins several articles, but stands here for a long text on one subject."""
    monkeypatch.setattr("core.summarize.abstractive.main_parts", lambda document: [document])


@pytest.fixture
def bart(tiny):
    return core.load_summarizer(tiny["bart"], precision="fp32")


@pytest.fixture
def searches(monkeypatch):
    """Every (source, rules) that is searched."""
    seen, search = [], Seq2Seq.search

    def spy(self, sources, rules, *watchers):
        seen.extend(zip(sources, rules, strict=True))
        return search(self, sources, rules, *watchers)

    monkeypatch.setattr(Seq2Seq, "search", spy)
    return seen


def test_a_long_document_is_read_to_its_end(bart, searches):
    summary = bart.summarize(LONG + " The key fact comes last.")
    assert summary.reading == "sections"
    assert summary.read_tokens == summary.source_tokens > 10 * WINDOW
    sections = [source for source, _ in searches[: len(summary.section_summaries)]]
    read = " ".join(map(bart.model.tokenizer.decode, sections))
    assert words(read) == words(LONG + " The key fact comes last.")
    assert max(len(source) for source, _ in searches) <= WINDOW
    assert f"in {len(sections)} sections" in summary.notes[0]


def test_work_grows_linearly_with_length(bart, searches):
    bart.summarize(LONG)
    once = len(searches)
    bart.summarize(" ".join([LONG] * 4))
    assert len(searches) - once <= 4.5 * once


def test_a_cut_document_says_how_much_was_read(bart):
    summary = bart.summarize(LONG, core.SummaryOptions(long_documents="cut"))
    assert summary.notes[0] == f"Read {WINDOW - 2} of {summary.source_tokens:,} tokens."


@given(st.lists(st.integers(0, 150), max_size=40), st.integers(5, 100))
def test_sections_fit_and_lose_nothing(lengths, room):
    counter = iter(range(sum(lengths)))
    sections = split_into_sections([[next(counter) for _ in range(n)] for n in lengths], room)
    assert [token for section in sections for token in section] == list(range(sum(lengths)))
    assert all(0 < len(section) <= room for section in sections)


def test_a_short_source_is_never_stretched_to_the_minimum(bart, searches):
    summary = bart.summarize(SENTENCES[0], core.SummaryOptions(min_tokens=100, max_tokens=120))
    assert searches[0][1].min_length == summary.source_tokens // 3
    assert f"the minimum length is {summary.source_tokens // 3} tokens" in summary.notes[0]


@pytest.mark.parametrize("text", ["", " \n\t", "\u200b", None, 7])
def test_empty_text_is_refused(text):
    with pytest.raises(core.InputError, match="The document is"):
        core.load_summarizer("lead").summarize(text)


@pytest.mark.parametrize(
    ("written", "text", "ending"),
    [
        ("It rained. We left.", "It rained. We left.", "complete"),
        ("It rained. We went to the far side of the", "It rained.", "trimmed"),
        ("We went to the far side of the", "We went to the far side of the", "unfinished"),
    ],
)
def test_a_summary_that_meets_the_limit_is_flagged(bart, monkeypatch, written, text, ending):
    tokens = bart.model.target(written)
    monkeypatch.setattr(Seq2Seq, "search", lambda *_: [[Hypothesis(tokens, 0.0)]])
    summary = bart.summarize(SENTENCES[0], core.SummaryOptions(max_tokens=len(tokens)))
    assert (summary.text, summary.ending) == (text, ending)
    assert bool(summary.notes) == (ending != "complete")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_tokens": 50, "max_tokens": 20}, "above the maximum"),
        ({"beams": 0}, "beams"),
        ({"length_penalty": float("nan")}, "length_penalty"),
        ({"long_documents": "skip"}, "long_documents"),
        ({"max_tokens": 5000}, f"at most {WINDOW} tokens"),
    ],
)
def test_bad_options_are_refused(bart, settings, message):
    with pytest.raises(core.InputError, match=message):
        bart.summarize(SENTENCES[0], core.SummaryOptions(**settings))


def test_threads_get_the_answers_that_they_would_get_alone(tiny):
    summarizer = core.load_summarizer(tiny["bart"])
    alone = [summarizer.summarize(text).text for text in SENTENCES[:12]]
    with ThreadPoolExecutor(4) as pool:
        assert [summary.text for summary in pool.map(summarizer.summarize, SENTENCES[:12])] == alone


def test_lead_takes_whole_sentences():
    text = "Dr. Lee arrived at 5 p.m. on Monday. NASA\nagreed. Third one. Fourth."
    assert core.load_summarizer("lead").summarize(text).text == (
        "Dr. Lee arrived at 5 p.m. on Monday. NASA agreed. Third one."
    )
    first = core.load_summarizer("lead-1").summarize(text)
    limited = core.load_summarizer("lead").summarize(text, core.SummaryOptions(max_tokens=10))
    assert first.text == limited.text == "Dr. Lee arrived at 5 p.m. on Monday."


def test_a_function_is_a_summarizer():
    summarizer = core.load_summarizer(lambda texts: [text.upper() for text in texts])
    assert [summary.text for summary in summarizer.summarize(["a.", "b."])] == ["A.", "B."]
    with pytest.raises(core.ModelError, match="one string for each"):
        core.load_summarizer(lambda texts: "a").summarize("a")


def test_candidates_are_ranked_by_each_model(tiny, bart):
    others = [core.load_summarizer(name) for name in (tiny["pegasus"], "lead")]
    ranking = core.rank_candidates(SENTENCES[0], [bart, *others], " ".join(SENTENCES))
    assert list(ranking.scores) == [tiny["bart"], tiny["pegasus"]]
    assert all(
        len(scores) == len(ranking.texts) for scores in (ranking.rouge1, *ranking.scores.values())
    )
    assert all(-1 <= value <= 1 for value in ranking.correlations.values())
    with pytest.raises(core.InputError, match="a model that writes"):
        core.rank_candidates(SENTENCES[0], others[1:])


@pytest.mark.real_model
def test_real_bart_summarizes_and_does_not_pad_short_text():
    bart = core.load_summarizer("bart")
    summary = bart.summarize(EXAMPLES[0]["document"])
    # Which sentences int8 picks depends on the processor.
    assert "Harwick Bay" in summary.text or "Selby Point" in summary.text
    assert core.score(summary.text, EXAMPLES[0]["reference"]).means["rouge1"].mean > 25
    short = bart.summarize("The meeting moved to Tuesday.")
    assert (short.text, short.reading) == ("The meeting moved to Tuesday.", "too_short")


@pytest.mark.real_model
def test_real_t5_is_given_its_prompt_and_settings():
    t5 = core.load_summarizer("google-t5/t5-small")
    assert t5.model.prompt == "summarize:"
    summary = t5.summarize(EXAMPLES[1]["document"])
    assert "colonies" in summary.text
    assert "beams:4|tokens:30-200" in summary.signature


@pytest.mark.real_model
def test_simmcs_is_an_adapter_on_barts_own_weights():
    bart, simmcs = (core.load_summarizer(name).model for name in ("bart", "simmcs"))
    assert simmcs.network.embeddings is bart.network.embeddings
    source, target = bart.source(bart.encode(" ".join(SENTENCES[:4]))), bart.target(SENTENCES[0])
    plain, adapted = (model.log_probs(source, [target])[0] for model in (bart, simmcs))
    assert not plain.allclose(adapted, atol=0.01)


@pytest.mark.real_model
def test_each_domain_adapter_writes_at_its_own_length():
    document = EXAMPLES[0]["document"]
    summaries = {name: core.load_summarizer(name).summarize(document) for name in DOMAIN_MODELS}
    assert all(summary.checked_by == "checker" for summary in summaries.values())
    written = {name: summary.draft for name, summary in summaries.items()}
    assert len(set(written.values())) == len(DOMAIN_MODELS)
    assert 5 < len(words(written["simmcs-xsum"])) < len(words(written["simmcs-us-patents"]))


def test_a_folder_named_like_a_domain_adapter_comes_first(tiny, bart, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny["bart"], "simmcs-xsum")
    mine = core.load_summarizer("simmcs-xsum", precision="fp32")
    assert mine.summarize(LONG).text == bart.summarize(LONG).text


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("Annual report\n\nSales rose.\n\nCosts\n\nThey fell. We hired.", "Sales rose. They fell."),
        ("Ann: are you in\n\nBo: I am. Come up.", "Ann: are you in Bo: I am."),
        ("Bring these:\n\nA rope\n\nWe leave at six.", "Bring these: A rope"),
        ("Only a title", "Only a title"),
    ],
)
def test_lead_takes_no_heading_for_a_sentence(document, expected):
    assert core.load_summarizer("lead-2").summarize(document).text == expected


def test_lead_says_that_a_transcript_has_no_sentences():
    summary = core.load_summarizer("lead").summarize("and then we waited 2.5 hours " * 30)
    assert len(summary.text.split()) == 75
    assert summary.notes[0] == "The text marks no sentence ends, so this is its first 75 words."


def test_the_last_search_reads_the_opening_itself_and_writes_more_for_a_long_text(tiny, searches):
    summarizer = core.load_summarizer(tiny["bart"], precision="fp32")
    summarizer.model = replace(
        summarizer.model, rules=replace(summarizer.model.rules, min_length=4)
    )
    model = summarizer.model
    summary = summarizer.summarize("It rained. " + LONG)
    source, rules = searches[-1]
    assert model.tokenizer.decode(source).startswith("It rained.") and len(source) <= WINDOW
    assert 4 < rules.min_length <= (4 + model.rules.max_length) // 2
    summarizer.summarize(LONG, core.SummaryOptions(min_tokens=3))
    assert searches[-1][1].min_length == 3
    assert summary.signature.fields["long_documents"] == "sections"


def test_a_watcher_sees_each_section_and_words_that_stay(bart):
    seen = []
    with watching(seen.append):
        summary = bart.summarize(LONG)
    total = len(summary.section_summaries)
    done = [
        progress.sections[0]
        for progress in seen
        if progress.sections and progress.sections[1] == total
    ]
    assert done == [*range(0, total, 4), total]
    settled = [progress.settled for progress in seen if progress.stage == "Writing"]
    assert settled[-1] and all(later.startswith(earlier) for earlier, later in pairwise(settled))
    assert summary.text == bart.summarize(LONG).text
    assert settled[-1].startswith(summary.text) or summary.text.startswith(settled[-1])
