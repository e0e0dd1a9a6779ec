"""Evidence for naming a mistake that has no one wrong value."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from grader.checks.conventions import FAULTS
from grader.checks.evidence import Observation, current


def symptom(name: str) -> None:
    """Notes something that the check saw. It names the mistake whose patch shows the same."""
    current().observations.append(Observation(name, "seen", "not seen"))


@contextmanager
def on_failure(look: Callable[[], object]) -> Iterator[None]:
    """Calls `look` only if the block fails, so that right code pays nothing for a diagnosis."""
    try:
        yield
    except FAULTS:
        with suppress(*FAULTS):
            look()
        raise
