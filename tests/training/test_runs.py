import gc
import json
import resource
import subprocess
import sys
from pathlib import Path

import pandas as pd
import peft
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import core
from core.data.journal import read_journal
from core.faithfulness.checker import FaithfulnessChecker
from core.models.seq2seq import model as engine
from tests.processes import run_together
from tests.tiny_models import SENTENCES, invented_rows
from training.cli import main
from training.summarizer import support, trainer, validation
from training.summarizer.candidates import read_candidates
from training.summarizer.examples import without_boilerplate

SETTINGS = {
    "precision": "fp32",
    "candidates": 4,
    "batch_size": 3,
    "learning_rate": 0.01,
    "warmup_steps": 1,
    "checkpoint_every": 1,
    "dropout": 0.1,
    "adapter_scales": [1],
}


@pytest.fixture
def arguments(tiny, tmp_path):
    """Eight rows: one for validation, and three steps of 3, 3 and 1."""
    data = tmp_path / "rows.csv"
    table = pd.DataFrame(invented_rows(8))
    table.rename(columns={"document": "article", "summary": "highlights"}).to_csv(data, index=False)

    def build(out, command="train", kind="bart", **settings):
        overrides = [f"--set={key}={value}" for key, value in (SETTINGS | settings).items()]
        return [
            command,
            data,
            "--model",
            tiny[kind],
            "--out",
            tmp_path / out,
            "--device=cpu",
            *overrides,
        ]

    return build


def weights(folder, name="adapter_model"):
    tensors = load_file(folder / f"{name}.safetensors")
    return torch.cat([tensors[key].flatten() for key in sorted(tensors)])


@pytest.mark.parametrize(
    ("kind", "rank", "precision"),
    [("bart", 4, "bf16"), ("bart", 0, "fp32"), ("pegasus", 0, "bf16"), ("bart", 4, "auto")],
)
def test_one_command_goes_from_a_csv_to_a_model(run, arguments, tmp_path, kind, rank, precision):
    done = run(
        main,
        *arguments(
            "run", kind=kind, lora_rank=rank, train_encoder=precision != "auto", precision=precision
        ),
    )
    assert done.status == 0
    out = tmp_path / "run"
    assert {"reference", "fine", "coarse", "margin"} < read_journal(out / "log.jsonl")[2].keys()
    assert "Coarse loss" in (out / "curves.html").read_text()
    assert [row["step"] for row in read_journal(out / "validation.jsonl")] == [0, 3]
    assert core.load_summarizer(out).summarize(SENTENCES[0]).reading == "whole"

    folder = out / "checkpoint-3"
    loader = peft.AutoPeftModelForSeq2SeqLM if rank else AutoModelForSeq2SeqLM
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokens = loader.from_pretrained(folder).generate(**tokenizer(SENTENCES[0], return_tensors="pt"))
    ours = core.load_summarizer(folder, precision="fp32").model
    source = ours.source(ours.encode(SENTENCES[0]))
    assert ours.search([source], [ours.rules])[0][0].tokens == tokens[0].tolist()


def test_training_lowers_the_loss(run, arguments, tmp_path):
    run(main, *arguments("run", epochs=8, batch_size=7, dropout=0, checkpoint_every=8))
    first, *_, last = read_journal(tmp_path / "run" / "log.jsonl")
    assert last["total"] < 0.9 * first["total"]


@pytest.mark.parametrize(("rank", "name"), [(4, "adapter_model"), (0, "model")])
def test_a_resumed_run_ends_exactly_as_an_unbroken_one(
    run, arguments, tmp_path, monkeypatch, rank, name
):
    settings = {"lora_rank": rank, "epochs": 2, "adapter_scales": [0.5], "validate_every": 2}
    run(main, *arguments("whole", **settings))
    save, calls = trainer.Seq2SeqModel.save, iter(range(99))

    def die_in_the_third_checkpoint(self, folder):
        save(self, folder)
        if next(calls) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer.Seq2SeqModel, "save", die_in_the_third_checkpoint)
    assert run(main, *arguments("broken", **settings)).status == 130
    assert "Resuming after step 2 of 6" in run(main, *arguments("broken", **settings)).err

    whole, broken = tmp_path / "whole", tmp_path / "broken"
    assert torch.equal(
        weights(whole / "checkpoint-6", name), weights(broken / "checkpoint-6", name)
    )
    assert read_journal(whole / "log.jsonl") == read_journal(broken / "log.jsonl")
    refused = run(main, *arguments("broken", **settings, learning_rate=0.5))
    assert (refused.status, "learning_rate 0.01, not 0.5" in refused.err) == (2, True)


