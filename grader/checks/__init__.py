"""The trusted side: pytest checks, and the engine that runs them. Checks import these names."""

from grader.checks.conventions import FAULTS, best_of, once
from grader.checks.evidence import advise, fail, line, points
from grader.checks.expect import expect
from grader.checks.proxy import StudentError, attributes, parameters
from grader.checks.recording import Call, Recording, record
from grader.checks.scripts import Run, as_vector, reports, run_main
from grader.checks.symptoms import on_failure, symptom

__all__ = [
    "FAULTS",
    "Call",
    "Recording",
    "Run",
    "StudentError",
    "advise",
    "as_vector",
    "attributes",
    "best_of",
    "expect",
    "fail",
    "line",
    "on_failure",
    "once",
    "parameters",
    "points",
    "record",
    "reports",
    "run_main",
    "symptom",
]
