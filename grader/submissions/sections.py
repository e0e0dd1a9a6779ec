"""Which problem each cell of a notebook is under, and which prose is the student's own."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache

from grader.model.course import Course
from grader.model.text import decode
from grader.source.notebook import Cell

# What the generated notebook holds besides the hand-out's text.
GUIDE = "## Using this notebook"
ANSWER_HEADING = "### Your answer: {title}"
ANSWER_PROMPT = "*Double-click here, and replace this line with your answer.*"
ANSWER_CELL = "answer-{problem}"
CHECK_CALL = 'checker.check("{problem}")'

# What may follow a name in a heading: "Part C (1 point)", "Part C: the proof".
REST = re.compile(r":.*|[(\[]? *\d[\d.]{0,5} *(points?|pts?|marks?)\b.*", re.I)
LABELLED = re.compile(r"#+ +(?:problem|question|q)? ?(\d+(?:[ .]?\([a-z]\)|\.?[a-z]\b))", re.I)


@lru_cache(maxsize=1024)
def labels(title: str) -> tuple[str, ...]:
    """What a problem is called for short: "2ce", "2c", "2d" and "2e" for "2(c-e) A title"."""
    found = re.match(r"(\d[^()]{0,6})\(([^)]{1,12})\)", title.lower())
    if not found:
        return ()
    parts = ["".join(re.findall(r"\w+", found[2])), *re.findall(r"\w+", found[2])]
    for first, last in re.findall(r"\b([a-z]) ?[-\N{EN DASH}] ?([a-z])\b", found[2]):
        parts += map(chr, range(ord(first), ord(last)))
    return tuple(found[1].strip() + part for part in dict.fromkeys(parts))


def handout_sections(course: Course) -> list[str]:
    readme = course.assignment / "README.md"
    return list(_sections(readme.read_bytes())) if readme.is_file() else []


@lru_cache(maxsize=4)
def _sections(markdown: bytes) -> tuple[str, ...]:
    """Cut before each heading of the first two levels. A comment in fenced code is no heading."""
    text = decode(markdown)
    found = re.finditer(r"^(```|~~~).*?^\1|^##? ", text, re.M | re.S)
    starts = sorted({0, *(match.start() for match in found if not match[1])})
    pieces = (text[a:b].strip() for a, b in zip(starts, [*starts[1:], None], strict=True))
    return tuple(filter(None, pieces))


def by_section(cells: list[Cell], course: Course) -> Iterator[tuple[int, str, Cell]]:
    """Each code cell and each piece of the student's prose, with its cell's number and problem."""
    handout = {text.split("\n")[0]: text.split("\n")[1:] for text in handout_sections(course)}
    headings = {_plain(line): "" for line in [*handout, GUIDE]}
    for name, problem in course.problems.items():
        short = (*re.findall(r"^\d[^)]{0,12}\)", problem.title), *labels(problem.title))
        headings |= {_plain(text): name for text in (name, problem.title, *short)}
    starts = {name: _plain(REST.sub("", p.title)) for name, p in course.problems.items()}
    headings = {
        s: name for name, s in starts.items() if [*starts.values()].count(s) == 1
    } | headings
    ids = Counter(cell.id for cell in cells)  # A copy of an answer cell may be put to another use.
    by_id = {ANSWER_CELL.format(problem=name): name for name in course.problems}
    checks = {CHECK_CALL.format(problem=name) for name in course.problems}
    given = {line.strip() for line in course.notebook_prose().split("\n")} - {"", "$$", "```"}
    section, checked = "", False
    for number, cell in enumerate(cells, 1):
        if cell.grade_id in course.problems:  # The cell itself is the answer's place.
            lines = cell.source.split("\n")
            own = lines if cell.is_code else [line for line in lines if line.strip() not in given]
            if text := "\n".join(own).strip("\n"):
                yield number, cell.grade_id, cell._replace(source=text)
            continue
        if cell.is_code:
            yield number, "" if checked else section, cell
            checked = checked or cell.source.strip() in checks
            continue
        section = by_id.get(cell.id, section) if ids[cell.id] == 1 else section
        pieces: list[tuple[str, str, list[str]]] = [(section, "", [])]
        for line in cell.source.split("\n"):
            if line.startswith(("#", "**")) and (key := _heading(line, headings)) is not None:
                section, checked = headings[key], False
                pieces.append((section, line, []))
            elif line.strip() not in given:
                pieces[-1][2].append(line.replace(ANSWER_PROMPT, ""))
        for owner, heading, lines in pieces:
            if text := "\n".join(_added(lines, handout.get(heading, []))).strip():
                yield number, owner, cell._replace(source=text)


def _added(lines: list[str], ours: list[str]) -> list[str]:
    """What was typed into the hand-out's text. A line that staff have since reworded is not."""
    if lines[: len(ours)] == ours:
        return lines[len(ours) :]
    if not any(len(line) > 40 for line in {*lines} & {*ours}):
        return lines
    changes = SequenceMatcher(None, ours, lines[:2000]).get_opcodes()
    return [line for _, i, j, start, end in changes for line in lines[start + j - i : end]]


def _heading(line: str, headings: dict[str, str]) -> str | None:
    """A known heading, or one that starts with a problem's label: "## Q1(a) My own title"."""
    found = LABELLED.match(line)
    keys = [_plain(line), _plain(found[1]) if found else None, _plain(REST.sub("", line)) or None]
    return next((key for key in keys if key in headings), None)


@lru_cache(maxsize=1024)
def _plain(heading: str) -> str:
    words = re.sub(r"[\W_]+", "", heading.lower())
    return re.sub(r"^(youranswer|answer|problem|question)(to)?", "", words) or words
