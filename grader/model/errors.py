"""Faults that are not the student's. Theirs is `grader.checks.StudentError`."""

from collections.abc import Iterable


class GraderError(Exception):
    """Bad input or set-up. The command line prints the message, with no traceback, and exits 2."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to add to a message, or "" if nothing is close."""
    import difflib

    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]}?" if close else ""
