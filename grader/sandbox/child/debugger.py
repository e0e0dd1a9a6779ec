"""`grader check --debug`: pdb in this process, on the terminal that the host has."""

import sys
import traceback
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any


def start(read: Callable[[], str], write: Callable[[str], None]) -> Callable[[BaseException], None]:
    """Makes `breakpoint()` stop, and returns the function that stops at an exception."""
    import pdb

    terminal: Any = SimpleNamespace(readline=read, write=write, flush=lambda: None)

    def debugger() -> pdb.Pdb:
        return pdb.Pdb(stdin=terminal, stdout=terminal, nosigint=True, readrc=False)

    def stop_at(error: BaseException) -> None:
        write("".join(traceback.format_exception_only(error)))
        session = debugger()
        session.reset()
        session.interaction(None, error.__traceback__)

    sys.breakpointhook = lambda *args, **kwargs: debugger().set_trace(sys._getframe(1))
    return stop_at
