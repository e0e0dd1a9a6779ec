from local import PREDICTIONS, PUBLIC_TAUS, check_search, is_among, run_search


def test_predictions(student, data, answers):
    """`main` saves the test predictions of the best tau among 0.3, 0.15, 6, 0.04, 0.08 and 0.8."""
    run, right = run_search(student, data, PUBLIC_TAUS), answers.best_tau_predictions
    accepted = right["test"]
    saved = run.column(PREDICTIONS, len(accepted[0]), lambda one: is_among(one, accepted))
    check_search(run, saved, right)
    run.check_signature()
