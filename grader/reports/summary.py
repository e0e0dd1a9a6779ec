"""What a run of `grader grade` says when it ends."""

import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from grader.gradebook.moves import Move
from grader.gradebook.questions import Question
from grader.gradebook.settled import HELD
from grader.model.records import Record
from grader.model.text import some_of
from grader.reports.templating import points


class Line(Record, frozen=True, kw_only=True):
    """As much of a line of `results.jsonl` as a summary needs."""

    student: str
    score: float | None
    max: float
    reason: str = ""
    pending: tuple[str, ...]
    unsettled: tuple[str, ...] = ()


class Summary(Record, frozen=True, kw_only=True):
    before: set[str]  # The students who were last reported.
    after: dict[str, Line]
    unchanged: int  # Students for whom nothing ran.
    notices: list[str]
    seconds: float
    questions: Sequence[Question] = ()
    moved: Sequence[Move] = ()

    @property
    def headlines(self) -> Iterator[str]:
        lines = list(self.after.values())
        scores = [line.score for line in lines if line.score is not None]
        unchanged = f", {self.unchanged} unchanged" if self.unchanged else ""
        yield f"Graded {len(scores)} of {len(lines)} in {self.seconds:.1f} s{unchanged}."
        if scores:
            median, low, high = map(points, (statistics.median(scores), min(scores), max(scores)))
            yield f"Median {median} of {points(lines[0].max)}, from {low} to {high}."
        if pending := sum(len(line.pending) for line in lines):
            yield f"Answers to mark by hand in `grader review`: {pending}."
        if self.before and (added := [name for name in self.after if name not in self.before]):
            yield f"Added {some_of(added)}."

    @property
    def concerns(self) -> dict[str, list[str]]:
        """What staff should look at, under its titles."""
        attention: dict[str, list[str]] = {}
        unsettled: dict[str, list[str]] = {}
        for line in self.after.values():
            reasons = [why for why in line.unsettled if not why.startswith(HELD)]
            if line.reason:
                attention.setdefault(line.reason, []).append(line.student)
            elif len(reasons) > bool(line.pending):
                unsettled.setdefault("; ".join(reasons), []).append(line.student)
        return {
            "Needs attention": [f"{some_of(who)}: {why}" for why, who in attention.items()],
            "Not settled": [f"{some_of(who)}: {why}" for why, who in unsettled.items()],
            **asked(self.questions),
            "Notices": self.notices,
        }

    @property
    def moves(self) -> list[str]:
        found = []
        for move in self.moved:
            where = f" ({', '.join(move.problems)})" if move.problems else ""
            change = f"{points(move.before)} -> {points(move.after)}"
            found.append(f"{move.student}: {change}{where}: {move.cause}")
        return found


def asked(questions: Sequence[Question]) -> dict[str, list[str]]:
    """The open questions, under their titles."""
    holding = [one for one in questions if one.held]
    offers = [one for one in questions if one.reasons and not one.held]
    return {
        "Questions, to answer with `grader questions`": [
            f"{one.id}: {one.why} It holds {some_of(list(one.held))}." for one in holding
        ],
        "Questions that hold no grade": [f"{one.id}: {one.why}" for one in offers],
    }


def reported(out: Path) -> dict[str, Line]:
    try:
        with (out / "results.jsonl").open("rb") as file:
            return {line.student: line for line in map(msgspec.json.Decoder(Line).decode, file)}
    except (FileNotFoundError, msgspec.DecodeError):
        return {}
