"""The files that were not used. Each is known to be harmless, or is kept for staff to see."""

import difflib
import re
from functools import cached_property, lru_cache
from posixpath import basename, splitext

from grader.model.records import Origin
from grader.model.text import decode, read_python
from grader.source.imports import imported
from grader.submissions.answers import NOT_PROSE, Answers
from grader.submissions.attempted import worked_on
from grader.submissions.choose import Copy, adds_work, origin_of
from grader.submissions.helpers import MAX_CODE, MAX_NAMED, OUTPUT, may_be_input
from grader.submissions.kinds import WEB_PAGES, ending_of
from grader.submissions.prose import argues
from grader.submissions.tree import MAX_DOCUMENT, MAX_TEXT, MB, File

MAX_KEPT = 200  # Files that are passed over.

BACKUP = re.compile(r"~$|^#.*#$|\.(bak|orig|save|swp|tmp)$|^tempCodeRunnerFile", re.I)
DATA = """.csv .tsv .npy .npz .pkl .pickle .mat .h5 .hdf5 .pt .pth .ckpt .joblib .parquet .db
    .sqlite .pyc .pyd .so .o .dvi .xdv .prof .ttf .otf .ico"""
IN_DATA = re.compile(r"(^|/)data(sets?)?/", re.I)
OTHER_LANGUAGES = (".m", ".r", ".jl", ".c", ".cpp", ".java")
CLASS = re.compile(rb"^class (\w+)\(?([^():\n]*)", re.M)
CODE = re.compile(rb"^(def|class) \w+", re.M)


