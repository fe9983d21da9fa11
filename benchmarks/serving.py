"""The app in a process of its own, on a free loopback port."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

APP = Path(__file__).parents[1] / "app.py"
CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)


@contextmanager
def running_app(**settings: str) -> Iterator[tuple[str, int]]:
    """Yields its address and process id. `settings` are environment variables."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        variables = {"GRADIO_SERVER_PORT": str(port), "GRADIO_TEMP_DIR": folder, **settings}
        with subprocess.Popen(
            [sys.executable, "-u", APP],
            cwd=folder,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            text=True,
        ) as app:
            try:
                if not any("Running on" in line for line in app.stdout or ()):
                    raise RuntimeError("The app did not start.")
                yield f"http://127.0.0.1:{port}", app.pid
            finally:
                with suppress(psutil.NoSuchProcess):  # a ZeroGPU worker would outlive the app
                    for worker in psutil.Process(app.pid).children(recursive=True):
                        worker.kill()
                app.kill()
