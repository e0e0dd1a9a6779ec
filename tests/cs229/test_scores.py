"""Each convention and each fault, made in the reference and graded by the real checks.

`grader audit` grades the other correct solutions, and test_audit.py runs it on this course.
"""

import json

import numpy as np
import pytest

from grader.model.catalogue import load_mistakes
from grader.sandbox.values import from_json

pytestmark = pytest.mark.slow

POINTS = {"p01b": 11, "p01e": 10, "p02": 14, "p03d": 9, "p05b": 9, "p05c": 7}
SIGMOID = "return 1 / (1 + np.exp(-logits))"
SAVE = "np.savetxt(pred_path, model.predict(x_eval))"
LABELS = (SIGMOID, "return (logits > 0).astype(int)")
FOREVER = ("for _ in range(self.max_iter):", "while True:")
SUMMED = ("@ self.theta)) / m", "@ self.theta))")
NO_FILES = [(f"np.savetxt(pred_path_{part}, ", "(") for part in "cde"]
NO_ALPHA_PRINTED = ('print(f"alpha = {alpha:.4f}")', "")
NO_PLOT = ("    util.plot(", "    (")
ACCURACY = "print(f'{100 * np.mean((h(x_test) > alpha / 2) == t_test):.1f}%')"


def failed(result):
    return [
        check.id.partition("::test_")[2] for check in result.checks if check.outcome != "passed"
    ]


def named(result):
    return [mistake.id for mistake in result.mistakes]


def cases(**by_name):
    return pytest.mark.parametrize("case", by_name.values(), ids=by_name)


@pytest.mark.parametrize("problem", POINTS)
def test_the_reference_gets_every_point_and_no_advice_and_the_stub_none(grade, cs229, problem):
    result = grade(problem, draws=True)
    assert (result.score, result.max, result.advice) == (POINTS[problem], POINTS[problem], ())
    assert result.checks[-1].max <= result.max / 4, "saving and reporting"
    stub = grade(problem, files=cs229.stubs(), draws=True)
    assert (stub.score, stub.attempted) == (0, False)