class Leftovers:
    def __init__(self, answers: Answers, notebooks: dict[File, dict[str, bytes]]) -> None:
        self.answers, self.notebooks = answers, notebooks
        self.walk, self.draft, self.handout = answers.walk, answers.draft, answers.handout
        self._spare = 0  # Bytes.

    def account(self) -> None:
        every, written = self.handout.parts, self.handout.answer_parts
        for file in self.walk.files:
            origin, size = origin_of(file), file.node.size
            if file.kind in ("pdf", "document", "binary") and not OUTPUT.search(file.path):
                self._listing(file)
            if file.path in self.answers.used or self._is_ours(file):
                continue
            if len(self.draft.passed_over) >= 2 * MAX_KEPT:
                why = f"More than {MAX_KEPT} files were not used, and the rest were not read."
                self.draft.cannot_read(Origin(path="The other files"), why, every)
                break
            if file.kind == "sealed":
                why = file.why or f"{file.path} is an archive of a kind that cannot be opened."
                self.draft.cannot_read(origin, why, every, size=size)
                self.draft.notes.append(why)
            elif file.kind == "link":
                why = f"{file.path} is a link or a special file, and those are not read."
                self.draft.cannot_read(origin, why, if_missing=every)
            elif file.kind == "archive" or ending_of(file.path) in DATA.split():
                self._keep_spare(file)
            elif size > (limit := MAX_TEXT if file.kind == "text" else MAX_DOCUMENT):
                if not OUTPUT.search(file.path) and ending_of(file.path) not in NOT_PROSE.split():
                    why = f"{file.path} is larger than the limit of {limit // MB} MB."
                    self.draft.cannot_read(origin, why, (), every, size)
            elif file.kind == "notebook":
                self._notebook(file)
            elif file.kind == "text":
                self._text(file)
            elif file.kind == "document" and written:
                self._document(file)
            elif file.kind == "binary" and not (
                OUTPUT.search(file.path) or IN_DATA.search(file.path) or BACKUP.search(file.path)
            ):
                self.draft.pass_over(origin, self.walk.read(file.node, limit), if_missing=written)
        self._unimported_modules()

    def _is_ours(self, file: File) -> bool:
        """The hand-out's checks and data, and what comes with them in its zip."""
        name = file.node.name
        is_check = name in self.handout.paths and f"/{file.path}".endswith(f"/checks/{name}")
        is_extra = name in ("course.toml", "requirements.txt") or (
            name == "README.html" and b'id="handing-in"' in self.walk.read(file.node, MAX_DOCUMENT)
        )
        return is_check or is_extra or self.handout.is_data(name)

    def _listing(self, file: File) -> None:
        """Code that was printed, or pasted into a document, as correlate.py.pdf may be."""
        name = file.node.name
        named = [part for part in self.handout.problem_files if _is_named_for(name, part)]
        if named and ending_of(name) not in DATA.split() and not self.answers.problem_of(file):
            why = f"{file.path} may hold the code of {min(named)}, in a form that cannot be run."
            self.draft.cannot_read(origin_of(file), why, (), named, file.node.size)

    def _keep_spare(self, file: File) -> None:
        """It is harmless here, but the code of another upload may import or name it."""
        is_input = may_be_input(file) and file.kind != "archive" and not OUTPUT.search(file.path)
        fits = file.node.size <= min(MAX_NAMED, MAX_CODE - self._spare)
        fits &= len(self.draft.passed_over) < MAX_KEPT // (1 if file.path.endswith(".py") else 2)
        if (is_input or file.path.endswith(".py")) and fits and not BACKUP.search(file.path):
            self._spare += file.node.size
            self.draft.pass_over(origin_of(file), self.walk.read(file.node, MAX_NAMED))

    def _is_whole(self, name: str, code: bytes) -> bool:
        """Whether it defines as much of what the stub asks for as the version that is graded."""
        share, graded = self.handout.defines(name, code), self.draft.files.get(name)
        if graded is None or not self.handout.defines_own(name, code):
            return share == 1
        return share >= self.handout.defines(name, graded, any_main=True)

    def _is_new_work(self, name: str, copy: Copy) -> bool:
        taken = Copy(copy.file._replace(kind="text"), self.draft.files.get(name, b""))
        return adds_work(name, copy, taken, self.handout)

    def _is_namesake(self, name: str, code: bytes) -> bool:
        """Its class has other bases than the stub's, as one from a tutorial has."""
        bases, ours = dict(CLASS.findall(code)), CLASS.findall(self.handout.stubs.get(name, b""))
        differs = any(base not in bases.get(cls, base) for cls, base in ours)
        return differs and not self._is_whole(name, code)

    def _text(self, file: File) -> None:
        handout, raw = self.handout, self.walk.read(file.node, MAX_TEXT)
        name, ending = file.node.name, ending_of(file.path)
        is_script = ending == ".py" or (ending in ("", ".txt") and bool(CODE.search(raw)))
        named = {part for part in handout.problem_files if _is_named_for(name, part)}
        if not (is_script or named or b"def " in raw or b"\0" in raw or ending in OTHER_LANGUAGES):
            return self._keep_spare(file)
        code = read_python(raw)
        if any(handout.is_untouched(part, code) for part in handout.stubs):
            return None
        named = named if is_script or "py" in name.lower().split(".") else set()
        versions = {part for part in handout.problem_files if handout.defines_own(part, code)}
        versions |= {part for part in handout.stubs if self._is_whole(part, code)}
        # With other definitions only, it is another module: as fast_layers.py is beside layers.py.
        versions |= {p for p in named if handout.defines(p, code, True) or not CODE.search(code)}
        if new := {part for part in versions if self._is_new_work(part, Copy(file, code))}:
            parts = {part for part in new if part in named or not self._is_namesake(part, code)}
            # A backup, or a listing in a report, matters only if there is no other work.
            if BACKUP.search(name) or ending in (".md", ".tex", ".rmd", ".log"):
                parts = set()
            return self.draft.pass_over(origin_of(file), raw, parts, new - parts)
        is_unknown = ending in OTHER_LANGUAGES or (is_script and self._stands_alone(name, code))
        # One that defines nothing that is asked for is no part of a file that has been worked in.
        if not versions and (blank := self._blank & (self._blank if is_unknown else named)):
            return self.draft.pass_over(origin_of(file), raw, if_missing=blank)
        return self._keep_spare(file)

    @cached_property
    def _blank(self) -> set[str]:
        files, handout = self.draft.files, self.handout
        return {n for n in handout.problem_files if not handout.attempts(n, files.get(n))}

    def _stands_alone(self, name: str, code: bytes) -> bool:
        """It may be a solution from scratch, and is no test, tool or driver of the real files."""
        if re.match(r"test|conftest|setup|__init__", name) or BACKUP.search(name):
            return False
        if not self.draft.code:
            return True
        modules = {f"{path}.py" for path in imported(name, code)}
        computes = modules & {f"{package}.py" for package in self.handout.course.packages}
        is_driver = modules & self.handout.problem_files
        return bool(CODE.search(code) and (computes or not modules) and not is_driver)

    def _notebook(self, file: File) -> None:
        found = {n: c for n, c in self.notebooks[file].items() if n in self.handout.problem_files}
        new = {name for name, code in found.items() if self._is_new_work(name, Copy(file, code))}
        new -= {name for name in new if self.draft.origins.get(name) == origin_of(file)}
        parts = {name for name in new if self._may_be_the_answer(name, found[name])}
        for name in sorted(new - parts):
            self.draft.notes.append(f"{file.path} has other code for a part of {name}, not graded.")
        unknown = () if self.notebooks[file] or self.draft.code else self.handout.problem_files
        if new or unknown:
            raw = self.walk.read(file.node, MAX_DOCUMENT)
            if new or not self.handout.holds(file.node.name, raw):
                self.draft.pass_over(origin_of(file), raw, parts, new - parts or unknown)

    def _may_be_the_answer(self, name: str, code: bytes) -> bool:
        """All of one, or a part that the graded file leaves blank. A write-up may quote others."""
        stub = self.handout.stubs.get(name, b"")
        done = worked_on(code, stub)
        if done - worked_on(self.draft.files.get(name), stub):
            return True
        problems = (p for p in self.handout.course.coding.values() if p.file == name and p.names)
        asked = ({each.partition(".")[0] for each in problem.names} for problem in problems)
        return self._is_whole(name, code) or any(names <= done for names in asked)

    def _document(self, file: File) -> None:
        """One that no page can show. The source of a PDF, or a notebook's web page, is harmless."""
        stem, ending = splitext(file.node.name)[0], ending_of(file.path)
        exported = ending in WEB_PAGES and any(
            splitext(notebook.node.name)[0] == stem for notebook in self.notebooks
        )
        if exported or self.answers.is_printed(file):
            return
        raw = self.walk.read(file.node, MAX_DOCUMENT)
        problem = self.answers.problem_of(file)
        if ending in (".svg", ".eps", ".tif", ".tiff") and self.answers.is_plot(file, raw):
            return
        if self.handout.holds(file.node.name, raw):
            return
        if ending in WEB_PAGES and not problem and len(raw) < 2000:  # An LMS's "See attached".
            words = re.sub(r"<(?!img)[^<>]*>", " ", decode(raw))
            if not argues(words) and "href" not in decode(raw) and len(words.split()) < 10:
                return
        parts = [f"written/{problem}"] if problem else self.handout.answer_parts
        self.draft.pass_over(origin_of(file), raw, parts)

    def _unimported_modules(self) -> None:
        """One that came along with others may be another version of a problem's file."""
        code, handout = self.draft.code, self.handout
        own = [name for name in code if name.endswith(".py") and name not in handout.stubs]
        wanted = {f"{path}.py" for n in code if own for path in imported(n, code[n])}
        for name in sorted({*own} - wanted):
            parts = [p for p in handout.problem_files if handout.defines(p, code[name]) == 1]
            if parts := [part for part in parts if code.get(part) != code[name]]:
                self.draft.pass_over(self.draft.origins[name], code[name], parts)


@lru_cache(maxsize=4096)  # A class's files have much the same names.
def _is_named_for(name: str, file: str) -> bool:
    """As "p01_fit_final.py", "p01.py", "p01_fti.py" and "p01_fit.txt" are for "p01_fit.py"."""
    stem, wanted = name.lower().partition(".")[0], basename(file).lower().removesuffix(".py")
    if stem.startswith("test") and not wanted.startswith("test"):
        return False
    close = difflib.get_close_matches(stem, [wanted], cutoff=0.85)
    return wanted in stem or stem in wanted.split("_") or bool(close)
