"""Gradescope. An export has a folder for each submission, and one file that says whose each is."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import DecodeError, Struct, field, yaml

from grader.lms.protocol import Entry
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.submissions.tree import MB, Node

NAME = "gradescope"
KEYS: tuple[str, ...] = ("email", "emailaddress")

METADATA = "submission_metadata.yml"


class Submitter(Struct):
    name: str | None = field(name=":name", default=None)
    sid: str | int | None = field(name=":sid", default=None)
    email: str | None = field(name=":email", default=None)


class Exported(Struct):
    submitters: list[Submitter] = field(name=":submitters", default_factory=list)
    created_at: datetime | None = field(name=":created_at", default=None)


def read(nodes: Sequence[Node], course: Course) -> Iterator[Entry]:
    by_name = {node.name: node for node in nodes}
    if METADATA not in by_name:
        return
    try:
        exported = yaml.decode(by_name[METADATA].read(256 * MB), type=dict[str, Exported])
    except DecodeError as error:
        raise GraderError(f"Gradescope's {METADATA} cannot be read: {error}") from error
    for folder, about in exported.items():
        names = [person.name or "" for person in about.submitters]
        ids = [str(person.email or person.sid or folder) for person in about.submitters]
        for student, name in zip(ids, names, strict=True):
            yield Entry(
                folder,
                student,
                (by_name[folder],) if folder in by_name else (),
                name=name,
                submitted_at=about.created_at,
                group=", ".join(names) if len(names) > 1 else "",
                group_id=" ".join(sorted(ids)) if len(ids) > 1 else "",
            )
