"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

CourseFolder = Annotated[Path, typer.Option("--course", help="The folder that holds course.toml.")]
OutFolder = Annotated[Path, typer.Option("--out", help="The folder of reports and gradebook.")]
Jobs = Annotated[
    int | None, typer.Option("--jobs", min=1, help="Processes to use.", show_default="all cores")
]
Port = Annotated[int, typer.Option("--port", min=0, max=65535, help="0 picks a free one.")]
Lead = Annotated[
    str | None, typer.Option("--name", help="Your name in the history. Your login, unless given.")
]
NoSandbox = Annotated[
    bool, typer.Option("--no-sandbox", help="Let student code do all that you can do.")
]
LmsGradebook = Annotated[
    Path | None, typer.Option(help="The gradebook or worksheet that the LMS gave you.")
]
ColumnTitle = Annotated[str | None, typer.Option(help="The column to fill, if it has several.")]

HERE = Path()
REPORTS = Path("reports")