def test_two_processes_make_the_update_of_one(run, arguments, tmp_path):
    run(main, *arguments("one"))
    run_together(Path(trainer.__file__).parents[1] / "run.py", *arguments("two"), cwd=tmp_path)

    one, two = tmp_path / "one", tmp_path / "two"
    assert [len(read_journal(two / "candidates" / f"shard-{r}.jsonl")) for r in "01"] == [4, 3]
    assert read_candidates(two / "candidates") == read_candidates(one / "candidates")
    for alone, together in zip(*(read_journal(f / "log.jsonl") for f in (one, two)), strict=True):
        assert together == pytest.approx(alone, rel=1e-4)
    assert torch.allclose(weights(one / "checkpoint-3"), weights(two / "checkpoint-3"), atol=1e-4)


def test_candidates_resume_and_refuse_other_settings(run, arguments, tmp_path):
    assert "(3 new)" in run(main, *arguments("cache", "candidates"), "--limit", 3).err
    with (tmp_path / "cache" / "shard-0.jsonl").open("a") as shard:
        shard.write('{"id": "r3", "ke')
    assert "8 documents (5 new)" in run(main, *arguments("cache", "candidates")).err
    assert "(0 new)" in run(main, *arguments("run"), "--candidates", tmp_path / "cache").err
    refused = run(main, *arguments("cache", "candidates", rank_by="rouge2"))
    assert (refused.status, "rank_by rouge1, not rouge2" in refused.err) == (2, True)


def test_short_summaries_are_no_collapse_where_the_references_are_short():
    start = validation.describe(["a b c d e f g h i j"], ["a b c"])
    now = validation.describe(["x y z"], ["a b c"])
    assert validation.collapse(now, start) is None
    many = validation.describe([f"x y {n}" for n in range(30)], ["a b c"] * 30)
    assert "ROUGE has fallen" in validation.collapse(many, start)


