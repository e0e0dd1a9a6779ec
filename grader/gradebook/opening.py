"""From an upload's bytes to an attempt. It runs in a worker, since a small file can cost much."""

import signal
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from grader.gradebook import receiving, uploads
from grader.gradebook.book import Gradebook
from grader.model.course import Course
from grader.model.records import Submission
from grader.submissions import read_nodes
from grader.submissions.tree import MAX_UNPACKED, MB, in_memory

HURRY_SECONDS, MAX_SECONDS = 2, 60  # Of CPU time.
MAX_MEMORY = 1536 * MB
OUT_OF_TIME = -27  # The exit status of a worker that SIGPROF has ended.

TOO_SLOW = "It takes too long to open. Leave out what is not your work, and clear large outputs."
TOO_BIG = "It takes too much memory to open. Leave out what is not your work."
NO_WORK = "It holds no work yet. Have you saved your files?"


class RefusedError(Exception):
    pass


def warm_up(_tell: object) -> None:
    """To unpickle this function, a worker loads what it will need."""


def open_upload(_tell: object, out: Path, course: Course, id: int, seconds: float) -> list[str]:
    """Returns the students whose attempt it has become."""
    import resource

    with suppress(ValueError):  # A lower limit holds already.
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    with Gradebook(out, course, refresh=False) as book:
        # The signal ends this process, even inside a parser that never returns to Python.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            return _open(book, uploads.by_id(book, id))
        except RefusedError as error:
            why = str(error)
        except MemoryError:
            why = TOO_BIG
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        refuse(book, id, why)
        return []


def _open(book: Gradebook, upload: uploads.Upload) -> list[str]:
    content, sender = uploads.original(book, upload), upload.sender
    if content is None or uploads.is_read(book, upload.sought):
        return []
    read = read_nodes(sender, [in_memory(upload.file, content)], book.handout)
    if not read.files:
        raise RefusedError(read.unreadable or NO_WORK)
    size = max(len(content), _size(read))
    if not upload.attempt and (why := uploads.lack_of_room(book, sender, size - upload.size)):
        raise RefusedError(why)
    read = structs.replace(read, submitted_at=upload.at, sought=book.handout.sought)
    book.store.put_files(read)  # To compress them takes long, and receipts need the write lock.
    with book.db.transaction():
        uploads.update(book, upload.id, size=size, refusal="", sought=uploads.parts(book))
        receiving.receive(book, [read], direct=True)
        sent = (one for one in book.store.sent_by(sender) if one.direct)
        attempt = next(one for one in sent if one.upload.about.submitted_at == upload.at)
        uploads.update(book, upload.id, attempt=attempt.id, number=attempt.number)
        work = book.attempts(sender)[-1].work
        if _size(book.store.with_files(work.about, work.digests)) > MAX_UNPACKED:
            raise RefusedError(
                f"With your earlier files, your work would be over {MAX_UNPACKED // MB} MB. "
                "A smaller file of the same name takes the place of an earlier one."
            )
        members = book.store.team_of(sender)
        # The next regrade measures its moves from this work, and not from the first draft.
        for member in members:
            book.db.run("DELETE FROM moves WHERE student = ?", [member])
        uploads.queue_newest(book, sender)
    return members


def _size(work: Submission) -> int:
    return sum(map(len, work.files.values()))


def refuse(book: Gradebook, id: int, why: str) -> None:
    """An attempt that is being read again stays an attempt."""
    with book.db.transaction():
        upload = uploads.by_id(book, id)
        uploads.update(book, id, refusal="" if upload.attempt else why, sought=uploads.parts(book))
        book.summarise(upload.sender)
