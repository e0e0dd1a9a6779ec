"""The rubric of each written part, kept only in `solutions/written/<problem>.toml`."""

import math
import re
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from grader.model.course import Course, Table
from grader.model.files import write_whole
from grader.model.text import decode, read_toml

if TYPE_CHECKING:
    from tomlkit.items import Array

# Only a string in double quotes has escapes. The others are matched so as to be passed over.
TOML_TEXT = re.compile(
    r"""#.*|'''[\s\S]*?'''|'.*?'|(?P<quote>"{3}|")(?:\\[\s\S]|[^\\])*?(?P=quote)"""
)
FORMULA = re.compile(r"(\$\$[^$]+\$\$|\$[^$]+\$)")
ESCAPE = re.compile(r'\\(?:(\\|"|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[ \t]*\n)|(n)|)')


class RubricItem(Table, frozen=True, kw_only=True):
    id: str
    text: str
    points: float


class Rubric(Table, frozen=True, kw_only=True):
    items: tuple[RubricItem, ...]

    def __post_init__(self) -> None:
        if len({item.id for item in self.items}) < len(self.items):
            raise ValueError("two items have the same id")
        if not all(math.isfinite(item.points) for item in self.items):
            raise ValueError("an item's points are not a number")


def load_rubrics(course: Course) -> dict[str, tuple[RubricItem, ...]]:
    """A written part that is given no items has one, worth all of its points."""
    rubrics = {}
    for name, problem in course.problems.items():
        path = _path(course, name)
        if problem.written:
            whole = RubricItem(id="correct", text="Correct", points=problem.written)
            items = _read(path, path.read_bytes()).items if path.exists() else ()
            rubrics[name] = items or (whole,)
    return rubrics


@lru_cache(maxsize=256)
def _read(path: Path, _version: bytes) -> Rubric:
    return read_toml(path, Rubric, _with_latex)


def write_rubric(course: Course, problem: str, items: tuple[RubricItem, ...]) -> None:
    """The file's comments stay."""
    import tomlkit

    path = _path(course, problem).resolve()
    file = tomlkit.parse(_with_latex(decode(path.read_bytes())) if path.exists() else "")
    old = file.get("items")
    kept = {table["id"]: table for table in old} if isinstance(old, tomlkit.items.AoT) else {}
    tables = tomlkit.aot()
    comments = _comments_of(old) if isinstance(old, tomlkit.items.Array) else {}
    for item in items:
        table = kept.get(item.id) or tomlkit.table()
        for comment in comments.get(item.id, ()):
            table.add(tomlkit.comment(comment))
        if table.get("id") != item.id:
            table["id"] = item.id
        if table.get("text") != item.text:
            table["text"] = tomlkit.value(_quoted(item.text))
        if table.get("points") != item.points:
            table["points"] = tomlkit.value(repr(item.points).removesuffix(".0"))
        tables.append(table)
    file["items"] = tables
    text = re.sub(r"\n{3,}(?=\[\[)", "\n\n", file.as_string()).strip()
    write_whole(path, f"{text}\n".encode())


def _comments_of(items: "Array") -> dict[str, list[str]]:
    """Those inside `items = [...]`, by the item that each stands beside or above."""
    ids, found = [str(item["id"]) for item in items], dict[str, list[str]]()
    text, place, start = items.as_string(), 0, 0
    is_beside = False
    for match in TOML_TEXT.finditer(text):
        between, start = text[start : match.start()], match.end()
        place += between.count("{")
        is_beside = "{" in between.rpartition("\n")[2] or (is_beside and "\n" not in between)
        if ids and match[0].startswith("#"):
            owner = ids[min(place - is_beside, len(ids) - 1)]
            found.setdefault(owner, []).append(match[0][1:].strip())
    return found


def _quoted(text: str) -> str:
    """With no short escape, which would be read back as LaTeX."""
    if "\\" in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    escaped = re.sub(r'[\\"]', r"\\\g<0>", text)
    return '"' + re.sub(r"[\0-\x1f\x7f]", lambda m: f"\\u{ord(m[0]):04x}", escaped) + '"'


def _path(course: Course, problem: str) -> Path:
    return course.solutions / "written" / f"{problem}.toml"


def _with_latex(toml: str) -> str:
    """To TOML, "\\theta" is a tab and "heta", and "\\alpha" an error. People mean the letters."""

    def string(match: re.Match[str]) -> str:
        pieces = FORMULA.split(match[0])
        mended = (_doubled(piece, formula=bool(n % 2)) for n, piece in enumerate(pieces))
        return "".join(mended) if match["quote"] else match[0]

    return TOML_TEXT.sub(string, toml)


def _doubled(text: str, formula: bool) -> str:
    """Outside a formula, "\\n" still ends a line."""
    return ESCAPE.sub(lambda m: m[0] if m[1] or (m[2] and not formula) else "\\" + m[0], text)