@pytest.mark.parametrize(
    ("written", "best_step"), [(["half", "all", "none"], 2), (["half", "none", "none"], 0)]
)
def test_a_collapse_is_called_out_and_never_saved_as_best(
    run, arguments, tmp_path, monkeypatch, written, best_step
):
    texts = iter({"half": "a b", "all": "a b c d", "none": "."}[kind] for kind in written)
    saved = []

    def validate(folder, *_):
        saved.append(weights(folder))
        return validation.describe([next(texts)], ["a b c d"])

    monkeypatch.setattr(validation, "validate", validate)
    done = run(main, *arguments("run", validate_every=2))
    assert "collapsing: its summaries have shrunk" in done.err
    assert ("No step beat step 0" in done.err) == (best_step == 0)
    assert torch.equal(weights(tmp_path / "run" / "best"), saved[best_step // 2])
    history = json.loads((tmp_path / "run" / "checkpoint-3" / "history.json").read_text())
    assert history["best_step"] == best_step


def test_validation_chooses_the_adapters_scale(run, arguments, tmp_path, monkeypatch):
    def validate(folder, *_):
        alpha = json.loads((folder / "adapter_config.json").read_text())["lora_alpha"]
        return validation.describe(["a b" if alpha == 8 else "a"], ["a b"])

    monkeypatch.setattr(validation, "validate", validate)
    done = run(main, *arguments("run", adapter_scales=[1, 0.5, 0.25], stop_after=2))
    assert "from step 2" in done.err
    assert peft.LoraConfig.from_pretrained(tmp_path / "run" / "best").lora_alpha == 8
    assert len(read_journal(tmp_path / "run" / "log.jsonl")) == 2


def test_running_out_of_memory_names_the_setting(run, arguments, monkeypatch):
    monkeypatch.setattr(
        trainer.SummarizerLearner, "backward", lambda *_: torch.empty(2**60, dtype=torch.uint8)
    )
    done = run(main, *arguments("run"))
    assert (done.status, "--set candidate_batch_size=2" in done.err) == (2, True)


def test_a_batch_that_does_not_fit_is_halved_and_gives_the_same_run(
    run, arguments, tmp_path, monkeypatch
):
    def commands(name):
        yield arguments(f"{name}-candidates", "candidates")
        yield *arguments(name, batch_size=7, epochs=2), "--variant=likelihood"

    def cramped(work, sizes, index):
        def within_memory(*given):
            sizes.append(len(given[index]))
            if sizes[-1] > 3 or len(sizes) == 3:  # the second time, after some work is done
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB.")
            return work(*given)

        return within_memory

    assert [run(main, *command).status for command in commands("roomy")] == [0, 0]
    passes, searches = [], []
    monkeypatch.setattr(trainer.SummarizerLearner, "forecast_seconds", lambda _: 0)
    monkeypatch.setattr(trainer, "batch_losses", cramped(trainer.batch_losses, passes, 2))
    monkeypatch.setattr(engine, "search", cramped(engine.search, searches, 1))
    assert [run(main, *command).status for command in commands("tight")] == [0, 0]
    assert (passes[:5], searches[:5]) == ([7, 3, 4, 1, 1], [4, 2, 2, 1, 1])
    roomy, tight = tmp_path / "roomy", tmp_path / "tight"
    for ours, theirs in zip(*(read_journal(f / "log.jsonl") for f in (roomy, tight)), strict=True):
        assert ours == pytest.approx(theirs, rel=1e-4)
    assert read_candidates(Path(f"{roomy}-candidates")) == read_candidates(
        Path(f"{tight}-candidates")
    )


def test_pegasus_keeps_its_sines_even_in_a_run_that_once_trained_them(
    run, arguments, tiny, tmp_path
):
    run(main, *arguments("run", kind="pegasus", lora_rank=0, train_encoder=True, stop_after=1))
    start = AutoModelForSeq2SeqLM.from_pretrained(tiny["pegasus"])
    # Older checkpoints hold moments for every parameter, the positions too.
    path = tmp_path / "run" / "checkpoint-1" / "optimizer.safetensors"
    moments = {}
    for number, weight in enumerate(start.parameters()):
        moments[f"{number}.step"] = torch.tensor(1.0)
        moments |= {f"{number}.{key}": torch.ones_like(weight) for key in ("exp_avg", "exp_avg_sq")}
    save_file(moments, path)
    assert run(main, *arguments("run", kind="pegasus", lora_rank=0, train_encoder=True)).status == 0
    trained = load_file(tmp_path / "run" / "checkpoint-3" / "model.safetensors")
    same = [k for k, w in start.named_parameters() if torch.equal(w, trained[k])]
    assert same == [f"model.{side}.embed_positions.weight" for side in ("encoder", "decoder")]


def test_wrong_columns_and_models_are_explained(run, arguments):
    assert (
        "'id', 'article', 'highlights'" in run(main, *arguments("run"), "--document-column=x").err
    )
    assert "set lora_rank" in run(main, *arguments("run", kind="t5", lora_rank=0)).err


def test_two_hundred_steps_hold_no_more_tensors_than_ten(run, arguments, monkeypatch):
    held, steps, update = {}, iter(range(1, 999)), trainer.SummarizerLearner.backward

    def measured(*given):
        if (step := next(steps)) in (10, 200):
            gc.collect()
            tensors = [value for value in gc.get_objects() if issubclass(type(value), torch.Tensor)]
            held[step] = len(tensors), sum(tensor.numel() for tensor in tensors)
        return update(*given)

    monkeypatch.setattr(trainer.SummarizerLearner, "backward", measured)
    settings = {"candidates": 16, "batch_size": 1, "epochs": 29, "checkpoint_every": 100}
    assert run(main, *arguments("run", **settings)).status == 0
    assert held[200] == held[10]


def test_a_full_disk_gets_one_line_and_the_run_goes_on_afterwards(run, arguments, tmp_path):
    room = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, room[1]))
    try:
        full = run(main, *arguments("run", fine_weight=0, coarse_weight=0))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, room)
    assert (full.status, full.err.count("\n")) == (2, 1)
    assert not any((tmp_path / "run").glob("[bc]*"))
    assert run(main, *arguments("run", fine_weight=0, coarse_weight=0)).status == 0


