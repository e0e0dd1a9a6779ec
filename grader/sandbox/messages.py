"""What the two sides say to each other. A frame holds `(header, value)`."""

from msgspec import Struct

from grader.model.records import Fault, Plot

MAX_OUTPUT = 128_000  # Bytes of one call's printing that are kept: its start and its end.
MAX_FIGURES = 12
MAX_SERIES = 8
MAX_POINTS = 200


class Failure(Struct, frozen=True):
    kind: Fault
    text: str = ""
    bases: list[str] = []  # The built-in classes of the exception, nearest first.
    subject: str = ""  # The package or name that was not there.
    frames: list[tuple[str, int]] = []  # Files and lines of student code, outermost first.
    importing: bool = False  # It happened at a module's top level.
    plotting: bool = False  # Our stand-in for matplotlib may be the cause.
    disk_full: bool = False


class Reply(Struct, frozen=True, omit_defaults=True):
    failure: Failure | None = None
    callback: int | None = None  # Not the answer yet: student code calls this function of ours.
    output: str = ""
    figures: list[Plot] = []
    survived: list[Failure] = []  # Top-level failures that the loader got past.


class Opening(Struct, frozen=True):
    """The code that one problem's checks may reach."""

    files: dict[str, bytes]
    packages: tuple[str, ...]
    notebook: bool = False
    real_plots: bool = False
    reference: dict[str, bytes] = {}  # For follow-through, with the next two.
    borrowed: dict[str, tuple[str, ...]] = {}  # Module: the names to take from the reference.
    replaced: tuple[str, ...] = ()  # Modules of the student's that cannot even be imported.
