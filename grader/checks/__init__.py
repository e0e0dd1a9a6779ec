"""The trusted side: pytest checks, and the engine that runs them. Checks import these names."""

from grader.checks.evidence import advise, fail, line, points
from grader.checks.expect import expect
from grader.checks.proxy import StudentError, attributes, parameters
from grader.checks.recording import Call, Recording, record

__all__ = [
    "Call",
    "Recording",
    "StudentError",
    "advise",
    "attributes",
    "expect",
    "fail",
    "line",
    "parameters",
    "points",
    "record",
]
