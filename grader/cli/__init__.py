"""The command line. Each command is the function `run` in the module of its name."""

import importlib
import io
import os
import sys

import click

from grader.model.errors import GraderError, did_you_mean
from grader.sandbox.python import ONE_THREAD

COMMANDS = (
    "check",
    "pack",
    "submit",
    "grade",
    "questions",
    "extend",
    "withdraw",
    "review",
    "serve",
    "export",
    "term",
    "similar",
    "adopt",
    "init",
    "build",
    "audit",
)
HELP = """An autograder for numerical programming assignments in Python.

Staff start with adopt, then build, grade, review and export. Students use check and pack.
"""


class Commands(click.Group):
    """Imports only the command that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"No such command {cmd_name!r}.{did_you_mean(cmd_name, COMMANDS)}")
        command: click.Command = importlib.import_module(f"grader.cli.{cmd_name}").run
        command.short_help = (command.help or "").partition("\n")[0]  # Or it is cut to fit.
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(130)


def main() -> None:
    os.environ.update(ONE_THREAD)  # Before NumPy loads.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    settings = {"show_default": True, "max_content_width": 100}
    try:
        Commands(help=HELP, context_settings=settings).main(prog_name="grader")
    except (GraderError, OSError) as error:
        print(f"grader: {error}", file=sys.stderr)
        sys.exit(2)
