"""Runs problem 2's main, and reads its three files."""

import numpy as np
from classifiers import agrees, check_file, cut_hint
from tables import FILE_ROUNDING, fits, is_labels, paths, run_on, table

from grader.checks import near

PREDICTIONS = "output/p02X_pred.txt"
COLUMNS = {"c": "t", "d": "y", "e": "y"}  # Of the labels that each part's model is trained on.


def run_parts(student, data, replaced=None, **options):
    arguments = paths("ds3", train="train", valid="valid", test="test") | {"pred_path": PREDICTIONS}
    return run_on(student, "p02cde_posonly", data, "ds3", arguments, replaced, **options)


def capped(values):
    """Corrected probabilities may exceed 1, or be clipped there."""
    return np.minimum(values, 1)


def is_right(values, right):
    return values is not None and agrees(capped(values), capped(right))


def is_shifted(values, h):
    """Whether these are the probabilities of h's model with another intercept."""
    if values is None or values.shape != h.shape or is_labels(values):
        return False
    middle = np.abs(values - 0.5).argmin()
    odds = h / (1 - h) * (values / (1 - values) * (1 - h) / h)[middle]
    return near(values, odds / (1 + odds), 2 * FILE_ROUNDING)


def saved_part(run, part, right):
    """`right` holds each part's predictions."""
    path = PREDICTIONS.replace("X", part)
    saved = run.column(path, len(right[part]), lambda column: is_right(column, right[part]))
    # Moving the intercept gives the corrected labels too, by way of other probabilities.
    return 1.0 * (saved > 0.5) if part == "e" and is_shifted(saved, right["d"]) else saved


def check_part(run, data, right, part, saved):
    where = f"pred_path_{part}"
    saved = run.require(saved, len(right[part]), where)
    if is_right(saved, right[part]):
        return
    hint = cut_hint(run, saved, table(data, "ds3_test")[0])
    if fits(run) and not run.calls_on("fit", *table(data, "ds3_train", COLUMNS[part])):
        hint = f"No call of fit gets the training set with its column {COLUMNS[part]}."
    elif part == "e" and is_right(saved, right["d"]):
        hint = "They hardly differ from those of part (d), if at all."
    check_file(capped(saved), capped(right[part]), where, hint)
