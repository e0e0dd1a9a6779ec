"""Says what kind of fault an exception in student code is."""

import errno
import re
import traceback
from collections.abc import Iterable
from types import FrameType

from grader.model.records import Fault
from grader.model.text import clean
from grader.sandbox import figures
from grader.sandbox.loader import Loader
from grader.sandbox.messages import Failure
from grader.sandbox.wire import WireError

# Where NumPy does not say so itself.
GONE_FROM_NUMPY = re.compile(
    r"`np\.(\w+)` was removed|`np\.(\w+)` was a deprecated alias"
    r"|module 'numpy' has no attribute '(asscalar|alen|product|cumproduct|trapz|in1d|row_stack"
    r"|math|msort|warnings|long|unicode)'|(?:reshape\(\)).*'(newshape)'"
)
GONE_BEHAVIOUR = (
    "only 0-dimensional arrays can be converted to Python scalars",
    "Calling np.sum(generator) is deprecated",
)
PLOTTING = re.compile(r"Plot(Placeholder|Axes|Figure|Module)|matplotlib|pandas.plotting")


class SleptTooLongError(BaseException):
    pass


def describe(error: BaseException, loader: Loader) -> Failure:
    error = loader.cause_of(error)
    steps = list(traceback.walk_tb(error.__traceback__))
    frames = own_frames(steps, loader)
    text = "".join(traceback.format_exception_only(error)).strip()
    kind, subject = _classify(error, f"{text} {error.__cause__ or ''}", bool(frames))
    if isinstance(error, SyntaxError) and error.filename in loader.paths:
        frames.append((loader.paths[error.filename], error.lineno or 0))
    places = " ".join(frame.f_code.co_filename for frame, _ in steps)
    return Failure(
        kind,
        text=clean(text.replace(f"{loader.folder}/", "")),
        bases=[base.__name__ for base in type(error).__mro__ if base.__module__ == "builtins"],
        subject=subject,
        frames=frames,
        importing=kind == "syntax" or at_top_level(steps, loader),
        plotting=figures.__file__ in places or bool(PLOTTING.search(text + places)),
        disk_full=isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT),
    )


def own_frames(steps: Iterable[tuple[FrameType, int]], loader: Loader) -> list[tuple[str, int]]:
    places = [(loader.paths.get(frame.f_code.co_filename), line) for frame, line in steps]
    return [(file, line or 0) for file, line in places if file][-20:]


def at_top_level(steps: Iterable[tuple[FrameType, int]], loader: Loader) -> bool:
    codes = (frame.f_code for frame, _ in steps)
    return any(code.co_name == "<module>" and code.co_filename in loader.paths for code in codes)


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
    kinds: dict[type[BaseException], Fault] = {
        SyntaxError: "syntax",
        MemoryError: "memory",
        SystemExit: "exit",
        EOFError: "input",
        SleptTooLongError: "timeout",
        WireError: "too-large",
    }
    return next((kind for base, kind in kinds.items() if isinstance(error, base)), "exception"), ""
