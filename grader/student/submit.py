"""`grader submit`: hands work in through a student's link, and shows what the server answers."""

import re
import secrets
import tempfile
import time
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

from msgspec import DecodeError, json

from grader.model.course import MAX_UPLOAD_MB, Course, Problem
from grader.model.errors import GraderError
from grader.model.receipt import COOKIE, LOOPBACK, Receipt
from grader.model.text import clean
from grader.student.display import UNANSWERED, say, show_results
from grader.student.work import elsewhere, find_course, folder_files, own_files, write_zip
from grader.submissions.tree import MAX_UNPACKED, MB

LINK = re.compile(r"(https?)://([\w.:\[\]-]+)([\w./~-]*)\?token=(\w+)\.(\w+)", re.A)


class Server:
    """The secret travels as the cookie that a browser would get, so it is in no request line."""

    def __init__(self, link: str, assignment: str = "", course: str = "") -> None:
        """A term's site needs the name of the `assignment`, or else the id of its `course`."""
        found = LINK.fullmatch(link.replace("\\", "").strip(" \n<>\"'."))
        if not found:
            raise GraderError(
                "That is not a personal link. Copy all of the one that you were sent, and not the "
                "address of the page that it opens, and put it in quotes."
            )
        scheme, host, path, folder, self._secret = found.groups()
        if scheme == "http" and not LOOPBACK.fullmatch(host):
            raise GraderError(f"Your link would travel to {host} in the clear. It needs https.")
        self._about = {"assignment": assignment, "course": course}
        self.origin = f"{scheme}://{host}"
        self._pages = f"{self.origin}{path.rstrip('/')}/{folder}/"
        self._opener = build_opener(ProxyHandler({} if scheme == "http" else None))

    def upload(self, name: str, content: bytes, late: bool = False) -> Receipt:
        edge, name = secrets.token_hex(16), re.sub(r'["\\\r\n]', "_", name)
        head = f'--{edge}\r\nContent-Disposition: form-data; name="files"; filename="{name}"'
        body = f"{head}\r\n\r\n".encode(errors="replace") + content + f"\r\n--{edge}--\r\n".encode()
        return self._ask(
            "upload", {"late": "yes" if late else ""}, body, f"multipart/form-data; boundary={edge}"
        )

    def receipt(self, number: int) -> Receipt:
        return self._ask("attempt", {"number": str(number)})

    def results(self, receipt: Receipt, wait: float, only_opened: bool = False) -> Receipt:
        """As much as comes in `wait` seconds. The upload is stored, whatever goes wrong now."""
        started = time.monotonic()
        with suppress(GraderError, KeyboardInterrupt):
            while receipt.expects_more and (waited := time.monotonic() - started) < wait:
                if only_opened and receipt.opened:
                    break
                time.sleep(min(max(0.1, waited / 5), 2))
                receipt = self.receipt(receipt.number)
        return receipt

    def _ask(
        self, page: str, query: dict[str, str], body: bytes | None = None, kind: str = "text/plain"
    ) -> Receipt:
        headers = {"Accept": "application/json", "Origin": self.origin, "Content-Type": kind}
        query = {key: one for key, one in (query | self._about).items() if one}
        request = Request(f"{self._pages}{page}?{urlencode(query)}", body, headers)
        request.add_unredirected_header("Cookie", f"{COOKIE}={self._secret}")
        try:
            with self._opener.open(request, timeout=120) as response:
                return json.decode(response.read(), type=Receipt)
        except HTTPError as error:
            with error:
                if error.headers.get_content_type() == "text/plain":
                    raise GraderError(clean(error.read().decode(errors="replace"))) from None
            why = str(error)
        except (OSError, HTTPException, DecodeError) as error:
            why = str(getattr(error, "reason", error))
        raise GraderError(
            f"No receipt came from {self.origin} ({why}), so do not count on this work being "
            "handed in. It is safe to run the command again."
        )


def submit(
    link: str, work: Path | None, course: Path | None, wait: float, assignment: str, late: bool
) -> None:
    course_id = ""
    with suppress(GraderError):
        course_id = find_course(course, [str(work)] if work else []).id
    server = Server(link, assignment, course_id)
    receipt = server.upload(*_packed(work, course), late)
    started = time.monotonic()
    receipt = server.results(receipt, wait, only_opened=True)
    if receipt.refused:
        raise GraderError(f"Nothing was handed in. {receipt.refused}")
    say(f"Attempt {receipt.number} is handed in: {receipt.time}.", "green")
    say(f"SHA-256 of {receipt.file}: {receipt.sha256}")
    if receipt.late:
        say(f"It came {receipt.late}.", "yellow")
    for note in receipt.notes:
        say(f" {note}", "yellow", label="note")
    _show(server.results(receipt, started + wait - time.monotonic()))


def _packed(work: Path | None, named: Path | None) -> tuple[str, bytes]:
    """A file goes as it is. Only the hand-out's own folders need a course to say what is work."""
    with tempfile.TemporaryDirectory(prefix="grader-") as scratch:
        if not (work and work.is_file()):
            files = _files(work, named)
            if sum(path.stat().st_size for path in files.values() if path.is_file()) > MAX_UNPACKED:
                raise GraderError("Nothing was handed in: that folder holds far too much.")
            write_zip(work := Path(scratch, "submission.zip"), files)
        if work.stat().st_size > MAX_UPLOAD_MB * MB:
            raise GraderError(f"Nothing was handed in: {work.name} is over {MAX_UPLOAD_MB} MB.")
        return work.name, work.read_bytes()


def _files(folder: Path | None, named: Path | None) -> dict[str, Path]:
    if folder is None:
        return own_files(find_course(named, []))
    with suppress(GraderError):
        if not elsewhere(folder, course := find_course(named or folder, [])):
            return own_files(course)
    return folder_files(folder)


def _show(receipt: Receipt) -> None:
    if receipt.unreadable:
        say(f"It cannot be checked as it is. {receipt.unreadable} Hand it in again.", "red")
    problems = {name: Problem(title=title) for name, title in receipt.titles.items()}
    show_results(Course(id="", title="", problems=problems, root=Path()), receipt.public)
    if receipt.answered:
        say(f"Written answers: {', '.join(receipt.answered)}.", "green")
    if receipt.unanswered:
        say(f"{UNANSWERED}: {', '.join(receipt.unanswered)}.", "yellow")
    if receipt.score:
        say(f"The hidden checks give the code {receipt.score}.")
    if receipt.expects_more:
        say("More results will come. Open your link to see them.", "cyan")