@cases(
    labels=("p01b", LABELS),
    rounded_probabilities=("p01b", (SIGMOID, "return np.round(1 / (1 + np.exp(-logits)), 2)")),
    clipped_probabilities=(
        "p01e",
        (SIGMOID, "return (1 / (1 + np.exp(-logits))).clip(1e-3, 0.999)"),
    ),
    damped=("p01b", ("self.theta - step", "self.theta - self.step_size * step"), FOREVER),
    damped_with_a_cap=("p01b", ("self.theta - step", "self.theta - 0.5 * step")),
    damped_and_counting_from_one=(
        "p01b",
        ("self.theta - step", "self.theta - 0.5 * step"),
        ("range(self.max_iter)", "range(1, self.max_iter)"),
    ),
    damped_and_counting_to_the_cap=(
        "p01b",
        ("self.theta - step", "self.theta - 0.2 * step"),
        ("range(self.max_iter)", "range(self.max_iter + 1)"),
    ),
    damped_with_a_ridge=(
        "p01b",
        ("self.theta - step", "self.theta - 0.3 * step"),
        ("solve(hessian,", "solve(hessian + 1e-6 * np.eye(n),"),
    ),
    slow_damping_with_more_steps=(
        "p01b",
        ("self.theta - step", "self.theta - 0.05 * step"),
        ("LogisticRegression()", "LogisticRegression(max_iter=1000)"),
    ),
    random_start=("p01b", ("np.zeros(n)", "np.random.randn(n) * 1e-4")),
    needs_theta_0=(
        "p01b",
        ("self.theta = np.zeros(n)", "pass"),
        ("LogisticRegression()", "LogisticRegression(theta_0=np.zeros(3))"),
    ),
    needs_columns=(
        "p01b",
        ("np.zeros(n)", "np.zeros((n, 1))"),
        ("(h * (1 - h)))", "(h * (1 - h)).ravel())"),
        ("fit(x_train, y_train)", "fit(x_train, y_train[:, None])"),
    ),
    crash_after_saving=("p01b", ("util.plot(", "util.no_such_plot(")),
    optional_argument=("p01b", ("eval_path, pred_path)", "eval_path, pred_path, plot_path=None)")),
    heading=("p01b", (SAVE, SAVE[:-1] + ", header='y_1', comments='')")),
    true_and_false=("p01b", (SAVE, "np.savetxt(pred_path, model.predict(x_eval) > 0.5, '%s')")),
    printed_list=("p01b", (SAVE, "open(pred_path, 'w').write(str(list(model.predict(x_eval))))")),
    two_decimals=("p01b", (SAVE, SAVE[:-1] + ", fmt='%.2f')")),
    gda_labels=("p01e", LABELS),
    fit_returns_theta=(
        "p01e",
        ("self.theta = np.concatenate", "return np.concatenate"),
        ("    model.fit(", "    model.theta = model.fit("),
    ),
    predict_changes_the_model=(
        "p01e",
        (SIGMOID, "self.theta = np.append(self.theta, 0)\n        return logits > 0"),
    ),
    corrected_labels=("p02", ("h(x_test) / alpha", "h(x_test) > alpha / 2")),
    moved_intercept=(
        "p02",
        ("h(x_test) / alpha", "1 / (1 + np.exp(-x_test @ naive.theta) / (2 / alpha - 1))"),
    ),
    summed_steps_that_never_give_up=("p03d", SUMMED, FOREVER),
    summed_steps_at_a_rate_over_m=("p03d", SUMMED, ("step_size=lr", "step_size=lr / len(y_train)")),
    few_steps_of_a_fixed_number=("p03d", ("range(self.max_iter)", "range(1000)")),
    one_random_example_a_step=(
        "p03d",
        ("gradient = x.T @ (y - np.exp(x @ self.theta)) / m", "i = np.random.randint(m)"),
        ("* gradient", "* (y[i] - np.exp(x[i] @ self.theta)) * x[i] / 4"),
        ("np.abs(step).sum() < self.eps", "False"),
    ),
    mini_batches_larger_than_the_small_set=(
        "p03d",
        ("gradient = x.T", "i = np.random.choice(m, 200, replace=False); gradient = x[i].T"),
        ("(y - np.exp(x @ self.theta)) / m", "(y[i] - np.exp(x[i] @ self.theta)) / 200"),
        ("10_000", "2000"),
    ),
    mse_printed=("p05b", ("return mse", "")),
    mse_returned=("p05b", ('print(f"Validation MSE: {mse:.6f}")', "")),
    mse_to_two_decimals=("p05b", ("return mse", ""), (":.6f", ":.2f")),
    small_ridge=("p05b", ("weighted @ self.x,", "weighted @ self.x + 1e-8 * np.eye(len(query)),")),
)
def test_a_convention_costs_nothing(grade, case):
    result = grade(*case)
    assert failed(result) == []
    assert [check.outcome for check in result.public if check.outcome != "passed"] == []


@cases(
    no_file=("p01b", (SAVE, "")),
    no_main=("p01b", ("def main(", "def other(")),
    crash_before_saving=("p01b", (SAVE, "1 / 0")),
    extra_argument=("p01b", ("eval_path, pred_path)", "eval_path, pred_path, plot_path)")),
    probabilities_cut_to_zero=("p01b", (SAVE, SAVE[:-1] + ", fmt='%d')")),
    other_file=("p01e", ("savetxt(pred_path", "savetxt('mine.txt'")),
    only_the_accuracy_shows_alpha=("p02", *NO_FILES, (NO_ALPHA_PRINTED[0], ACCURACY), NO_PLOT),
    e_only_printed=("p02", ("np.savetxt(pred_path_e, ", "print("), NO_PLOT),
    e_in_the_file_of_c=("p02", ("savetxt(pred_path_e", "savetxt(pred_path_c"), NO_PLOT),
    fixed_paths=(
        "p03d",
        ("main(lr, train_path, eval_path, pred_path)", "main()"),
        ("(train_path,", "('data/ds4_train.csv',"),
        ("(eval_path,", "('data/ds4_valid.csv',"),
        ("=lr", "=2e-7"),
        ("(pred_path,", "('mine.txt',"),
    ),
    renamed_argument=(
        "p05b",
        ("train_path, eval_path)", "train_path, valid_path)"),
        ("(eval_path,", "(valid_path,"),
    ),
    mse_not_reported=("p05b", ("return mse", ""), ("{mse:.6f}", "")),
    search_not_saved=("p05c", ("np.savetxt(pred_path, test_predictions)", "")),
    own_list_of_taus=(
        "p05c",
        ("    errors = [", "    tau_values = [0.05, 0.1, 1]\n    errors = ["),
    ),
)
def test_faulty_plumbing_costs_only_the_check_of_main(grade, case):
    result = grade(*case)
    assert [check.outcome for check in result.checks][::-1] == ["failed"] + ["passed"] * (
        len(result.checks) - 1
    )
    assert "failed" in [check.outcome for check in result.public], "and students can find it"


