"""The app through its API, in private and in public."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from huggingface_hub import HfApi
from huggingface_hub.utils import filter_repo_objects
from packaging.requirements import Requirement

import core
from benchmarks.serving import running_app
from core.console import run_command
from demo import hosting, publish
from demo.hosting import is_public
from demo.previews import UploadedFile
from tests.tiny_models import SENTENCES

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def public(tiny):
    with running_app(SPACE_ID="owner/name", SUMMLAB_SUMMARIZERS=tiny["bart"]) as (address, _):
        yield Client(address, verbose=False)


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


def test_an_api_error_is_plain_text(public):
    with pytest.raises(AppError, match="no system '<a>'"):
        public.predict("<a>", api_name="/matrix")


def test_an_upload_past_the_limit_is_refused(public):
    sent = httpx.post(
        f"{public.src}gradio_api/upload", files={"files": ("a.csv", b"a" * 53_000_000)}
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


def test_publishing_sends_the_app_with_its_weights_and_nothing_else(run, monkeypatch):
    monkeypatch.setattr(publish, "HfApi", hub := mock.create_autospec(HfApi))
    assert run(partial(run_command, publish.command), "owner/name").status == 0
    sent = hub.return_value.upload_folder.call_args.kwargs
    wanted = ["app.py", "core/text/spans.py", "assets/models/simmcs/adapter_model.safetensors"]
    others = [".env", "runs/a/run.json", "core/__pycache__/a.pyc", "demo/.env", "my-data.csv"]
    patterns = {name: sent[name] for name in ("allow_patterns", "ignore_patterns")}
    assert list(filter_repo_objects([*wanted, *others], **patterns)) == wanted
