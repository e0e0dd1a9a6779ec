"""An export: first planned, so that staff see who is left out, and then written."""

import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from grader.gradebook import Grade, Gradebook
from grader.model.errors import GraderError
from grader.model.files import draft_of, replacing, write_whole
from grader.reports import student_page

RENAME = "<!-- Your feedback. Rename this file to feedback.html, and open it in a browser. -->\n"


class Page(NamedTuple):
    book: Gradebook
    student: str
    grade: Grade  # As the page shows it: a group's has the group's name.
    scaled: str = ""  # The score as the LMS will show it, if its maximum is another.
    renamed: bool = False  # The LMS will hand it over under another name.

    def html(self) -> str:
        book, work = self.book, self.book.submission(self.student)
        page = student_page(book.course, self.grade, book.result(self.student), work, self.scaled)
        return RENAME * self.renamed + page


@dataclass
class Export:
    name: str  # What its files' names start with.
    summary: str = ""
    left_out: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    grades: tuple[str, bytes] | None = None  # The suffix and content of the file of grades.
    pages: dict[str, Page] = field(default_factory=dict)  # By their names in the zip.

    def leave_out(self, student: str, name: str, why: str) -> None:
        self.left_out.append(f"{student} {name}".strip() + f": {why}")

    def write(self, folder: Path) -> list[Path]:
        """Returns the files to hand on. Those of the last export are removed."""
        feedback = folder / f"{self.name}-feedback.zip"
        for old in [*folder.glob(f"{self.name}-grades.*"), feedback]:
            old.unlink(missing_ok=True)
        files = []
        if self.grades:
            files.append(folder / f"{self.name}-grades{self.grades[0]}")
            write_whole(files[-1], self.grades[1])
        if self.pages:
            files.append(feedback)
            with draft_of(feedback) as draft, _zip(draft) as archive:
                for name, page in self.pages.items():
                    archive.writestr(name, _as_named(name, page.html()))
        with replacing(folder / f"{self.name}-left-out.txt") as file:
            file.writelines(f"{line}\n" for line in self.left_out)
        return files


def all_grades(book: Gradebook) -> Iterator[Grade]:
    if book.unfinished:
        raise GraderError("A run of `grader grade` has not finished. Wait for it, or run it again.")
    return book.grades()


def plan_pages(book: Gradebook) -> Export:
    """Each settled student's page, for staff to hand back in any way that they like."""
    export = Export("pages")
    for grade in all_grades(book):
        if grade.unsettled:
            export.leave_out(grade.student, grade.name, "; ".join(grade.unsettled))
        else:
            export.pages[grade.page] = Page(book, grade.student, grade)
    for grade in book.grades(book.students("missing")):
        export.leave_out(grade.student, grade.name, "no submission")
    export.summary = f"Pages: {len(export.pages)}. Give each student only their own."
    return export


def _as_named(name: str, page: str) -> str | bytes:
    """The page as the kind of file that `name` says."""
    if name.endswith(".zip"):
        packed = io.BytesIO()
        with _zip(packed) as archive:
            archive.writestr("feedback.html", page)
        return packed.getvalue()
    if name.endswith(".ipynb"):
        # Only the page's body: its styles would change all of Jupyter.
        body = page[page.index("<main") : page.index("</main>")] + "</main>"
        output = {"output_type": "display_data", "metadata": {}, "data": {"text/html": body}}
        cell = {"cell_type": "code", "metadata": {}, "source": "", "outputs": [output]}
        cells = [{**cell, "execution_count": None}]
        return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})
    return page


def _zip(target: Path | io.BytesIO) -> zipfile.ZipFile:
    return zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED)