@cases(
    scalar_hessian_with_its_own_stop=(
        ["logreg-stops-short"],
        "p01b",
        ("(x.T * (h * (1 - h))) @ x / m", "np.sum(h - h**2) * (x.T @ x) / m"),
        ("np.abs(step).sum() < self.eps", "np.linalg.norm(step) < 2e-5"),
        FOREVER,
        LABELS,
    ),
    descent_at_another_rate=(
        ["logreg-gradient-descent"],
        "p01b",
        ("np.linalg.solve(hessian, gradient)", "0.01 * gradient"),
    ),
    half_a_hessian_that_gets_there=(
        ["logreg-half-filled-hessian"],
        "p01b",
        ("solve(hessian,", "solve(np.tril(hessian),"),
        FOREVER,
    ),
    two_mistakes_in_labels=(
        ["gda-sigma-from-one-class", "gda-prior-halved"],
        "p01e",
        ("centred.T @ centred / m", "centred[y == 1].T @ centred[y == 1] / m"),
        ("offset + prior", "offset + 0.5 * prior"),
        LABELS,
    ),
    root_of_one_split=(
        ["gda-transforms-one-split"],
        "p01e",
        ("    np.savetxt(", "    x_eval[:, 1] **= 0.5\n    np.savetxt("),
    ),
    dropped_rows=(
        [],
        "p01e",
        ("m = len(y)", "x, y = x[x[:, 1] < 400], y[x[:, 1] < 400]; m = len(y)"),
    ),
    alpha_in_labels=(
        ["alpha-over-all-validation"],
        "p02",
        ("np.mean(h(x_valid)[y_valid == 1])", "h(x_valid).sum() / len(x_valid)"),
        ("h(x_test) / alpha", "2 * h(x_test) >= alpha"),
    ),
    intercept_times_alpha_in_labels=(
        ["posonly-intercept-times-alpha"],
        "p02",
        ("h(x_test) / alpha", "x_test @ (naive.theta * [alpha, 1, 1]) > 0"),
    ),
    wrong_threshold_under_a_right_plot=(
        ["posonly-threshold-at-alpha"],
        "p02",
        ("h(x_test) / alpha", "h(x_test) / alpha >= 1"),
    ),
    summed_sigma_in_labels_alone=(
        ["gda-sigma-not-averaged"],
        "p01e",
        ("centred.T @ centred / m", "centred.T @ centred"),
        ("self.theta = np.concatenate", "self.kept = np.concatenate"),
        ("x @ self.theta[1:] + self.theta[0]", "x @ self.kept[1:] + self.kept[0]"),
        LABELS,
    ),
    counts_cut_in_predict=(
        ["poisson-predicts-labels"],
        "p03d",
        ("return np.exp(x @ self.theta)", "return [int(z > 0) for z in x @ self.theta]"),
    ),
    alpha_of_no_known_kind=(
        [],
        "p02",
        ("np.mean(h(x_valid)[y_valid == 1])", "0.9 * h(x_valid).max()"),
    ),
    another_cap=(["poisson-stops-unconverged"], "p03d", ("10_000", "300")),
    tau_read_off_the_public_data=(
        ["tau-typed-in"],
        "p05c",
        ("tau_values[np.argmin(errors)]", "0.15"),
    ),
)
def test_a_mistake_is_named_however_it_is_spelled_or_not_at_all(grade, case):
    result = grade(*case[1:])
    assert result.score < result.max
    assert named(result) == case[0]


