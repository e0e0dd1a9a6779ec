"""A Submission while it is being read, combined or changed by staff's choices."""

import re
from collections.abc import Iterable
from itertools import count

from msgspec import structs

from grader.model.hashing import fingerprint
from grader.model.records import PASSED_OVER, Origin, PassedOver, Submission, own_answers
from grader.model.text import clean
from grader.source.imports import computes_imports, imported_files
from grader.submissions.handout import Handout


class Draft:
    def __init__(self, handout: Handout, start: Submission) -> None:
        self.handout, self._start = handout, start
        self.files, self.origins = dict(start.files), dict(start.origins)
        self.passed_over = {file.key: file for file in start.passed_over}
        self.notes, self.notebook = list(start.notes), start.notebook
        self.spare = set(start.spare)

    @property
    def code(self) -> dict[str, bytes]:
        return Submission(student="", files=self.files).code

    def needed(self, others: Iterable[str] = ()) -> set[str]:
        """The files, here or among `others`, that the graded code imports or names."""
        code = self.handout.stubs | self.code
        start = sorted(code.keys() - self.spare | self.handout.stubs.keys())
        known = dict.fromkeys(others, b"") | code
        found = imported_files(start, known)
        own = b"\n".join(self.files.get(name, b"") for name in found if name.endswith(".py"))
        is_open = computes_imports(own)
        words = set(re.split(r"""["'/\\]""", own.decode(errors="replace")))
        # To name a folder of the student's own is to name its files.
        words -= {"data", *(folder for name in self.handout.stubs for folder in name.split("/"))}
        for name in known:
            if is_open if name.endswith(".py") else words.intersection(name.split("/")[-2:]):
                found.append(name)
        return set(found)

    def put(self, name: str, content: bytes, origin: Origin) -> None:
        """An untouched file is left out, so that the course's current edition takes its place."""
        self.files[name], self.origins[name] = content, origin
        if self.handout.is_untouched(name, content):
            del self.files[name]

    def add_answer(self, problem: str, ending: str, content: bytes, origin: Origin) -> None:
        """Beside any others. With no `problem`, it may answer any."""
        if any(self.files[name] == content for name in own_answers(problem, self.files)):
            return
        for number in count(1):
            further = f"{'.' if problem else '-'}{number}" if number > 1 else ""
            if (name := f"written/{problem or 'all'}{further}.{ending}") not in self.files:
                return self.put(name, content, origin)

    def pass_over(
        self,
        origin: Origin,
        content: bytes,
        parts: Iterable[str] = (),
        if_missing: Iterable[str] = (),
        rival: bool = False,
    ) -> None:
        key = PASSED_OVER + fingerprint([origin.path, content, *(parts if rival else ())])
        self.files[key] = content
        self._list(PassedOver(key=key, origin=origin, rival=rival), parts, if_missing)

    def cannot_read(
        self,
        origin: Origin,
        why: str,
        parts: Iterable[str] = (),
        if_missing: Iterable[str] = (),
        size: int = 0,
    ) -> None:
        key = PASSED_OVER + fingerprint([origin.path, why, size])
        self._list(PassedOver(key=key, origin=origin, why=clean(why)), parts, if_missing)

    def _list(self, file: PassedOver, parts: Iterable[str], if_missing: Iterable[str]) -> None:
        file = structs.replace(file, parts=(*sorted(parts),), if_missing=(*sorted(if_missing),))
        self.passed_over[file.key] = file

    def forget(self, key: str) -> None:
        self.passed_over.pop(key, None)
        self.files.pop(key, None)

    def finish(self) -> Submission:
        """It is unreadable if any score would be a guess, whichever files were passed over."""
        handout, files = self.handout, list(self.passed_over.values())
        possible = [file for file in files if file.parts or file.if_missing]
        reasons = [two_versions(file, self.origins) for file in files if file.rival]
        missing: list[str] = []
        if possible:
            coding, undone = handout.course.coding, handout.unattempted(self.files)
            missing += {coding[name].file for name in undone}
            missing += [f"written/{name}" for name in handout.unanswered(self.files)]
            if coding and len(undone) == len(coding):
                unread = "No work on the code was found, and {} was not read."
                reasons += [file.why or unread.format(file.origin.path) for file in possible]
        if not self.origins and not reasons:
            reasons = [file.why for file in files if file.why]
        spare = self.spare - self.needed() if self.spare else set()
        if not handout.answers:
            spare |= {name for name in self.files if name.startswith("written/")}
        return structs.replace(
            self._start,
            spare=tuple(sorted(spare & self.files.keys())),
            files=dict(sorted(self.files.items())),
            origins=dict(sorted(self.origins.items())),
            passed_over=tuple(files),
            missing=tuple(sorted(missing)),
            unreadable=clean(" ".join(reasons[:5])),
            notebook=clean(self.notebook),
            notes=tuple(dict.fromkeys(map(clean, self.notes))),
        )


def two_versions(rival: PassedOver, origins: dict[str, Origin]) -> str:
    (name,) = rival.parts
    return f"{origins[name].path} and {rival.origin.path} are two versions of {name}."
