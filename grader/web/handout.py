"""What a student starts from: the questions, and the zip that `grader build` wrote."""

import zlib
from functools import lru_cache
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from markupsafe import Markup

from grader.model.course import Course
from grader.reports import render_markdown
from grader.submissions.sections import handout_sections

COMPARED = 2**20  # Bytes. A larger file is taken to be as it was built, if it has the same size.


def zip_of(course: Course) -> Path:
    """The site never packs one itself, because only a build looks for leaks."""
    return course.root / "dist" / f"{course.id}.zip"


def trouble(course: Course) -> str:
    """What staff must do before students can download the hand-out as it now stands."""
    try:
        with ZipFile(zip_of(course)) as archive:
            entries = archive.infolist()
    except (OSError, BadZipFile):
        return "There is no hand-out to download: run `grader build`"
    for entry in entries:
        path = course.root / entry.filename
        if entry.filename.startswith("assignment/") and path.is_file():
            size = path.stat().st_size
            is_edited = size <= COMPARED and zlib.crc32(path.read_bytes()) != entry.CRC
            if is_edited or size != entry.file_size:
                return f"{entry.filename} has changed since the hand-out: run `grader build`"
    return ""


def questions(course: Course) -> list[Markup]:
    """Each section of the README, and each notebook as it was handed out."""
    parts = [_rendered(((text, False),)) for text in handout_sections(course)]
    for cells in course.notebook_cells():
        parts.append(_rendered(tuple((cell.source, cell.is_code) for cell in cells)))
    return [part for part in parts if part]


@lru_cache(maxsize=512)
def _rendered(pieces: tuple[tuple[str, bool], ...]) -> Markup:
    code = Markup("<pre>{}</pre>")
    return Markup().join(
        code.format(text) if is_code else render_markdown(text)
        for text, is_code in pieces
        if text.strip()
    )
