"""Credit needs evidence that could not be guessed, and a message says only what was seen."""

import json
import re

import numpy as np
import pytest

from grader.sandbox.values import from_json

pytestmark = pytest.mark.slow

SIGMOID = "return 1 / (1 + np.exp(-logits))"
LABELS = [(SIGMOID, "return (logits > 0).astype(int)")]
BEST = "tau_values[np.argmin(errors)]"
FLOOD = "print(*(n / 1000 for n in range(1, 1000)))"
NO_FILES = [(f"np.savetxt(pred_path_{part}, ", "(") for part in "cde"]
NO_ALPHA_PRINTED = ('print(f"alpha = {alpha:.4f}")', "")
NO_PLOT = ("    util.plot(", "    (")
ALPHA = "np.mean(h(x_valid)[y_valid == 1])"
HESSIAN = "(x.T * (h * (1 - h))) @ x / m"
STOP = "np.abs(step).sum() < self.eps"
LEAST_SQUARES = "return x @ np.linalg.lstsq(self.x, self.y)[0]"


def cases(**by_name):
    return pytest.mark.parametrize("case", by_name.values(), ids=by_name)


def named(result):
    return [mistake.id for mistake in result.mistakes]


def told(result):
    """All the words that the student reads."""
    messages = [check.message for check in (*result.checks, *result.public)]
    return " ".join([*messages, *(f"{m.title}. {m.hint}" for m in result.mistakes)])


def lazy_patches(theta):
    """Right `predict`s and `main`s around fits that do no work, and guesses for the rest."""
    stored = f"self.theta = {theta}; return"
    ones = "x = util.add_intercept(x); "
    return {
        "p01b": [("m, n = x.shape", stored)],
        "p01e": [("m = len(y)", ones + stored)],
        "p02": [("    ideal = Log", f"    return {FLOOD}\n    ideal = Log")],
        "p03d": [("m, n = x.shape", stored)],
        "p05b": [("predictions = np.zeros(len(x))", LEAST_SQUARES), ("return mse", FLOOD)],
        "p05c": [(BEST, "tau_values[3]"), ("    plt.figure()", f"    {FLOOD}")],
    }


@cases(
    zeros=("np.zeros(x.shape[1])", 2),
    ones=("np.ones(x.shape[1])", 2),
    the_class_share=("np.eye(x.shape[1])[0] * np.log(y.mean() / abs(1 - y.mean()))", 2),
    a_mean=("x.T @ (y / y.max() - 0.5) / len(y)", 5),
    least_squares=("np.linalg.lstsq(x, y / y.max() - 0.5)[0]", 5),
)
@pytest.mark.parametrize("labels", [[], LABELS], ids=["probabilities", "labels"])
def test_all_lazy_tricks_together_earn_under_a_tenth(grade, case, labels):
    """What is left is real work: three `predict`s, and a loop that tries every tau."""
    patches = lazy_patches(case[0])
    patches |= {name: patches[name] + labels for name in ("p01b", "p01e")}
    earlier = {"p02": {"p01b": patches["p01b"]}, "p05c": {"p05b": patches["p05b"]}}
    scores = {
        name: grade(name, *patch, **earlier.get(name, {})).score for name, patch in patches.items()
    }
    assert sum(scores.values()) == case[1] < 7.8, scores


@pytest.mark.parametrize(
    "choice", [*(f"tau_values[{n}]" for n in range(6)), "sorted(tau_values)[2]", "0.17"]
)
def test_a_tau_that_was_not_searched_for_earns_nothing(grade, choice):
    no_search = ("evaluate(tau, x_valid, y_valid)[1] for", "0 for")
    assert grade("p05c", (BEST, choice), no_search).score == 0


@cases(
    right=(HESSIAN, "1", True),
    damped=(HESSIAN, "0.1", True),
    damped_past_the_record=(HESSIAN, "0.005", True),
    negated=(f"-{HESSIAN}", "-1", True),
    with_jitter=(f"{HESSIAN} + 1e-8 * np.eye(n)", "1", True),
    that_of_the_start=("x.T @ x / (4 * m)", "1", False),
    other_weights=("(x.T * h) @ x / m", "1", False),
)
@pytest.mark.parametrize("solved", ["np.linalg.solve(hessian, gradient)", "by(hessian) @ gradient"])
def test_a_loop_that_cannot_be_stopped_is_judged_by_its_hessian(grade, case, solved):
    hessian, rate, is_right = case
    result = grade(
        "p01b",
        ("import util", "import util\nfrom numpy.linalg import inv as by"),
        (HESSIAN, hessian),
        ("np.linalg.solve(hessian, gradient)", f"{rate} * {solved}"),
        ("range(self.max_iter)", "range(5000)"),
        ("< self.eps", "< 1e-8"),
    )
    assert (result.checks[0].outcome == "passed") == is_right
    assert is_right or "not the Hessian" in result.checks[0].message


