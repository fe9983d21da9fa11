"""The app in private, and in public as a Space on ZeroGPU, behind a proxy under a path."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import gradio as gr
import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from huggingface_hub import HfApi
from huggingface_hub.utils import filter_repo_objects
from packaging.requirements import Requirement
from playwright.sync_api import expect

import core
from benchmarks.serving import running_app
from core.console import run_command
from core.faithfulness.trained import MULTILINGUAL_MODEL
from core.models.names import SHIPPED, SHIPPED_FOLDER, resolve
from demo import hosting, publish
from demo.attack.tab import AttackControls
from demo.hosting import is_public
from demo.previews import UploadedFile
from tests.demo.browsing import downloaded_csv, needs_browser, press
from tests.mock_servers import MockScheduler, PathProxy
from tests.tiny_models import SENTENCES

ROOT = Path(__file__).parents[2]


# Run at the app's start. The real `spaces` package does all else, but there is no GPU to wake.
WITHOUT_A_GPU = """
import os, sys, torch

if not torch.version.cuda:  # it takes torch for a build with CUDA
    torch.version.cuda, torch._C._cuda_init, torch.cuda._is_in_bad_fork = "13.0", None, bool

def note_import(event, details):
    if event == "import":
        with open(os.environ["WORKER_IMPORTS"], "a") as file:
            print(details[0], file=file)

def forked():
    if hasattr(gpu := sys.modules.get("spaces.zero.torch"), "move"):
        gpu.init = gpu.move = lambda *_, **__: None
        note_import("import", ["nothing yet"])
        sys.addaudithook(note_import)

