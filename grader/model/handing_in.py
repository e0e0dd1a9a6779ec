"""When and how work is handed in, in sentences for students."""

from datetime import datetime
from zoneinfo import ZoneInfo

from grader.model.course import Course


def how_to_hand_in(course: Course) -> str:
    return course.hand_in or "Upload that file where your course collects work."


def when_to_hand_in(course: Course, extension: datetime | None = None) -> list[str]:
    """A student's `extension` takes the place of each date that is earlier."""
    late = course.late

    def moment(when: datetime) -> str:
        own = max(late.zoned(one) for one in (when, extension) if one)
        local = own.astimezone(ZoneInfo(late.timezone))
        return f"{local:%A} {local.day} {local:%B %Y at %H:%M} ({late.timezone})"

    said = [f"It is due on {moment(late.due)}."] if late.due else []
    if late.due and late.percent_per_day and late.max_percent:
        grace = (
            f"After {late.grace_minutes:g} minutes of grace, late" if late.grace_minutes else "Late"
        )
        most = f", up to {late.max_percent:g}%" if late.max_percent < 100 else ""
        said.append(
            f"{grace} work loses {late.percent_per_day:g}% of its score for each day begun{most}."
        )
    if late.cutoff:
        said.append(f"Nothing handed in after {moment(late.cutoff)} counts.")
    return said
