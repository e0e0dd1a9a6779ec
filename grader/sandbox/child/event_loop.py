"""The event loop for a notebook's top-level `await`.

asyncio's own needs a socket, which the sandbox refuses. This one has timers, tasks and threads.
"""

import threading
from functools import cache
from typing import Any


@cache
def event_loop() -> Any:
    import asyncio  # Slow to import, and seldom needed.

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

    return EventLoop()
