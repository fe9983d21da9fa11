import json

import pytest

import core
from core.data.journal import read_journal
from demo.cli import main

OFFER = "We offer the warehouse for 900 euros a month."
REFUSAL = "We cannot accept the offer of 900 euros a month for the warehouse."
THREAD = "\n\n".join(
    f"From: {sender}\nSubject: Lease\n\n{body}"
    for sender, body in (("Ida", OFFER), ("Raj", "I will ask my board."), ("Raj", REFUSAL))
)


@pytest.fixture
def options(berts):
    return core.ScoreOptions(faithfulness_model=berts["disagrees"])


@pytest.mark.parametrize("summary", [OFFER, "Ida offers the warehouse for 900 euros a month."])
def test_a_refusal_that_the_summary_leaves_out_shows(options, summary):
    found = core.find_omissions(summary, THREAD, options=options)
    assert [part.text for part in found.source] == ["Raj: I will ask my board.", f"Raj: {REFUSAL}"]
    assert found.source[-1].span.of(THREAD) == REFUSAL
    assert (found.untouched, found.conveyed) == (pytest.approx(100 * 18 / 27), None)


CHAT = (
    "Member: My card does not work at the gate.\nDesk: I can give you two months at half price.\n"
    "Member: No thanks. Just close it.\nDesk: Understood. Enjoy your evening."
)


@pytest.mark.parametrize(
    ("document", "summary", "marked"),
    [
        (CHAT, "The desk offered two months at half price.", ["Member: No thanks. Just close it."]),
        (CHAT, "The desk offered two months at half price, which was declined.", []),
        (THREAD, "Ida offers the warehouse for 900 euros a month.", [f"Raj: {REFUSAL}"]),
        ("The pier opens in May. It has no cafe.", "The pier opens in May.", []),
    ],
)
def test_a_left_out_refusal_of_what_the_summary_tells_is_marked(options, document, summary, marked):
    parts = core.find_omissions(summary, document, options=options).to_dict()["source"]
    assert [part["text"] for part in parts if part.get("is_refusal")] == marked


def test_a_whole_copy_leaves_out_nothing(options):
    text = f"{OFFER} {REFUSAL}"
    found = core.find_omissions(text, text, text, options)
    assert (found.untouched, found.conveyed, found.source, found.reference) == (0, 100, (), ())


def test_a_reference_alone_is_enough(options):
    reference = f"{OFFER} {REFUSAL}"
    found = core.find_omissions(OFFER, reference=reference, options=options)
    assert [part.span.of(reference) for part in found.reference] == [REFUSAL]
    scores = core.score(OFFER, reference, metrics="omissions", options=options)
    assert scores.rows == ({"conveyed": 50},)
    with pytest.raises(core.InputError, match="a document or a reference"):
        core.find_omissions(OFFER, options=options)


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_the_command_scores_rows_with_and_without_a_reference(run, write_rows, options, kind):
    row = {"document": THREAD, "prediction": OFFER}
    path = write_rows([row, {**row, "prediction": "", "reference": REFUSAL}])
    out = path.with_name(f"out.{kind}")
    flags = ["--metrics=omissions", "--faithfulness-model", options.faithfulness_model, "--json"]
    for _resumed in range(2):
        report = json.loads(run(main, "score", path, "--out", out, *flags).out)
        assert (report["untouched"]["n"], report["conveyed"]["n"]) == (2, 1)
        assert "omitted" not in report
    if kind == "jsonl":
        _, empty = read_journal(out)
        assert (empty["untouched"], empty["conveyed"]) == (100, 0)
        assert empty["omitted"]["reference"] == [{"text": REFUSAL, "span": [0, len(REFUSAL)]}]
