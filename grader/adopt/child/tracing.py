"""Counts the lines that the course's code runs, so that no limit depends on the machine."""

import sys
from collections import Counter
from types import FrameType
from typing import Any

from .seeding import Seeding

Place = tuple[str, int]
LOOKS = 3  # The first runs of a solution's line, in which it is watched for a draw.


class Cut(BaseException):
    """Ends a statement that has run long enough. Little of the course's code would catch it."""


class Tracer:
    def __init__(self, files: set[str], blocks: set[Place], seeding: Seeding) -> None:
        self.files, self.blocks, self.seeding = files, blocks, seeding
        self.steps = self.limit = 0
        self.reached: set[Place] = set()  # The solution's lines, in the innermost watched call.
        self.drawing: set[Place] = set()  # Those that draw random numbers.
        self.looks: Counter[Place] = Counter()
        self.before: dict[FrameType, tuple[Place, object]] = {}

    def start(self) -> None:
        """Python stops tracing after each `Cut`."""
        self.steps += 1
        if self.steps > self.limit:
            raise Cut
        sys.settrace(self._enter)

    def is_given(self, frame: FrameType) -> bool:
        """Whether it is at a line of the course that is no part of a solution."""
        file = frame.f_code.co_filename
        return file in self.files and (file, frame.f_lineno) not in self.blocks

    def _enter(self, frame: FrameType, event: str, argument: object) -> Any:
        return self._line if frame.f_code.co_filename in self.files else None

    def _line(self, frame: FrameType, event: str, argument: object) -> Any:
        earlier = self.before.pop(frame, None)
        if earlier and earlier[1] != self.seeding.state():
            self.drawing.add(earlier[0])
        if event == "line":
            self.steps += 1
            if self.steps > self.limit:
                raise Cut
            place = frame.f_code.co_filename, frame.f_lineno
            if place in self.blocks and place not in self.reached:
                self.reached.add(place)
                self.looks[place] += 1
                if self.looks[place] <= LOOKS:
                    self.before[frame] = place, self.seeding.state()
        return self._line
