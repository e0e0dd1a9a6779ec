"""Small indexed tables, so that a review page costs the same in a class of any size.

A student's rows are rewritten with each change that reaches that student.
"""

from typing import Literal, get_args

from grader.gradebook.attempts import Entry
from grader.gradebook.database import Database
from grader.gradebook.grades import Grade
from grader.gradebook.groups import repeated
from grader.gradebook.moves import note_move, snapshot_of
from grader.model.records import Record
from grader.model.search import search_text, search_words

Sort = Literal["student", "name", "score", "pending", "status"]
Show = Literal[
    "all",
    "unsettled",
    "needs-attention",
    "queued",
    "pending",
    "late",
    "stale",
    "overridden",
    "doubted",
    "missing",
    "withdrawn",
]

LISTED = "status NOT IN ('missing', 'withdrawn')"
FILTERS = {
    "all": LISTED,
    "unsettled": f"unsettled AND {LISTED}",
    "needs-attention": "status = 'needs-attention' AND NOT ungraded",
    "queued": "status = 'needs-attention' AND ungraded",
    "pending": f"pending AND {LISTED}",
    "late": f"late AND {LISTED}",
    "stale": f"stale AND {LISTED}",
    "overridden": f"overridden AND {LISTED}",
    "doubted": f"doubted AND {LISTED}",
    "missing": "status = 'missing'",
    "withdrawn": "status = 'withdrawn'",
}


URGENCY = ("marked", "second-look", "pending")  # The states of a written answer in the queue.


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

    def name(self, student: str) -> str:
        """The id, if no name is known."""
        return self.db.value("SELECT name FROM totals WHERE student = ?", [student]) or student

    def names(self) -> dict[str, str]:
        """By id, of the class and its missing students."""
        return dict(self.db.run("SELECT student, name FROM totals WHERE status != 'withdrawn'"))

    def pages(self) -> set[str]:
        sql = f"SELECT page FROM totals JOIN students USING (student) WHERE {LISTED}"
        return set(self.db.column(sql))

    def ungraded(self) -> list[str]:
        """Those whose work that counts has no result at all."""
        return self.db.column(f"SELECT student FROM totals WHERE ungraded AND {LISTED}")

    def count(self, search: str = "", show: Show = "all") -> int:
        where, words = _matching(search, show)
        return int(self.db.value(f"SELECT count(*) FROM totals WHERE {where}", words))

    def count_handed_in(self) -> int:
        """Without those who only have a mark from staff."""
        has_work = "EXISTS (SELECT 1 FROM works WHERE works.student = totals.student)"
        return int(self.db.value(f"SELECT count(*) FROM totals WHERE {LISTED} AND {has_work}"))

    def neighbours(
        self, student: str, sort: Sort, descending: bool, search: str, show: Show
    ) -> tuple[str | None, str | None]:
        """The rows before and after in that table, even if the student has just left it."""
        where, words = _matching(search, show)
        sql = (
            f"SELECT student FROM totals WHERE ({where}) OR student = ? {_order(sort, descending)}"
        )
        rows = [None, *self.db.column(sql, [*words, student]), None]
        return rows[rows.index(student) - 1], rows[rows.index(student) + 1]

    def answers_in(self, problem: str, state: str) -> int:
        sql = "SELECT count(*) FROM answers WHERE problem = ? AND state = ?"
        return int(self.db.value(sql, [problem, state]))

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

    def group_counts(self) -> dict[str, tuple[int, int]]:
        """For each problem with a wrong answer: how many groups, and how many students in them."""
        sql = "SELECT problem, count(DISTINCT key), count(DISTINCT student) FROM members GROUP BY 1"
        return {problem: (groups, students) for problem, groups, students in self.db.run(sql)}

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
        counts = [self.answers_in(problem, state) for state in URGENCY]
        return counts[0], sum(counts)

    def next_answer(
        self, problem: str, after: str = "", unmarked: bool = True, backwards: bool = False
    ) -> str | None:
        """The student with the nearest written answer after (or before) `after`, by id."""
        nearest, side = ("max", "<") if backwards else ("min", ">")
        sql = f"SELECT {nearest}(student) FROM answers WHERE problem = ? AND state = ? AND student "
        states = URGENCY[1:] if unmarked else URGENCY
        found = [self.db.value(f"{sql}{side} ?", [problem, state, after]) for state in states]
        return (max if backwards else min)(filter(None, found), default=None)

    def page_of_table(
        self, sort: Sort, descending: bool, search: str, show: Show, limit: int, offset: int
    ) -> list[str]:
        where, words = _matching(search, show)
        sql = f"SELECT student FROM totals WHERE {where} {_order(sort, descending)}"
        return self.db.column(f"{sql} LIMIT ? OFFSET ?", [*words, limit, offset])

    def put_summaries(self, members: list[tuple[Grade, Entry]], scheme: str, marked: bool) -> None:
        """For the students who share one piece of work. Its answers are queued once."""
        answers: dict[str, tuple[str, str]] = {}
        for grade, entry in members:
            student, late, standing = grade.student, grade.late, snapshot_of(grade, entry)
            if grade.listed:
                note_move(self.db, student, standing, marked)
            else:
                self.db.run("DELETE FROM moves WHERE student = ?", [student])
            self.db.put("standings", student, standing)
            self.db.put(
                "totals",
                *(student, grade.name, search_text(grade.name, student, grade.group)),
                *(grade.status, grade.score, len(grade.pending)),
                *(bool(late.days or late.unknown or late.percent), bool(grade.stale)),
                *(bool(grade.unsettled), bool(entry.attempts and not entry.verdict)),
                *(bool(grade.overrides), any(one.doubt for one in grade.overrides)),
                scheme,
            )
            for table in ("answers", "members"):
                self.db.run(f"DELETE FROM {table} WHERE student = ?", [student])
            for name, problem in grade.problems.items() if grade.listed else ():
                state: str = "second-look" if problem.second_look else problem.answer
                if (
                    state
                    in URGENCY[URGENCY.index(answers[name][1]) + 1 if name in answers else 0 :]
                ):
                    answers[name] = student, state
                for key, title in problem.groups.items():
                    self.db.put("members", student, name, key, title, key in problem.excluded)
        for name, (student, state) in answers.items():
            self.db.put("answers", student, name, state)
            # A group's answer stays with its marker when it is queued under another member.
            sql = "UPDATE OR IGNORE handed SET student = ? WHERE problem = ? AND student = ?"
            for grade, _ in members:
                if grade.student != student:
                    self.db.run(sql, [student, name, grade.student])
        self.db.put("meta", "summaries written", (self.db.meta("summaries written") or 0) + 1)


def _matching(search: str, show: Show) -> tuple[str, list[str]]:
    words = search_words(search)[:20]
    return FILTERS[show] + " AND instr(search, ?)" * len(words), words


def _order(sort: Sort, descending: bool) -> str:
    column = ({name: name for name in get_args(Sort)} | {"name": "search"})[sort]
    return f"ORDER BY {column} {'DESC' if descending else ''}, student"
