"""The files that leave for an LMS, and grades.csv."""

import os
import re
import tempfile
import threading
from functools import partial
from pathlib import Path

from flask import Blueprint, Response, request, send_file
from werkzeug.utils import secure_filename

from grader.gradebook.survey import survey
from grader.lms.autograder import BEFORE_PUBLISHING, ZIP_NAME, write_autograder
from grader.lms.export import Export, plan_pages
from grader.lms.upload import UPLOADS, plan_upload
from grader.model.errors import GraderError
from grader.model.text import some_of
from grader.web.access import allow
from grader.web.context import (
    assignment,
    book,
)
from grader.web.links import STAFF
from grader.web.rendering import render

routes = Blueprint("exports", __name__)

LISTED = 50  # Of those whom an export will leave out.
_exporting = threading.Lock()  # An export replaces the last one's files.


@routes.get("/export")
@allow(*STAFF)
def export() -> str:
    return render(
        "export.html",
        systems=[*UPLOADS, "gradescope"],
        unsettled=book().table(show="unsettled", limit=LISTED),
        counts={show: book().summaries.count(show=show) for show in ("unsettled", "missing")},
    )


@routes.post("/export")
@allow(*STAFF)
def write_export() -> dict[str, str]:
    lms, column = (request.form.get(name, "").strip() for name in ("lms", "column"))
    given = request.files.get("gradebook")
    sheet = (given.filename, given.read()) if given and given.filename else None
    with _exporting:
        export, files = _export(lms, sheet, column)
    return {"html": render("exported.html", export=export, files=files)}


def _export(
    lms: str, sheet: tuple[str, bytes] | None, column: str, shown: Export | None = None
) -> tuple[Export, list[Path]]:
    """One that is made again may leave out nobody but those whom the `shown` one listed."""
    survey(book())  # Work may have been graded since the last.
    folder, state = assignment().out / "export", book().state
    if lms == "gradescope":
        files = [folder / ZIP_NAME]
        points = write_autograder(book().course, files[0], book().findings)
        export = Export(lms, f"Set Autograder Points to {points:g}. {BEFORE_PUBLISHING}")
    else:
        export = plan_pages(book()) if lms == "pages" else _plan_upload(lms, folder, sheet, column)
        if shown and (dropped := _left_out(export) - _left_out(shown)):
            who = some_of(sorted(dropped))
            raise GraderError(f"That file would now leave out {who}. Make it again, in Export.")
        files = export.write(folder)
    for path in files:
        assignment().exports[path.name] = (
            state,
            partial(_export, lms, sheet, column, shown or export),
        )
    return export, files


def _left_out(export: Export) -> set[str]:
    return {line.partition(": ")[0] for line in export.left_out}


def _plan_upload(lms: str, folder: Path, sheet: tuple[str, bytes] | None, column: str) -> Export:
    if lms not in UPLOADS:
        raise GraderError("Choose an LMS.")
    with tempfile.TemporaryDirectory() as scratch:
        downloaded = None
        if sheet:
            downloaded = Path(scratch, secure_filename(sheet[0])[-100:] or "gradebook")
            downloaded.write_bytes(sheet[1])
        try:
            return plan_upload(book(), UPLOADS[lms], folder, downloaded, column or None)
        except GraderError as error:  # Its words are about the command's options and paths.
            message = re.sub("with --(gradebook|column)", "in the form", str(error))
            raise GraderError(message.replace(scratch + os.sep, "")) from error


@routes.get("/download")
@allow(*STAFF)
def download() -> Response:
    """A file of an export, which is made again if a grade has changed since."""
    name, folder = request.args.get("name", ""), assignment().out / "export"
    with _exporting:
        state, again = assignment().exports.get(name, ("", None))
        if again and state != book().state:
            again()
        if not (again and (folder / name).is_file()):
            raise GraderError("That file is out of date. Make it again, in Export.")
        return send_file(folder / name, as_attachment=True)


@routes.get("/grades.csv")
@allow(*STAFF)
def grades() -> Response:
    assignment().desk.ask("reports")
    assignment().desk.wait("reports")
    if assignment().desk.status("reports").error:
        raise GraderError(assignment().desk.status("reports").error)
    return send_file(assignment().out / "grades.csv", as_attachment=True)
