"""An endpoint a tab, for `gradio_client`. They run the tabs' own jobs, under the same limits."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

import core
from core.probe.files import probe_rows
from core.text.cleaning import require_text
from core.text.labels import parse_labels
from demo import hosting
from demo.attack.jobs import Search
from demo.hosting import check_length
from demo.jobs import JOB_QUEUE, Job, follow, shown_errors
from demo.probe.jobs import Probing
from demo.summarize.jobs import Comparison, Request

Answer = dict[str, Any]


def add_endpoints() -> None:
    for endpoint in (summarize, attack, probe):
        gr.api(endpoint, api_name=endpoint.__name__, **JOB_QUEUE)
    gr.api(matrix, api_name="matrix")


def summarize(
    document: str,
    model: str = "simmcs",
    reference: str = "",
    faithfulness: bool = True,
    prompt: str = "",
) -> Iterator[Answer]:
    """Summarize a document, and score the summary."""
    with shown_errors(as_html=False):
        _check_texts(document=document, model=model, reference=reference, prompt=prompt)
        checker = core.ScoreOptions.faithfulness_model if faithfulness else ""
        request = Request(hosting.SUMMARIZERS.allowed([model]), checker=checker, prompts=prompt)
        job = Comparison(request, require_text(document, "document"), reference.strip())
        yield from _waiting(job)
        if problem := job.cards[0].error or job.cards[0].unchecked:
            raise core.ModelError(problem)
        yield job.rows()[0]


def attack(
    text: str,
    victim: str = "sentiment",
    preset: str = "guarded",
    label: str = "",
    text_pair: str = "",
    max_queries: int = 0,
    labels: str = "",
    prompt: str = "",
) -> Iterator[Answer]:
    """Change a few words until a classifier or a summarizer changes its answer."""
    with shown_errors(as_html=False):
        _check_texts(text=text, victim=victim, preset=preset, label=label, text_pair=text_pair)
        _check_texts(labels=labels, prompt=prompt)
        about = {"labels": parse_labels(labels), "prompt": prompt}
        options = core.AttackOptions(preset=preset, max_queries=max_queries or None)
        (name,) = hosting.VICTIMS.allowed([require_text(victim, "victim")])
        job = Search(name, options, require_text(text), text_pair, label, "", about)
        yield from _waiting(job)
        yield job.row()


def probe(
    sentence: str, term: str = "", model: str = "robust", seed: int = 0, prompt: str = ""
) -> Iterator[Answer]:
    """Probe one aspect of a sentence, the first unless `term` names it, and ask a model."""
    with shown_errors(as_html=False):
        _check_texts(sentence=sentence, term=term, model=model, prompt=prompt)
        names = hosting.ASPECT_MODELS.allowed([require_text(model, "model")])
        job = Probing(
            names, core.ProbeOptions(seed=seed), sentence, term.strip() or None, prompts=prompt
        )
        yield from _waiting(job)
        if isinstance(verdicts := next(iter(job.verdicts.values())), str):
            raise core.ModelError(verdicts)
        pairs = zip(probe_rows("1", job.probes, "tagger"), verdicts, strict=True)
        rows = [{**row, "prediction": verdict} for row, verdict in pairs]
        yield {"probes": rows, "passes": all(r["prediction"] == r["polarity"] for r in rows)}


def matrix(system: str = "", measure: str = "rouge1") -> Answer:
    """The shipped cross-dataset results by one measure, for one system or for all."""
    with shown_errors(as_html=False):
        _check_texts(system=system, measure=measure)
        study = core.load_study()
        chosen = [system] if system else study.systems
        systems = {name: {measure: study.matrix(name, measure).to_dict()} for name in chosen}
        return {"datasets": list(study.datasets), "systems": systems, "notes": list(study.notes)}


def _check_texts(**texts: object) -> None:
    """Gradio passes on whatever JSON a client sends."""
    for name, text in texts.items():
        if not isinstance(text, str):
            raise core.InputError(f"{name} must be a string.")
        check_length(text)


def _waiting(job: Job) -> Iterator[Answer]:
    return ({"status": "running"} for _ in follow(job))
