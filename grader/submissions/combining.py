"""A student's uploads as one submission: each replaces the files that it holds."""

import re
from collections.abc import Sequence
from functools import reduce
from posixpath import basename
from typing import NamedTuple

from msgspec import structs

from grader.model.course import Course
from grader.model.records import Origin, Submission
from grader.model.text import as_utf8, read_python
from grader.submissions.choose import Copy, adds_work
from grader.submissions.draft import Draft
from grader.submissions.handout import Handout, original_name
from grader.submissions.helpers import needed_from
from grader.submissions.kinds import kind_of
from grader.submissions.tree import File, in_memory

ANSWER = re.compile(r"written/(?:all(?:-\d+)?|([^.]+)(?:\.\d+)?)\.(\w+)")


def combine(attempts: Sequence[Submission], course: Course) -> Submission:
    """Oldest first. All that is not about files, such as the time, is the last upload's.

    One upload goes through here too, since the course's helpers may have been mended since.
    """
    return reduce(Combined.then, attempts, Combined(Handout(course))).submission()


class Combined(NamedTuple):
    """The uploads so far. One more costs the same, however many came before it."""

    handout: Handout
    held: Submission = Submission(student="")  # Their files, with all else of the last one's.
    notebooks: tuple[str, ...] = ()  # Of each upload.

    def then(self, attempt: Submission) -> "Combined":
        before = self.held
        if attempt.whole:  # To leave out a problem's file takes no work back.
            kept = before.files.keys() & self.handout.problem_files
            before = Submission(
                student="",
                files={name: before.files[name] for name in kept},
                origins={name: before.origins[name] for name in kept},
            )
        draft, upload = Draft(self.handout, before), len(self.notebooks) + 1
        origins = {name: Origin(path=basename(name)) for name in attempt.files} | attempt.origins
        origins = {
            name: structs.replace(each, upload=upload, sender=attempt.student)
            for name, each in origins.items()
        }
        for file in attempt.passed_over:
            origins.pop(file.key, None)
        _add_passed_over(draft, attempt, origins, upload)
        _add_code(draft, attempt, origins)
        _add_answers(draft, attempt, origins)
        passed_over = tuple(draft.passed_over.values())
        spare = (draft.spare - attempt.files.keys()) | set(attempt.spare)
        held = structs.replace(
            attempt,
            files=draft.files,
            origins=draft.origins,
            passed_over=passed_over,
            notebook="",
            spare=tuple(name for name in spare if not name.startswith("written/")),
        )
        return Combined(self.handout, held, (*self.notebooks, attempt.notebook))

    def submission(self) -> Submission:
        draft, count = Draft(self.handout, self.held), len(self.notebooks)
        if count > 1:
            take_spare_helpers(draft)
        origins = {name: draft.origins[name] for name in draft.files if name in draft.origins}
        for upload in sorted({origin.upload for origin in origins.values()}):
            kept = {name: one.path for name, one in origins.items() if one.upload == upload}
            if self.notebooks[upload - 1] and any(name.endswith(".py") for name in kept):
                draft.notebook = self.notebooks[upload - 1]
            if count > 1 and not self.held.whole:
                listed = ", ".join(dict.fromkeys(map(basename, kept.values())))
                draft.notes += [f"From upload {upload} of {count}: {listed}."]
        return draft.finish()


def take_spare_helpers(draft: Draft) -> None:
    """Files that had no use in their own upload, because the code that needs them is in another."""
    unused = {key: one.origin for key, one in draft.passed_over.items() if not one.rival}
    unused |= {name: draft.origins[name] for name in sorted(draft.spare) if name in draft.origins}
    spare = {}
    for key, origin in unused.items():
        if key in draft.files:
            name, raw = basename(origin.path), draft.files[key]
            spare[File(origin.path, in_memory(name, raw), kind_of(name, raw))] = key, origin, raw

    def take(name: str, files: list[File]) -> None:
        key, origin, raw = max((spare[file] for file in files), key=lambda one: one[1].upload)
        draft.put(name, read_python(raw) if name.endswith(".py") else raw, origin)
        if key in draft.passed_over:
            draft.forget(key)

    for name in sorted(draft.needed() & draft.code.keys() - draft.handout.stubs.keys()):
        newer = [
            file
            for file, (_, origin, _) in spare.items()
            if basename(name) in {file.node.name, original_name(file.node.name)} - {"__init__.py"}
            and origin.upload > draft.origins[name].upload
        ]
        if newer:
            take(name, newer)
    for name, files in needed_from(list(spare), draft):
        take(name, files)


