"""The same code gets the same random numbers every time, even from `default_rng()`."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy.random

_entropy = random.Random()


def seed() -> None:
    random.seed(0)
    _entropy.seed(1)
    numpy.random.seed(0)
    setattr(numpy.random.bit_generator, "randbits", _entropy.getrandbits)  # noqa: B010
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(0)


class Draws:
    """Random numbers that start from the seed, and that nothing outside its blocks can move."""

    def __init__(self) -> None:
        self._restore: Callable[[], None] = seed
        self._is_active = False

    @contextmanager
    def resumed(self) -> Iterator[None]:
        if self._is_active:
            yield
            return
        outer, self._is_active = _saved(), True
        self._restore()
        try:
            yield
        finally:
            self._restore, self._is_active = _saved(), False
            outer()


def apart() -> AbstractContextManager[None]:
    """The block starts from the seed, and what follows it goes on as if it had not run."""
    return Draws().resumed()


def _saved() -> Callable[[], None]:
    """A function that puts the generators back as they are now."""
    kept: list[tuple[Callable[[Any], None], object]] = [
        (random.setstate, random.getstate()),
        (_entropy.setstate, _entropy.getstate()),
        (numpy.random.set_state, numpy.random.get_state()),
    ]
    if torch := sys.modules.get("torch"):
        kept.append((torch.set_rng_state, torch.get_rng_state()))

    def restore() -> None:
        for set_state, state in kept:
            set_state(state)

    return restore
