"""What the two sides say to each other. A message is one of these headers, and some values."""

import struct

from msgspec import Struct

from grader.model.records import Fault, Plot

MAX_OUTPUT = 128_000  # Bytes of one call's printing that are kept: its start and its end.
MAX_FIGURES = 12
MAX_PICTURES, MAX_PICTURE_BYTES = 12, 3 << 20
MAX_SERIES = 8
MAX_POINTS = 200
MAX_WARNINGS = 10
PASSED = "passed-files"  # In the scratch folder: the temporary files that checks have passed.

NUMBER = struct.Struct("i")  # What a zygote answers: a process id, megabytes or an exit status.

END = 1 << 30  # A line below any file's last.

Place = tuple[str, int]  # A file of the student's, and a line in it.


class Rules(Struct, frozen=True):
    """What a zygote, or a child that has none, is started with."""

    scratch: str
    given: str  # A folder that student code may read: the data files that checks have passed.
    readable: list[str]  # Files and trees.
    listable: list[str]  # The folders that imports search.
    importable: frozenset[str]  # The course's packages, and all that they need.
    preloaded: tuple[str, ...]
    memory: int
    file_size: int
    confined: bool


class Failure(Struct, frozen=True):
    kind: Fault
    text: str = ""
    bases: list[str] = []  # The lineage of each of the exception's classes, nearest first.
    subject: str = ""  # The package or name that was not there.
    frames: list[Place] = []  # Outermost first.
    disk_full: bool = False


class Step(Struct, frozen=True, array_like=True):
    """One top-level statement of a file."""

    line: int
    code: bytes  # Marshalled.
    names: list[str]  # Those that it binds.
    risky: bool  # It calls or loops, so it may never end.


class Module(Struct, frozen=True):
    file: str
    steps: list[Step] = []
    syntax_error: tuple[str, int, int, str] | None = None  # Message, line, column and text.
    is_notebook: bool = False  # It can be paused, and has random numbers of its own.


class Program(Struct, frozen=True):
    """The code that checks may reach."""

    files: dict[str, bytes]
    modules: dict[str, Module]
    allowed: frozenset[str]  # What it may import, besides itself and the standard library.
    lent: "Program | None" = None  # For follow-through: part of the reference.
    borrowed: dict[str, tuple[str, ...]] = {}  # Module: the names to take from `lent`.
    watched: bool = False  # For what `forbid` names.
    judged: frozenset[Place] = frozenset()  # The top-level statements that it applies to.
    stops: dict[str, tuple[str, int]] = {}  # For a problem: a notebook, and the line to pause at.
    skips: bool = False  # Some of a notebook's cells have been left out.
    quiet: frozenset[Place] = frozenset()  # The top-level statements whose failure is not reported.
    doubt: str = ""  # Why staff must confirm any points that it gains over the pass.
    public: tuple[str, ...] = ()  # The data files that a notebook's cells may read.
    pictures: bool = False  # Whether each figure is rasterised, for a marker.

    @property
    def has_notebook(self) -> bool:
        return any(module.is_notebook for module in self.modules.values())


class Trace(Struct, frozen=True, array_like=True):
    """What ran during one check. Values are there as digests."""

    lines: list[tuple[Place, int]] = []  # With the number of calls that reached each.
    values: list[tuple[Place, str, str]] = []  # What each line gave to a variable, or to "return".
    calls: list[tuple[Place, list[str]]] = []  # The check's: where each ended, and what it gave.
    # At a visit to a line, what each of its probes gave: a hash and digests, or None if it raised.
    probed: list[tuple[Place, list[tuple[int, list[str]] | None]]] = []
    steps: int = 0  # About one for each line.


class Retry(Struct, frozen=True, array_like=True):
    """Has a child import its program afresh, and trace it."""

    modules: dict[str, Module]  # In the place of those that it was opened with.
    max_steps: int
    detailed: bool  # It makes a Trace, and does not only count the steps.
    probes: list[tuple[Place, list[str]]]  # Expressions to evaluate when a line is reached.


class Request(Struct, frozen=True, array_like=True):
    operation: str
    reseed: bool = False
    no_grad: bool = False  # The check asks from within PyTorch's `no_grad`.


class Reply(Struct, frozen=True, omit_defaults=True):
    failure: Failure | None = None
    callback: bool = False  # Not the answer yet: student code calls a function of the check's.
    running: Place | None = None  # Not the answer yet: this top-level statement starts.
    output: str = ""
    errors: str = ""  # What it printed to stderr.
    warnings: list[tuple[str, str]] = []
    figures: list[Plot] = []
    pictures: list[bytes] = []
    survived: list[Failure] = []  # Top-level failures that the import went on after.
    forbidden: list[tuple[str, Place]] = []  # What it used and should not have, and where.