@cases(
    printed=[("    best_tau =", "    return print(errors, on_test)\n    best_tau =")],
    saved=[
        ("    best_tau =", "    return np.savetxt(pred_path, np.transpose(all_))\n    best_tau =")
    ],
)
def test_giving_every_result_and_choosing_none_earns_only_the_search(grade, case):
    every = "    all_, on_test = zip(*(evaluate(t, x_test, y_test) for t in tau_values))\n"
    assert grade("p05c", ("    errors = [", every + "    errors = ["), *case).score == 2


@cases(
    a_flood=[("    alpha = np", f"    return {FLOOD}\n    alpha = np")],
    a_bare_predict=[
        ("    alpha = np", "    return naive.predict(x_valid[y_valid == 1])\n    alpha = np")
    ],
    a_typed_in_alpha=[(ALPHA, "0.5")],
    a_lucky_alpha=[(ALPHA, "0.2075")],
    a_typed_in_threshold=[(ALPHA, "0.3"), ("h(x_test) / alpha", "h(x_test) > alpha")],
)
def test_part_e_cannot_be_guessed(grade, case):
    assert [check.score for check in grade("p02", *case).checks[2:4]] == [0, 0]


def test_a_true_mse_earns_its_points_only_for_a_fit_that_is_local(grade):
    nearest = "return self.y[np.abs(x[:, -1:] - self.x[:, -1]).argmin(axis=1)]"
    start = "predictions = np.zeros(len(x))"
    assert [grade("p05b", (start, fit)).score for fit in (LEAST_SQUARES, nearest)] == [0, 2]


def test_a_flood_of_numbers_is_no_mse_and_a_table_hides_none(grade):
    assert grade("p05b", ("return mse", FLOOD), ("{mse:.6f}", "")).score == 7
    table = "for row in zip(x_eval[:, 1], y_eval, predictions): print(*row)"
    assert grade("p05b", ("return mse", table), (":.6f", ":.3f")).score == 9


@pytest.mark.parametrize("name", ["tau_vals", "tau_value", "test_taus", "data"])
def test_a_misspelt_parameter_costs_only_the_check_of_main(grade, name):
    result = grade(
        "p05c",
        ("main(tau_values,", f"main({name},"),
        ("    x_valid, y_valid =", f"    tau_values = {name}\n    x_valid, y_valid ="),
    )
    assert result.score == 5.5
    assert "The parameters of main must be" in told(result) and "TypeError" not in told(result)


@cases(probabilities=[], labels=[("h(x_test) / alpha", "h(x_test) / alpha > 0.5")])
def test_a_right_part_e_on_a_wrong_part_d_keeps_its_points(grade, case):
    result = grade("p02", ("naive.fit(x_train, y_train)", "naive.fit(x_train, t_train)"), *case)
    assert (result.score, named(result)) == (10.5, ["posonly-d-from-true-labels"])


@cases(printed=[NO_PLOT], drawn=[NO_ALPHA_PRINTED], neither=[NO_PLOT, NO_ALPHA_PRINTED])
def test_right_models_and_alpha_with_no_files_earn_the_same_however_alpha_is_shown(grade, case):
    unsaved = [*NO_FILES[:2], ("np.savetxt(pred_path_e, ", "corrected = ("), *case]
    assert grade("p02", *unsaved).score == 12
    result = grade("p02", *unsaved, ("load_dataset(test_path", "load_dataset(train_path"))
    assert result.score == 10
    assert "never calls predict on the test set" in result.checks[3].message


def test_a_fit_that_is_thrown_away_earns_nothing(grade):
    rest = "    ideal = LogisticRegression()\n"
    fits = "".join(f"    LogisticRegression().fit(x_train, {y})\n" for y in ("t_train", "y_train"))
    assert grade("p02", (rest, f"{fits}    return\n{rest}")).score == 0


