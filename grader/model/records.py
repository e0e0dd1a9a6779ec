"""The frozen records that flow through the harness: a Submission in, a Result out.

Each field says who may see it. Whatever student code produces under a hidden check can carry
hidden data, so a student's page is built only from fields that are not marked "staff".
"""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from msgspec import Struct


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Stored in gradebooks: a new field needs a default."""


class LmsStatus(Record, frozen=True, kw_only=True):
    """What an LMS's worksheet says of a student's attempt. Times have their zone."""

    due: datetime | None = None  # The student's due date there, which may be their own.
    extension: datetime | None = None
    # The least and most seconds by which it says that the work is late. (0, 0) is on time.
    late_by: tuple[float, float] | None = None
    draft: bool = False  # The files were uploaded, and never submitted.
    unknown: str = ""  # A status that we cannot read, and which may mean a draft.
    reopened: bool = False  # Staff have asked for another attempt, which has not come.
    locked: bool = False  # The LMS will take no grade.


PASSED_OVER = "passed-over/"
EVERY_ANSWER = "all.md"  # In `Submission.sought`: all that could hold an answer was kept.


class Origin(Record, frozen=True, kw_only=True):
    path: str  # As it was handed in. What an archive holds lies under the archive's name.
    upload: int = 1  # Counted among the uploads that were combined.
    sender: str = ""  # Of that upload.


class PassedOver(Record, frozen=True, kw_only=True):
    """A file that was not used. A part is a problem's file, or "written/<problem>"."""

    key: str  # In `Submission.files`, unless it could not be read. It changes with the content.
    origin: Origin
    parts: tuple[str, ...] = ()  # It may be their work, or a better version of it.
    if_missing: tuple[str, ...] = ()  # It may be their work, if no other was found.
    why: str = ""  # Why it could not be read.
    rival: bool = False  # It has as good a claim to its one part as the file that was taken.


class Submission(Record, frozen=True, kw_only=True):
    """One student's work, with the mess of archives, notebooks and encodings taken out."""

    student: str
    # Code by its path from the source folder ("util.py"), as UTF-8 with "\n" line ends.
    # Written answers are "written/<problem>.md", and any further ones "written/<problem>.2.png";
    # those to the whole set are "written/all.pdf", then "all-2.pdf". Files that were not used are
    # under PASSED_OVER. Whatever is still as it was handed out is left out.
    files: dict[str, bytes] = {}
    origins: dict[str, Origin] = {}  # Of each file that is used, or was left out as untouched.
    passed_over: tuple[PassedOver, ...] = ()
    spare: tuple[str, ...] = ()  # Files that no part of the course has a use for.
    whole: bool = False  # As a commit does, it takes the place of all but earlier problems' files.
    missing: tuple[str, ...] = ()  # Parts with no work, if a passed-over file could matter.
    unreadable: str = ""  # Why staff must look. Such a submission gets no score.
    notebook: str = ""  # The notebook that the code came from, if it did.
    notes: tuple[str, ...] = ()  # How it was read: the attempt that counts, a renamed file.
    name: str = ""
    on_roster: bool = False  # The name is a roster's, and not one that an LMS made of it.
    submitted_at: datetime | None = None  # With its time zone.
    by_clock: bool = False  # The time came with no zone, so it is in whichever the course has now.
    time_from_roster: bool = False  # Staff typed it, and may correct it.
    marked_late: bool = False  # The LMS says so, perhaps with no time.
    lms_status: LmsStatus | None = None  # None if no worksheet came with the download.
    order: int = 0  # Where an LMS gives no time: higher for a later attempt. 0 if unknown.
    commit: str = ""  # Set if `submitted_at` is only the time of this commit, by its own clock.
    group: str = ""
    group_id: str = ""  # The same for all who handed in one piece of work, and for nobody else.
    lms: dict[str, str] = {}  # What an export needs to address this student.
    # The problems' files that were looked for. Older gradebooks have each "<problem>.md" too.
    sought: tuple[str, ...] = ()

    @property
    def code(self) -> dict[str, bytes]:
        """All that checks can reach, and so all that an automatic result depends on."""
        others = ("written/", PASSED_OVER)
        return {name: text for name, text in self.files.items() if not name.startswith(others)}


