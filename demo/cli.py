"""The `summlab` command."""

import typer

from core.console import Version, new_command, run_command
from demo.commands.attack import attack
from demo.commands.compare import compare
from demo.commands.matrix import matrix
from demo.commands.probe import probe
from demo.commands.replay import replay
from demo.commands.score import score
from demo.commands.summarize import summarize

command = new_command(
    "Summarize, score, attack, probe and compare. With no command, start the app."
)
command.command()(summarize)
command.command()(compare)
command.command()(score)
command.command()(attack)
command.command()(replay)
command.command()(matrix)
command.add_typer(probe, name="probe")


@command.callback(invoke_without_command=True)
def start(context: typer.Context, version: Version = False) -> None:
    if context.invoked_subcommand is None:
        from demo.page import launch

        launch()


def main() -> None:
    run_command(command)
