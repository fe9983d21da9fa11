import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import core
import summlab

ROOT = Path(__file__).parents[1]
PACKAGES = ("assets", "core", "demo", "training")


def test_every_public_name_resolves():
    assert all(getattr(core, name).__name__ == name for name in core.__all__)


def test_the_wheel_is_whole_and_runs_from_any_folder(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for package in PACKAGES:
        shutil.copytree(
            ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    expected = {p.relative_to(source).as_posix() for p in source.rglob("*") if p.is_file()}
    for name in ("pyproject.toml", "requirements.txt", "README.md", "LICENSE", "summlab.py"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "-q"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *offline, "-w", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert expected <= set(zipfile.ZipFile(wheel).namelist())
    subprocess.run([*pip, "install", *offline, "--target", site, wheel], check=True)

    def run(*command, **settings):
        environment = os.environ | {"PYTHONPATH": str(site), **settings}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, text=True, capture_output=True
        )

    (tmp_path / "a.txt").write_text("One. Two. Three. Four.")
    assert str(site) in run(sys.executable, "-c", "import assets; print(assets.__file__)").stdout
    assert (
        '"One. Two. Three."'
        in run(site / "bin/summlab", "summarize", "a.txt", "--model=lead").stdout
    )
    assert (
        "no reference column"
        in run(site / "bin/summlab-train", "candidates", "a.txt", "--out=c").stderr
    )

    (home := tmp_path / "home").mkdir()
    bare = {"HOME": str(home), "HF_HOME": str(home), "HF_HUB_OFFLINE": "1"}
    (tmp_path / "b.csv").write_text(
        "sentence,term,polarity,opinion\nThe battery life is good.,battery life,positive,good\n"
    )
    rules_alone = ["--no-check", "--domain=laptop"]
    probes = run(site / "bin/summlab", "probe", "generate", "b.csv", *rules_alone, **bare).stdout
    assert "The battery life is bad." in probes

    (tmp_path / "c.csv").write_text(
        "prediction,reference\na cat,a dog\nit ran,it ran off\nno,yes\n"
    )
    first, second = (
        run(site / "bin/summlab", "score", "c.csv", "--json", PYTHONHASHSEED=seed, **bare).stdout
        for seed in "12"
    )
    assert "rouge1" in first and first == second
    assert not any(home.iterdir())


@pytest.mark.real_model
def test_the_manuals_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    assert names["gain"].means["rouge1"].n == 1
    assert names["scores"].means["rouge1"].n == 2


def test_summlab_has_the_same_names():
    assert summlab.__all__ == core.__all__ and summlab.load_summarizer is core.load_summarizer


def test_a_users_own_core_package_is_named_in_one_sentence(tmp_path):
    (tmp_path / "core").mkdir()
    (tmp_path / "core" / "__init__.py").touch()
    done = subprocess.run(
        [sys.executable, "-m", "summlab", "--version"],
        cwd=tmp_path, text=True, capture_output=True,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
    )  # fmt: skip
    assert (done.stderr.count("\n"), "hides SummLab's package" in done.stderr) == (1, True)


def test_public_functions_and_classes_have_docstrings():
    assert [name for name in core.__all__ if not getattr(core, name).__doc__] == []
