"""Attempts and results on their way into the gradebook. An attempt comes before its result."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from msgspec import json, structs

from grader.gradebook.attempts import Attempt, Listing, listing
from grader.gradebook.grades import Marks
from grader.gradebook.marks import TEAM, Target, basis
from grader.gradebook.merging import merged
from grader.gradebook.reading import Reader
from grader.model.hashing import fingerprint
from grader.model.records import Outline, Result, Submission
from grader.submissions import apply_choices
from grader.submissions.combining import Combined
from grader.submissions.handout import Handout


class Receiver(Reader):
    @cached_property
    def _handout(self) -> Handout:
        return Handout(self.course)

    def set_outline(self, outline: Outline) -> None:
        self.db.put("meta", "outline", json.encode(outline))
        self._forget_scheme()

    def receive(
        self, uploads: Sequence[Submission], source: Path | None = None, durable: bool = False
    ) -> list[str]:
        """Stores one student's attempts from one download, oldest first. Says whose they became.

        A download can be read again, so it is not worth a wait for the disk unless `durable`.
        """
        with self.db.transaction(durable=durable):
            first, folder = uploads[0], fingerprint(bytes(source.resolve())) if source else ""
            members = self._members_named(first)
            for member in members:
                self._receive([self._for_member(upload, member) for upload in uploads], folder)
            if members:
                return members
            mended = self._receive(uploads, folder)
            others = [other for other in self.sharing(first.student) if other != first.student]
            for other in others if mended else ():  # A group has one piece of work.
                self._receive(
                    [structs.replace(upload, student=other) for upload in uploads], folder
                )
            return [first.student, *(others if mended else ())]

    def works(self, student: str) -> list[tuple[Submission, Result | None]]:
        """What there is to grade of each attempt, with a result that may spare some of it."""
        with self.db.transaction(durable=False):
            attempts = self._reread(student)
            chosen = Marks(self.marks(student)).chosen_attempt if len(attempts) > 1 else ""
            attempts = [one for one in attempts if not one.replaced or one.id == chosen]
            works = {attempt.work.code: attempt.work for attempt in reversed(attempts)}
            found = []
            for work in reversed(works.values()):
                verdict = self.verdict(work) or self._any_verdict(student)
                previous = self._with_plots(verdict.result) if verdict else None
                found.append((self._with_files(work.about, work.digests), previous))
            return found

    def store_result(self, work: Submission, result: Result, checks: str = "") -> bool:
        """For one of `works`, from this edition of the `checks`. Says if anything changed."""
        with self.db.transaction(durable=False):
            if changed := self._put_result(listing(work), result, checks or self.scheme.checks):
                used = [attempt.work.code for attempt in self.attempts(work.student)]
                self.db.run(
                    """DELETE FROM results
                    WHERE student = ? AND code NOT IN (SELECT value FROM json_each(?))""",
                    [work.student, json.encode(used).decode()],
                )
                self._summarise(work.student)
        return changed

    def expect(self, students: Mapping[str, str]) -> None:
        """Lists as missing, by id and name, each of these who has no row."""
        with self.db.transaction():
            for student, name in students.items():
                if student not in self:
                    self._add_student(student, name)
                    self._summarise(student)

    def set_missing(self, students: Mapping[str, str]) -> None:
        """A new roster's word on who is missing takes the place of the last one's."""
        with self.db.transaction():
            for student in self.students("missing"):
                if student not in students and not self.history(student, 1):
                    self._drop_row(student)
            self.expect(students)

    def regroup(self, groups: Collection[str]) -> None:
        """A group that was graded before its members were known hands them its work and marks."""
        with self.db.transaction():
            for group in groups:
                attempts, owner = self.attempts(group), TEAM + group
                grouped = any(attempt.upload.about.group for attempt in attempts)
                if attempts and not grouped and not self.sharing(owner):
                    for table in ("attempts", "log"):
                        sql = f"UPDATE OR REPLACE {table} SET student = ? WHERE student = ?"
                        self.db.run(sql, [owner, group])
                    self._drop_row(group)

    def _drop_row(self, student: str) -> None:
        for table in ("students", "results", "totals", "answers", "members", "standings", "moves"):
            self.db.run(f"DELETE FROM {table} WHERE student = ?", [student])

    def _members_named(self, upload: Submission) -> list[str]:
        """With no roster, a group's work comes under the group's id, which a student may have."""
        members = [] if upload.group_id else self.sharing(TEAM + upload.student)
        if members and upload.student in self and upload.student not in members:
            return members if upload.name == self.entry(members[0]).submission.group else []
        return members

    def _for_member(self, upload: Submission, member: str) -> Submission:
        known = self.entry(member).submission
        fields = {name: getattr(known, name) for name in ("student", "name", "group", "group_id")}
        return structs.replace(upload, **fields, lms=upload.lms and (known.lms or upload.lms))

    def _receive(self, uploads: Sequence[Submission], folder: str) -> bool:
        """Whether they are files that staff have mended."""
        student, arrivals = uploads[0].student, list(map(self._put_files, uploads))
        self._add_student(student, "")
        entry = self.entry(student)
        if entry.attempts:
            attempts = merged(entry.attempts, arrivals, folder, entry.counted)
            if attempts == entry.attempts:
                return False
            if attempts[:-1] == entry.attempts and not attempts[-1].mended:  # Just one more.
                self._combine(student, attempts, done=len(entry.attempts))
                return False
        stored = self._reread(student) or self._of_group(uploads[-1])
        attempts = merged(stored, arrivals, folder, entry.counted)
        self._combine(student, attempts)
        if not entry.attempts:
            self._share_extension(student)
        return sum(a.mended for a in attempts) > sum(a.mended for a in stored)

    def _of_group(self, upload: Submission) -> list[Attempt]:
        """What the group handed in before this member was known."""
        owner = TEAM + upload.group_id
        source = next(iter(self.sharing(owner)), owner) if upload.group_id else ""
        fields = {name: getattr(upload, name) for name in ("student", "name", "group", "group_id")}
        return [
            structs.replace(
                attempt,
                upload=Listing(
                    about=structs.replace(attempt.upload.about, **fields),
                    digests=attempt.upload.digests,
                ),
            )
            for attempt in self.attempts(source)
            if source == owner or attempt.upload.about.group_id == upload.group_id
        ]

    def _share_extension(self, student: str) -> None:
        """One that was given to a member before the work came covers the group."""
        target = Target(kind="extension", student=student)
        own, shared = self.mark(target), self._place(target)
        if shared != target and own and own.value and own.target == target:
            theirs = Marks(self.marks(shared.student)).extension
            if not (theirs and own.value.when and theirs > own.value.when):
                self._append(shared, own.value, own.who, "")
                self._summarise(student)

    def _reread(self, student: str) -> list[Attempt]:
        """Today's course may leave other files out. That is no change to the student's work."""
        attempts = self.attempts(student)
        if (now := self._combined(student, attempts)) == attempts:
            return attempts
        before = self.entry(student)
        self._put_attempts(student, now)
        after = self.entry(student)
        for mark in self.history(student, -1):
            old, new = (
                basis(mark.target, mark.value, entry, self.course) if mark.value else ""
                for entry in (before, after)
            )
            if mark.basis == old != new:
                self.db.run("UPDATE log SET basis = ? WHERE id = ?", [new, mark.id])
        self._summarise(student)
        return now

    def _combine(self, student: str, attempts: Sequence[Attempt], done: int = 0) -> None:
        """Stores the attempts, after a change to them or to staff's choices."""
        chosen = Marks(self.marks(student)).chosen_attempt
        owned = next((attempt for attempt in attempts if attempt.id == chosen), attempts[-1])
        left, team = self.sharing(student), owned.upload.about.group_id
        self.db.run("UPDATE students SET team = ? WHERE student = ?", [team, student])
        self._put_attempts(student, self._combined(student, attempts, done))
        self._note_change()
        for member in {student, *left} - set(self.sharing(student)) | {student}:
            self._summarise(member)

    def _note_change(self) -> None:
        self.db.put("meta", "work changes", (self.db.meta("work changes") or 0) + 1)

    def _combined(self, student: str, attempts: Sequence[Attempt], done: int = 0) -> list[Attempt]:
        """Each with its work: its upload, over the earlier ones of the same student or group.

        The first ones, which are `done`, keep the work that they have.
        """
        choices, nothing = Marks(self.marks(student)).file_choices, Combined(self._handout)
        found, so_far = list(attempts[:done]), dict[str, Combined]()
        for place, attempt in enumerate(attempts):
            upload = self._with_files(attempt.upload.about, attempt.upload.digests)
            combined = so_far.get(upload.group_id, nothing).then(upload)
            if not attempt.replaced:
                so_far[upload.group_id] = combined
            if place >= done:
                work = apply_choices(combined.submission(), choices, self.course)
                found.append(structs.replace(attempt, work=self._put_files(work)))
        return found