def answer_files(problem: str, files: Mapping[str, object]) -> list[str]:
    """All that could hold a written answer. Those named for other problems come last."""
    own = own_answers(problem, files)
    return own + sorted(path for path in files if path.startswith("written/") and path not in own)


def own_answers(problem: str, files: Mapping[str, object]) -> list[str]:
    """Those that are named for the problem, and then those that are named for none."""
    form = re.compile(rf"written/(?:{re.escape(problem)}(?:\.(\d+))?|(all)(?:-(\d+))?)\.(\w+)")
    found = [match for path in files if (match := form.fullmatch(path))]
    found.sort(key=lambda m: (bool(m[2]), m[4] != "md", m[4] != "pdf", int(m[1] or m[3] or 1)))
    return [match[0] for match in found]


class Series(Record, frozen=True, kw_only=True):
    kind: Literal["points", "line"]
    x: list[float]  # Finite, and as many as y.
    y: list[float]
    label: str = ""


class Plot(Record, frozen=True, kw_only=True):
    title: str = ""
    x_label: str = ""
    y_label: str = ""
    series: tuple[Series, ...] = ()


Outcome = Literal["passed", "failed", "not-attempted", "error"]  # "error" is our fault.

Fault = Literal[
    "wrong",  # The code ran, and its answer is off.
    "missing",  # A file, class or function is not there.
    "syntax",
    "exception",
    "package",  # One that the course does not allow.
    "removed-name",  # One that NumPy no longer has.
    "timeout",
    "memory",
    "too-large",  # Files, threads or a returned value past the limit.
    "input",
    "exit",
    "crash",
    "blocked",  # The sandbox refused.
    "forbidden",  # It used what the problem forbids.
]


OBSTACLES: tuple[Fault, ...] = (
    "package",
    "removed-name",
    "blocked",
)  # May be no fault of theirs.

UpTo = Literal["", "sign", "order", "sign and order"]


Loose = Literal["", "choice", "draws", "nested", "habit"]


class Mismatch(Record, frozen=True, kw_only=True):
    """The comparison that failed a check. It is for staff."""

    name: str
    got: str
    right: str
    key: str = ""  # Equal for results that agree. Empty for None, and for an object.
    up_to: UpTo = ""  # It would pass, if it were compared up to this.
    is_alike: bool = False  # It is nearly right, or the right values in another order or form.


class Grid(Record, frozen=True, kw_only=True):
    """A few numbers of an array, under their indices. One that is off ends in a star."""

    title: str
    rows: tuple[tuple[str, ...], ...]  # The first row and the first column are headings.


class Picture(Record, frozen=True, kw_only=True):
    title: str
    rows: tuple[str, ...]  # A digit for each spot: 0 is the lowest value, and 9 the highest.


class Example(Record, frozen=True, kw_only=True):
    """How a student can see a public check fail for themselves."""

    code: str  # Python to paste.
    given: str = ""  # The input, or else the last calls into their code.
    size: int | None = None  # Of the input. None if `code` runs the check, and not one call.
    grids: tuple[Grid, ...] = ()  # These three show how their array differs from the right one.
    pictures: tuple[Picture, ...] = ()
    plot: Plot | None = None


