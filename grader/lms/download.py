"""A whole class: an LMS's download or a plain folder, zipped or not."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from weakref import finalize

from msgspec import structs

from grader.gradebook.attempts import listing
from grader.lms import blackboard, brightspace, canvas, github, gradescope, moodle, nbgrader
from grader.lms.protocol import Entry, Lms
from grader.lms.roster import Match, Roster, describe
from grader.lms.sheet import GROUPS, IDS, NAMES, Row, read_sheet, squash
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.records import Submission
from grader.model.text import clean
from grader.submissions import read_nodes
from grader.submissions.handout import Handout
from grader.submissions.kinds import ARCHIVES, DOCUMENTS
from grader.submissions.tree import ESCAPES, Node, is_clutter, node_at, unzipped

READERS: tuple[Lms, ...] = (gradescope, moodle, blackboard, brightspace, canvas, github, nbgrader)
SUBMITTED = (".zip", ".ipynb", ".py", ".pdf", ".tex", *ARCHIVES, *DOCUMENTS)
MAX_WRAPPERS = 3  # Folders or zips around the class.


class Download:
    """The attempts of a class. Each student's are read only when they are reached."""

    def __init__(
        self, source: Path, course: Course, roster: Path | None = None, cache: Path | None = None
    ) -> None:
        self.notices: list[str] = []
        self.missing: dict[str, str] = {}  # The roster's students with no work here: id to name.
        self.enrolled: dict[str, str] = {}  # Each student's group by id, if the roster has groups.
        self._course, self._handout = course, Handout(course, cache)
        self._has_deadline = bool(course.late.due or course.late.cutoff)
        self._zips = ExitStack()
        finalize(self, self._zips.close)
        sheet = read_sheet(roster) if roster else None
        lms, entries, folder = self._recognise(source)
        if not lms and sheet and github.KEYS[0] in sheet.columns:
            lms = github
        if lms is github:
            entries = github.by_login(entries, folder, sheet.rows if sheet else (), course)
        self.lms = lms.NAME if lms else ""
        if sheet and lms is moodle:
            moodle.check_language(sheet)
        if sheet:
            entries = self._enrol(entries, Roster(sheet, lms.KEYS if lms else IDS + NAMES))
        self._students: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._students[entry.student].append(entry)
        self._note_namesakes()
        timed = lms is canvas or any(entry.submitted_at for entry in entries)
        if self._has_deadline and not timed:
            self.notices.append(
                "The course has a deadline, but this download has no times and makes nobody late. "
                "Give --roster a file with times, such as Moodle's grading worksheet."
            )
        self.notices = [clean(notice) for notice in self.notices]

    def __len__(self) -> int:
        return len(self._students)

    def attempts(self) -> Iterator[tuple[Submission, ...]]:
        """For each student, by id, all of their attempts, oldest first."""
        for student, entries in sorted(self._students.items()):
            uploads: dict[float, list[Entry]] = defaultdict(list)
            for entry in entries:
                time = self._zoned(entry)
                uploads[time.timestamp() if time else 0].append(entry)
            attempts = (self._attempt(student, uploads[time]) for time in sorted(uploads))
            if len(entries) == 1 and entries[0].commit and entries[0].nodes:
                attempts = (self._attempt(student, [one]) for one in github.history(entries[0]))
                yield _changes(attempts)
            else:
                yield tuple(attempts)

    @property
    def groups(self) -> set[str]:
        """The ids of its groups, but for any that a student who is in no group has too."""
        entries = [entry for entries in self._students.values() for entry in entries]
        alone = {entry.student for entry in entries if not entry.group_id}
        return {entry.group_id for entry in entries if entry.group_id} - alone

    def _recognise(self, source: Path) -> tuple[Lms | None, list[Entry], str]:
        """Who wrote the download, what it holds, and the name of the folder that holds it."""
        if not source.exists():
            raise GraderError(f"{source} does not exist.")
        root = node_at(source)
        if not (root.list or root.is_zip):
            raise GraderError(f"{source} is neither a folder nor a zip.")
        levels, folder = [self._inside(root)], root.name.removesuffix(".zip")
        while True:
            nodes = levels[-1] = nbgrader.students(levels[-1])
            for lms in READERS:
                entries = list(lms.read(nodes, self._course))
                claimed = {entry.source for entry in entries}
                rest = [node for node in nodes if node.name not in claimed]
                if entries and len(claimed) >= sum(map(_is_submission, rest)):
                    work = [entry for entry in entries if entry.student]
                    return lms, work + self._plain(rest), folder
            inner = list(filter(_is_submission, nodes))
            if len(levels) > MAX_WRAPPERS or len(inner) != 1 or self._is_one_submission(nodes):
                break
            try:
                levels.append(self._inside(inner[0]))
                folder = inner[0].name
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
        return None, entries, folder

    def _inside(self, node: Node) -> list[Node]:
        folder = self._zips.enter_context(unzipped(node)) if node.is_zip else node
        return [child for child in folder.children() if not is_clutter(child)]

    def _is_one_submission(self, nodes: Sequence[Node]) -> bool:
        own = {"src", "assignment", *self._handout.problem_files}
        return any((self._handout.spelling(node.name) or node.name) in own for node in nodes)

    def _plain(self, nodes: Sequence[Node]) -> list[Entry]:
        def owner(node: Node) -> str:
            return re.sub(r"(\.(tar|ipynb|py))?\.[^.]*$", "", node.name) if node.open else node.name

        entries, students = [], {owner(node) for node in nodes if _is_submission(node)}
        for node in nodes:
            if owner(node) in students and not ESCAPES.search(node.name):  # ada.jpg, beside ada.zip
                entries.append(Entry(node.name, owner(node), (node,)))
            elif node.name not in ("index.html", gradescope.METADATA):
                self.notices.append(f"{node.name} is no student's submission, and was skipped.")
        return entries

    def _enrol(self, entries: list[Entry], roster: Roster) -> list[Entry]:
        """Adds what the roster says, and gives each member a group's entries."""
        matches = roster.match((entry.student, entry.name) for entry in entries)
        enrolled = []
        for entry in entries:
            match = matches[entry.student]
            members = [self._with_row(entry, row, match, roster) for row in match.rows]
            enrolled += _with_latest_dates(members) or [entry]
        names = {entry.student: entry.name for entry in entries}
        for student, match in matches.items():
            if match.doubt:
                self.notices.append(
                    f"Unknown: {student} {names[student]}".strip() + f": {match.doubt}."
                )
        found = {row for match in matches.values() for row in match.rows}
        for row in roster.rows:
            if row.columns.keys() & set(GROUPS) and self.lms != gradescope.NAME:
                self.enrolled[clean(roster.id_of(row))] = clean(row.get(*GROUPS))
            if row not in found:
                self.missing[clean(roster.id_of(row))] = clean(row.name)
                if (status := moodle.status(row, self._course.late)) and status.reopened:
                    self.notices.append(f"Reopened, with no new attempt yet: {describe(row)}.")
        return enrolled

    def _with_row(self, entry: Entry, row: Row, match: Match, roster: Roster) -> Entry:
        status, address = moodle.status(row, self._course.late), dict(entry.address)
        if status:
            address["worksheet"] = moodle.summary(row, self._course.late)
        if self.lms == github.NAME:  # An LMS knows the student by this, and not by their login.
            address["identifier"] = row.get(*IDS)
        entry = replace(entry, status=status, address=address, on_roster=bool(row.name))
        # A reopened attempt's time is when staff reopened it.
        needs_time = (entry.commit or not entry.submitted_at) and not (status and status.reopened)
        if needs_time and (time := self._time(row)):
            entry = replace(
                entry, submitted_at=time, time_from_roster=not status, commit="", no_time=""
            )
        if match.group:
            group_id, student = entry.student, roster.id_of(row)
            return replace(
                entry, student=student, name=row.name, group=match.group, group_id=group_id
            )
        # Before 4.1, Moodle gave each member a copy: "<group>-<name>".
        group = row.get(*GROUPS)
        if self.lms == moodle.NAME and group and squash(entry.name) == squash(group + row.name):
            entry = replace(entry, group=group, group_id=group)
        return replace(entry, name=row.name or entry.name)

    def _time(self, row: Row) -> datetime | None:
        try:
            return row.time()
        except GraderError:
            if self._has_deadline:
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

    def _zoned(self, entry: Entry) -> datetime | None:
        return entry.submitted_at and self._course.late.zoned(entry.submitted_at)

    def _attempt(self, student: str, entries: list[Entry]) -> Submission:
        read = read_nodes(student, [node for e in entries for node in e.nodes], self._handout)
        # Work of their own beside their group's is not the group's, nor is its feedback.
        entry = next((entry for entry in entries if not entry.group_id), entries[0])
        notes = [entry.no_time] if entry.no_time else []
        address = entry.address | ({"no time": clean(entry.no_time)} if entry.no_time else {})
        if entry.commit:
            notes.append(
                f"The time is only that of the commit {entry.commit[:7]}, by its author's "
                "clock. It is not when the work was pushed."
            )
        return structs.replace(
            read,
            name=clean(entry.name),
            group=clean(entry.group),
            group_id=clean(entry.group_id),
            submitted_at=self._zoned(entry),
            marked_late=any(each.marked_late for each in entries),
            order=max(each.order for each in entries),
            by_clock=bool(entry.submitted_at and not (entry.submitted_at.tzinfo or entry.status)),
            time_from_roster=entry.time_from_roster,
            commit=entry.commit,
            whole=bool(entry.commit),
            on_roster=entry.on_roster,
            lms_status=entry.status,
            notes=(*map(clean, notes), *read.notes),
            sought=self._handout.sought,
            lms=address | {"from": self.lms} if self.lms or address else {},
        )


def _changes(commits: Iterable[Submission]) -> tuple[Submission, ...]:
    """Those that change the work. The starter code is no attempt, unless there is no other."""
    found: list[Submission] = []
    last: object = None
    for commit in commits:
        listed = listing(commit)
        if found and not listing(found[-1]).used:
            found.pop()
        elif listed.substance == last:
            continue
        found.append(commit)
        last = listed.substance
    return tuple(found)


def _with_latest_dates(members: list[Entry]) -> list[Entry]:
    """One member's extension is the whole group's, and so is the word on lateness that follows."""
    dated = [
        (max(dates), status)
        for member in members
        if (status := member.status) and (dates := [*filter(None, (status.due, status.extension))])
    ]
    if not dated:
        return members
    _, best = max(dated, key=lambda pair: pair[0])
    shared = {"due": best.due, "extension": best.extension, "late_by": best.late_by}
    return [replace(m, status=m.status and structs.replace(m.status, **shared)) for m in members]


def _is_submission(node: Node) -> bool:
    """A link is one too, so that its student is listed as unread."""
    named = not node.open or node.name.lower().endswith(SUBMITTED)
    return named and not ESCAPES.search(node.name)
