"""The note that `grader term` leaves beside a gradebook, so that its pages know of the term."""

from pathlib import Path

from msgspec import DecodeError, json

from grader.model.records import Record

LINK_FILE = ".term.json"


class TermLink(Record, frozen=True, kw_only=True):
    file: str = ""  # The term.toml, from the output folder.
    late_days: bool = False  # Whether anyone can spend them on this assignment.


def term_link(out: Path) -> TermLink:
    try:
        return json.decode((out / LINK_FILE).read_bytes(), type=TermLink)
    except (FileNotFoundError, DecodeError):  # The next `grader term` writes it.
        return TermLink()
