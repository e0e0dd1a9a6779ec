"""What the request's own thread does with an upload: it stores the bytes, with their time."""

import hashlib
import time
from collections import Counter
from datetime import timedelta
from pathlib import PureWindowsPath

from flask import abort, request
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from grader.gradebook import Gradebook, receiving, release, uploads
from grader.gradebook.uploads import Upload
from grader.model.text import clean
from grader.model.wheel import make_zip
from grader.submissions.tree import MB
from grader.web.desk import Desk
from grader.web.server import arrival

FORM_BYTES = 2**16  # Room for what a form wraps its files in.
PATIENCE = 0.6  # Seconds for which a receipt waits, so that it can say how the upload was read.
TOO_OFTEN = "There were too many uploads in one minute."


def take(desk: Desk, student: str, refusal: str = "") -> Upload:
    """It is on disk by then. One that is refused raises, and is recorded for staff."""
    desk.last_upload = time.monotonic()
    upload = Upload(0, student, arrival(), "")
    try:
        with desk.book() as book:
            _limit_rate(book, upload)
        file, content = _one_file(desk.course.serve.upload_mb)
        upload = upload._replace(file=file, sha256=hashlib.sha256(content).hexdigest())
        with desk.book() as book, book.db.transaction():
            if last := _sent_before(book, upload):
                return last
            upload = _store(book, upload, content, refusal)
    except HTTPException as error:
        why = TOO_OFTEN if error.code == 429 else error.description or error.name
        with desk.book() as book:
            earlier = uploads.refused(book, student) if why == TOO_OFTEN else []
            if not (earlier and earlier[0].refusal == why and _is_recent(earlier[0], upload)):
                uploads.add(book, upload._replace(refusal=why))
        raise
    desk.open(upload.id, PATIENCE)
    with desk.book() as book:
        upload = uploads.by_id(book, upload.id)
        if upload.refusal:
            uploads.update(book, upload.id, number=0)  # It had no receipt, so no attempt is used.
            abort(400, upload.refusal)
    return upload


def _limit_rate(book: Gradebook, new: Upload) -> None:
    most, own = book.course.serve.uploads_per_minute, uploads.of_team(book, new.sender)
    tries = [one for one in own if one.sender == new.sender and one.refusal != TOO_OFTEN]
    if len(tries) >= most and _is_recent(tries[-most], new):
        wait = 61 - int((new.at - tries[-most].at).total_seconds())
        abort(429, f"The limit is {most} uploads a minute. Try again in {wait} seconds.")


def _is_recent(old: Upload, new: Upload) -> bool:
    return abs(new.at - old.at) < timedelta(minutes=1)


def _one_file(most_mb: int) -> tuple[str, bytes]:
    """Several are kept as one zip, so that an upload has one hash."""
    request.max_content_length = most_mb * MB + FORM_BYTES
    try:
        sent = [file for file in request.files.getlist("files") if file.filename]
    except RequestEntityTooLarge:
        abort(413, f"An upload may have up to {most_mb} MB, in up to 1,000 files.")
    files, seen = {}, Counter[str]()
    for file in sent:
        name = " ".join(clean(PureWindowsPath(file.filename or "").name).split())[-200:]
        seen[name] += 1  # A phone calls each photo image.jpg.
        files[f"{seen[name]}/{name}" if seen[name] > 1 else name] = file.read()
    if not files:
        abort(400, "Choose your files first.")
    return ("files.zip", make_zip(files, compressed=False)) if len(files) > 1 else files.popitem()


def _sent_before(book: Gradebook, new: Upload) -> Upload | None:
    """The last file may come again because its receipt was lost."""
    newest = [one.id for one in book.attempts(new.sender) if not one.replaced][-1:]
    for last in [one for one in uploads.of_team(book, new.sender) if not one.refusal][-1:]:
        if (last.file, last.sha256) == (new.file, new.sha256) and last.attempt in ("", *newest):
            return last
    return None


def _store(book: Gradebook, upload: Upload, content: bytes, refusal: str) -> Upload:
    student, most = upload.sender, book.course.serve.max_attempts
    made = [one for one in book.attempts(student) if not one.replaced]
    coming = [one for one in uploads.unopened(book, student) if not one.refusal]
    if refusal:
        abort(409, refusal)
    if release.report_is_open(book, student, upload.at):
        abort(409, "The reports are released, so work is no longer taken.")
    if len(made) + len(coming) >= most:
        abort(409, f"The course allows {most} attempts, and you have made them all.")
    if why := uploads.lack_of_room(book, student, len(content)):
        abort(413, why)
    number = receiving.next_number(book, book.store.team_of(student), direct=True)
    return uploads.add(book, upload._replace(size=len(content) or 1, number=number), content)
