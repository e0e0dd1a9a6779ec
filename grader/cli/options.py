"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

CourseFolder = Annotated[Path, typer.Option("--course", help="The course's folder.")]
OutFolder = Annotated[Path, typer.Option("--out", help="The folder of reports and gradebook.")]
Jobs = Annotated[
    int | None, typer.Option("--jobs", min=1, help="Processes to use.", show_default="all cores")
]

HERE = Path()
REPORTS = Path("reports")
