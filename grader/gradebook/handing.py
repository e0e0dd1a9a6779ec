"""Which marker has which written answer. An answer stays with the first who is handed it."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from grader.gradebook.book import Gradebook

Way = Literal["unmarked", "next", "previous"]

ANSWERS = "answers LEFT JOIN handed USING (problem, student)"
WAITING = "state != 'marked'"


def next_for(book: Gradebook, problem: str, marker: str, after: str, way: Way) -> str | None:
    """Hands over the nearest answer that no colleague has. Unmarked ones come round again."""
    where, order = {
        "unmarked": (f"{WAITING} AND student != ?3", "student < ?3, marker IS NULL, student"),
        "next": ("student > ?3", "student"),
        "previous": ("student < ?3", "student DESC"),
    }[way]
    sql = f"""SELECT student FROM {ANSWERS} WHERE problem = ?1 AND coalesce(marker, ?2) = ?2
        AND {where} ORDER BY {order} LIMIT 1"""
    with book.db.transaction():
        student: str | None = book.db.value(sql, [problem, marker, after])
        if student:
            open_answer(book, problem, student, marker)
    return student


def holder(book: Gradebook, problem: str, student: str) -> str:
    """The marker who has the answer, or ""."""
    return _queued(book, problem, student)[1]


def open_answer(
    book: Gradebook, problem: str, student: str, marker: str, take: bool = False
) -> None:
    """Hands `marker` the answer if it waits and is nobody's, or if they `take` it."""
    with book.db.transaction(durable=False):
        queued, held_by, waiting = _queued(book, problem, student)
        if queued and (take or held_by == marker or (waiting and not held_by)):
            sql = "UPDATE handed SET open = 0 WHERE problem = ? AND marker = ? AND open"
            book.db.run(sql, [problem, marker])
            book.db.put("handed", problem, queued, marker, 1)


def _queued(book: Gradebook, problem: str, student: str) -> tuple[str, str, bool]:
    """The member under whom a group's answer is queued, who has it, and whether it waits."""
    sql = f"""SELECT student, coalesce(marker, ''), {WAITING} FROM {ANSWERS}
        WHERE problem = ? AND student = ?"""
    rows = (row for one in book.sharing(student) for row in book.db.run(sql, [problem, one]))
    return next(rows, ("", "", False))


def waiting_with(book: Gradebook, problem: str) -> Counter[str]:
    """How many answers wait with each marker. Under "" are those that nobody has."""
    sql = f"""SELECT coalesce(marker, ''), count(*) FROM {ANSWERS}
        WHERE problem = ? AND {WAITING} GROUP BY 1"""
    return Counter(dict(book.db.run(sql, [problem])))


def count_for(book: Gradebook, marker: str) -> tuple[int, int]:
    """Of all the questions: how many answers wait with this marker, and how many with nobody."""
    sql = (
        f"SELECT marker, count(*) FROM handed JOIN answers USING (problem, student) WHERE {WAITING}"
    )
    held = dict(book.db.run(f"{sql} GROUP BY 1"))
    waiting = book.db.value(f"SELECT count(*) FROM answers WHERE {WAITING}")
    return held.get(marker, 0), waiting - sum(held.values())


def give_back(book: Gradebook, marker: str, problem: str | None = None) -> None:
    """Frees the marker's waiting answers to one question or, for one who has left, everything."""
    if problem is None:
        book.db.run("DELETE FROM handed WHERE marker = ?", [marker])
    else:
        waiting = f"SELECT student FROM answers WHERE problem = ?2 AND {WAITING}"
        sql = f"DELETE FROM handed WHERE marker = ?1 AND problem = ?2 AND student IN ({waiting})"
        book.db.run(sql, [marker, problem])


def share_out(
    book: Gradebook, problems: Sequence[str], markers: Sequence[str], by_student: bool
) -> None:
    """Deals whole questions, or whole students, evenly. What a marker has open stays theirs."""
    sql = f"SELECT student FROM {ANSWERS} WHERE problem = ? AND {WAITING} AND open IS NOT 1"
    with book.db.transaction():
        piles: dict[str, list[tuple[str, str]]] = {}
        for problem in problems:
            for student in book.db.column(sql, [problem]):
                piles.setdefault(student if by_student else problem, []).append((problem, student))
        load = dict.fromkeys(markers, 0)
        for pile in sorted(piles.values(), key=len, reverse=True):
            marker = min(load, key=load.__getitem__)
            load[marker] += len(pile)
            for problem, student in pile:
                book.db.put("handed", problem, student, marker, 0)
