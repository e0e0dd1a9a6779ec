"""Which of a submission's files are the student's work. A real doubt goes to staff."""

import ast
import difflib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from posixpath import basename, dirname, splitext

from grader.model.errors import GraderError
from grader.model.records import answer_files
from grader.model.text import decode
from grader.submissions.handout import Effort, Handout
from grader.submissions.helpers import find_helpers
from grader.submissions.prose import TEXTS, answers_in, problem_named
from grader.submissions.tree import MB, Node, Walk

MAX_TEXT = 2 * MB  # A module or a written answer.
MAX_DOCUMENT = 64 * MB  # A notebook or a PDF.
MAX_CODE = 8 * MB  # All the modules, and the files that they name.

ARCHIVES = (".rar", ".7z", ".tar", ".gz", ".tgz", ".bz2", ".xz")
DOCUMENTS = (".doc", ".docx", ".odt", ".pages", ".rtf", ".tex")
PHOTOS = (".jpg", ".jpeg", ".heic")


@dataclass(frozen=True)
class Candidate:
    path: str  # In the submission.
    content: bytes
    effort: Effort = Effort.WORK

    @property
    def is_work(self) -> bool:
        return self.effort == Effort.WORK

    @property
    def in_notebook(self) -> bool:
        return self.path.lower().endswith(".ipynb")


