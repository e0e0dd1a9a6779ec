"""Says what kind of fault an exception in student code is."""

import errno
import re
import traceback
from collections.abc import Iterable
from types import FrameType

from grader.model.records import Fault
from grader.model.text import clean
from grader.sandbox.child.loader import Loader, SkippedError
from grader.sandbox.messages import Failure, Place
from grader.sandbox.wire import WireError

# Where NumPy does not say so itself.
GONE_FROM_NUMPY = re.compile(
    r"`np\.(\w+)` was removed|`np\.(\w+)` was a deprecated alias"
    r"|(?:module 'numpy' has no attribute|cannot import name(?= '\w+' from 'numpy')) '("
    r"asscalar|alen|product|cumproduct|trapz|in1d|row_stack|math|msort|warnings|long|unicode|int"
    r"|float|complex|object|str|mat|float_|complex_|NaN|Inf|infty|alltrue|sometrue|round_|asfarray)'"
    r"|(?:reshape\(\)).*'(newshape)'|`(\w+)` was removed from the ndarray"
    r"|'numpy.ndarray' object has no attribute '(ptp|itemset|newbyteorder|tostring)'"
)
GONE_BEHAVIOUR = ("Calling np.sum(generator) is deprecated",)
KINDS: dict[type[BaseException], Fault] = {
    SyntaxError: "syntax",
    MemoryError: "memory",
    SystemExit: "exit",
    EOFError: "input",
    WireError: "too-large",
}


def describe(error: BaseException, loader: Loader) -> Failure:
    error = loader.cause_of(error)
    if isinstance(error, SkippedError):
        return error.failure
    frames = own_frames(traceback.walk_tb(error.__traceback__), loader)
    text = "".join(traceback.format_exception_only(error)).strip()
    kind, subject = _classify(error, f"{text} {error.__cause__ or ''}", bool(frames))
    if isinstance(error, SyntaxError) and error.filename in loader.program.files:
        frames.append((error.filename, error.lineno or 0))
    return Failure(
        kind,
        text=clean(text.replace(f"{loader.folder}/", "")),
        bases=[lineage_of(base) for base in type(error).__mro__ if issubclass(base, Exception)],
        subject=subject,
        frames=frames,
        disk_full=isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT),
    )


def lineage_of(kind: type) -> str:
    """The names of an exception's class and its ancestors: "stack:Empty builtins:Exception"."""
    bases = [base for base in kind.__mro__ if issubclass(base, Exception)]
    return " ".join(f"{base.__module__}:{base.__qualname__}" for base in bases)


def own_frames(steps: Iterable[tuple[FrameType, int]], loader: Loader) -> list[Place]:
    places = [(frame.f_code.co_filename, line or 0) for frame, line in steps]
    return [place for place in places if place[0] in loader.program.files][-20:]


def _classify(error: BaseException, text: str, in_student_code: bool) -> tuple[Fault, str]:
    if gone := GONE_FROM_NUMPY.search(text):
        return "removed-name", gone[gone.lastindex or 0]
    if any(behaviour in text for behaviour in GONE_BEHAVIOUR):
        return "removed-name", ""
    if isinstance(error, ModuleNotFoundError):
        name = (error.name or "").partition(".")[0]
        return ("package" if in_student_code else "missing"), name
    if isinstance(error, AttributeError) and not in_student_code:
        return "missing", ""
    if isinstance(error, OSError):
        if error.errno in (errno.EPERM, errno.EACCES):
            return "blocked", ""
        if error.errno in (errno.EFBIG, errno.EMFILE, errno.ENOMEM):
            return ("memory" if error.errno == errno.ENOMEM else "too-large"), ""
    if isinstance(error, RuntimeError) and "can't allocate memory" in text:  # PyTorch's words.
        return "memory", ""
    return next((kind for base, kind in KINDS.items() if isinstance(error, base)), "exception"), ""
