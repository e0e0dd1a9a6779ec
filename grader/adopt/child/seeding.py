"""Moves every seed that the course sets, and notices when random numbers are drawn."""

import random
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from grader.sandbox import seeds

STRIDE = 1_000_003  # No moved seed is then one that the script sets itself.


class Seeding:
    def __init__(self, shift: int = 0) -> None:
        self.shift = shift
        self.ambient = 0  # It moves only the seed that a call starts from.
        self.generators: deque[Any] = deque(maxlen=8)
        self.made, self.drawn = 0, False
        self.at_rest = self.state()
        np.random.seed = self._moved(np.random.seed)
        np.random.default_rng = self._moved(np.random.default_rng)
        setattr(np.random, "RandomState", _stand_in(self._moved(np.random.RandomState)))  # noqa: B010
        setattr(random, "Random", _stand_in(self._moved(random.Random), random.Random))  # noqa: B010
        random.seed = self._moved(random.seed)
        if torch := sys.modules.get("torch"):
            setattr(torch, "manual_seed", self._moved(torch.manual_seed))  # noqa: B010
        seeds.seed = self._restart
        self._restart()

    def _restart(self) -> None:
        random.seed(self.ambient)
        np.random.seed(self.ambient)
        seeds._entropy.seed(1 + self.ambient + STRIDE * self.shift)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(self.ambient)

    def _moved(self, function: Any) -> Callable[..., Any]:
        def moved(*args: Any, **kwargs: Any) -> Any:
            self.drawn = self.has_drawn()
            seed = [*args, *kwargs.values(), None][0]
            if self.shift and isinstance(seed, int | np.integer):
                args, kwargs = ((int(seed) + STRIDE * self.shift) % 2**32,), {}
            generator = function(*args, **kwargs)
            if generator is not None:
                self.generators.append(generator)
                self.made += 1
            self.at_rest = self.state()
            return generator

        return moved

    def has_drawn(self) -> bool:
        return self.drawn or self.state() != self.at_rest

    def state(self) -> list[object]:
        """It differs after any draw."""
        generators = [random, np.random, *self.generators]
        if torch := sys.modules.get("torch"):
            generators.append(torch.default_generator)
        return [self.made, *map(_state_of, generators)]


@cache
def of_this_process() -> Seeding:
    return Seeding()


def _state_of(generator: Any) -> object:
    with suppress(AttributeError):
        return repr(generator.bit_generator.state)
    with suppress(AttributeError):
        return hash(generator.getstate())
    state = generator.get_state()
    return (state[1][0], *state[2:]) if isinstance(state, tuple) else state.numpy().tobytes()


def _stand_in(make: Callable[..., Any], real: type = np.random.RandomState) -> type:
    """A class that makes the real one's instances, so that `isinstance` still holds."""

    class Kind(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return (make if real in cls.__bases__ else super().__call__)(*args, **kwargs)

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, real)

    return Kind(real.__name__, (real,), {})
