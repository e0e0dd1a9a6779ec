"""A student's uploads as one submission."""

from collections.abc import Sequence

from msgspec import structs

from grader.model.course import Course
from grader.model.records import Submission


def combine(attempts: Sequence[Submission], course: Course) -> Submission:
    """Oldest first. All that is not about files, such as the time, is the last upload's."""
    files = {name: content for attempt in attempts for name, content in attempt.files.items()}
    return structs.replace(attempts[-1], files=files)
