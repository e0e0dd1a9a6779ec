"""The written answers in an upload: all the texts, PDFs and pictures that a marker should see."""

import binascii
import re
from collections import Counter
from contextlib import suppress
from functools import cached_property
from posixpath import basename, dirname, join, normpath, splitext
from urllib.parse import unquote

from grader.model.records import Origin
from grader.model.text import decode
from grader.submissions.choose import origin_of
from grader.submissions.draft import Draft
from grader.submissions.handout import original_name
from grader.submissions.helpers import OUTPUT
from grader.submissions.kinds import PICTURES, Kind, ending_of, format_of, kind_of
from grader.submissions.prose import PICTURE, answers_in, answers_in_comments, problem_named
from grader.submissions.tree import MAX_DOCUMENT, MAX_TEXT, File, Walk

MAX_ANSWERS = 200  # Files.
LEGIBLE = 5000  # Bytes. A smaller PNG has no room for a proof.
DATA_SET = 20  # More pictures than this in a folder of data or outputs are no answer.

# Texts that programs write and read.
NOT_PROSE = """.csv .tsv .dat .json .jsonl .xml .yml .yaml .toml .cfg .ini .lock .log .out .aux .fls
    .fdb_latexmk .toc .bbl .blg .bib .sty .cls .synctex .iml .sh .bat .ps1 .css .js .bak .orig"""
MARKUP = (".md", ".rmd", ".qmd", ".tex")
NOT_ANSWERS = re.compile(r"licen[cs]e|copying|requirements|makefile|dockerfile|#.*#$|.*~$", re.I)
# How Matplotlib starts a file. Further in, its name may be that of a figure in a write-up.
DRAWN = re.compile(
    rb"%PDF-[\d.]+\n%\xac\xdc \xab\xba"
    rb"|(?!\s*%PDF).{0,999}?(Software\0[Mm]atplotlib|Matplotlib v\d)",
    re.S,
)
PLOT = re.compile(r"plot|(?<![a-z])(graph|curve|chart)s?(?![a-z])", re.I)
FIGURE = re.compile(r"(?<![a-z])fig(ure)?s?(?![a-z])|(^|/)data(sets?)?/", re.I)
BY_HAND = re.compile(
    r"answer|writ|proof|scan|page|photo|deriv|screen ?shot|(?<![a-z])(img|pxl|dsc)[_-]?\d", re.I
)


