"""A whole class: an LMS's download or a plain folder, zipped or not."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from posixpath import splitext
from weakref import finalize
from zoneinfo import ZoneInfo

from msgspec import structs

from grader.lms import blackboard, brightspace, canvas, gradescope, moodle
from grader.lms.protocol import Entry, Lms
from grader.lms.roster import Roster, describe
from grader.lms.sheet import IDS, NAMES, Row, read_sheet, squash
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.records import Submission
from grader.model.text import clean
from grader.submissions import read_nodes
from grader.submissions.choose import ARCHIVES, DOCUMENTS
from grader.submissions.handout import Handout
from grader.submissions.tree import ESCAPES, Node, is_clutter, node_at, unzipped

READERS: tuple[Lms, ...] = (gradescope, moodle, blackboard, brightspace, canvas)
SUBMITTED = (".zip", ".ipynb", ".py", ".pdf", *ARCHIVES, *DOCUMENTS)
MAX_WRAPPERS = 3  # Folders or zips around the class.


class Download:
    """The class's submissions, by student id. Each is read only when it is reached."""

    def __init__(
        self,
        source: Path,
        course: Course,
        roster: Path | None = None,
        cutoff: Callable[[str], datetime | None] = lambda student: None,
        cache: Path | None = None,
    ) -> None:
        self.notices: list[str] = []
        self._course, self._cutoff, self._handout = course, cutoff, Handout(course, cache)
        self._zips = ExitStack()
        finalize(self, self._zips.close)
        lms, entries = self._recognise(source)
        self.lms = lms.NAME if lms else ""
        if roster:
            entries = self._enrol(
                entries, Roster(read_sheet(roster), lms.KEYS if lms else IDS + NAMES)
            )
        self._students: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._students[entry.student].append(entry)
        self._note_namesakes()
        timed = lms is canvas or any(entry.submitted_at for entry in entries)
        if (course.late.due or course.late.cutoff) and not timed:
            self.notices.append(
                "The course has a deadline, but no submission has a time, so none counts as late. "
                "Give --roster a file with times, such as Moodle's grading worksheet."
            )
        self.notices = [clean(notice) for notice in self.notices]

    def __len__(self) -> int:
        return len(self._students)

    def __iter__(self) -> Iterator[Submission]:
        return map(self._submission, sorted(self._students))

    def attempts(self) -> Iterator[tuple[Submission, ...]]:
        """For each student, by id, all of their attempts, oldest first."""
        for student, entries in sorted(self._students.items()):
            uploads: dict[datetime | None, list[Entry]] = defaultdict(list)
            for entry in entries:
                time = entry.submitted_at and self._course.late.zoned(entry.submitted_at)
                uploads[time].append(entry)
            times = sorted(uploads, key=lambda time: time.timestamp() if time else 0)
            yield tuple(self._attempt(student, uploads[time], time) for time in times)

    def _recognise(self, source: Path) -> tuple[Lms | None, list[Entry]]:
        if not source.exists():
            raise GraderError(f"{source} does not exist.")
        root = node_at(source)
        if not (root.list or root.is_zip):
            raise GraderError(f"{source} is neither a folder nor a zip.")
        levels = [self._inside(root)]
        while True:
            nodes = levels[-1]
            for lms in READERS:
                entries = list(lms.read(nodes))
                claimed = {entry.source for entry in entries}
                rest = [node for node in nodes if node.name not in claimed]
                if entries and len(claimed) >= sum(map(_is_submission, rest)):
                    return lms, entries + self._plain(rest)
            inner = list(filter(_is_submission, nodes))
            if len(levels) > MAX_WRAPPERS or len(inner) != 1 or self._is_one_submission(nodes):
                break
            try:
                levels.append(self._inside(inner[0]))
            except GraderError:  # It is a student's, who will be told.
                break
        if self._is_one_submission(levels[0]):
            raise GraderError(
                f"{source} is one submission. Name a folder that has one for each student."
            )
        # A zip's one folder is a student, unless it holds several or is what the zip is named for.
        if not root.is_zip:
            nodes = levels[0]
        elif sum(map(_is_submission, nodes)) < 2 or self._is_one_submission(nodes):
            wrapped = len(levels) > 1 and [node.name for node in levels[0]] == [source.stem]
            nodes = levels[1] if wrapped and not self._is_one_submission(levels[1]) else levels[0]
        entries = self._plain(nodes)
        if not entries:
            raise GraderError(f"{source} holds no folder, zip or notebook of any student.")
        return None, entries

    def _inside(self, node: Node) -> list[Node]:
        folder = self._zips.enter_context(unzipped(node)) if node.is_zip else node
        return [child for child in folder.children() if not is_clutter(child)]

    def _is_one_submission(self, nodes: Sequence[Node]) -> bool:
        own = {"src", "assignment", *self._handout.problem_files}
        return any((self._handout.spelling(node.name) or node.name) in own for node in nodes)

    def _plain(self, nodes: Sequence[Node]) -> list[Entry]:
        entries = []
        for node in nodes:
            if _is_submission(node):
                student = splitext(node.name)[0].removesuffix(".tar") if node.open else node.name
                entries.append(Entry(node.name, student, (node,)))
            elif node.name not in ("index.html", gradescope.METADATA):
                self.notices.append(f"{node.name} is no student's submission, and was skipped.")
        return entries

    def _enrol(self, entries: list[Entry], roster: Roster) -> list[Entry]:
        """Adds the roster's names and times, and gives each member a group's entries."""
        matches = roster.match((entry.student, entry.name) for entry in entries)
        enrolled = []
        for entry in entries:
            rows, group, _ = matches[entry.student]
            enrolled += [] if rows else [entry]
            enrolled += [
                replace(
                    entry,
                    student=roster.id_of(row) if group else entry.student,
                    name=row.name or ("" if group else entry.name),
                    group=group or entry.group,
                    submitted_at=entry.submitted_at or self._time(row),
                )
                for row in rows
            ]
        names = {entry.student: entry.name for entry in entries}
        for student, match in matches.items():
            if match.doubt:
                self.notices.append(
                    f"Unknown: {student} {names[student]}".strip() + f": {match.doubt}."
                )
        found = {row for match in matches.values() for row in match.rows}
        self.notices += [f"Missing: {describe(row)}." for row in roster.rows if row not in found]
        return enrolled

    def _time(self, row: Row) -> datetime | None:
        try:
            return row.time()
        except GraderError:
            if self._course.late.due or self._course.late.cutoff:
                raise
            return None  # No score depends on it.

    def _note_namesakes(self) -> None:
        named = defaultdict(list)
        for student, (entry, *_) in self._students.items():
            named[squash(entry.name)].append(student)
        for key, students in named.items():
            if key not in ("", "participant") and len(students) > 1:
                name = self._students[students[0]][0].name
                self.notices.append(f"Same name: {', '.join(students)} are each {name}.")

    def _submission(self, student: str) -> Submission:
        entries, late, notes = self._students[student], self._course.late, []
        times = sorted({late.zoned(e.submitted_at) for e in entries if e.submitted_at})
        counted = times[0] if times else None
        if len(times) > 1:
            cutoff = self._cutoff(student)
            counted = max((t for t in times if not cutoff or t <= cutoff), default=times[0])
            entries = [
                e for e in entries if not e.submitted_at or late.zoned(e.submitted_at) == counted
            ]
            when = counted.astimezone(ZoneInfo(late.timezone))
            notes.append(
                f"Attempt {times.index(counted) + 1} of {len(times)} counts, from "
                f"{when:%Y-%m-%d %H:%M %Z}."
                + (" What came later was after the cut-off." if counted != times[-1] else "")
            )
        read = self._attempt(student, entries, counted)
        return structs.replace(read, notes=(*notes, *read.notes))

    def _attempt(self, student: str, entries: list[Entry], time: datetime | None) -> Submission:
        read = read_nodes(student, [node for e in entries for node in e.nodes], self._handout)
        address = {key: value for entry in entries for key, value in entry.address.items()}
        return structs.replace(
            read,
            name=clean(entries[0].name),
            group=clean(entries[0].group),
            group_id=clean(entries[0].group),
            submitted_at=time,
            marked_late=any(entry.marked_late for entry in entries),
            sought=self._handout.sought,
            lms=address | {"from": self.lms} if self.lms else {},
        )


def _is_submission(node: Node) -> bool:
    """A link is one too, so that its student is listed as unread."""
    named = not node.open or node.name.lower().endswith(SUBMITTED)
    return named and not ESCAPES.search(node.name)
