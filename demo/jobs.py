"""Running slow work for a page: progress while it runs, and an end when Stop is pressed."""

import html
import logging
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import gradio as gr
from huggingface_hub import constants

from core.errors import InputError, StopCheck, Stopped, SummLabError, explained_memory, stoppable
from core.models.language_model import announcements
from core.models.names import resolve
from demo.hosting import import_model_code, is_zero_gpu, limits

# Gradio lets all jobs in, and `follow` makes those that run a model take turns.
JOB_QUEUE: dict[str, Any] = {"concurrency_id": "jobs", "concurrency_limit": 32}
QUICK_EVENT: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}

WAITING = "Waiting for another job to finish"
WARMING = "Loading the models"

_MODEL_WORKER = ThreadPoolExecutor(1)  # two models at once would only slow each other
_LIGHT_WORKERS = ThreadPoolExecutor(8)
_PREPARING = threading.Event()
_HEARTBEAT_SECONDS = 0.25
_GPU_LOADING_SECONDS = 20
_GPU_WIND_DOWN_SECONDS = 4
# ZeroGPU counts each second as 1.5, and a visitor who is not signed in has 120 a day.
_LONGEST_GPU_CALL = 75

_RUNNING_JOB: ContextVar["Job"] = ContextVar("running_job")

_PATIENT_SECONDS = 20  # after which a job shows its time, so that a wait is not taken for a hang
_STALLED_SECONDS = 30
_BOXES = {
    "label-map": "the box “Label mapping”:",
    "labels": "the box “Its classes”",
    "judge": "the box “Judge of questions”",
    "task": "the choice “Its task”",
    "no-prefer-supported": "another model, such as BART",
    "model": "the menu of models",
    "predictions": "the box for columns of predictions",
    "encoding": "the box “Encoding”",
    "lines": "the box “One text a line”",
    "references-column": "the box “Several references”",
    "preset": "the preset",
}
_ONLY_IN_COMMAND = ("model-labels", "language", "metrics", "overwrite", "resume", "sample")


class Job(ABC):
    """Slow work, which keeps its progress in its fields. ZeroGPU must be able to pickle them."""

    notices: tuple[str, ...] = ()  # what the library announced, such as its number of requests
    clock: str = ""  # its time so far, once that is long, with its latest notice
    problem: str = ""  # the error that ended it, in the page's words
    made_from: Mapping[int, Any] | None = None  # the boxes' values at its start, by their ids

    def timed(self, status: str) -> str:
        """Return a status with the job's clock, if that has started."""
        return f"{status}. {self.clock}" if self.clock else status

    @abstractmethod
    def run(self) -> None:
        """Do the work. It is called inside `stoppable`, so the library raises `Stopped` on Stop."""

    @abstractmethod
    def gpu_seconds(self) -> float:
        """Return a generous guess at the job's time on a GPU, or 0 if it runs no model."""


def follow(job: Job) -> Iterator[bool]:
    """Run the job, and yield at each heartbeat whether it is still waiting for its turn.

    Gradio can end a handler only where it yields. That closes this generator, which stops the job.
    """
    if not (is_zero_gpu() and job.gpu_seconds()):
        workers = _MODEL_WORKER if job.gpu_seconds() else _LIGHT_WORKERS
        yield from _heartbeats(job, workers, limits().job_seconds, lambda: False)
        return
    # The worker is another process, which goes on for as long as this folder is there.
    with TemporaryDirectory() as wanted, closing(on_gpu(job, wanted)) as reports:
        for fields, error in reports:
            vars(job).update(fields)
            if error:
                raise error
            yield False


def prepare_models(load: Callable[[], None]) -> None:
    """Call `load` on the jobs' thread, since two threads cannot import transformers at once."""

    def run() -> None:
        _PREPARING.set()
        try:
            load()
        finally:
            _PREPARING.clear()

    _MODEL_WORKER.submit(run)


