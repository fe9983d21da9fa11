import multiprocessing
import pickle
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, replace

import gradio as gr
import pytest

import core
from core.errors import check_stop, stoppable
from core.models.cache import MODELS
from demo import hosting, jobs
from demo.attack.jobs import FileAttack, SingleAttack
from demo.previews import UploadedFile
from demo.probe.jobs import FileProbing, Probing
from demo.summarize.jobs import FileSummaries, Ranking, Request, SideBySide
from tests.tiny_models import SENTENCES, invented_rows

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")


@dataclass
class Endless(jobs.Job):
    ended: object  # a file to touch

    def gpu_seconds(self):
        return 60

    def run(self):
        try:
            while True:
                check_stop()
                time.sleep(0.01)
        finally:
            self.ended.touch()


@pytest.fixture
def zero_gpu(monkeypatch):
    """Call it to run jobs as ZeroGPU does: on a new thread of a fork, with all data pickled."""
    handler, context = jobs.on_gpu, multiprocessing.get_context("fork")

    def serve(arguments, results):
        try:
            for result in handler(*pickle.loads(arguments)):
                results.put(pickle.dumps(result))
        finally:
            results.put(None)

    def child(*arguments):
        thread = threading.Thread(target=serve, args=arguments)
        thread.start()
        thread.join()

    def forked(*arguments):
        results = context.Queue()
        context.Process(target=child, args=(pickle.dumps(arguments), results), daemon=True).start()
        while (result := results.get(timeout=120)) is not None:
            yield pickle.loads(result)

    def start():
        monkeypatch.setenv("SPACES_ZERO_GPU", "true")
        monkeypatch.setattr(jobs, "on_gpu", forked)

    return start


@pytest.mark.parametrize("forked", [False, True])
def test_closing_the_handler_stops_its_work(tmp_path, zero_gpu, forked):
    if forked:
        zero_gpu()
    beats = jobs.follow(job := Endless(tmp_path / "ended"))
    next(beats)
    assert not job.ended.exists()
    beats.close()
    assert any(job.ended.exists() or time.sleep(0.05) for _ in range(1200))


def test_a_public_job_has_a_time_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "limits", lambda: replace(hosting.limits(), job_seconds=0))
    with pytest.raises(core.Stopped, match="ends a job after"):
        list(jobs.follow(Endless(tmp_path / "ended")))


def test_every_job_gives_the_same_in_a_fork(tiny, berts, helpers, write_rows, zero_gpu):
    text, request = " ".join(SENTENCES[:3]), Request([tiny["bart"]], checker=berts["agrees"])
    attack = core.AttackOptions(preset="paper", max_queries=9, **helpers)
    target = core.Aspect(4, 8, "positive", ((13, 17),))
    aspects = [{"sentence": "The soup was good.", "term": "soup", "polarity": "pos", "p": "neg"}]
    probing = {"options": core.ProbeOptions(), "judge": {"predictions": "p"}}

    def upload(rows, name):
        return {"file": UploadedFile(str(write_rows(rows, name))), "reading": {"limit": None}}

    def untimed(rows):
        return [{**row, "seconds": None} for row in rows]

    def outcomes():
        documents = upload(invented_rows(2), "a.jsonl")
        made = [
            (SideBySide(request, text), lambda job: untimed(job.rows())),
            (Ranking(request, text, ""), lambda job: job.found),
            (
                SingleAttack(berts["victim"], attack, text, "", "", ""),
                lambda job: job.best.adversarial,
            ),
            (Probing([berts["agrees"]], core.ProbeOptions(), "The soup was good.", target), repr),
            (
                FileSummaries(request=request, **documents),
                lambda job: (untimed(job.rows), job.finished.means[tiny["bart"]]["rouge1"]),
            ),
            (
                FileAttack(victim=berts["victim"], options=attack, **documents),
                lambda job: [row["adversarial"] for row in job.rows],
            ),
            (FileProbing(**probing, **upload(aspects, "b.jsonl")), lambda job: job.rows),
        ]
        return [outcome(job) for job, outcome in made if list(jobs.follow(job))]

    here = outcomes()
    zero_gpu()
    with MODELS._lock:  # as if another request were loading a model at the fork
        assert outcomes() == here
    assert all(here)


def test_an_error_keeps_its_message_across_the_fork(zero_gpu):
    zero_gpu()
    with pytest.raises(gr.Error, match="neither a model folder"), jobs.shown_errors():
        list(jobs.follow(Ranking(Request(["./nowhere"]), "Some text.", "")))


def test_the_gpu_time_asked_for_follows_the_input():
    sizes = (100, 30_000, 1_000_000)
    asked = [jobs.gpu_duration(SideBySide(Request(["bart"]), "a" * size)) for size in sizes]
    assert asked[0] < asked[1] < asked[2] == 75


def test_a_job_that_runs_out_of_memory_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(Endless, "run", lambda _: bytearray(2**62))
    with pytest.raises(gr.Error, match="ran out of memory"), jobs.shown_errors():
        list(jobs.follow(Endless(tmp_path)))


def test_the_page_is_built_without_torch():
    code = "import sys, demo.page; demo.page.build_page(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_model_jobs_take_turns_and_say_so_while_light_ones_go_ahead(tmp_path):
    first, second = (jobs.follow(Endless(tmp_path / name)) for name in "ab")
    assert any(not waiting for waiting in first) and next(second) is True
    light = SideBySide(Request(["lead"]), "One. Two.")
    assert list(jobs.follow(light))[-1] is False and light.rows()[0]["prediction"] == "One. Two."
    first.close()
    assert any(not waiting for waiting in second) and (tmp_path / "a").exists()
    second.close()


def test_a_summary_that_was_stopped_before_its_check_says_so(berts):
    job = SideBySide(Request(["lead"], checker=berts["agrees"]), "One. Two.")
    with pytest.raises(core.Stopped), stoppable(lambda: job.cards[0].status.startswith("Checking")):
        job.run()
    (card,) = job.settled_cards()
    assert (card.text, card.busy) == ("One. Two.", False) and "is not checked" in card.status


def test_the_page_names_its_boxes_in_place_of_flags():
    with pytest.raises(core.InputError) as refusal:
        core.summarize_file([{"--a": "One.", "b": "Two."}], model="lead")
    said = jobs.in_page_words(refusal.value)
    assert "“Document column”" in said and "--document" not in said and "'--a'" in said


def test_a_job_hears_of_each_retry_of_its_endpoint(serve):
    replies = iter([(500, {"error": {"message": "Busy."}}), "It is short."])
    serve(lambda _prompt: next(replies))
    job = SideBySide(Request(["openai:m"]), "The ferry is late. The pier is shut.")
    list(jobs.follow(job))
    assert job.rows()[0]["prediction"] == "It is short."
    job.clock = jobs._clock(job, 27)
    assert (
        job.timed("Summarizing").startswith("Summarizing. 25 s so far. ")
        and "Try 2 of 2" in job.clock
    )


def test_the_tabs_checker_both_mends_and_scores():
    request = Request(["simmcs"], checker="mine", precision="fp32")
    assert request.summary_options.checker == request.score_options.faithfulness_model == "mine"
    assert request.score_options.precision == "fp32"
