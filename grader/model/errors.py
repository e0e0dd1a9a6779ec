"""Faults that are not the student's. Theirs is `grader.checks.StudentError`."""


class GraderError(Exception):
    """Bad input or set-up. The command line prints the message, with no traceback, and exits 2."""
