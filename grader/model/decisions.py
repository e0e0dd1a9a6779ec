"""Staff's answers to questions. They are the course's, so that they hold for the next class too."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from grader.model.course import COURSE_FILE, Course, Table
from grader.model.errors import GraderError
from grader.model.files import write_whole
from grader.model.records import UpTo
from grader.model.text import decode, read_toml

DECISIONS = "solutions/decisions.toml"
ACCEPTED = "solutions/accepted"
HEADING = "# The staff's answers to questions about the checks. See `grader questions`.\n\n"

Answer = Literal[
    "keep", "drop", "accept", "order", "sign", "order-and-sign", "private", "allow", "charge"
]
UP_TO: dict[Answer, UpTo] = {"order": "order", "sign": "sign", "order-and-sign": "sign and order"}
IN_SETTINGS = ("allow", "private", *UP_TO)  # `grader check` needs these, so course.toml has them.


class Decision(Table, frozen=True, kw_only=True, omit_defaults=True):
    question: str
    answer: Answer
    checks: tuple[str, ...] = ()  # By id.
    about: tuple[str, ...] = ()  # The package, the names of the results, or the accepted file.
    seen: tuple[str, ...] = ()  # The failures that staff were shown, and are not asked about again.

    @property
    def problem(self) -> str:
        """Empty for the question about the environment."""
        return self.question.rpartition("/")[0]

    @property
    def name(self) -> str:
        """A question may have several answers, such as two accepted results."""
        return " ".join((self.question, self.answer, *self.about))


class Decisions(Table, frozen=True, kw_only=True):
    decisions: tuple[Decision, ...] = ()


class Accepted(NamedTuple):
    """A result that passes beside the right one. Both are trees of plain data."""

    check: str
    name: str
    value: object
    right: object


def question_about(check: str) -> str:
    """The check "fit::test_hidden[2]", or "fit::test_hidden_2", is the question "fit/hidden-2"."""
    problem, *names = check.split("::")
    name = ".".join(name.removeprefix("test_") for name in names)
    return f"{problem}/" + re.sub(r"[_[](\d+)\]?$", r"-\1", name)


def load_decisions(course: Course) -> tuple[Decision, ...]:
    """Oldest first."""
    path = course.root / DECISIONS
    return read_toml(path, Decisions).decisions if path.exists() else ()


def checks_with(decisions: Sequence[Decision], *answers: Answer) -> set[str]:
    return {check for one in decisions if one.answer in answers for check in one.checks}


def load_accepted(course: Course, name: str) -> list[Accepted]:
    path = course.root / ACCEPTED / f"{name}.json"
    try:
        return [Accepted(*one) for one in json.loads(decode(path.read_bytes()))]
    except (OSError, ValueError, TypeError) as error:
        raise GraderError(f"{path} is missing or damaged. Undo that answer.") from error


def store_accepted(course: Course, name: str, results: Iterable[Accepted]) -> None:
    lines = ",\n".join(map(json.dumps, results))
    _save(course.root / ACCEPTED / f"{name}.json", f"[\n{lines}\n]\n")


def store_decision(course: Course, name: str, decision: Decision | None) -> None:
    """Sets or removes the one of that name. The caller keeps other writers out."""
    before = load_decisions(course)
    after = [one for one in before if one.name != name] + ([decision] if decision else [])
    for changed in [decision] if decision else [one for one in before if one.name == name]:
        if changed.answer in IN_SETTINGS:
            _edit_settings(course, changed, undo=not decision)
    _write(course, after)


def forget(course: Course, problem: str) -> None:
    """Removes the answers about single cases of a problem, after its cases have been renewed."""
    before = load_decisions(course)
    after = [one for one in before if one.problem != problem or one.answer in IN_SETTINGS]
    if len(after) < len(before):
        _write(course, after)


def _write(course: Course, decisions: list[Decision]) -> None:
    import tomlkit
    from msgspec import to_builtins

    tables = {"decisions": [to_builtins(one) for one in decisions]} if decisions else {}
    _save(course.root / DECISIONS, HEADING + tomlkit.dumps(tables))


def _edit_settings(course: Course, decision: Decision, undo: bool) -> None:
    import tomlkit

    path = (course.root / COURSE_FILE).resolve()
    settings = tomlkit.parse(decode(path.read_bytes()))
    problem = settings.get("problems", {}).get(decision.problem, {})
    if decision.answer == "allow":
        others = [p for p in settings.get("packages", course.packages) if p not in decision.about]
        settings["packages"] = others if undo else [*others, *decision.about]
    elif decision.answer == "private":
        problem["private_results"] = not undo
    else:
        up_to = tomlkit.inline_table()
        up_to.update(problem.get("up_to", {}))
        changed = set(UP_TO[decision.answer].split(" and "))
        for name in decision.about:
            ways = set(up_to.pop(name, "").split(" and ")) - {""}
            if ways := ways - changed if undo else ways | changed:
                up_to[name] = " and ".join(sorted(ways, reverse=True))
        problem["up_to"] = up_to
    _save(path, settings.as_string())


def _save(path: Path, text: str) -> None:
    try:
        write_whole(path, text.encode())
    except OSError as error:
        raise GraderError(f"{path} cannot be written: {error.strerror}.") from error