def gpu_duration(job: Job, _wanted: str = "") -> int:
    """Return the seconds to ask ZeroGPU for. It passes the arguments of `on_gpu`."""
    return round(min(_GPU_LOADING_SECONDS + job.gpu_seconds(), _LONGEST_GPU_CALL))


def on_gpu(job: Job, wanted: str) -> Any:
    """Run a job while the folder `wanted` exists, and yield its fields and any error.

    The error is yielded and not raised, since ZeroGPU would drop its message.
    """

    def fields() -> dict[str, Any]:
        # Copied, since they are pickled on another thread while the job adds to them.
        state = dict(vars(job))
        return {k: v.copy() if isinstance(v, list | dict) else v for k, v in state.items()}

    seconds = gpu_duration(job) - _GPU_WIND_DOWN_SECONDS
    try:
        for _ in _heartbeats(
            job, ThreadPoolExecutor(1), seconds, lambda: not Path(wanted).exists()
        ):
            yield fields(), None
    except SummLabError as error:
        yield fields(), error


if is_zero_gpu():
    import spaces

    import_model_code()
    on_gpu = spaces.GPU(on_gpu, duration=gpu_duration)


def _heartbeats(
    job: Job, workers: ThreadPoolExecutor, seconds: float, abandoned: StopCheck
) -> Iterator[bool]:
    """Do what `follow` says on one of `workers`, for at most `seconds` or until `abandoned`."""
    started, stop = threading.Event(), threading.Event()

    @explained_memory()
    def run() -> None:
        deadline = time.monotonic() + seconds
        started.set()
        _RUNNING_JOB.set(job)
        announcements.addHandler(listener := _Listener(job))
        try:
            with stoppable(lambda: stop.is_set() or time.monotonic() > deadline or abandoned()):
                job.run()
        finally:
            announcements.removeHandler(listener)

    running = workers.submit(run)
    try:
        yield not started.wait(_HEARTBEAT_SECONDS)
        while not wait([running], _HEARTBEAT_SECONDS).done:
            yield not started.is_set()
        running.result()
        yield False
    except Stopped:
        raise Stopped(
            f"This instance ends a job after {seconds:.0f} s. What is done is kept."
        ) from None
    finally:
        stop.set()
        running.cancel()


class _Listener(logging.Handler):
    """Appends to a job's notices what the library announces while it runs that job."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job

    def emit(self, record: logging.LogRecord) -> None:
        if _RUNNING_JOB.get(None) is self.job:
            self.job.notices += (record.getMessage(),)


def runs_a_model(names: Sequence[str]) -> bool:
    """Say whether any of these summarizers runs on this machine's processors or its GPU."""
    refs = (resolve(name, "summarizer") for name in names)
    return any(ref.named_kind != "lead" and not ref.is_remote for ref in refs)


class JobEvents(NamedTuple):
    runs: list[Any]  # one for each trigger
    ends: list[Any]  # those that show a whole result

    @property
    def all(self) -> list[Any]:
        return [*self.runs, *self.ends]