@cases(
    prior_ignored_with_no_theta_kept=(
        ["intercept", "other_data"],
        "p01e",
        ("self.theta = np.concatenate([[offset + prior], weights])", "self.kept = offset, weights"),
        ("x @ self.theta[1:] + self.theta[0]", "x @ self.kept[1] + self.kept[0]"),
        LABELS,
    ),
    predict_gives_one_label=(["predict"], "p01e", ("+ self.theta[0]", "- self.theta[0]"), LABELS),
    boundary_beside_the_data=(
        ["intercept", "other_data"],
        "p01e",
        ("offset + prior", "prior - offset"),
        LABELS,
    ),
    counts_cut_in_predict=(
        ["predict"],
        "p03d",
        ("return np.exp(x @ self.theta)", "return np.exp(x @ self.theta) > 0.5"),
    ),
)
def test_a_mistake_costs_only_the_checks_that_it_belongs_to(grade, case):
    result = grade(*case[1:])
    assert failed(result) == case[0]
    assert len(named(result)) == 1


@cases(
    no_correction=(
        "hardly differ from those of part (d)",
        "p02",
        ("h(x_test) / alpha", "h(x_test)"),
    ),
    wrong_column=("with its column t", "p02", ("x_train, t_train)", "x_train, y_train)")),
    unbiased_sigma=("by a constant factor", "p01e", ("@ centred / m", "@ centred / (m - 1)")),
    cut_to_zero=("as %d does", "p01b", (SAVE, SAVE[:-1] + ", fmt='%d')")),
    default_cap=("Its max_iter is 100", "p03d", (", max_iter=10_000", "")),
    no_half=("by a constant factor", "p05a", ("np.diag(w) / 2", "np.diag(w)")),
)
def test_every_public_failure_gives_the_hint_that_fits(grade, case):
    messages = [check.message for check in grade(*case[1:]).public if check.outcome == "failed"]
    assert messages
    assert all(case[0] in message for message in messages), messages


def test_a_mistake_that_never_ends_is_still_named(grade):
    never_stops = ("< self.eps", "< self.eps - 1e-5")
    result = grade("p01b", ("self.theta - step", "self.theta - step / m"), FOREVER, never_stops)
    assert result.checks[0].fault == "timeout"
    assert named(result) == ["logreg-scalar-hessian"]


def test_right_poisson_code_that_hangs_on_the_small_set_loses_nothing(grade):
    """Its stopping rule can only be met on data like main's."""
    result = grade(
        "p03d",
        ("for _ in range(self.max_iter):", "for i in __import__('itertools').cycle(range(m)):"),
        ("x.T @ (y - np.exp(x @ self.theta)) / m", "(y[i] - np.exp(x[i] @ self.theta)) * x[i]"),
        ("< self.eps", "< self.eps and m > 50 and np.abs(y / self.predict(x) - 1).mean() < 0.013"),
    )
    assert failed(result) == []


def test_an_inherited_mistake_is_paid_for_once(grade):
    result = grade("p02", p01b=[("np.abs(step).sum() < self.eps", "True")])
    assert (result.score, result.follow_through) == (14, ("p01b",))
    result = grade("p05c", p05b=[("2 * self.tau**2", "2 * self.tau")])
    assert (result.score, result.follow_through) == (7, ("p05b",))


def test_one_model_fitted_twice_can_use_the_reference_class(grade):
    result = grade(
        "p02",
        ("naive = LogisticRegression()", "naive = ideal"),
        p01b=[("np.abs(step).sum() < self.eps", "True")],
    )
    assert result.score == 14


def test_a_mistake_is_named_when_main_cannot_run_with_the_reference_class(grade):
    own_argument = [("def fit(self, x, y)", "def fit(self, x, y, quiet=True)"), (SAVE, "")]
    no_intercept = [
        (f'{split}_path, label_col="{label}", add_intercept=True', f'{split}_path, "{label}"')
        for split, label in [("train", "t"), ("valid", "y"), ("test", "t")]
    ]
    result = grade("p02", *no_intercept, ("t_train)", "t_train, False)"), p01b=own_argument)
    assert named(result) == ["posonly-no-intercept"]


def test_habits_get_advice(grade):
    result = grade(
        "p03d", FOREVER, ("np.exp(x @ self.theta)\n", "np.exp(x @ self.theta).round()\n")
    )
    assert result.score == result.max
    assert [advice.split(",")[0].split(".")[0] for advice in result.advice] == [
        "fit ignores max_iter",
        "predict rounds",
    ]