def _add_passed_over(
    draft: Draft, attempt: Submission, origins: dict[str, Origin], upload: int
) -> None:
    paths = [each.path for each in (*origins.values(), *(f.origin for f in attempt.passed_over))]
    for old in list(draft.passed_over.values()):
        is_decided = old.rival and old.parts[0] in attempt.files
        # A second try at an archive or a notebook that could not be read.
        is_mended = old.why and any(path.startswith(f"{old.origin.path}/") for path in paths)
        if (
            is_decided
            or is_mended
            or (not old.rival and any(_same_file(old.origin.path, p) for p in paths))
        ):
            draft.forget(old.key)
    for file in attempt.passed_over:
        draft.passed_over[file.key] = structs.replace(
            file, origin=structs.replace(file.origin, upload=upload)
        )
        if file.key in attempt.files:
            draft.files[file.key] = attempt.files[file.key]
    if attempt.unreadable and not attempt.passed_over:
        parts = draft.handout.parts
        draft.cannot_read(Origin(path=f"Upload {upload}", upload=upload), attempt.unreadable, parts)


def _add_code(draft: Draft, attempt: Submission, origins: dict[str, Origin]) -> None:
    """Work is never quietly replaced by a file that lacks it."""
    handout = draft.handout
    for name, origin in origins.items():
        if name.startswith("written/"):
            continue
        new, old = attempt.files.get(name, handout.stubs.get(name)), draft.files.get(name)
        if new is None:
            continue
        if name.endswith(".py"):  # Gradebooks of format 1 hold coding lines as they were typed.
            new = as_utf8(new.decode(errors="replace"))
        if old is not None and new != old and name in handout.stubs:
            untouched = handout.is_untouched(name, new)
            is_problem = name in handout.problem_files
            before, now = (
                handout.attempts(name, old),
                set() if untouched else handout.attempts(name, new),
            )
            if is_problem and before and not now:
                if not untouched:
                    draft.pass_over(origin, new, [name])
                continue
            if before - now or (attempt.notebook and _is_other_work(draft, name, new, origin)):
                draft.pass_over(draft.origins[name], old, [name])
        draft.put(name, new, origin)


def _is_other_work(draft: Draft, name: str, new: bytes, origin: Origin) -> bool:
    """A notebook may be scratch, unless it is a new edition: as hw1_final.ipynb is of hw1.ipynb."""
    paths = draft.origins[name].path, origin.path
    if len({re.sub(r"[^a-z].*\.", ".", basename(path).lower()) for path in paths}) == 1:
        return False
    file = File(name, in_memory(name, new), "notebook")
    old = Copy(file._replace(kind="text"), draft.files[name])
    return adds_work(name, old, Copy(file, new), draft.handout)


def _add_answers(draft: Draft, attempt: Submission, origins: dict[str, Origin]) -> None:
    """The newest come first. An answer is replaced only by the same file, sent again."""

    def answers(
        files: dict[str, bytes], origins: dict[str, Origin]
    ) -> list[tuple[str, str, bytes, Origin]]:
        found = [match for name in files if (match := ANSWER.fullmatch(name))]
        found.sort(key=lambda match: (len(match[0]), match[0]))
        return [(m[1] or "", m[2], files[m[0]], origins[m[0]]) for m in found]

    new, old = answers(attempt.files, origins), answers(draft.files, draft.origins)
    for name in [name for name in draft.files if name.startswith("written/")]:
        del draft.files[name], draft.origins[name]
    for answer in new:
        draft.add_answer(*answer)
    for problem, ending, content, origin in old:
        again = [other.path for owner, _, _, other in new if owner == problem]
        path = basename(origin.path) if problem else origin.path
        if not any(_same_file(path, other) for other in again):
            draft.add_answer(problem, ending, content, origin)


def _same_file(one: str, other: str) -> bool:
    """As "hw/proofs.pdf" and "proofs.pdf" are, and "1/page.jpg" and "2/page.jpg" are not."""
    one, other = f"/{one.lower()}", f"/{other.lower()}"
    return one.endswith(other) or other.endswith(one)
