"""Records what a release promises: its interface, and one small file of each stored format.

Run it in a checkout of the release: `python -m tests.release.record FOLDER`.
"""

import contextlib
import dataclasses
import inspect
import json
import os
import shutil
import sys
import zlib
from pathlib import Path

import transformers
import typer
from accelerate.state import AcceleratorState

import core
from demo import cli
from tests import tiny_models
from training import cli as training_cli

ATTACK = "--preset=paper --top-k=4 --max-queries=12 --masked-lm=bert --similarity-model=bert"
TRAIN = (
    "--model=writer --device=cpu --set=precision=fp32 --set=candidates=2 --set=batch_size=3 "
    "--set=lora_rank=2 --set=adapter_scales=[1]"
)
HEAD = "--model=bert --batch-size=8 --lora-rank=2 --epochs=2 --device=cpu"
# Each result file, with the command that writes it. All but the last row is kept, as by a kill.
RESULTS = {
    "lead.jsonl": "summarize articles.jsonl --model=lead-1",
    "lead.csv": "summarize articles.jsonl --model=lead-1",
    "lead.xlsx": "summarize articles.jsonl --model=lead-1",
    "writer.jsonl": "summarize articles.jsonl --model=writer --precision=fp32 --device=cpu",
    "scores.jsonl": "score finished/lead.jsonl --metrics=rouge,novelty,bias",
    "attacks.jsonl": f"attack reviews.jsonl --victim=victim --precision=fp32 --device=cpu {ATTACK}",
    "lead-attacks.jsonl": f"attack articles.jsonl --victim=lead-1 {ATTACK}",
    "verdicts.jsonl": "probe score probes.jsonl --model=victim",
}
RUNS = {
    "candidates": f"candidates articles.jsonl --out=candidates {TRAIN}",
    "run": f"train articles.jsonl --out=run --candidates=candidates {TRAIN}",
    "classifier": f"classifier reviews.jsonl --out=classifier {HEAD}",
    "absa": f"absa aspects.jsonl --out=absa {HEAD}",
    "study": "matrix study.toml --out=study --device=cpu",
}
WRITER = "--model=writer --precision=fp32 --device=cpu"
JUDGE = "def judge(pairs):\n    return [0.9 if len(claim) % 2 else 0.1 for _, claim in pairs]\n"
COMPARE = f"compare articles.jsonl --model=lead-1 {WRITER} --metrics=rouge,novelty"
# The judge of this comparison also chose the writer's sentences.
MENDED = (
    f"compare articles.jsonl --model=lead-1 {WRITER} --prefer-supported --checker=judge.py:judge "
    "--metrics=faithfulness --faithfulness-model=judge.py:judge"
)
STUDY = """train_rows = 4
validation_rows = 2
test_rows = 2
faithfulness_rows = 0
[datasets]
one = {train = "articles.jsonl"}
two = {train = "more.jsonl"}
[systems]
lead = {kind = "lead"}
extractor = {kind = "extractor", encoder = "bert"}
theirs = {kind = "pretrained", models = {one = "writer"}}
"""