class Answers:
    """Puts the answers in `draft`, and adds the files that it has accounted for to `used`."""

    def __init__(self, walk: Walk, draft: Draft, used: set[str]) -> None:
        self.walk, self.draft, self.handout, self.used = walk, draft, draft.handout, used
        self.course = draft.handout.course
        self._printed: set[str] = set()  # The PDFs that markers see, without their ending.

    def take(self, notebooks: dict[File, dict[str, bytes]]) -> None:
        rest = [file for file in self.walk.files if file.path not in self.used]
        # Those with a problem's own name come first, and so keep it.
        rest.sort(key=lambda file: not self.handout.spelling(file.node.name))
        for file in rest:
            is_text = file.kind in ("text", "link")
            if is_text and self.handout.spelling(file.node.name).endswith(".md"):
                self._take_named_text(file)
        for file, found in notebooks.items():
            for name, text in found.items():
                if name.startswith("written/"):
                    problem = name.removeprefix("written/").removesuffix(".md")
                    self._add_text(problem * (problem in self.handout.answers), text.decode(), file)
        for kind in "pdf", "text", "picture":
            take = self._take_text if kind == "text" else self._take_scan
            for file in sorted(rest, key=self._page_order) if kind == "picture" else rest:
                if file.kind == kind and file.path not in self.used and self._has_room(file):
                    take(file)
        self._take_comments(rest)

    def _page_order(self, file: File) -> tuple[bool, str]:
        """Page 10 comes after page 9, and a name with no number before both."""
        padded = re.sub(r"\d+", lambda number: number[0].zfill(20), splitext(file.path)[0])
        return not self.handout.spelling(file.node.name), padded

    def is_plot(self, file: File, raw: bytes) -> bool:
        """Or any other picture that is known not to be an answer: data, or what was handed out."""
        name = file.node.name
        if not raw or DRAWN.match(raw) or self.handout.holds(name, raw):
            return True
        if _is_by_hand(file, raw):
            return False
        if re.search(rf"[\"'/\\]{re.escape(name)}[\"']".encode(), self._code):
            return True
        is_drawing = format_of(raw, PICTURES) == "png" or ending_of(name) in (".svg", ".eps")
        return self._seems_plot(file, raw) and (
            bool(PLOT.search(name))
            or (is_drawing and len(raw) < LEGIBLE)
            or self._pictures_in[dirname(file.path)] > DATA_SET
        )

    def _seems_plot(self, file: File, raw: bytes) -> bool:
        """By its name or its folder's, which is no proof of it."""
        if _is_by_hand(file, raw):
            return False
        if problem := self.problem_of(file):
            return bool(OUTPUT.search(file.path) and self.course.problems[problem].file)
        return any(sign.search(file.path) for sign in (OUTPUT, PLOT, FIGURE))

    def problem_of(self, file: File) -> str:
        """The written part that it is named for, or "" if it may answer any."""
        name = splitext(self.handout.spelling(file.node.name))[0]
        name = name or problem_named(original_name(file.node.name), self.course)
        return name if name in self.handout.answers else ""

    @cached_property
    def _code(self) -> bytes:
        return b"\n".join(self.draft.code.values())

    @cached_property
    def _pictures_in(self) -> Counter[str]:
        return Counter(dirname(file.path) for file in self.walk.files if file.kind == "picture")

    @cached_property
    def _is_typeset(self) -> bool:
        """Whether markers see a PDF that was made from the LaTeX."""
        return any(f.path.endswith(".tex") and self.is_printed(f) for f in self.walk.files)

    def is_printed(self, file: File) -> bool:
        """Whether markers see a PDF of the same name."""
        return splitext(file.node.name)[0] in self._printed

    def _has_room(self, file: File) -> bool:
        if sum(name.startswith("written/") for name in self.draft.files) < MAX_ANSWERS:
            return True
        why = f"More than {MAX_ANSWERS} files may be written answers, and the rest were not read."
        self.draft.cannot_read(Origin(path="The other files"), why, self.handout.answer_parts)
        self.used.add(file.path)
        return False

    def _take_named_text(self, file: File) -> None:
        name = self.handout.spelling(file.node.name)
        text = decode(self.walk.read(file.node, MAX_TEXT))
        self.used.add(file.path)
        if self.handout.is_template(name, text.encode()):
            return
        self._add_text(name.removesuffix(".md"), text, file)
        # It may go on to answer other parts, under their headings.
        for problem, part in answers_in(name, text.encode(), self.course).items():
            if f"{problem}.md" != name:
                self._add_text(problem, part, file)

    def _take_text(self, file: File) -> None:
        ending = ending_of(file.path)
        if ending in (".py", *NOT_PROSE.split()) or NOT_ANSWERS.match(file.node.name):
            return
        problem = self.problem_of(file)
        is_typed = ending in MARKUP or (problem and not self.course.problems[problem].file)
        is_output = OUTPUT.search(file.path) and not (is_typed or BY_HAND.search(file.node.name))
        if is_output or file.node.size > MAX_TEXT or (ending == ".tex" and self._is_typeset):
            return
        raw = self.walk.read(file.node, MAX_TEXT)
        if self.handout.holds(file.node.name, raw) or _is_python(raw, ending):
            return
        if answers := answers_in(file.path, decode(raw).encode(), self.course):
            for problem, text in answers.items():
                self._add_text(problem, text, file)
            parts = ", ".join(answers) if all(answers) else "every written part"
            self.draft.notes.append(f"{file.node.name} was read for {parts}.")

    def _take_scan(self, file: File) -> None:
        raw = self.walk.read(file.node, MAX_DOCUMENT)
        self.used.add(file.path)
        if not self.handout.spelling(file.node.name) and self.is_plot(file, raw):
            return
        if self._seems_plot(file, raw):
            self.draft.pass_over(origin_of(file), raw, if_missing=self.handout.answer_parts)
            return
        ending = answer_ending(file.kind, file.path, raw)
        self.draft.add_answer(self.problem_of(file), ending, raw, origin_of(file))
        if file.kind == "pdf":
            self._printed.add(splitext(file.node.name)[0])

    def _take_comments(self, rest: list[File]) -> None:
        stubs = b"\n".join(self.handout.stubs.values()).decode()
        owners = {problem.file: name for name, problem in self.course.coding.items()}
        scripts = {f.path for f in self.walk.files if f.kind == "text" and f.path.endswith(".py")}
        sources = [
            (owners[name], self.draft.origins[name], code)
            for name, code in self.draft.code.items()
            if name in owners and self.draft.origins[name].path in scripts
        ]
        for file in rest:
            is_own = file.path in scripts and file.node.name not in self.handout.paths
            if is_own and (BY_HAND.search(file.node.name) or self.problem_of(file)):
                code = decode(self.walk.read(file.node, MAX_TEXT)).encode()
                sources.append((self.problem_of(file), origin_of(file), code))
        for owner, origin, code in sources:
            found = answers_in_comments(code.decode(), owner, stubs, self.course)
            for problem, text in found.items():
                self.draft.add_answer(problem, "md", text.encode(), origin)

    def _add_text(self, problem: str, text: str, file: File) -> None:
        """Each picture that it holds or links to becomes a file of the answer, after the text."""

        def set_apart(link: re.Match[str]) -> str:
            address = link[1] or link[2] or link[3]
            found = self._picture(address, file) if self._has_room(file) else None
            if found:
                path, raw = found
                ending = answer_ending(kind_of(path, raw), path, raw)
                self.draft.add_answer(problem, ending, raw, Origin(path=path))
                return f"*[See {'the picture' if path == file.path else basename(path)} below.]*"
            if link[0].startswith("[") or "://" in address:
                return link[0]
            self.draft.notes.append(
                f"{file.node.name} shows {address[:100]}, which is not with it."
            )
            return f"*[The picture `{address[:100]}` is not with this text.]*"

        content = PICTURE.sub(set_apart, text).encode()
        self.draft.add_answer(problem, "md", content, origin_of(file))

    def _picture(self, address: str, file: File) -> tuple[str, bytes] | None:
        if address.startswith("data:"):
            with suppress(ValueError):
                return origin_of(file).path, binascii.a2b_base64(address.partition(",")[2])
        path = normpath(join(dirname(file.path), unquote(address).replace("\\", "/"))).lower()
        found = [
            other
            for other in self.walk.files
            if other.kind in ("picture", "pdf", "document")
            and other.node.name.lower() == basename(path)
        ]
        for other in [other for other in found if other.path.lower() == path] or found:
            self.used.add(other.path)
            return origin_of(other).path, self.walk.read(other.node, MAX_DOCUMENT)
        return None


def answer_ending(kind: Kind, path: str, raw: bytes) -> str:
    """What an answer is stored as, which decides how it is shown."""
    own = re.sub(r"\W", "", ending_of(path), flags=re.A)
    if kind == "picture":
        return format_of(raw, PICTURES) or own.replace("jpg", "jpeg")
    if kind == "pdf":
        return "pdf"
    return own if own and own not in ("md", "pdf", "py", "ipynb", *PICTURES) else "bin"


def _is_by_hand(file: File, raw: bytes) -> bool:
    return file.kind == "pdf" or bool(BY_HAND.search(file.path)) or b"Exif\0" in raw[:100]


def _is_python(raw: bytes, ending: str) -> bool:
    return (
        ending not in MARKUP
        and bool(re.match(rb'\W*(import \w+\s|from \S+ import|"""|def )', raw))
        and b"def " in raw
    )
