"""What the class index shows, gathered one student at a time."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from markupsafe import Markup

from grader.gradebook import Grade, ProblemGrade
from grader.gradebook.groups import kind_of, repeated
from grader.model.records import ProblemResult, Result
from grader.model.search import search_text
from grader.reports.templating import environment, points

# Faults that staff may want to forgive, or that hide all of a problem's work.
LOOK = {
    "package": "package",
    "removed-name": "removed-name",
    "syntax": "syntax",
    **dict.fromkeys(("timeout", "memory", "too-large", "blocked", "crash"), "stopped"),
}


class Row(NamedTuple):
    student: str
    name: str
    page: str
    score: float | None
    cells: Markup
    tags: Markup
    search: str


@dataclass
class Mistake:
    """A group, with its first member as the example."""

    key: str
    title: str
    problem: str
    result: ProblemResult
    problems: dict[str, None] = field(default_factory=dict)  # A crash may be met in several.
    rows: dict[str, Row] = field(default_factory=dict)
    costs: bool = False  # Some member lost points in that problem.


class Tally:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.scores: list[float] = []
        self.pending = 0
        self.unsettled = 0
        self.ran: Counter[tuple[str, str]] = Counter()
        self.passed: Counter[tuple[str, str]] = Counter()
        self.look: dict[str, list[tuple[Row, str]]] = defaultdict(list)  # By the reason.
        self._mistakes: dict[str, Mistake] = {}
        self._macros: Any = environment().get_template("macros.html").module

    def add(self, grade: Grade, result: Result) -> None:
        attempted = {name: one for name, one in result.problems.items() if one.attempted}
        groups = [
            (name, key, part.hints[key].title if key in part.hints else title)
            for name, part in grade.problems.items()
            for key, title in part.groups.items()
            if key not in part.excluded and name in attempted
        ]
        tags = self._macros.tags(grade)
        answered = any(part.answer in ("pending", "marked") for part in grade.problems.values())
        idle = grade.score == 0 and not (attempted or answered or grade.override)
        if idle:
            tags += Markup('<span class="tag bad">nothing attempted</span>')
        named = [title for _, key, title in groups if kind_of(key) != "symptom"]
        row = Row(
            student=grade.student,
            name=grade.name,
            page=grade.page,
            score=grade.score,
            cells=Markup("".join(map(_cell, grade.problems.values()))),
            tags=tags,
            search=search_text(grade.student, grade.name, tags.striptags(), *named),
        )
        self.rows.append(row)
        self.pending += len(grade.pending)
        self.unsettled += bool(grade.unsettled)
        for name, key, title in groups:
            self._count(row, name, key, title, attempted[name])

        if grade.score is None:
            self.look["attention"].append((row, grade.reason))
        else:
            self.scores.append(grade.score)
        for why in grade.unsettled if grade.flagged else ():
            if "await a marker" not in why:
                self.look["flagged"].append((row, why[0].upper() + why[1:]))
        if idle:
            self.look["idle"].append((row, ""))
        elif grade.score == 0 and not grade.override and (attempted or not grade.pending):
            self.look["zero"].append((row, ""))

        checks = [(name, check) for name, one in attempted.items() for check in one.checks]
        self.ran.update((name, check.id) for name, check in checks if check.outcome != "error")
        self.passed.update((name, check.id) for name, check in checks if check.outcome == "passed")
        faults: dict[str, dict[str, str]] = defaultdict(dict)
        for name, check in checks:
            if check.fault in LOOK:
                faults[LOOK[check.fault]].setdefault(check.message, name)
        for reason, found in faults.items():
            self.look[reason].append((row, " ".join(f"In {n}: {m}" for m, n in found.items())))

    def _count(self, row: Row, problem: str, key: str, title: str, result: ProblemResult) -> None:
        shared = key if kind_of(key) == "fault" else f"{key}:{problem}"
        if shared not in self._mistakes:
            self._mistakes[shared] = Mistake(key, title, problem, result)
        mistake = self._mistakes[shared]
        mistake.problems[problem], mistake.rows[row.student] = None, row
        mistake.costs |= any(check.score < check.max for check in result.checks)

    @property
    def mistakes(self) -> list[Mistake]:
        """The commonest that cost points first. One with no name must be shared."""
        hidden = repeated({key: mistake.rows for key, mistake in self._mistakes.items()})
        found = [
            mistake
            for key, mistake in self._mistakes.items()
            if key not in hidden and (len(mistake.rows) > 1 or kind_of(key) == "mistake")
        ]
        return sorted(found, key=lambda mistake: (not mistake.costs, -len(mistake.rows)))

    @property
    def median(self) -> float | None:
        return statistics.median(self.scores) if self.scores else None

    @property
    def mean(self) -> float | None:
        return round(statistics.fmean(self.scores), 1) if self.scores else None

    def distribution(self, most: float) -> list[int]:
        """How many scored in each tenth of the points. Full marks and more are in the last."""
        tenths = Counter(min(int(10 * score / (most or 1)), 9) for score in self.scores)
        return [tenths[tenth] for tenth in range(10)]


def shade(problem: ProblemGrade) -> str:
    """The style of a score: whether work that was judged lost some points, or all."""
    if problem.score is not None and round(problem.score - problem.extra, 6) < problem.judged:
        return " some" if problem.score else " none"
    return "" if problem.judged or problem.score else " soft"


def _cell(problem: ProblemGrade) -> str:
    waiting = " open" * (problem.answer == "pending")
    return f'<td class="number{shade(problem)}{waiting}">{points(problem.score)}</td>'