def parameters(function):
    return [
        [p.name, p.kind.name, "required" if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def public_names():
    """The parameters of each function, constructor and method, and each class's attributes."""
    found = {}
    for name in core.__all__:
        thing = getattr(core, name)
        is_record = dataclasses.is_dataclass(thing)
        found[name] = parameters(thing) if is_record or inspect.isfunction(thing) else []
        if inspect.isclass(thing) and not issubclass(thing, Exception):
            for member, value in inspect.getmembers(thing):
                if not member.startswith("_"):
                    found[f"{name}.{member}"] = parameters(value) if callable(value) else []
    return found


def flags():
    """The default of each command's flags and, by position, of its arguments."""
    found = {}

    def walk(name, command):
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        found[name] = {
            # Another name for a required flag requires nothing new.
            flag: "required" if p.required and flag not in p.opts[1:] else str(p.default or "")
            for p in command.params
            for flag in ([str(arguments.index(p))] if p in arguments else p.opts + p.secondary_opts)
        }
        for word, inner in getattr(command, "commands", {}).items():
            walk(f"{name} {word}", inner)

    walk("summlab", typer.main.get_command(cli.command))
    walk("summlab-train", typer.main.get_command(training_cli.command))
    return found


def endpoints():
    from demo.page import build_page

    return {
        name: [[p["parameter_name"], p["parameter_default"]] for p in endpoint["parameters"]]
        for name, endpoint in build_page().get_api_info()["named_endpoints"].items()
    }


def write_rows(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_inputs():
    tiny_models.save_seq2seq("writer", "bart")
    tiny_models.save_bert("bert", transformers.AutoModelForMaskedLM)
    classifier = transformers.AutoModelForSequenceClassification
    tiny_models.save_bert("victim", classifier, ["positive", "negative"])
    write_rows("articles.jsonl", tiny_models.invented_rows(8))
    write_rows("more.jsonl", tiny_models.invented_rows(8, seed=1))
    nouns = ("film", "movie", "story", "tale", "town", "ferry")
    opinions = [(n, *pair) for n in nouns for pair in (("good", "positive"), ("bad", "negative"))]
    write_rows("reviews.jsonl", [{"text": f"a {o} {n}", "label": p} for n, o, p in opinions])
    aspects = [
        {"sentence": f"The {n} is {o}.", "term": n, "polarity": p, "opinion": o}
        for n, o, p in opinions
    ]
    write_rows("aspects.jsonl", aspects)
    Path("study.toml").write_text(STUDY)


def write_results():
    def run(command, line):
        command(line.split(), standalone_mode=False)
        AcceleratorState._reset_state(reset_partial_state=True)

    run(cli.command, "probe generate aspects.jsonl --limit=2 --out=probes.jsonl")
    Path("unfinished").mkdir()
    for name, line in RESULTS.items():
        run(cli.command, f"{line} --out=finished/{name}")
        journal = name if name.endswith(".jsonl") else f"{name}.partial.jsonl"
        lines = Path("finished", name).with_suffix(".jsonl").read_text().splitlines(keepends=True)
        Path("unfinished", journal).write_text("".join(lines[:-1]))
        Path("unfinished", f"{journal}.unfinished").touch()
    run(training_cli.command, f"{RUNS['run']} --set=stop_after=1")
    run(training_cli.command, f"{RUNS['study']} --train-on=one")
    for name in ("classifier", "absa"):
        train_one_epoch(lambda name=name: run(training_cli.command, RUNS[name]))


def write_comparisons():
    """A finished folder with a vote, one that was stopped, and the figures of two commands."""
    Path("judge.py").write_text(JUDGE)
    cli.command(f"{COMPARE} --out=comparison".split(), standalone_mode=False)
    cli.command(f"{MENDED} --out=mended".split(), standalone_mode=False)
    first = {name: rows[0] for name, rows in core.load_comparison("comparison").rows.items()}
    digests = {n: f"{zlib.crc32(ascii(r['prediction']).encode()):08x}" for n, r in first.items()}
    vote = {"format": 1, "id": str(first["writer"]["id"]), "summaries": digests, "winner": "writer"}
    write_rows("vote.jsonl", [{**vote, "time": "2026-01-01T00:00:00Z"}])
    core.load_comparison("comparison", votes="vote.jsonl")
    done = []
    with contextlib.suppress(core.Stopped):
        core.compare_systems(
            "articles.jsonl",
            "stopped",
            models=["lead-1", "writer"],
            metrics="rouge,novelty",
            precision="fp32",
            on_row=lambda row, _total: done.append(row),
            should_stop=lambda: len(done) >= 12,
        )
    figures = core.score_file("finished/lead.jsonl").to_dict()
    Path("figures.json").write_text(json.dumps(figures))


def train_one_epoch(train):
    """Interrupts a run just after its first checkpoint."""
    from unittest import mock

    from training.run_folder import RunFolder

    finish = RunFolder.finish_checkpoint

    def finish_and_stop(*arguments):
        finish(*arguments)
        raise KeyboardInterrupt

    with mock.patch.object(RunFolder, "finish_checkpoint", finish_and_stop):
        train()
    AcceleratorState._reset_state(reset_partial_state=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    (folder / "files").mkdir(parents=True)
    interface = {"names": public_names(), "flags": flags(), "endpoints": endpoints()}
    entries = (
        f"{json.dumps(f'{part} {name}')}: {json.dumps(value)}"
        for part, values in interface.items()
        for name, value in values.items()
    )
    (folder / "interface.json").write_text("{\n" + ",\n".join(entries) + "\n}\n")
    os.chdir(folder / "files")
    write_inputs()
    write_results()
    write_comparisons()
    for page in list(Path().rglob("*.html")):  # pages are large, and are never opened again
        page.unlink()
    # Relative paths let the folder move.
    for config in (*Path().rglob("*_config.json"), *Path("study").rglob("*.json*")):
        config.write_text(config.read_text().replace(f"{Path.cwd()}/", ""))
    shutil.make_archive(str(folder / "files"), "xztar", owner="root", group="root")
    shutil.rmtree(folder / "files")
