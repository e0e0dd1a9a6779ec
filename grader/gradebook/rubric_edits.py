"""Edits to a rubric. Its file is the one source: the review writes there, and the log follows."""

from collections.abc import Sequence

from msgspec import json

from grader.gradebook.grades import Marks
from grader.gradebook.log import Log
from grader.gradebook.marks import Mark, Target, Value
from grader.gradebook.rubric import RubricItem, load_rubrics, write_rubric
from grader.model.course import Course
from grader.model.errors import GraderError

IN_FILE = "The rubric's file"  # Who made an edit that did not come through the review.

Items = tuple[RubricItem, ...]


def notice_rubrics(log: Log, course: Course) -> dict[str, Items]:
    """Reads the rubrics, and logs each edit that was made in a file."""
    rubrics = load_rubrics(course)
    if _known(log).items() >= rubrics.items():
        return rubrics
    with log.db.transaction():
        # The review may have been in the middle of an edit.
        rubrics, known = load_rubrics(course), _known(log)
        for problem, items in rubrics.items():
            if problem not in known:
                _complete_ticks(log, problem, items)
            elif known[problem] != items:
                old = {item.id: item.points for item in known[problem]}
                repriced = [item for item in items if old.get(item.id, item.points) != item.points]
                _log_edit(log, problem, known[problem], items, repriced, IN_FILE)
        log.db.put("meta", "rubrics", json.encode(known | rubrics))
    return rubrics


def edit_rubric(
    log: Log, course: Course, problem: str, value: Value | None, who: str, undoes: int
) -> Mark:
    was = load_rubrics(course).get(problem)
    if not (value and was):
        raise GraderError("A rubric needs a written part, and at least one item.")
    write_rubric(course, problem, value.rubric)
    now = load_rubrics(course)[problem]
    log.db.put("meta", "rubrics", json.encode(_known(log) | {problem: now}))
    return _log_edit(log, problem, was, now, (*was, *now), who, undoes)


def _known(log: Log) -> dict[str, Items]:
    return json.decode(log.db.meta("rubrics") or "{}", type=dict[str, Items])


def _log_edit(
    log: Log,
    problem: str,
    was: Items,
    now: Items,
    repriced: Sequence[RubricItem],
    who: str,
    undoes: int = 0,
) -> Mark:
    """A price from format 1 ends when its item is `repriced`."""
    ids, before = {item.id for item in repriced}, Marks(log.marks(""))
    for mark in before.held:
        target = mark.target
        if (target.kind, target.problem) == ("points", problem) and target.slot in ids:
            log.append(target, None, who, "")
            log.db.run("UPDATE totals SET scheme = 'an older one'")
    after = Marks(log.marks(""))
    value = Value(
        rubric=tuple(after.priced(problem, item) for item in now),
        was=tuple(before.priced(problem, item) for item in was),
    )
    return log.append(Target(kind="rubric", problem=problem), value, who, "", undoes)


def _complete_ticks(log: Log, problem: str, items: Items) -> None:
    """Format 1 did not note what a marker was offered. It is taken to be today's rubric."""
    log.db.run(
        """UPDATE log SET value = json_insert(value, '$.offered', json(?))
        WHERE kind = 'ticks' AND problem = ? AND value NOT NULL""",
        [json.encode(sorted(item.id for item in items)).decode(), problem],
    )
