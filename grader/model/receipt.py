"""What a student is told of one attempt, on their page and by `grader submit`."""

import re

from grader.model.causes import passes
from grader.model.records import ProblemResult, Record

COOKIE = "review"  # It holds a link's secret, which travels in the clear only to LOOPBACK.
LOOPBACK = re.compile(
    r"(127(\.\d{1,3}){3}|localhost|\[::1\])(:\d+)?"
)  # Any port: it may be a tunnel.
PAST_CUTOFF = "after the cut-off"


class Receipt(Record, frozen=True, kw_only=True):
    """Nothing in it depends on a hidden check, but for the `score` that a course may allow."""

    number: int  # It never changes. Where groups hand in, it counts through the whole class.
    by: str = ""  # The id of the teammate who sent it, if one did.
    time: str = ""  # Of its arrival, in the course's zone.
    late: str = ""  # In words. Empty if it was in time.
    file: str = ""  # Empty, as are the next two, if the attempt came from a download.
    sha256: str = ""
    sender: str = ""  # Named only if that was another member of the group.
    opened: bool = True  # Or else it is stored, but is no attempt, and nothing below is known.
    refused: str = ""  # Why it will not become one.
    notes: tuple[str, ...] = ()  # How the files were read.
    unreadable: str = ""
    titles: dict[str, str]  # Of all the problems.
    answered: tuple[str, ...] = ()  # The written parts.
    unanswered: tuple[str, ...] = ()
    public: dict[str, ProblemResult]  # Of the problems that have been checked so far.
    waiting: bool = False  # For the rest of them.
    scored: bool = False  # The course shows this attempt's hidden score.
    score: str = ""  # As "41 of 60", once it is known.

    @property
    def past_cutoff(self) -> bool:
        return self.late == PAST_CUTOFF

    @property
    def passed(self) -> list[str]:
        return [name for name, result in self.public.items() if passes(result)]

    @property
    def failed(self) -> list[str]:
        return [n for n, result in self.public.items() if result.public and not passes(result)]

    @property
    def no_code(self) -> list[str]:
        return [name for name, result in self.public.items() if not result.attempted]

    @property
    def tally(self) -> str:
        return f"{len(self.passed)} of {len(self.passed + self.failed + self.no_code)}"

    @property
    def expects_more(self) -> bool:
        return self.waiting or (self.scored and not self.score)
