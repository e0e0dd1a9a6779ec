"""The same code gets the same random numbers every time, even from `default_rng()`."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy.random

_entropy = random.Random()


def seed() -> None:
    random.seed(0)
    _entropy.seed(1)
    numpy.random.seed(0)
    setattr(numpy.random.bit_generator, "randbits", _entropy.getrandbits)  # noqa: B010
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(0)


@contextmanager
def apart() -> Iterator[None]:
    """The block starts from the seed, and what follows it goes on as if it had not run."""
    torch = sys.modules.get("torch")
    kept = [(random.setstate, random.getstate()), (_entropy.setstate, _entropy.getstate())]
    kept += [(torch.set_rng_state, torch.get_rng_state())] if torch else []
    legacy = numpy.random.get_state()
    seed()
    try:
        yield
    finally:
        numpy.random.set_state(legacy)
        for restore, state in kept:
            restore(state)
