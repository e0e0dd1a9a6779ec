"""Small indexed tables, so that a review page costs the same in a class of any size.

A student's rows are rewritten with each change that reaches that student.
"""

from typing import Literal

from grader.gradebook.attempts import Entry
from grader.gradebook.database import Database
from grader.gradebook.grades import Grade
from grader.gradebook.groups import repeated
from grader.model.records import Record

Sort = Literal["student", "name", "score", "pending", "status"]
Show = Literal[
    "all", "unsettled", "needs-attention", "pending", "late", "stale", "missing", "withdrawn"
]

LISTED = "status NOT IN ('missing', 'withdrawn')"
FILTERS = {
    "all": LISTED,
    "unsettled": f"unsettled AND {LISTED}",
    "needs-attention": "status = 'needs-attention'",
    "pending": f"pending AND {LISTED}",
    "late": f"late AND {LISTED}",
    "stale": f"stale AND {LISTED}",
    "missing": "status = 'missing'",
    "withdrawn": "status = 'withdrawn'",
}


class Group(Record, frozen=True, kw_only=True):
    problem: str
    key: str  # See `groups`.
    title: str
    size: int  # Without those taken out.
    excluded: int


class Summaries:
    def __init__(self, db: Database) -> None:
        self.db = db

    def students(self, show: Show = "all") -> list[str]:
        """By id. Missing and withdrawn students are left out, unless they are asked for."""
        return self.db.column(f"SELECT student FROM totals WHERE {FILTERS[show]} ORDER BY student")

    def pages(self) -> set[str]:
        sql = f"SELECT page FROM totals JOIN students USING (student) WHERE {LISTED}"
        return set(self.db.column(sql))

    def ungraded(self) -> list[str]:
        """Those whose work that counts has no result at all."""
        return self.db.column(f"SELECT student FROM totals WHERE ungraded AND {LISTED}")

    def count(self, search: str = "", show: Show = "all") -> int:
        sql = f"SELECT count(*) FROM totals WHERE {FILTERS[show]}"
        if search:
            return int(self.db.value(f"{sql} AND instr(search, ?)", [search.casefold()]))
        return int(self.db.value(sql))

    def groups(self, problem: str, only: str | None = None) -> list[Group]:
        """Largest first. One that repeats another is left out, unless staff have touched it."""
        members: dict[str, dict[str, bool]] = {}
        titles = {}
        sql = "SELECT key, title, student, excluded FROM members WHERE problem = ?"
        for key, title, student, excluded in self.db.run(sql, [problem]):
            members.setdefault(key, {})[student], titles[key] = excluded, title
        sql = "SELECT slot FROM log WHERE student = '' AND problem = ?"
        hidden = repeated(members) - set(self.db.column(sql, [problem]))
        found = [
            Group(problem=problem, key=key, title=titles[key], size=len(all_) - out, excluded=out)
            for key, all_ in members.items()
            for out in [sum(all_.values())]
            if (key == only if only else key not in hidden)
        ]
        return sorted(found, key=lambda group: (-group.size, group.key))

    def members(
        self, problem: str, key: str, excluded: bool = False, limit: int = -1, offset: int = 0
    ) -> list[str]:
        """The students in a group or, with `excluded`, those taken out of it."""
        return self.db.column(
            """SELECT student FROM members WHERE problem = ? AND key = ? AND excluded = ?
            ORDER BY student LIMIT ? OFFSET ?""",
            [problem, key, excluded, limit, offset],
        )

    def progress(self, problem: str) -> tuple[int, int]:
        """How many written answers are marked, and how many there are."""
        sql = "SELECT count(*) FROM answers WHERE problem = ? AND state = ?"
        marked, pending = (self.db.value(sql, [problem, state]) for state in ("marked", "pending"))
        return marked, marked + pending

    def next_answer(
        self, problem: str, after: str = "", unmarked: bool = True, backwards: bool = False
    ) -> str | None:
        """The student with the nearest written answer after (or before) `after`, by id."""
        nearest, side = ("max", "<") if backwards else ("min", ">")
        sql = f"SELECT {nearest}(student) FROM answers WHERE problem = ? AND state = ? AND student "
        states = ["pending"] if unmarked else ["pending", "marked"]
        found = [self.db.value(f"{sql}{side} ?", [problem, state, after]) for state in states]
        return (max if backwards else min)(filter(None, found), default=None)

    def _page_of_table(
        self, sort: Sort, descending: bool, search: str, show: Show, limit: int, offset: int
    ) -> list[str]:
        column = {name: name for name in ("student", "name", "score", "pending", "status")}[sort]
        return self.db.column(
            f"""SELECT student FROM totals WHERE {FILTERS[show]} AND instr(search, ?)
            ORDER BY {column} {"DESC" if descending else ""}, student LIMIT ? OFFSET ?""",
            [search.casefold(), limit, offset],
        )

    def _put_summaries(self, members: list[tuple[Grade, Entry]], scheme: str) -> None:
        """For the students who share one piece of work. Its answers are queued once."""
        answers: dict[str, tuple[str, str]] = {}
        for grade, entry in members:
            student, late = grade.student, grade.late
            self.db.put(
                "totals",
                *(student, grade.name.casefold(), f"{student} {grade.name}".casefold()),
                *(grade.status, grade.score, len(grade.pending)),
                *(bool(late.days or late.unknown or late.percent), bool(grade.stale)),
                *(bool(grade.unsettled), bool(entry.attempts and not entry.verdict), scheme),
            )
            for table in ("answers", "members"):
                self.db.run(f"DELETE FROM {table} WHERE student = ?", [student])
            for name, problem in grade.problems.items() if grade.listed else ():
                queued = answers.get(name, ("", ""))[1]
                if problem.answer in ("pending", "marked") and queued not in (
                    "pending",
                    problem.answer,
                ):
                    answers[name] = student, problem.answer
                for key, title in problem.groups.items():
                    self.db.put("members", student, name, key, title, key in problem.excluded)
        for name, (student, state) in answers.items():
            self.db.put("answers", student, name, state)
