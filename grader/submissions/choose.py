"""Which of an upload's files are the student's code."""

import ast
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from posixpath import basename, commonprefix, dirname

from grader.model.course import Problem
from grader.model.errors import GraderError
from grader.model.records import Origin
from grader.model.text import clean, read_python
from grader.source.parsing import UNPARSABLE, parse
from grader.source.script import OR
from grader.source.tree import DEFINITIONS
from grader.submissions.attempted import is_attempted
from grader.submissions.draft import Draft
from grader.submissions.handout import Handout, edition
from grader.submissions.helpers import MAX_CODE, MAX_NAMED, Home, find_helpers
from grader.submissions.sections import GUIDE
from grader.submissions.tree import MAX_DOCUMENT, MAX_TEXT, MB, File, Walk


@dataclass(frozen=True)
class Copy:
    """One version of a module, from a file or from a notebook."""

    file: File
    content: bytes

    @property
    def in_notebook(self) -> bool:
        return self.file.kind == "notebook"


class Chooser:
    """Puts the code in `draft`. The files that it has accounted for are then in `used`."""

    def __init__(self, walk: Walk, draft: Draft) -> None:
        self.walk, self.draft, self.handout = walk, draft, draft.handout
        self.used: set[str] = set()
        self.notebooks: dict[File, dict[str, bytes]] = {}  # What each was read as.
        self._copies: dict[str, list[Copy]] = defaultdict(list)
        self._notes: dict[File, tuple[str, ...]] = {}
        self._graded: File | None = None  # The notebook that last gave work.

    def choose(self) -> None:
        self._offer_files()
        self._offer_notebooks()
        names = sorted(self.handout.problem_files & self._copies.keys())
        chosen = {name: self._take(name, self._copies.pop(name)) for name in names}
        # Helpers are looked for first where the work is.
        if len({_home(name, copy.file) for name, copy in chosen.items()}) > 1:
            chosen = {n: copy for n, copy in chosen.items() if self._is_work(n, copy)} or chosen
        homes = {_home(name, copy.file) for name, copy in chosen.items()}
        notebooks = {copy.file for copy in chosen.values()}
        for name, copies in self._copies.items():
            self._take_helper(
                name, [c for c in copies if not c.in_notebook or c.file in notebooks], homes
            )
        self._take_own_files(homes)
        for file in sorted(notebooks & self.notebooks.keys(), key=lambda file: file.path):
            for key, other in self.notebooks[file].items():
                name, is_other, _ = key.partition(OR)
                if is_other and (
                    name not in chosen or chosen[name].file == file or name not in self.draft.files
                ):
                    self.draft.pass_over(origin_of(file), other, [name])

    def _offer_files(self) -> None:
        for file in sorted(self.walk.files, key=lambda file: file.kind == "link"):
            names = [name for name in self.handout.named(file.node.name) if name.endswith(".py")]
            if not names or file.kind not in ("text", "binary", "link"):
                continue
            # A link may be to the work, unless that has been found. `read` refuses it.
            if file.kind == "link" and any(map(self._is_done, names)):
                self.used.add(file.path)
                continue
            code = read_python(self.walk.read(file.node, MAX_TEXT))
            if names[1:]:
                names.sort(key=partial(self._fit, copy=Copy(file, code)), reverse=True)
            self._copies[names[0]].append(Copy(file, code))

    def _offer_notebooks(self) -> None:
        others = []
        for file in [file for file in self.walk.files if file.kind == "notebook"]:
            name = self.handout.spelling(file.node.name)
            ours = name in self.handout.notebook_names
            try:
                raw = self.walk.read(file.node, MAX_DOCUMENT)
                ours = ours or GUIDE.encode() in raw
                self.notebooks[file], self._notes[file] = self.handout.notebooks.read(raw)
            except GraderError as error:
                parts, why = self.handout.parts, f"{file.path}: {error}"
                self.draft.cannot_read(origin_of(file), why, parts * ours, parts, file.node.size)
                self.draft.notes.append(why)
                self.used.add(file.path)
                continue
            self.notebooks[file] = found = self._for_one_notebook(name, self.notebooks[file])
            modules = [(n, Copy(file, c)) for n, c in found.items() if n.endswith(".py")]
            if ours:
                self.used.add(file.path)
                self.draft.notes += self._notes.pop(file)
                for name, copy in modules:
                    self._copies[name].append(copy)
            else:
                others += modules
        # Any other notebook may be scratch, so it gives only what no file does, and has no rival.
        others.sort(key=lambda pair: -self.handout.defines(pair[0], pair[1].content))
        for name, copy in others:
            if not self._is_done(name):
                self._copies[name].append(copy)

    def _for_one_notebook(self, name: str, found: dict[str, bytes]) -> dict[str, bytes]:
        """Of a course's several notebooks, it is the one that it is named as, or most like."""
        scripts = self.handout.course.scripts
        own = max(
            sorted(scripts.keys() & found.keys()),
            key=lambda script: (
                scripts[script] == name,
                self.handout.defines(script, found[script]),
            ),
            default="",
        )
        return {file: code for file, code in found.items() if file == own or file not in scripts}

    def _is_work(self, name: str, copy: Copy) -> bool:
        untouched = self.handout.is_untouched(name, copy.content)
        return not untouched and bool(self.handout.attempts(name, copy.content))

    def _is_done(self, name: str) -> bool:
        return any(self._is_work(name, copy) for copy in self._copies.get(name, ()))

    def _fit(self, name: str, copy: Copy) -> tuple[int, bool, int]:
        """How well its folders and its definitions agree with the course's file of that name."""
        folders = _common_folders(name, copy.file)
        return folders, bool(self.handout.defines(name, copy.content)), -name.count("/")

    def _take(self, name: str, copies: list[Copy]) -> Copy:
        """The best copy. Another with other work in it is its rival, unless it fits less well."""
        changed = [c for c in copies if not self.handout.is_untouched(name, c.content)]
        first = (changed or copies)[0]
        if changed[1:]:
            first = max(changed, key=lambda c: (self._is_work(name, c), self._fit(name, c)))
        for other in copies:
            if other is not first and adds_work(name, other, first, self.handout):
                if not other.in_notebook and self._fit(name, other) < self._fit(name, first):
                    continue
                self.draft.pass_over(origin_of(other.file), other.content, (name,), rival=True)
            if not other.in_notebook:
                self.used.add(other.file.path)
        self.draft.put(name, first.content, origin_of(first.file))
        if first.in_notebook:
            self.draft.notes += self._notes.pop(first.file, ())
            if first.file is not self._graded and self._is_work(name, first):
                self.draft.notebook, self._graded = first.file.node.name, first.file
        elif first.file.node.name != basename(name):
            self.draft.notes.append(f"{first.file.node.name} was read as {name}.")
        return first

    def _take_helper(self, name: str, copies: list[Copy], homes: set[Home]) -> None:
        """One of the course's, or one that a notebook saves. A namesake is not taken for it."""
        near = [copy for copy in copies if copy.in_notebook or _home(name, copy.file) in homes]
        changed = [copy for copy in near if not self.handout.is_untouched(name, copy.content)]
        far = [
            copy
            for copy in copies
            if copy not in near
            and (any(self._fit(name, copy)[:2]) or not (homes or name.endswith("__init__.py")))
        ]
        if changed or far or near:
            self._take(name, changed or far or near)
        for copy in far if changed else ():
            if adds_work(name, copy, changed[0], self.handout):
                self.draft.pass_over(origin_of(copy.file), copy.content, [name])
        self.used.update(copy.file.path for copy in (*near, *far) if not copy.in_notebook)

    def _take_own_files(self, homes: set[Home]) -> None:
        rest = [file for file in self.walk.files if file.path not in self.used and file.node.open]
        for name, files in find_helpers(rest, homes, self.draft):
            if name.endswith(".py"):
                read = [Copy(f, read_python(self.walk.read(f.node, MAX_TEXT))) for f in files]
                self._take(name, read)
            elif (file := files[0]).node.size <= MAX_NAMED:
                self.draft.put(name, self.walk.read(file.node, MAX_NAMED), origin_of(file))
                self.used.add(file.path)
            else:
                why = f"The code names {file.path}, which is over {MAX_NAMED // MB} MB."
                self.draft.cannot_read(origin_of(file), why, self.handout.problem_files)
            if sum(map(len, self.draft.code.values())) > MAX_CODE:
                raise GraderError(f"The code is larger than the limit of {MAX_CODE // MB} MB.")


