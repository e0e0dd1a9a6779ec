"""Everything in an upload that could hold a written answer. A name says only where it is first."""

import binascii
import re
from contextlib import suppress
from posixpath import basename, dirname, join, normpath, splitext
from urllib.parse import unquote

from grader.model.records import Origin
from grader.model.text import decode
from grader.submissions.choose import origin_of
from grader.submissions.draft import Draft
from grader.submissions.handout import original_name
from grader.submissions.kinds import PICTURES, Kind, ending_of, format_of, kind_of
from grader.submissions.prose import PICTURE, answers_in, comments_in, is_prose, problem_named
from grader.submissions.tree import MAX_DOCUMENT, MAX_TEXT, MB, File, Walk

MAX_ANSWERS = 200  # Files.

# What programs store. Any other file of no known kind may be from a note-taking app.
DATA = """.npy .npz .pkl .pickle .mat .h5 .hdf5 .pt .pth .ckpt .joblib .parquet .db .sqlite .pyc
    .pyd .so .o .dvi .xdv .prof .ttf .otf .ico .swp .wav .bin .dat"""


class Answers:
    """Puts the answers in `draft`, and adds the files that it has accounted for to `used`."""

    def __init__(self, walk: Walk, draft: Draft, used: set[str]) -> None:
        self.walk, self.draft, self.handout, self.used = walk, draft, draft.handout, used
        self.course = draft.handout.course

    def take(self, notebooks: dict[File, dict[str, bytes]]) -> None:
        rest = sorted((f for f in self.walk.files if f.path not in self.used), key=self._order)
        for file, found in notebooks.items():
            for name, text in found.items():
                if name.startswith("written/"):
                    problem = name.removeprefix("written/").removesuffix(".md")
                    self._add_text(problem * (problem in self.handout.answers), text.decode(), file)
        for file in rest:
            is_ours = self.handout.is_given(file.path)
            if file.path not in self.used and not is_ours and self._may_hold_an_answer(file):
                self._take(file)
        self._take_comments()

    def _order(self, file: File) -> tuple[bool, bool, bool, str]:
        """A text may link to a picture, so texts come first. Page 10 comes after page 9."""
        padded = re.sub(r"\d+", lambda number: number[0].zfill(20), splitext(file.path)[0])
        is_named = bool(self.handout.spelling(file.node.name))
        return file.kind != "text", file.kind == "picture", not is_named, padded

    def _may_hold_an_answer(self, file: File) -> bool:
        if file.kind == "binary":
            return ending_of(file.path) not in DATA.split()
        if file.kind == "text":
            is_named = self.handout.spelling(file.node.name).endswith(".md")
            return is_named or is_prose(file.path, decode(file.node.head(MB // 16)))
        return file.kind in ("pdf", "picture", "document")

    def _take(self, file: File) -> None:
        limit = MAX_TEXT if file.kind == "text" else MAX_DOCUMENT
        if file.node.size > limit or not self._has_room(file):
            return
        raw, name = self.walk.read(file.node, limit), self.handout.spelling(file.node.name)
        if not file.path.endswith(".py"):  # That may still be a version of the code.
            self.used.add(file.path)
        # In a student's own copy of the hand-out, the answer has taken its template's place.
        if not raw.strip() or (not name and self.handout.holds(file.node.name, raw)):
            return
        named = splitext(name)[0] or problem_named(original_name(file.node.name), self.course)
        problem = named if named in self.handout.answers else ""
        if file.kind != "text":
            ending = answer_ending(file.kind, file.path, raw)
            self.draft.add_answer(problem, ending, raw, origin_of(file))
        elif not self.handout.is_template(name or file.node.name, decode(raw).encode()):
            given = self.handout.text_of(file.node.name) if not name else ""
            for part, text in answers_in(decode(raw), problem, given, self.course).items():
                self._add_text(part, text, file)

    def _has_room(self, file: File) -> bool:
        if sum(name.startswith("written/") for name in self.draft.files) < MAX_ANSWERS:
            return True
        why = f"More than {MAX_ANSWERS} files may be written answers, and the rest were not read."
        self.draft.cannot_read(Origin(path="The other files"), why, self.handout.answer_parts)
        self.used.add(file.path)
        return False

    def _take_comments(self) -> None:
        """Those in a function are for its own problem. The others may answer any."""
        stubs = b"\n".join(self.handout.stubs.values()).decode()
        shown = {
            one.path for name, one in self.draft.origins.items() if name.startswith("written/")
        }
        scripts = {file.path for file in self.walk.files if file.kind == "text"} - shown
        for name, code in self.draft.code.items() if self.handout.answers else ():
            origin = self.draft.origins[name]
            if not name.endswith(".py") or origin.path not in scripts:
                continue
            outer, every = comments_in(code.decode(), stubs)
            own = [key for key in self.handout.answers if self.course.problems[key].file == name]
            for problem, text in (("", outer), *((key, every) for key in sorted(own))):
                if text:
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