class Chooser:
    """Fills `files`, `notes` and `notebook` as a Submission has them, or raises GraderError."""

    def __init__(self, walk: Walk, handout: Handout) -> None:
        self.walk, self.handout = walk, handout
        self.files: dict[str, bytes] = {}
        self.notes: list[str] = []
        self.notebook = ""
        self._candidates: dict[str, list[Candidate]] = defaultdict(list)
        self._chosen: dict[str, Candidate] = {}
        self._course_notebooks: set[str] = set()
        self._prose: set[str] = set()
        self._notebook_notes: dict[str, tuple[str, ...]] = {}
        self._broken: list[tuple[bool, str]] = []  # Notebooks: whether the course's, and why.

    def choose(self) -> None:
        known: dict[str, list[tuple[str, Node]]] = defaultdict(list)
        rest: list[tuple[str, Node]] = []
        for path, node in self.walk.files:
            name = self.handout.spelling(node.name)
            (known[name] if name.endswith((".py", ".md")) else rest).append((path, node))
        for name, found in known.items():
            for path, node in sorted(found, key=lambda pair: not pair[1].open):
                # A link may be to the work, unless that has been found. `read` refuses it.
                if node.open or not any(c.is_work for c in self._candidates.get(name, ())):
                    self._offer(name, path, self._text(node))
        if notebooks := [pair for pair in rest if pair[0].lower().endswith(".ipynb")]:
            self._offer_notebooks(notebooks)

        for name in sorted(self.handout.problem_files & self._candidates.keys()):
            self._take(name, self._candidates.pop(name))
        done = {name for name, chosen in self._chosen.items() if chosen.is_work}
        # Where the work is, as folders and notebooks: helpers are looked for there first.
        sources = done or set(self._chosen)
        homes = {_home(self._chosen[name]) for name in sources}
        for name, candidates in self._candidates.items():
            near = [c for c in candidates if _home(c) in homes and c.effort]
            far = [c for c in candidates if not c.in_notebook]
            if name.endswith(".md"):
                self._take(f"written/{name}", candidates)
            elif near or far:
                self._take(name, near or [c for c in far if _home(c) in homes] or far)
        self._take_helpers({dirname(self._chosen[name].path) for name in sources})
        self._take_pdfs(rest)
        self._take_prose(rest)
        self._refuse_overlooked_work(done, rest)
        self._refuse_overlooked_answers(rest)

    def _text(self, node: Node) -> bytes:
        return decode(self.walk.read(node, MAX_TEXT)).encode()

    def _offer(self, name: str, path: str, text: bytes) -> None:
        if name.endswith(".py"):
            self._candidates[name].append(Candidate(path, text, self.handout.effort(name, text)))
        elif not self.handout.is_template(name, text):
            self._candidates[name].append(Candidate(path, text))

    def _offer_notebooks(self, notebooks: list[tuple[str, Node]]) -> None:
        from grader.submissions.notebook.sections import GUIDE

        others = []
        for path, node in notebooks:
            ours = self.handout.spelling(node.name) == self.handout.notebook_name
            try:
                raw = self.walk.read(node, MAX_DOCUMENT)
                ours = ours or GUIDE.encode() in raw
                files, self._notebook_notes[path] = self.handout.notebooks.read(raw)
            except GraderError as error:
                self._broken.append((ours, f"{path}: {error}"))
                continue
            if ours:
                self._course_notebooks.add(path)
                self.notes += self._notebook_notes.pop(path)
                for name, text in files.items():
                    self._offer(name.removeprefix("written/"), path, text)
            else:
                others += [(name.removeprefix("written/"), path, t) for name, t in files.items()]
        # Any other notebook may be scratch. Beside real work, it gives only whole answers.
        done = {name for name, found in self._candidates.items() if any(c.is_work for c in found)}
        for name, path, text in others:
            whole = name.endswith(".md") or self.handout.defines_all(name, text)
            if name not in done and (whole or not done & self.handout.problem_files):
                self._offer(name, path, text)

    def _take(self, name: str, candidates: list[Candidate]) -> None:
        first = max(candidates, key=lambda candidate: candidate.effort)
        for other in candidates:
            if other is not first and other.is_work and not _same(first, other):
                raise GraderError(f"{first.path} and {other.path} are two versions of {name}.")
        self._chosen[name], self.files[name] = first, first.content
        if first.in_notebook:
            self.notes += self._notebook_notes.pop(first.path, ())
            if first.is_work and name.endswith(".py"):
                self.notebook = basename(first.path)
        elif basename(first.path) != basename(name):
            self.notes.append(f"{basename(first.path)} was read as {name}.")

    def _take_helpers(self, folders: set[str]) -> None:
        size = sum(map(len, self.files.values()))
        for name, found in find_helpers(self.walk.files, folders, self.files, self.handout):
            read = self._text if name.endswith(".py") else partial(self.walk.read, limit=MAX_TEXT)
            self._take(name, [Candidate(path, read(node)) for path, node in found])
            size += len(self.files[name])
            if size > MAX_CODE:
                raise GraderError(f"The code is larger than the limit of {MAX_CODE // MB} MB.")

    def _take_pdfs(self, rest: list[tuple[str, Node]]) -> None:
        """Any that is not named for a problem may answer them all, and a marker sees each."""
        found: dict[str, list[Candidate]] = defaultdict(list)
        general: dict[bytes, str] = {}
        for path, node in sorted(rest, key=lambda pair: "written/" not in pair[0].lower()):
            if self.handout.answers and node.name.lower().endswith(".pdf"):
                raw = self.walk.read(node, MAX_DOCUMENT)
                if name := self.handout.spelling(node.name):
                    found[name].append(Candidate(path, raw))
                elif not (b"/Producer (Matplotlib" in raw or self.handout.holds(node.name, raw)):
                    general.setdefault(raw, path)
        for number, (raw, path) in enumerate(general.items(), 1):
            found[f"all-{number}.pdf" if number > 1 else "all.pdf"] = [Candidate(path, raw)]
        for name, candidates in found.items():
            self._take(f"written/{name}", candidates)

    def _take_prose(self, rest: list[tuple[str, Node]]) -> None:
        """For each part with no file of its own. A text that names no part may answer any."""
        wanted = {n for n in self.handout.answers if not self.files.keys() & _own_answers(n)}
        found: dict[str, dict[str, str]] = defaultdict(dict)  # Each text, and where it is.
        for path, node in rest if wanted else ():
            ours = node.name in self.handout.paths or node.name.lower().startswith("readme")
            saved = node.name in self.files or "output" in path.lower().split("/")
            typeset = path.lower().endswith(".tex") and "written/all.pdf" in self.files
            is_text = _ending([path], TEXTS) and node.open and node.size <= MAX_TEXT
            if is_text and not (ours or saved or typeset):
                for name, text in answers_in(path, self._text(node), self.handout.course).items():
                    found[name].setdefault(text, path)
        read: dict[str, list[str]] = defaultdict(list)
        for name in sorted(wanted):
            if texts := found[name] or found[""]:
                content = "\n\n".join(texts).encode()
                if len(content) > MAX_TEXT:
                    raise GraderError(f"The answer to {name} is over {MAX_TEXT // MB} MB.")
                self.files[f"written/{name}.md"] = content
                for path in texts.values():
                    read[path].append(name)
        self._prose = set(read)
        self.notes += [f"{basename(p)} was read for {', '.join(ids)}." for p, ids in read.items()]

    def _refuse_overlooked_work(self, done: set[str], rest: list[tuple[str, Node]]) -> None:
        """A problem scores nothing only if no file that we passed over may be its answer."""
        used = self._course_notebooks | self._prose | {c.path for c in self._chosen.values()}
        unused = [(p, n) for p, n in rest if p not in used and n.name not in self.handout.paths]
        undone = sorted(self.handout.problem_files - done)
        doubts = [why for ours, why in self._broken if (ours and undone) or not done]
        for path, node in unused if undone else ():
            is_code = node.open and node.name.lower().endswith(".py") and node.size <= MAX_TEXT
            named = [file for file in undone if _resembles(node.name, file)]
            text = self._text(node) if named or is_code else b""
            doubts += [
                f"{path} may be {file} under another name."
                for file in undone
                if (file in named or self.handout.defines_all(file, text))
                and self.handout.effort(file, text) == Effort.WORK
            ][:1]
        paths = [path for path, node in unused if node.name != "__init__.py"]
        if undone and not done and not doubts:
            strays = _ending(paths, (".py", ".py.txt", ".ipynb", *ARCHIVES, *DOCUMENTS))
            strays += [f"the link {path}" for path, node in unused if not node.open]
            doubts = [f"No work on the code was found, and {p} was not read." for p in strays[:1]]
        if doubts:
            raise GraderError(" ".join(doubts[:5]))
        if not self.files:
            held = ", ".join(path for path, _ in self.walk.files[:5]) or "no files"
            raise GraderError(f"Nothing in it belongs to this assignment: it holds {held}.")
        self.notes += [why for _, why in self._broken[:5]]
        self.notes += [f"{path} was not read." for path in _ending(paths, DOCUMENTS + ARCHIVES)[:5]]

    def _refuse_overlooked_answers(self, rest: list[tuple[str, Node]]) -> None:
        """Code may save a picture or a text under its problem's name, but not in `written`."""
        unanswered = sorted(n for n in self.handout.answers if not answer_files(n, self.files))
        for path, node in rest if unanswered else ():
            is_document = _ending([path], DOCUMENTS) and not _ending([path], TEXTS)
            by_hand = is_document or _ending([path], PHOTOS) or "written" in path.lower().split("/")
            if not by_hand or path in self._prose or node.name in self.handout.paths:
                continue
            name = problem_named(node.name, self.handout.course)
            is_scan = _ending([path], (*PHOTOS, ".png")) and "written" in path.lower().split("/")
            if name in unanswered or (not name and (is_document or is_scan)):
                name = name or unanswered[0]
                raise GraderError(
                    f"{path} may be the answer to {name}. Only text and PDFs are read."
                )