def origin_of(file: File) -> Origin:
    return Origin(path=clean(file.path))


def adds_work(name: str, other: Copy, taken: Copy, handout: Handout) -> bool:
    """Whether `other` has work that `taken` lacks.

    A notebook's module is rebuilt, so only its definitions can be compared with a file's.
    """

    def definitions(copy: Copy) -> set[tuple[str, str]]:
        body = parse(copy.content.decode()).body
        return {(node.name, ast.dump(node)) for node in body if isinstance(node, DEFINITIONS)}

    is_same = edition(other.content) == edition(taken.content)
    if is_same or handout.is_untouched(name, other.content):
        return False
    with suppress(*UNPARSABLE):
        if other.in_notebook != taken.in_notebook and definitions(other):
            names = tuple(defined for defined, _ in definitions(other) - definitions(taken))
            problem, stub = Problem(title=name, names=names), handout.stubs.get(name, b"")
            return bool(names) and is_attempted(problem, other.content, stub)
    return bool(handout.attempts(name, other.content))


def _common_folders(name: str, file: File) -> int:
    """How many both paths end in."""
    paths = (dirname(path).lower().split("/")[::-1] for path in (name, file.path))
    return len(commonprefix([list(filter(None, folders)) for folders in paths]))


def _home(name: str, file: File) -> Home:
    """For nets/layers.py: ("hw/", "") if it is at hw/nets/layers.py, and ("", "nets/") if loose."""
    common = _common_folders(name, file) + 1
    theirs, ours = (
        "".join(f"{folder}/" for folder in path.split("/")[:-common])
        for path in (file.path, basename(name) if file.kind == "notebook" else name)
    )
    return theirs, ours