class CheckResult(Record, frozen=True, kw_only=True):
    id: str
    title: str
    outcome: Outcome
    score: float
    max: float
    extra: float = 0  # The extra credit on offer. It counts in `score`, and not in `max`.
    message: str = ""  # In our words only.
    fault: Fault | None = None
    file: str = ""  # With `line` and `code`: where the student's own code went wrong.
    line: int = 0
    code: str = ""
    cell: str = ""  # If that is in a notebook: "cell 7 of the notebook, line 3".
    mistake: str = ""  # The id of a named mistake.
    advice: tuple[str, ...] = ()
    plots: tuple[Plot, ...] = ()  # Staff, if the check is hidden: as are the next three.
    detail: str = ""  # Values, expected values, exception text.
    output: str = ""  # What the code printed. Kept for failed checks.
    figures: tuple[Plot, ...] = ()  # What the code drew.
    example: Example | None = None  # Only a public check that failed has one.
    symptom: str = ""  # Staff. Equal for two students who failed in the same way.
    margin: float | None = None  # Staff. The largest error, in tolerances: above 1 fails.
    doubt: str = ""  # Why staff must decide the problem's score.
    given: str = ""  # Staff. The input of a failed check.
    mismatch: Mismatch | None = None  # Staff.
    obstacle: str = ""  # Staff. One of the OBSTACLES and its subject: "package scipy".
    passed_on: bool = False  # Staff. It differs, but all that is computed from it is right.
    passes_helped: bool = False  # Staff. It passes with the reference's earlier problems.
    loose: Loose = ""  # Staff. Why the case that it failed may have several right results.
    # Staff. The rest are the check's marks, from which questions arise.
    drafted: bool = False  # A machine wrote it.
    confirmed: bool = False  # A solution that the author calls right passes it.
    disputed: bool = False  # A solution that the author calls right fails it.
    visible: bool = False  # Students can see its right result.


class NamedMistake(Record, frozen=True, kw_only=True):
    id: str
    title: str
    hint: str


class WrongLine(Record, frozen=True, kw_only=True):
    """A line of the student's where a small edit makes a failed check pass."""

    file: str
    line: int
    code: str  # The student's own text.
    cell: str = ""  # As in CheckResult: `grader.source.script.cell_line` gives it.
    kind: str = ""  # Of slip, from a fixed list: "a sign", "an axis". Empty if it is none of them.


class Repair(Record, frozen=True, kw_only=True):
    """That edit. It may hold a statement of the reference's, so only staff may see it."""

    diff: str  # Unified, with no context.
    key: str  # Equal for students whom the same edit mends, whatever their variables are called.
    points: float = 0  # What it alone wins back. Students are told this much.


class ProblemResult(Record, frozen=True, kw_only=True):
    """The automatic part of one problem."""

    score: float
    max: float
    attempted: bool = True
    checks: tuple[CheckResult, ...] = ()  # Hidden: they carry the points.
    probes: tuple[CheckResult, ...] = ()  # Staff. Hidden checks that charge nothing.
    public: tuple[CheckResult, ...] = ()  # On public data: students may see all of these.
    mistakes: tuple[NamedMistake, ...] = ()  # Only what cost points.
    advice: tuple[str, ...] = ()
    pictures: tuple[bytes, ...] = ()  # Staff. What the code drew, as PNG, if a person marks that.
    follow_through: tuple[str, ...] = ()  # Problems whose reference code stood in.
    where: tuple[WrongLine, ...] = ()  # At most three. Empty if there is no evidence.
    function: str = ""  # With no `where`: the student's function that gave the wrong value.
    repair: Repair | None = None  # Staff.


class Result(Record, frozen=True, kw_only=True):
    """What the machine found. Marks and lateness are applied by the gradebook."""

    student: str
    status: Literal["graded", "needs-attention"]
    reason: str = ""  # Staff.
    problems: dict[str, ProblemResult] = {}  # Those with code. May be partial if not graded.
    key: str = ""  # Empty if the next run should try again.


class CheckOutline(Record, frozen=True, kw_only=True):
    id: str
    title: str
    points: float
    extra: float = 0  # On top of the maximum.


Outline = dict[str, tuple[CheckOutline, ...]]  # The hidden checks of each problem with code.
