import pytest

import core
from core.errors import stoppable
from demo.attack.jobs import SingleAttack
from tests.tiny_models import SENTENCES

TEXT = "The big movie began. The town had a story to tell. " + " ".join(SENTENCES[:8])


@pytest.fixture
def options(helpers):
    return lambda preset="guarded", **given: core.AttackOptions(preset=preset, **helpers, **given)


def test_edits_go_where_the_summary_comes_from(options):
    attack = core.attack_summarizer(TEXT, "lead-1", options(max_edits=2))
    assert (attack.summary, attack.rouge) == ("The big movie began.", 100)
    assert (attack.drop, attack.needed_drop) == (50, 25)
    assert attack.adversarial.startswith(attack.adversarial_summary)
    assert len(attack.control_edits) == len(attack.edits) == 2
    same, *others = (
        core.attack_summarizer(TEXT, "lead-1", options(max_edits=2, seed=seed)) for seed in range(4)
    )
    assert same.control_edits == attack.control_edits
    assert min(other.control_drop for other in others) < attack.drop


def test_a_summary_that_only_copies_the_edits_is_no_success(options):
    attack = core.attack_summarizer(TEXT, "lead-1", options(max_edits=2))
    assert attack.drop > attack.needed_drop
    assert (attack.status, attack.change) == ("failed", "copied")


def fragile(texts):
    return ["The big movie began." if "The big movie began" in t else "Nothing." for t in texts]


@pytest.mark.parametrize(("field", "status"), [("importance", "stopped"), ("edits", "success")])
def test_a_stop_is_a_success_only_once_the_bar_is_passed(options, field, status):
    seen = []
    with pytest.raises(core.Stopped):
        core.attack_summarizer(
            TEXT,
            fragile,
            options(),
            on_progress=seen.append,
            should_stop=lambda: bool(seen and getattr(seen[-1], field)),
        )
    assert seen[-1].status == status


def test_no_edit_is_no_drop(options):
    attack = core.attack_summarizer(TEXT, "lead-1", options(), protect=[(0, len(TEXT))])
    assert (attack.status, attack.drop, attack.adversarial, attack.queries) == (
        "failed",
        0,
        TEXT,
        2,
    )


def test_a_reference_is_what_the_drop_is_measured_against(options):
    attack = core.attack_summarizer(TEXT, "lead-1", options(), reference="A movie")
    assert attack.drop == attack.rouge == pytest.approx(100 / 3)


@pytest.mark.parametrize("kind", ["bart", "t5"])
def test_a_models_summaries_are_confirmed_in_fp32_and_unread_words_are_free(tiny, options, kind):
    attack = core.attack_summarizer(TEXT, tiny[kind], options(preset="paper", max_queries=15))
    exact = core.load_summarizer(tiny[kind], precision="fp32")
    written = exact.summarize([TEXT, attack.adversarial], core.SummaryOptions(long_documents="cut"))
    assert [summary.text for summary in written] == [attack.summary, attack.adversarial_summary]
    assert attack.edits and attack.queries <= 15
    assert max(edit.end for edit in attack.edits + attack.control_edits) < len(TEXT) / 2


@pytest.mark.parametrize("budget", [1, 5, 8])
def test_a_budget_is_never_passed(options, budget):
    seen = []
    victim = core.load_summarizer(lambda texts: seen.extend(texts) or fragile(texts))
    attack = core.attack_summarizer(TEXT, victim, options(max_queries=budget))
    assert attack.queries == len(seen) <= budget
    assert attack.status == ("success" if budget == 8 else "budget")


@pytest.mark.parametrize(("field", "status"), [("importance", "stopped"), ("edits", "success")])
def test_the_page_exports_a_stopped_attack_with_that_status(options, field, status):
    job = SingleAttack(fragile, options(), TEXT, "", "", "", {"task": "summarize"})
    with pytest.raises(core.Stopped), stoppable(lambda: bool(getattr(job.best, field, None))):
        job.run()
    assert job.row()["status"] == status