def connect_job(
    triggers: Sequence[Callable[..., Any]],
    inputs: set[Any],
    outputs: Sequence[Any],
    *,
    start: Callable[[Mapping[Any, Any]], Any],
    progress: Callable[[Any, str], Mapping[Any, Any]],
    finish: Callable[[Any, bool], Mapping[Any, Any]],
    stop: Callable[..., Any] | None = None,
    trigger_mode: str = "once",
) -> JobEvents:
    """Make each of the `triggers` run a job.

    Args:
        start: Makes the job from the inputs' values, or returns None if there is nothing to do.
        progress: Returns the updates for a running job, given what it waits for, if anything.
        finish: Returns the last updates, given whether the job ended without an error or a stop.
        stop: The event that stops the job.
        trigger_mode: What Gradio does with a trigger that fires while the job runs.
    """
    running, finished = gr.State(), gr.State()

    def handle(values: Mapping[Any, Any]) -> Iterator[Any]:
        with shown_errors():
            if job := start(values):
                job.made_from = {box._id: v for box, v in values.items() if not box.stateful}
                yield {running: job}
                yield from _progress_updates(job, progress)
            yield {running: None, finished: job or None}

    def show_whole(job: Job | None) -> Any:
        with shown_errors():
            return finish(job, True) if job else gr.skip()

    def show_partial(job: Job | None) -> Any:
        return {**finish(job, False), running: None} if job else gr.skip()

    outputs = [*outputs, running]
    options = {**JOB_QUEUE, **QUICK_EVENT, "trigger_mode": trigger_mode}
    runs = [listen(handle, inputs, [*outputs, finished], **options) for listen in triggers]
    # The result has an event of its own. Gradio sends each update of a stream as a change to the
    # one before, so a busy browser can lose one, and it repeats the last over what was typed since.
    options["trigger_mode"] = "always_last"
    ends = [run.success(show_whole, finished, outputs, **options) for run in runs]
    for run in runs:
        run.failure(show_partial, running, outputs, **QUICK_EVENT)
    if stop:
        stop(None, cancels=runs, **QUICK_EVENT).then(show_partial, running, outputs, **QUICK_EVENT)
    return JobEvents(runs, ends)


def _progress_updates(job: Job, progress: Callable[[Any, str], Mapping[Any, Any]]) -> Iterator[Any]:
    """Run the job, and yield at each heartbeat the updates that show it, if they have changed."""
    shown, told, began = None, 0, time.monotonic()
    for waiting in _noting_problem(job):
        for notice in job.notices[told:]:
            gr.Info(html.escape(notice, quote=False))
            told += 1
        cause = WARMING if _PREPARING.is_set() else WAITING
        seconds = time.monotonic() - began
        job.clock = _clock(job, seconds) if seconds > _PATIENT_SECONDS else ""
        drawn = progress(job, cause if waiting else download_status())
        yield gr.skip() if drawn == shown else drawn
        shown = drawn


def _clock(job: Job, seconds: float) -> str:
    return " ".join([f"{seconds // 5 * 5:.0f} s so far.", *job.notices[-1:]])


def _noting_problem(job: Job) -> Iterator[bool]:
    """Follow the job, and keep the message of an error that ends it in `job.problem`."""
    try:
        yield from follow(job)
    except SummLabError as error:
        job.problem = in_page_words(error)
        raise


def in_page_words(error: Exception | str) -> str:
    """Return an error's message with each flag of the command replaced by the page's box."""

    def box(flag: re.Match[str]) -> str:
        if flag[1].endswith("-column") and flag[1] not in _BOXES:
            role = flag[1].removesuffix("-column").replace("text-pair", "second text")
            return f"the box “{role.capitalize()} column”"
        if flag[1] in _ONLY_IN_COMMAND:
            return f"the command's {flag[0]}"
        return _BOXES.get(flag[1], flag[0])

    return re.sub(r"(?<![\w'\"-])--([a-z]+(?:-[a-z]+)*)", box, str(error))


def download_status() -> str:
    """Return a line on the models that are being downloaded, or "" if none is."""
    size = 0
    for path in Path(constants.HF_HUB_CACHE).glob("models--*/blobs/*.incomplete"):
        with suppress(FileNotFoundError):  # it has just finished
            status = path.stat()
            size += status.st_size if time.time() - status.st_mtime < _STALLED_SECONDS else 0
    return f"Downloading the model, once only: {size / 1e6:,.0f} MB so far" if size else ""


@contextmanager
def shown_errors(as_html: bool = True) -> Iterator[None]:
    """Turn the library's errors into `gr.Error`, which the page or the API shows."""
    try:
        try:
            yield
        except OSError as error:  # without its path, which is the server's own business
            raise InputError(f"The server cannot use its files: {error.strerror}.") from error
    except SummLabError as error:
        # A toast renders tags, and the message may quote the user's text. The API shows no toast.
        message = html.escape(in_page_words(error), quote=False) if as_html else str(error)
        raise gr.Error(message, print_exception=False) from error
