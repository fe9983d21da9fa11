"""Run the manual's worked examples, and put what they print under each command."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]

_BLOCK = re.compile(r"(?<=```console\n).*?(?=```\n)", re.DOTALL)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)", re.MULTILINE)


def main() -> None:
    """The arguments are pages. The default is all of them."""
    pages = list(map(Path, sys.argv[1:])) or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "examples").symlink_to(ROOT / "examples")

        def transcript(command: str) -> str:
            done = subprocess.run(
                command, shell=True, cwd=folder, env=os.environ | {"PATH": path}, text=True,
                stdout=subprocess.PIPE, check=True,
            )  # fmt: skip
            lines = (line.rstrip() for line in done.stdout.rstrip().splitlines())
            return "\n".join([f"$ {command}", *lines, ""])

        for page in pages:
            text = _BLOCK.sub(
                lambda block: "".join(map(transcript, _COMMAND.findall(block[0]))),
                page.read_text("utf-8"),
            )
            page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
