"""The command line. Each command is the function `run` in the module of its name."""

import importlib
import io
import os
import sys

import typer

from grader.model.errors import GraderError
from grader.sandbox.python import ONE_THREAD

COMMANDS = (
    "check",
    "pack",
    "submit",
    "grade",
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


def main() -> None:
    os.environ.update(ONE_THREAD)  # Before NumPy loads.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback(help=HELP)(lambda: None)
    asked = [name for name in COMMANDS if sys.argv[1:2] == [name]]
    for name in asked or COMMANDS:
        app.command(name)(importlib.import_module(f"grader.cli.{name}").run)
    try:
        app(prog_name="grader")
    except (GraderError, OSError) as error:
        print(f"grader: {error}", file=sys.stderr)
        sys.exit(2)
