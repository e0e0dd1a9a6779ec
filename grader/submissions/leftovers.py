"""The files that are neither graded nor shown as answers. Each is listed, and may be in doubt."""

import re
from posixpath import basename

from grader.model.records import Origin
from grader.model.text import read_python
from grader.source.imports import imported
from grader.submissions.choose import Copy, adds_work, origin_of
from grader.submissions.draft import Draft
from grader.submissions.helpers import MAX_CODE, MAX_NAMED
from grader.submissions.kinds import ending_of
from grader.submissions.prose import is_prose
from grader.submissions.tree import MAX_DOCUMENT, MAX_TEXT, MB, File, Walk

MAX_KEPT = 200  # Files that are only listed. As many again may be in doubt.

BACKUP = re.compile(r"~$|^#.*#$|\.(bak|orig|save|swp|tmp)$|^tempCodeRunnerFile", re.I)
SCRIPTS = (".py", ".m", ".r", ".jl", ".c", ".cpp", ".java")


def account(
    walk: Walk, draft: Draft, notebooks: dict[File, dict[str, bytes]], graded: set[str]
) -> None:
    """For each file but the `graded` ones. An answer, or a spare module, may hold code too."""
    handout, room = draft.handout, MAX_CODE
    shown = {origin.path for origin in draft.origins.values()}
    blank = {n for n in handout.problem_files if not handout.attempts(n, draft.files.get(n))}
    for file in walk.files:
        if file.path in graded or handout.is_given(file.path):
            continue
        origin, size, listed = origin_of(file), file.node.size, len(draft.passed_over)
        if listed >= 2 * MAX_KEPT:
            why = f"More than {MAX_KEPT} files were not used, and the rest were not read."
            return draft.cannot_read(Origin(path="The other files"), why, handout.parts)
        _doubt(walk, draft, file, blank, notebooks.get(file, {}))
        if origin.path in shown or len(draft.passed_over) > listed or file.kind == "archive":
            continue
        if listed >= MAX_KEPT:
            draft.cannot_read(Origin(path="More files"), "There are too many to list.")
        elif size > min(MAX_NAMED, room):
            draft.cannot_read(origin, f"{file.path} is too large to keep.", size=size)
        else:
            raw = walk.read(file.node, MAX_NAMED)
            if not (handout.holds(file.node.name, raw) or handout.is_template(file.node.name, raw)):
                room -= size
                draft.pass_over(origin, raw)


def _doubt(walk: Walk, draft: Draft, file: File, blank: set[str], found: dict[str, bytes]) -> None:
    """Passes the file over if it may be work. The `blank` files of the course have none."""
    handout, origin, size = draft.handout, origin_of(file), file.node.size
    limit = MAX_TEXT if file.kind == "text" else MAX_DOCUMENT
    if file.kind == "sealed":
        why = file.why or f"{file.path} is an archive of a kind that cannot be opened."
        draft.cannot_read(origin, why, handout.parts, size=size)
        draft.notes.append(why)
    elif file.kind == "link":
        why = f"{file.path} is a link or a special file, and those are not read."
        draft.cannot_read(origin, why, handout.answer_parts, handout.problem_files)
    elif size > limit:
        start = file.node.head().decode(errors="replace")
        is_text = file.kind == "text" and (file.path.endswith(".py") or is_prose(file.path, start))
        if is_text or file.kind in ("notebook", "pdf", "picture", "document"):
            why = f"{file.path} is larger than the limit of {limit // MB} MB."
            draft.cannot_read(origin, why, handout.answer_parts, handout.problem_files, size)
    elif file.kind == "notebook":
        _doubt_notebook(walk, draft, file, found)
    elif file.kind == "text":
        _doubt_text(walk, draft, file, blank)
    elif file.kind in ("pdf", "document") and (named := _named_for(file, blank)):
        why = f"{file.path} may hold the code of {min(named)}, in a form that cannot be run."
        draft.cannot_read(origin, why, (), named, size)


def _doubt_text(walk: Walk, draft: Draft, file: File, blank: set[str]) -> None:
    handout, raw = draft.handout, walk.read(file.node, MAX_TEXT)
    is_script = ending_of(file.path) in SCRIPTS
    if not (is_script or b"def " in raw or b"\0" in raw or _named_for(file, blank)):
        return
    code = read_python(raw)
    if any(handout.is_untouched(part, code) for part in handout.stubs):
        return
    versions = {part for part in handout.problem_files if handout.defines_own(part, code)}
    versions |= {part for part in handout.stubs if handout.defines(part, code) == 1}
    if is_script:
        versions |= _named_for(file, {p for p in handout.problem_files if handout.defines(p, code)})
    if new := {part for part in versions if _is_new_work(draft, part, Copy(file, code))}:
        # An editor's backup, or a listing in a report, matters only if there is no other work.
        is_copy = BACKUP.search(file.node.name) or ending_of(file.path) in (".md", ".tex", ".rmd")
        draft.pass_over(origin_of(file), raw, () if is_copy else new, new if is_copy else ())
    elif blank and not versions:
        parts = blank if is_script and _stands_alone(draft, file, code) else _named_for(file, blank)
        if parts:
            draft.pass_over(origin_of(file), raw, if_missing=parts)


def _stands_alone(draft: Draft, file: File, code: bytes) -> bool:
    """A script that imports a problem's file, or none of the course's packages, is only a tool."""
    modules, handout = {f"{path}.py" for path in imported(file.node.name, code)}, draft.handout
    computes = not modules or any(f"{name}.py" in modules for name in handout.course.packages)
    has_no_other = not draft.code.keys() & handout.problem_files
    is_solution = computes and bool(code.strip()) and modules.isdisjoint(handout.problem_files)
    return has_no_other or is_solution or not file.path.endswith(".py")


def _doubt_notebook(walk: Walk, draft: Draft, file: File, found: dict[str, bytes]) -> None:
    handout = draft.handout
    new = {
        name
        for name in handout.problem_files & found.keys()
        if draft.origins.get(name) != origin_of(file)
        and _is_new_work(draft, name, Copy(file, found[name]))
    }
    unknown = () if found or draft.code else handout.problem_files
    if new or unknown:
        raw = walk.read(file.node, MAX_DOCUMENT)
        if new or not handout.holds(file.node.name, raw):
            draft.pass_over(origin_of(file), raw, new, unknown)


def _is_new_work(draft: Draft, name: str, copy: Copy) -> bool:
    graded = Copy(copy.file._replace(kind="text"), draft.files.get(name, b""))
    return adds_work(name, copy, graded, draft.handout)


def _named_for(file: File, parts: set[str]) -> set[str]:
    name = file.node.name.lower()
    return {part for part in parts if basename(part).lower().removesuffix(".py") in name}
