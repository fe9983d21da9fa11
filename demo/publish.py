"""Publishing this repository as a Hugging Face Space: `python -m demo.publish OWNER/NAME`."""

from pathlib import Path
from typing import Annotated

import typer
from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

from core.console import new_command, run_command
from core.errors import InputError, first_line

ROOT = Path(__file__).parents[1]
# Named one by one, so that no run, data set or secret that lies in the folder goes along.
FILES = ["app.py", "summlab.py", "requirements.txt", "README.md", "LICENSE"]
FOLDERS = ["assets/*", "core/*", "demo/*", "docs/*"]

command = new_command("Create or update a Space. Sign in with `hf auth login` first.")


@command.command()
def publish(
    space: Annotated[str, typer.Argument(help="OWNER/NAME.")],
    hardware: Annotated[
        str, typer.Option(help="Of a new Space: zero-a10g or cpu-basic.")
    ] = "zero-a10g",
    private: bool = False,
) -> None:
    if not all((ROOT / name).is_file() for name in FILES):
        raise InputError("Publish from a clone of the repository, not from the installed package.")
    hub = HfApi()
    try:
        created = hub.create_repo(
            space,
            repo_type="space",
            space_sdk="gradio",
            space_hardware=hardware,  # type: ignore[arg-type]
            private=private,
            exist_ok=True,
        )
        # Unlike a git push, this sends weights and images through the Hub's large-file storage.
        hub.upload_folder(
            repo_id=created.repo_id,
            repo_type="space",
            folder_path=ROOT,
            allow_patterns=[*FILES, *FOLDERS],
            ignore_patterns=["*/__pycache__/*", "*/.*"],
            delete_patterns=FOLDERS,
        )
    except (HfHubHTTPError, ValueError) as error:
        raise InputError(f"The Hub refused {space}: {first_line(error)}") from error
    print(created)


if __name__ == "__main__":
    run_command(command)
