"""The event loop for `asyncio.run`, and for a notebook's top-level `await`.

asyncio's own needs a socket, which the sandbox refuses. This one has timers, tasks and threads.
"""

import asyncio
import errno
import threading
from functools import cache
from typing import Any


class EventLoop(asyncio.BaseEventLoop):
    def __init__(self) -> None:
        super().__init__()
        self._selector, self._woken = self, threading.Event()

    def select(self, timeout: float | None) -> None:
        self._woken.wait(timeout)
        self._woken.clear()

    def _write_to_self(self) -> None:
        self._woken.set()

    def _process_events(self, events: None) -> None:
        pass

    def _make_subprocess_transport(self, *arguments: object, **options: object) -> None:
        raise PermissionError(errno.EPERM, "Grading does not allow another process")


class Policy(asyncio.DefaultEventLoopPolicy):
    def new_event_loop(self) -> Any:
        return EventLoop()


event_loop = cache(asyncio.new_event_loop)
