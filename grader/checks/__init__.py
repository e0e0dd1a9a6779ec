"""What the author of a check imports."""

from grader.checks.cases import expect_either, expect_spread, load_case
from grader.checks.conventions import FAULTS, best_of, once
from grader.checks.drafted import drafted_checks
from grader.checks.evidence import advise, credit, fail, line, passed_on, points, show_input
from grader.checks.expect import expect
from grader.checks.recording import Call, Recording, attributes, parameters, record
from grader.checks.scripts import Run, as_vector, near, reports, run_main
from grader.checks.speed import as_fast_as
from grader.checks.symptoms import on_failure, symptom
from grader.sandbox.host.errors import StudentError

__all__ = [
    "FAULTS",
    "Call",
    "Recording",
    "Run",
    "StudentError",
    "advise",
    "as_fast_as",
    "as_vector",
    "attributes",
    "best_of",
    "credit",
    "drafted_checks",
    "expect",
    "expect_either",
    "expect_spread",
    "fail",
    "line",
    "load_case",
    "near",
    "on_failure",
    "once",
    "parameters",
    "passed_on",
    "points",
    "record",
    "reports",
    "run_main",
    "show_input",
    "symptom",
]