def test_an_adapter_saved_at_part_strength_trains_on_from_that_strength(run, arguments, tmp_path):
    run(main, *arguments("first", adapter_scales=[0.25]))
    start = tmp_path / "first" / "checkpoint-3"
    assert run(main, *arguments("second", learning_rate=0), "--model", start).status == 0
    first, second = (
        core.load_summarizer(folder, precision="fp32").model.log_probs([5, 6], [[7, 8]])[0]
        for folder in (start, tmp_path / "second")
    )
    assert torch.allclose(first, second, atol=1e-5)


def test_little_data_gets_advice_and_a_forecast_before_the_work(run, arguments):
    before, _, after = run(main, *arguments("run")).err.partition("Candidates for")
    assert "So few rows" in before and "takes roughly" in before and "[too few rows]" in after


@pytest.mark.parametrize("command", ["train", "classifier", "absa"])
def test_a_wrong_column_is_named_without_waiting_for_torch(write_rows, tmp_path, command):
    code = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules))"
    arguments = [command, write_rows([{"a": 1}]), "--out", tmp_path]
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; import training.cli as c; c.main()", *arguments],
        capture_output=True, text=True,
    )  # fmt: skip
    assert (done.stdout, "Its columns are: 'a'" in done.stderr) == ("False\n", True)


def test_support_first_reorders_candidates_and_validation_counts_it(
    run, arguments, tmp_path, monkeypatch
):
    (judge := tmp_path / "judge.py").write_text(
        "def odd(pairs): return [len(claim) % 2 for _, claim in pairs]"
    )
    seen, tokenize = [], trainer.SummarizerLearner._tokenize

    def spy(self, index, epoch, positives):
        seen.append(positives)
        return tokenize(self, index, epoch, positives)

    def load_checker(model, device, precision="auto"):
        precisions.add(precision)
        return FaithfulnessChecker(model, device, precision)

    precisions = set()
    monkeypatch.setattr(trainer.SummarizerLearner, "_tokenize", spy)
    for module in (support, validation):
        monkeypatch.setattr(module, "FaithfulnessChecker", load_checker)
    done = run(main, *arguments("run", checker=f"{judge}:odd"), "--variant=supported")
    assert precisions == {"fp32"}
    assert done.status == 0 and "% supported" in done.err
    assert "Checking the candidates comes on top" in done.err
    stored = read_candidates(tmp_path / "run" / "candidates")
    (folder,) = (tmp_path / "run" / "candidates").glob("support-*")
    wanted = [
        [c.text for passed in (True, False) for c, supported in pairs if supported == passed]
        for row in read_journal(folder / "shard-0.jsonl")
        if (pairs := list(zip(stored[row["key"]], row["supported"], strict=True)))
    ]
    assert sorted([c.text for c in positives] for positives in seen[1:]) == sorted(wanted)
    assert sorted(wanted) != sorted([c.text for c in candidates] for candidates in stored.values())
    assert "has clean_references True" in run(main, *arguments("run")).err
    assert validation.describe(["a b", "a b"], ["a b"] * 2, [True, False])["row_scores"] == [100, 0]


@pytest.mark.parametrize(
    ("reference", "cleaned"),
    [
        ("NEW: Ana won .\nREAD: Ana's diary .\nBo lost .", "Ana won .\nBo lost ."),
        ("Ana won. Click here for more on Ana.", "Ana won."),
        ("CDC: Cases rose .\nVideo shows a bear .", "CDC: Cases rose .\nVideo shows a bear ."),
        ("CLICK HERE for news", "CLICK HERE for news"),
    ],
)
def test_boilerplate_leaves_references(reference, cleaned):
    assert without_boilerplate(reference) == cleaned