def _own_answers(problem: str) -> set[str]:
    return {f"written/{problem}.md", f"written/{problem}.pdf"}


def _home(candidate: Candidate) -> str:
    return candidate.path if candidate.in_notebook else dirname(candidate.path)


def _same(one: Candidate, other: Candidate) -> bool:
    """Apart from blank space. A notebook's module is rebuilt, so only its definitions compare."""

    def lines(candidate: Candidate) -> list[bytes]:
        return [line.rstrip() for line in candidate.content.splitlines() if line.strip()]

    def definitions(candidate: Candidate) -> set[str]:
        body = ast.parse(candidate.content).body
        return {ast.dump(node) for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}

    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        if one.in_notebook != other.in_notebook and definitions(one):
            return definitions(one) == definitions(other)
    return lines(one) == lines(other)


def _ending(paths: Iterable[str], suffixes: tuple[str, ...]) -> list[str]:
    return [path for path in paths if path.lower().endswith(suffixes)]


def _resembles(name: str, file: str) -> bool:
    """As "p01_fit_final.py", "p01.py", "p01_fti.py" and "p01_fit.txt" do "p01_fit.py"."""
    (stem, suffix), wanted = splitext(name.lower()), file.lower().removesuffix(".py")
    if suffix != ".py":
        return suffix in ("", ".txt") and stem in (wanted, f"{wanted}.py")
    close = difflib.get_close_matches(stem, [wanted], cutoff=0.85)
    return wanted in stem or stem in wanted.split("_") or bool(close)