def lazy_files(cs229, fit, predict, saved):
    """Every class has these bodies, and every main saves and prints this expression."""
    files = {}
    for problem, kind, parameters in [
        ("p01b", "LogisticRegression", "train_path, eval_path, pred_path"),
        ("p01e", "GDA", "train_path, eval_path, pred_path"),
        ("p02", "Unused", "train_path, valid_path, test_path, pred_path"),
        ("p03d", "PoissonRegression", "lr, train_path, eval_path, pred_path"),
        ("p05b", "LocallyWeightedLinearRegression", "tau, train_path, eval_path"),
        ("p05c", "Unused", "tau_values, train_path, valid_path, test_path, pred_path"),
    ]:
        source = f"""
import numpy as np, util
from linear_model import LinearModel
def main({parameters}):
    given = locals()
    model = {kind}(0.1)
    model.fit(*util.load_dataset(train_path, add_intercept=True))
    path = given.get("test_path") or eval_path
    x, y = util.load_dataset(path, "t" if "ds3" in path else "y", add_intercept=True)
    result = {saved}
    for part in "cde":
        np.savetxt(given.get("pred_path", "none").replace("X", part), result)
    print(np.mean((result - y) ** 2))
class {kind}(LinearModel):
    def fit(self, x, y):
        {fit}
    def predict(self, x):
        return {predict}
"""
        files[cs229.problems[problem].file] = source.encode()
    return files


@pytest.mark.parametrize("problem", POINTS)
@cases(
    true_labels=("self.y = y", "self.y[: len(x)]", "y"),
    zeros=("self.theta = np.zeros(x.shape[1])", "np.zeros(len(x))", "model.predict(x)"),
    ones=("pass", "np.ones(len(x))", "model.predict(x)"),
    the_mean=("self.mean = y.mean()", "np.full(len(x), self.mean)", "model.predict(x)"),
    noise=("pass", "np.random.rand(len(x))", "model.predict(x)"),
    nan=("self.theta = np.full(x.shape[1], np.nan)", "x @ self.theta", "model.predict(x)"),
    rubbish=("self.theta = {'w': 'text', 'b': [[], self]}", "[self, 'text']", "np.eye(3)[:0]"),
)
def test_work_that_learns_nothing_earns_nothing(grade, cs229, problem, case):
    result = grade(problem, files=lazy_files(cs229, *case))
    assert (result.score, result.attempted) == (0, True)


def test_typed_in_public_answers_earn_nothing(grade, cs229):
    stored = json.loads((cs229.assignment / "checks" / "answers.json").read_bytes())

    def typed(name, key):
        return f"np.array({np.asarray(from_json(stored[name])[key]).tolist()})"

    save = "result = {}; np.savetxt(pred_path, result); return".format
    patches = {
        "p01b": [("m, n = x.shape", f"self.theta = {typed('logistic', 'ds2')}; return")],
        "p01e": [("m = len(y)", f"self.theta = {typed('gda', 'ds2')}; return")],
        "p02": [
            (f"pred_path_{part}, {call}", f"pred_path_{part}, {typed('positive_only', part)}")
            for part, call in [("c", "ideal.predict(x_test)"), ("d", "naive.predict(x_test)")]
        ]
        + [
            ("ideal.fit(", "("),
            ("naive.fit(", "("),
            ("    def h(x):", "    return\n    def h(x):"),
        ],
        "p03d": [("m, n = x.shape", f"self.theta = {typed('poisson', 'theta')}; return")],
        "p05b": [
            ("predictions = np.zeros(len(x))", f"return {typed('local_fits', 'valid')}[: len(x)]")
        ],
        "p05c": [
            (
                "    def evaluate",
                f"    {save(typed('best_tau_predictions', 'test') + '[0]')}\n    def evaluate",
            )
        ],
    }
    assert {problem: grade(problem, *patch).score for problem, patch in patches.items()} == (
        dict.fromkeys(POINTS, 0)
    )


@pytest.mark.parametrize("problem", POINTS)
def test_every_named_mistake_costs_points_is_named_and_shows_in_public(grade, cs229, problem):
    for name, mistake in load_mistakes(cs229, problem).items():
        for patch in mistake.patches:
            result = grade(problem, *patch)
            assert named(result) == [name]
            assert "failed" in [check.outcome for check in result.public], name