def test_the_public_checks_give_away_no_answer(cs229):
    folder = cs229.assignment / "checks"
    for path in folder.glob("*.py"):
        assert not re.search(r"(exp|tanh|sigmoid)\(.*(theta|logit|@)", path.read_text()), path
    for tree in json.loads((folder / "answers.json").read_bytes()).values():
        value = from_json(tree)
        is_square = isinstance(value, np.ndarray) and value.shape == (len(value),) * 2
        assert not (is_square and np.count_nonzero(value) == len(value)), "5(a)'s W"


@cases(
    a_signed_stop=("stops the fit short", "p03d", (STOP, "step.sum() < self.eps")),
    a_fixed_number_of_steps=("stops the fit short", "p03d", ("range(self.max_iter)", "range(100)")),
    a_loose_eps=("stops the fit short", "p03d", ("10_000", "10_000, eps=0.01")),
    a_small_step=("changes nothing", "p03d", ("step_size=lr", "step_size=lr / 100")),
    no_weights=("m times", "p01b", (HESSIAN, "x.T @ x / m")),
    other_weights=("Theta is right", "p01b", ("(1 - h)", "(1 + h)")),
    a_signed_newton_stop=("stops after one step", "p01b", (STOP, "step.sum() < self.eps")),
    a_damped_step_and_few_of_them=(
        "Hessian",
        "p01b",
        ("self.theta - step", "self.theta - step / 2"),
        ("range(self.max_iter)", "range(min(5, self.max_iter))"),
    ),
    half_a_midpoint=("prior", "p01c", ("(mu_0 + mu_1) / 2", "mu_0 / 2")),
    sigma_over_one_mean=("m times", "p01e", ("@ centred / m", "@ centred / mu_0")),
    sigma_over_the_other=("covariances", "p01e", ("@ centred / m", "@ centred / mu_1")),
    a_product_by_entries=("one split", "p01e", ("x @ self.theta[1:]", "x * self.theta[1:]")),
    a_threshold_at_alpha=("alpha is off", "p02", ("h(x_test) / alpha", "h(x_test) > alpha")),
    alpha_from_the_ideal_model=(
        "no correction",
        "p02",
        (ALPHA, "np.mean(ideal.predict(x_valid)[y_valid == 1])"),
    ),
    a_square_of_the_means_gap=(
        "swapped",
        "p01e",
        ("offset + prior", "(mu_1 - mu_0) @ weights / 2 + prior"),
    ),
    exp_of_the_features=(
        "lacks",
        "p03d",
        ("y - np.exp(x @ self.theta)", "y - np.exp(x) @ self.theta"),
    ),
    part_e_not_saved=("Estimate alpha", "p02", NO_FILES[2]),
    a_last_fit_on_the_test_set=(
        "lowest MSE",
        "p05c",
        (
            "    test_predictions, test",
            "    x_train, y_train = x_test, y_test\n    test_predictions, test",
        ),
    ),
    one_place_past_the_best=(
        "chosen on the test",
        "p05c",
        ("argmin(errors)", "argmin(errors) + 1"),
    ),
)
def test_a_near_miss_is_told_nothing_false(grade, case):
    result = grade(*case[1:])
    assert result.score < result.max
    assert case[0] not in told(result)
    assert "class is right" not in told(result)


def test_the_square_of_the_mean_error_does_not_pass_for_the_mse(grade):
    result = grade("p05c", ("np.mean((predictions - y) ** 2)", "np.mean(predictions - y) ** 2"))
    assert result.score == 2
    assert named(result) == []


def test_a_fault_of_the_class_is_not_put_down_to_the_column(grade):
    result = grade("p02", p01b=[(STOP, "True")])
    public = grade("p02", ("h(x_test) / alpha", "h(x_test)"), p01b=[(STOP, "True")])
    assert result.score == 14
    assert "column" not in told(public)


def test_student_code_that_changes_its_arguments_spoils_no_later_check(grade):
    assert (
        grade("p01e", ("        precision =", "        x *= 0; y *= 0\n        precision =")).score
        == 10
    )
    assert grade("p05c", ("    plt.figure()", "    tau_values.reverse()")).score == 7
    spoil = ("    return np.diag(w) / 2", "    w /= 2\n    return np.diag(w)")
    assert grade("p05a", spoil).score == 2
