"""Blackboard. A download is flat: `<title>_<username>_attempt_<time>_<file name>`.

Each attempt has a receipt, `<title>_<username>_attempt_<time>.txt`, in the site's language.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from itertools import takewhile

from grader.lms.protocol import Column, Entry, Feedback, filled
from grader.lms.sheet import ZONES, Row, Sheet, write_table
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.text import decode
from grader.submissions.tree import MB, Node, in_memory

NAME = "blackboard"
KEYS: tuple[str, ...] = ("username",)

PATTERN = re.compile(
    r"(?P<attempt>(?P<owner>.+?)_(?P<word>[^_]+)_(?P<time>\d{4}(?:-\d\d){5}))"
    r"(?:\.txt|_(?P<file>.+))"
)
HEADER = re.compile(r"(?P<title>.*) \[[^\]]*: (?P<points>[\d.,]+) ?(?P<kind>[^\]]*)\] ?\|\d+")
# A heading, or what stands under one where the student typed nothing.
NOT_TYPED = re.compile(r"\w+( \w+){0,2} ?:|There (is|are) no student .* for this assignment\.")
NOT_POINTS = ("text", "percentage", "letter", "complete/incomplete")


def read(nodes: Sequence[Node], course: Course) -> Iterator[Entry]:
    attempts: dict[str, list[tuple[re.Match[str], Node]]] = {}
    loose = {}  # Some stored names are mangled, and only a receipt says whose they are.
    for node in nodes:
        if found := PATTERN.fullmatch(node.name):
            attempts.setdefault(found["attempt"], []).append((found, node))
        else:
            loose[node.name] = node
    receipts = {
        attempt: _receipt(node)
        for attempt, parts in attempts.items()
        for found, node in parts
        if not found["file"]
    }
    title = next((f"{_value(lines[1])}_" for lines in receipts.values() if lines), "\0")
    for attempt, parts in attempts.items():
        lines, owner = receipts.get(attempt, []), parts[0][0]["owner"]
        if not lines and parts[0][0]["word"] != "attempt":
            continue  # Such as hw1_ada_<time>_work.zip, where the word is the student.
        student = owner[len(title) :] if owner.startswith(title) else owner.rpartition("_")[2]
        name = _value(lines[0]) if lines else ""
        if person := re.fullmatch(r"(.*) \(([^()]+)\)", name):
            name, student = person.groups()
        try:
            time = datetime.strptime(parts[0][0]["time"], "%Y-%m-%d-%H-%M-%S")
        except ValueError:
            continue
        if lines and (hours := ZONES.get(lines[2].rpartition(" ")[2])) is not None:
            time = time.replace(tzinfo=timezone(timedelta(hours=hours)))
        # The files come last. What is above them includes the student's own comments.
        listed = [_value(line) for line in takewhile(lambda line: line[0] in "\t ", lines[::-1])]
        original = dict(zip(listed[::2], listed[1::2], strict=False))
        files = [(node, found["file"]) for found, node in parts]
        files += [(loose[stored], stored) for stored in original if stored in loose]
        # The text box and the comments, without their headings.
        typed = "\n\n".join(
            line for line in lines[4 : len(lines) - len(listed)] if not NOT_TYPED.fullmatch(line)
        )
        if typed:
            files.append((in_memory(f"{attempt}.txt", typed.encode()), "Typed in Blackboard.md"))
        for node, file in files:
            own = (replace(node, name=original.get(node.name, file)),) if file else ()
            yield Entry(node.name, student, own, name=name, submitted_at=time)


def grade_columns(sheet: Sheet) -> list[Column]:
    return [
        Column(index, found["title"], found["points"])
        for index, header in enumerate(sheet.header)
        if (found := HEADER.fullmatch(header)) and found["kind"].lower() not in NOT_POINTS
    ]


def refusal(row: Row, column: Column) -> str:
    return ""


def grade_file(sheet: Sheet, column: Column, points: dict[Row, str]) -> tuple[str, bytes]:
    names = [sheet.columns[h] for h in ("lastname", "firstname") if h in sheet.columns]
    rows = filled(sheet, column, points, [*names, sheet.column("Username")])
    if sheet.separator == "\t":
        return ".xls", write_table(rows, "\t", quoted=True).encode("utf-16")
    return ".csv", write_table(rows, quoted=True).encode("utf-8-sig")


def feedback(address: Mapping[str, str], row: Row | None) -> Feedback:
    return Feedback()  # Blackboard takes no zip of feedback.


def _receipt(node: Node) -> list[str]:
    with suppress(GraderError):
        lines = [line.rstrip() for line in decode(node.read(MB)).split("\n") if line.strip()]
        if len(lines) >= 3:
            return lines
    return []


def _value(line: str) -> str:
    return line.partition(":")[2].strip()
