"""A limit on CPU time that the process survives. The sandbox has no timers, so a thread looks."""

import _thread
import math
import signal
import threading
from collections.abc import Callable
from functools import cache
from time import process_time, sleep
from typing import TypeVar

T = TypeVar("T")
_deadline = [math.inf]


class OutOfTime(BaseException):
    """Not an Exception, so that little of the code under the limit catches it."""


def within(seconds: float, work: Callable[[], T]) -> T:
    _start_looking()
    try:
        try:
            _deadline[0] = process_time() + seconds
            return work()
        finally:
            _deadline[0] = math.inf
    finally:
        _deadline[0] = math.inf  # Again, since the OutOfTime may come just before the first.


@cache
def _start_looking() -> None:
    def stop(*_: object) -> None:
        if process_time() > _deadline[0]:
            _deadline[0] = process_time() + 0.1
            raise OutOfTime

    def look() -> None:
        while True:
            sleep(0.02)
            if process_time() > _deadline[0]:
                _thread.interrupt_main()

    signal.signal(signal.SIGINT, stop)
    threading.Thread(target=look, daemon=True).start()
