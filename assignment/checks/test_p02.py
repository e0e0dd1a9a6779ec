import pytest
from positives import check_part, run_parts, saved_part


@pytest.fixture(scope="module")
def run(student, data):
    return run_parts(student, data)


def check(run, data, answers, part):
    right = answers.positive_only
    check_part(run, data, right, part, saved_part(run, part, right))


def test_true_labels(run, data, answers):
    """(c) The test predictions of the model trained on t are saved."""
    check(run, data, answers, "c")


def test_observed_labels(run, data, answers):
    """(d) The test predictions of the model trained on y are saved."""
    check(run, data, answers, "d")


def test_correction(run, data, answers):
    """(e) Those predictions are saved again, corrected by alpha."""
    check(run, data, answers, "e")


def test_interface(run):
    """run.py can call `main`."""
    if not run.files:
        run.missing("main saves nothing.")
    run.check_signature()
