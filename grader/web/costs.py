"""What an upload would cost a student and their team for lateness. It uses no hidden result."""

from datetime import datetime
from typing import NamedTuple

from msgspec import structs

from grader.gradebook import Gradebook, Lateness
from grader.gradebook.grades import Marks
from grader.gradebook.late import lateness
from grader.reports.templating import points
from grader.web.assignment import Assignment
from grader.web.site import Site


class Outlook(NamedTuple):
    days: int = 0  # Late.
    past_cutoff: bool = False
    costs: tuple[str, ...] = ()  # Sentences for each member of the team, the student's first.
    lowers: bool = False  # It could lower a grade that somebody has, here or elsewhere.


def outlook(site: Site, assignment: Assignment, row: str, at: datetime) -> Outlook:
    with assignment.book() as book:
        late = _lateness(book, row, at, 0)
        members = sorted(book.sharing(row), key=lambda member: member != row)
    if late.past_cutoff or not late.days:
        return Outlook(late.days, late.past_cutoff)
    students = {row: student for student, row in assignment.rows.items()}
    costs, lowers = [], False
    for member in members:
        offered, free = site.late_days(students.get(member, ""), assignment)
        with assignment.book() as book:
            new = _lateness(book, member, at, offered)
            costs.append(_in_words(new, "" if member == row else book.summaries.name(member)))
            if new.covered > free:
                days = _late_days(new.covered - free)
                costs.append(
                    f"That takes {days} from work that is due later, which then gets its penalty."
                )
                lowers = True
            if _would_replace(book, member):
                old = book.grade(member, offered).late
                lowers = lowers or new.percent > old.percent or new.covered > old.covered
    return Outlook(late.days, False, tuple(costs), lowers)


def _lateness(book: Gradebook, row: str, at: datetime, late_days: int) -> Lateness:
    upload = structs.replace(book.store.person(row), submitted_at=at)
    return lateness(book.course.late, upload, Marks(book.log.marks(row)).extension, None, late_days)


def _would_replace(book: Gradebook, row: str) -> bool:
    """Whether a new attempt would count in the place of an earlier one, whatever it scores."""
    is_chosen = Marks(book.log.marks(row)).chosen_attempt
    return book.course.attempts == "latest" and bool(book.attempts(row)) and not is_chosen


def _in_words(late: Lateness, teammate: str) -> str:
    parts = []
    if late.covered:
        parts.append(_late_days(late.covered))
    if late.percent:
        parts.append(f"{points(late.percent)}% of the whole score")
    return f"It would cost {teammate or 'you'} {' and '.join(parts) or 'nothing'}."


def _late_days(count: int) -> str:
    return "1 late day" if count == 1 else f"{count} late days"