os.register_at_fork(after_in_child=forked)
"""


@pytest.fixture(scope="module")
def space(tiny, tmp_path_factory):
    home = tmp_path_factory.mktemp("space")
    (home / "sitecustomize.py").write_text(WITHOUT_A_GPU)
    with MockScheduler() as scheduler, PathProxy("/tools/summlab") as proxy:
        settings = {
            **{"SYSTEM": "spaces", "SPACE_ID": "owner/name", "SPACES_ZERO_GPU": "true"},
            **{"SPACES_ZERO_DEVICE_API_URL": scheduler.url, "GRADIO_ROOT_PATH": proxy.prefix},
            **{"HOME": str(home), "HF_HOME": str(home), "HF_HUB_OFFLINE": "1"},
            "CUDA_VISIBLE_DEVICES": "",
            **{"SUMMLAB_SUMMARIZERS": tiny["bart"], "WORKER_IMPORTS": str(home / "imports")},
            "PYTHONPATH": os.pathsep.join(filter(None, [str(home), os.environ.get("PYTHONPATH")])),
        }
        with running_app(**settings) as (direct, _):
            proxy.port = int(direct.rpartition(":")[2])
            yield SimpleNamespace(
                address=f"{proxy.url}{proxy.prefix}/",
                direct=direct,
                scheduler=scheduler,
                worker_imports=home / "imports",
            )


@pytest.fixture(scope="module")
def public(space):
    return Client(space.address, verbose=False)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, False),
        ({"GRADIO_SERVER_NAME": "localhost"}, False),
        ({"GRADIO_SERVER_NAME": "0.0.0.0"}, True),
        ({"GRADIO_SHARE": "True"}, True),
        ({"SPACE_ID": "a/b"}, True),
        ({"GRADIO_SERVER_NAME": "0.0.0.0", "SUMMLAB_PUBLIC": "0"}, False),
    ],
)
def test_an_instance_that_others_can_reach_is_public(settings, expected):
    with mock.patch.dict("os.environ", settings, clear=True):
        assert is_public() == expected
        assert hosting.VICTIMS.dropdown()["allow_custom_value"] != expected


def test_a_visitor_names_only_a_listed_writer(monkeypatch):
    with gr.Blocks():
        controls = AttackControls("A film.")
    values = {box: box.value for box in controls.settings}
    monkeypatch.setenv("SUMMLAB_PUBLIC", "1")
    monkeypatch.setenv("SUMMLAB_WRITERS", "owner/listed")
    assert controls.options(values) == core.AttackOptions()
    assert controls.options(values | {controls.writer: "owner/listed"}).writer == "owner/listed"
    for name in ("someone/other", "openai:m", "writer.py:write"):
        with pytest.raises(core.InputError, match="offers only"):
            controls.options(values | {controls.writer: name})


def test_there_is_one_documented_endpoint_a_tab(public):
    endpoints = public.view_api(return_format="dict", print_info=False)["named_endpoints"]
    assert set(endpoints) == {"/summarize", "/attack", "/probe", "/matrix"}
    assert all(f"`{name}`" in (ROOT / "docs/hosting.md").read_text() for name in endpoints)
    assert public.predict("lead", api_name="/matrix")["systems"]["lead"]["rouge1"]["stiffness"] > 0


def test_visitors_get_only_the_listed_models(public, tiny, berts):
    summarize = partial(public.predict, SENTENCES[0], faithfulness=False, api_name="/summarize")
    assert summarize(model=tiny["bart"])["model"] == tiny["bart"]
    refused = [
        partial(summarize, model=tiny["t5"]),
        partial(public.predict, "A film.", victim=berts["victim"], api_name="/attack"),
        partial(public.predict, "Good soup.", model=berts["victim"], api_name="/probe"),
    ]
    for request in refused:
        with pytest.raises(AppError, match="offers only"):
            request()


@pytest.mark.parametrize(
    ("document", "message"),
    [("a" * 200_001, "takes 200,000 characters"), (None, "must be a string"), (" ", "is empty")],
    ids=["long", "null", "blank"],
)
def test_the_server_refuses_bad_text_itself(public, document, message):
    with pytest.raises(AppError, match=message):
        public.predict(document, "lead", api_name="/summarize")


def test_only_a_job_that_runs_a_model_asks_for_the_gpu(public, space, tiny):
    summarize = partial(public.predict, SENTENCES[0], faithfulness=False, api_name="/summarize")
    before = len(space.scheduler.asked)
    assert summarize(model="lead")["prediction"] == SENTENCES[0]
    assert public.predict("lead", api_name="/matrix") and len(space.scheduler.asked) == before
    ours = core.load_summarizer(tiny["bart"]).summarize(SENTENCES[0]).text
    assert summarize(model=tiny["bart"])["prediction"] == ours
    assert len(space.scheduler.asked) == before + 1 and "/startup-report" in space.scheduler.paths


def test_a_worker_finds_the_models_code_imported(public, space, tiny):
    public.predict(SENTENCES[0], tiny["bart"], faithfulness=False, api_name="/summarize")
    imported = space.worker_imports.read_text().split() if space.worker_imports.exists() else []
    slow = ("core.", "peft", "torch._dynamo", "transformers.modeling_", "transformers.generation")
    assert [name for name in imported if name.startswith(slow)] == []


def test_the_longest_job_fits_a_visitors_quota(public, space, tiny, monkeypatch):
    monkeypatch.setattr(space.scheduler, "quota", 0)  # so that it is only asked for
    with pytest.raises(AppError, match="GPU limit"):
        public.predict("word " * 40_000, tiny["bart"], api_name="/summarize")
    assert space.scheduler.asked[-1] == 75  # which some of its cards count as 112


@needs_browser[0]
@needs_browser[1]
def test_the_page_works_under_a_path(browser, space):
    page, strays = browser.new_page(), []
    page.route(
        lambda url: not url.startswith(space.address),
        lambda route: (strays.append(route.request.url), route.abort()),
    )
    page.goto(space.address)
    expect(page.locator("#results .stored")).to_be_visible()
    page.get_by_label("Check each sentence").uncheck()
    page.locator("#models .remove-all").click()
    page.locator("#models input").fill("Lead-3")
    page.locator("#models input").press("ArrowDown")
    page.locator("#models input").press("Enter")
    page.locator("#models input").blur()
    expect(page.locator("#models .token")).to_have_text(["Lead-3"])
    page.locator("#document textarea").fill("One. Two. Three. Four.")
    press(page, "Summarize")
    expect(page.locator(".summary")).to_have_text(["One. Two. Three."])
    assert downloaded_csv(page)[0]["prediction"] == "One. Two. Three."
    page.get_by_role("tab", name="Attack").click()
    expect(page).to_have_url(re.compile(re.escape(space.address + "?tab=attack")))
    # On a Space, Gradio itself asks other hosts for fonts and its header. These are blocked here.
    assert [url for url in strays if "127.0.0.1" in url] == []
    page.close()


def test_an_api_error_is_plain_text(public):
    with pytest.raises(AppError, match="no system '<a>'"):
        public.predict("<a>", api_name="/matrix")


def test_an_upload_past_the_limit_is_refused(space):
    sent = httpx.post(
        f"{space.direct}/gradio_api/upload", files={"files": ("a.csv", b"a" * 53_000_000)}
    )
    assert sent.status_code == 413


def test_too_many_rows_are_refused_unless_fewer_are_asked_for(write_rows, monkeypatch):
    monkeypatch.setenv("SUMMLAB_PUBLIC", "1")
    path = write_rows([{"text": "a"}] * 20_001)
    hosting.check_table(UploadedFile(str(path)).table(20_000))
    with pytest.raises(core.InputError, match="takes 20,000 rows"):
        hosting.check_table(UploadedFile(str(path)).table())


def test_eight_clients_get_what_each_would_get_alone(address, tiny):
    requests = [
        {"document": " ".join(SENTENCES[n : n + 3]), "model": model, "api_name": "/summarize"}
        | {"faithfulness": False}
        for n, model in enumerate([tiny["bart"], tiny["pegasus"], "lead-1"] * 2)
    ]
    requests += [{"measure": measure, "api_name": "/matrix"} for measure in ("rouge2", "fusion")]
    clients = [Client(address, verbose=False) for _ in requests]

    def ask(client, request):
        return client.predict(**request)

    alone = list(map(ask, clients, requests))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, clients, requests)) == alone


@pytest.mark.real_model
def test_the_manuals_client_example_runs(address):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/hosting.md").read_text(), re.DOTALL)
    exec(code.replace("http://127.0.0.1:7860", address), names := {})
    assert names["summary"]["faithfulness"] == 1
    assert (names["attack"]["label"], names["attack"]["queries"] > 1) == ("POSITIVE", True)
    assert len(names["unit"]["probes"]) > 2


def test_the_spaces_settings_fit_its_requirements():
    front = dict(
        re.findall(r"(?m)^(\w+): \"?([^\"\n]+)", (ROOT / "README.md").read_text().split("---")[1])
    )
    assert (front["sdk"], front["python_version"], front["app_file"]) == (
        "gradio",
        "3.12",
        "app.py",
    )
    # Each line must parse alone: the builder has no other file, and cannot take a local build.
    needs = {r.name: r for r in map(Requirement, (ROOT / "requirements.txt").read_text().split())}
    assert front["sdk_version"] in needs["gradio"].specifier
    assert str(needs["torch"].specifier) == "==2.13.0"


def test_a_space_preloads_every_model_that_the_page_can_load():
    names = [resolve(name, role).location for role in SHIPPED for name in SHIPPED[role]]
    names += [*vars(core.AttackOptions()).values(), *vars(core.ScoreOptions()).values()]
    names.append(MULTILINGUAL_MODEL)
    for path in SHIPPED_FOLDER.glob("*/*.json"):
        stored = json.loads(path.read_bytes())
        names += [stored[key] for key in ("base_model_name_or_path", "embedder") if key in stored]
    needed = {name for name in map(str, names) if re.fullmatch(r"[\w-]+/[\w.-]+", name)}
    lines = re.findall(r"(?m)^  - (\S+) (\S+)$", (ROOT / "README.md").read_text().split("---")[1])
    assert {name for name, _ in lines} == needed
    assert all({"config.json", "model.safetensors"} < set(files.split(",")) for _, files in lines)


def test_publishing_sends_the_app_with_its_weights_and_nothing_else(run, monkeypatch):
    monkeypatch.setattr(publish, "HfApi", hub := mock.create_autospec(HfApi))
    assert run(partial(run_command, publish.command), "owner/name").status == 0
    sent = hub.return_value.upload_folder.call_args.kwargs
    wanted = ["app.py", "core/text/spans.py", "assets/models/simmcs/adapter_model.safetensors"]
    others = [".env", "runs/a/run.json", "core/__pycache__/a.pyc", "demo/.env", "my-data.csv"]
    patterns = {name: sent[name] for name in ("allow_patterns", "ignore_patterns")}
    assert list(filter_repo_objects([*wanted, *others], **patterns)) == wanted
