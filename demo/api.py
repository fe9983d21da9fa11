"""Each tab's endpoint for `gradio_client`, which runs the tab's job under the same limits."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

import core
from core.probe.files import probe_rows
from core.summarize.loading import DEFAULT_MODEL
from core.text.cleaning import require_text
from core.text.labels import parse_labels
from demo import hosting
from demo.attack.jobs import SingleAttack
from demo.hosting import check_length
from demo.jobs import JOB_QUEUE, Job, follow, shown_errors
from demo.probe.jobs import Probing
from demo.summarize.jobs import Request, SideBySide

Answer = dict[str, Any]


def add_endpoints() -> None:
    for endpoint in (summarize, attack, probe):
        gr.api(endpoint, api_name=endpoint.__name__, **JOB_QUEUE)
    gr.api(matrix, api_name="matrix")


def summarize(
    document: str,
    model: str = DEFAULT_MODEL,
    reference: str = "",
    faithfulness: bool = True,
    prompt: str = "",
) -> Iterator[Answer]:
    """Summarize a document, and score the summary.

    Args:
        document: The text to summarize.
        model: A name from the Summarize tab's menu, such as auto, bart or lead.
        reference: A summary that you trust, for ROUGE. It may be empty.
        faithfulness: Whether to check each sentence against the document.
        prompt: The instruction for a chat model, in which {document} stands for the text.

    Returns:
        The summary as `prediction`, with its scores, notes and signature.
    """
    with shown_errors(as_html=False):
        _check_texts(document=document, model=model, reference=reference, prompt=prompt)
        checker = core.ScoreOptions.faithfulness_model if faithfulness else ""
        request = Request(hosting.SUMMARIZERS.allowed([model]), checker=checker, prompts=prompt)
        job = SideBySide(request, require_text(document, "document"), reference.strip())
        yield from _waiting(job)
        row = job.cards[0].row or {}
        if "error" in row or (faithfulness and row["prediction"] and "faithfulness" not in row):
            raise core.ModelError(row.get("error") or row["notes"][-1])
        # As in `summlab summarize`, only a chat model's or an endpoint's row has its time.
        yield {name: value for name, value in row.items() if name != "seconds" or "requests" in row}


def attack(
    text: str,
    victim: str = "sentiment",
    preset: str = core.AttackOptions.preset,
    label: str = "",
    text_pair: str = "",
    max_queries: int = 0,
    labels: str = "",
    prompt: str = "",
    task: str = "auto",
) -> Iterator[Answer]:
    """Change a few words until a classifier or a summarizer changes its answer.

    Args:
        text: The text to change. In a pair, it is the premise.
        victim: A name from the Attack tab's menu, such as sentiment, topic or inference.
        preset: everyday makes typos and other small changes, guarded takes only fitting synonyms,
            and paper is BERT-Attack as published. Also typos, textfooler, genetic and random.
        label: The text's true class. If it is empty, the victim's own answer is taken.
        text_pair: The hypothesis, for a victim that reads pairs.
        max_queries: The most texts to ask the victim about. 0 sets no limit.
        labels: The classes of a victim that names none, with commas between them.
        prompt: The instruction for a chat model.
        task: classify or summarize, for a victim that could do both.

    Returns:
        The `status`, the changed text as `adversarial`, its edits and the victim's answers.
    """
    with shown_errors(as_html=False):
        _check_texts(text=text, victim=victim, preset=preset, label=label, text_pair=text_pair)
        _check_texts(labels=labels, prompt=prompt, task=task)
        about = {"labels": parse_labels(labels), "prompt": prompt, "task": task}
        options = core.AttackOptions(preset=preset, max_queries=max_queries or None)
        (name,) = hosting.VICTIMS.allowed([require_text(victim, "victim")])
        job = SingleAttack(name, options, require_text(text), text_pair, label, "", about)
        yield from _waiting(job)
        yield job.row()


def probe(
    sentence: str, term: str = "", model: str = "robust", seed: int = 0, prompt: str = ""
) -> Iterator[Answer]:
    """Change the opinions in a review's sentence, and see whether a model follows its target.

    Args:
        sentence: One sentence of a review.
        term: The aspect to ask about. If it is empty, the first one found is taken.
        model: A name from the Probe tab's menu, such as robust or plain.
        seed: Chooses among equally good probes.
        prompt: The instruction for a chat model.

    Returns:
        The `probes` with the model's prediction for each, and whether it `passes` them all.
    """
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
    """Return the shipped cross-dataset results by one measure, for one system or for all.

    Args:
        system: A system from the Cross-dataset tab. If it is empty, all are given.
        measure: Such as rouge1, rouge2 or novelty.

    Returns:
        For each system, its cells by training set and test set, its stiffness and its stableness.
    """
    with shown_errors(as_html=False):
        _check_texts(system=system, measure=measure)
        study = core.load_study()
        chosen = [system] if system else study.systems
        systems = {name: {measure: study.matrix(name, measure).to_dict()} for name in chosen}
        return {"datasets": list(study.datasets), "systems": systems, "notes": list(study.notes)}


def _check_texts(**texts: object) -> None:
    """Refuse a value that is not a string or is too long. Gradio passes on any JSON."""
    for name, text in texts.items():
        if not isinstance(text, str):
            raise core.InputError(f"{name} must be a string.")
        check_length(text)


def _waiting(job: Job) -> Iterator[Answer]:
    """Run the job, and yield a status at each of its heartbeats."""
    return ({"status": "running"} for _ in follow(job))
