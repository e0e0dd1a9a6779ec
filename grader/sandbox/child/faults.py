"""Says what kind of fault an exception in student code is."""

import errno
import re
import socket
import sys
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType, ModuleType

import numpy as np

from grader.model.records import Fault
from grader.model.text import clean
from grader.sandbox.child.loader import Loader, SkippedError
from grader.sandbox.messages import Failure, Place
from grader.sandbox.wire import WireError

# NumPy lists most of the names that it has removed. These it does not, or they are an array's.
UNLISTED = """
    alen asscalar bool8 cumproduct in1d int0 math msort NAN product row_stack trapz typeDict uint0
    unicode warnings AxisError ComplexWarning RankWarning VisibleDeprecationWarning
    itemset newbyteorder newshape ptp tostring
"""
REMOVED = {*vars(np)["__expired_attributes__"], *vars(np)["__former_attrs__"], *UNLISTED.split()}
NOT_IN_NUMPY = re.compile(
    r"`(?:np\.)?(\w+)` was removed (?:in the NumPy|from the ndarray)"
    r"|'numpy(?:\.ndarray)?'(?: object)? has no attribute '(\w+)'"
    r"|cannot import name '(\w+)' from 'numpy'|reshape\(\).*'(newshape)'"
    r"|data type '(\w+)' not understood|Alias '(\w+)' was removed"
)
GONE_BEHAVIOUR = ("Calling np.sum(generator) is deprecated",)
# The error is the same for an array of any size, so only staff can say whose fault it is.
ARRAY_AS_NUMBER = "only 0-dimensional arrays can be converted"
NOT_IMPORTED = re.compile(r"cannot import name '(\w+)'")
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
    kind, subject = _classify(error, f"{text} {error.__cause__ or ''}", frames)
    if frames and (name := _not_in_library(error, loader)):
        subject = f"{name}, as another version may have"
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


def _classify(error: BaseException, text: str, frames: list[Place]) -> tuple[Fault, str]:
    if (lacked := NOT_IN_NUMPY.search(text)) and lacked[lacked.lastindex or 0] in REMOVED:
        return "removed-name", lacked[lacked.lastindex or 0]
    if any(behaviour in text for behaviour in GONE_BEHAVIOUR):
        return "removed-name", ""
    if ARRAY_AS_NUMBER in text:
        return "exception", "an array as a number, as older NumPy allows for one entry"
    for cause in _causes(error):
        if isinstance(cause, ModuleNotFoundError) and cause.name:
            if not frames:
                return "missing", cause.name.partition(".")[0]
            if "." not in cause.name:  # Or else the package itself was found.
                return "package", cause.name
        if isinstance(cause, socket.gaierror):  # No name can be looked up.
            return "blocked", _library_called(error, frames)
        if isinstance(cause, PermissionError) and cause.errno:
            return "blocked", "a file" if cause.filename else _library_called(error, frames)
    if isinstance(error, AttributeError) and not frames:
        return "missing", ""
    if isinstance(error, OSError) and error.errno in (errno.EFBIG, errno.EMFILE, errno.ENOMEM):
        return ("memory" if error.errno == errno.ENOMEM else "too-large"), ""
    if isinstance(error, RuntimeError) and "can't allocate memory" in text:  # PyTorch's words.
        return "memory", ""
    return next((kind for base, kind in KINDS.items() if isinstance(error, base)), "exception"), ""


def _not_in_library(error: BaseException, loader: Loader) -> str:
    """The name that a library lacks, such as "itertools.batched" before Python 3.12.

    Only NumPy says what it once had. For the others, a typing error looks just the same.
    """
    module, name = None, ""
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        module, name = error.obj, error.name or ""
    elif isinstance(error, ImportError) and (found := NOT_IMPORTED.match(str(error))):
        module, name = sys.modules.get(error.name or ""), found[1]
    if module is None or module.__name__ in loader.modules:
        return ""
    package = module.__name__.partition(".")[0]
    is_library = package in sys.stdlib_module_names or package in loader.program.allowed
    return f"{module.__name__}.{name}" if is_library and package != "numpy" else ""


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """A library may wrap what went wrong in an error of its own, as urllib and pandas do."""
    for _ in range(10):
        if isinstance(error, OSError | ImportError):
            yield error
            error = error.__cause__ or error.__context__


def _library_called(error: BaseException, frames: list[Place]) -> str:
    """By the student's last line. It is "" for a function that is written in C."""
    called = ""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if (frame.f_code.co_filename, line) in frames:
            break
        called = str(frame.f_globals.get("__name__")).partition(".")[0]
    return "" if called == "grader" else called
