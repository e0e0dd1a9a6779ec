"""The properties of each data set that the checks rely on, worked out without the reference."""

from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, PoissonRegressor

PUBLIC_TAUS = [0.3, 0.15, 6.0, 0.04, 0.08, 0.8]
HIDDEN_TAUS = [0.35, 0.04, 6.0, 0.17, 0.09, 0.7]


def read(folder, name, label="y"):
    frame = pd.read_csv(folder / f"{name}.csv")
    return frame.filter(like="x_").to_numpy(), frame[label].to_numpy()


def logistic(x, y):
    return LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(x, y)


def gda(x, y):
    return LinearDiscriminantAnalysis(solver="lsqr").fit(x, y)


def poisson(x, y):
    return PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10).fit(x, y / y.mean())


def theta_of(model):
    return np.append(model.intercept_, model.coef_)


def local_lines(x, y, queries, tau):
    """For one feature. polyfit squares its weights."""
    x = x.ravel()
    return np.array(
        [
            np.polyval(np.polyfit(x, y, 1, w=np.exp(-((x - query) ** 2) / (4 * tau**2))), query)
            for query in queries.ravel()
        ]
    )


def check_classes(folder, name):
    x, y = read(folder, f"{name}_train")
    assert 0.2 < y.mean() < 0.42, "unbalanced"
    for model in logistic(x, y), gda(x, y):
        assert 0.7 < model.score(x, y) < 0.92, "overlapping"
        assert np.abs(theta_of(model) * np.append(1, x.std(axis=0))).min() > 0.4, (
            "each entry counts"
        )


def ds1(folder, hidden):
    check_classes(folder, "ds1")
    x, y = read(folder, "ds1_train")
    x_valid, y_valid = read(folder, "ds1_valid")
    assert 700 < x[:, 1].max() < 1500
    logits = [model.decision_function(x_valid) for model in (logistic(x, y), gda(x, y))]
    assert np.abs(logits).min() > 0.05, "no label is a close call"
    for one, other in combinations([logits[0] > 0, logits[1] > 0, y_valid], 2):
        assert np.sum(one != other) >= 2


def ds2(folder, hidden):
    check_classes(folder, "ds2")


def wide(folder, hidden):
    check_classes(folder, "wide")


def ds3(folder, hidden):
    (x, y), (x_valid, y_valid), (x_test, y_test) = (
        read(folder, f"ds3_{split}") for split in ("train", "valid", "test")
    )
    t, t_valid, t_test = (read(folder, f"ds3_{s}", "t")[1] for s in ("train", "valid", "test"))
    assert len(x_valid) == len(x_test)
    ideal, naive = logistic(x, t), logistic(x, y)
    assert ideal.score(x, t) < 0.985, "not separable"
    h_train, h_valid, h = (naive.predict_proba(rows)[:, 1] for rows in (x, x_valid, x_test))
    alpha = h_valid[y_valid == 1].mean()
    wrong = [
        h_valid.mean(),
        h_valid[t_valid == 1].mean(),
        h_valid[y_valid == 0].mean(),
        h_train[y == 1].mean(),
        h[y_test == 1].mean(),
        np.mean(h_valid[y_valid == 1] > 0.5),
        1,
        2 / (1 + np.exp((alpha - 1) * naive.intercept_[0])),  # The intercept times alpha.
    ]
    assert min(wrong) > 0
    ideal_labels = ideal.predict(x_test)
    assert min(abs(np.log(other / alpha)) for other in wrong) > 0.08
    assert all(np.any((h > other / 2) != (h > alpha / 2)) for other in wrong)
    assert np.sum(h > 0.5) >= 4, "part (d) is not constant"
    assert np.abs(ideal.decision_function(x_test)).min() > 0.02
    assert min(np.abs(h / 0.5 - 1).min(), np.abs(2 * h / alpha - 1).min()) > 0.008
    labels = [ideal_labels, h > 0.5, h > alpha / 2]
    assert len({np.sum(part == t_test) for part in labels}) == 3, "accuracies tell the parts apart"
    assert min(np.sum(a != b) for a, b in combinations([*labels, t_test, y_test], 2)) >= 2
    if hidden:
        wrong += [y_valid.sum() / t_valid.sum(), y.sum() / t.sum(), h_valid @ y_valid / len(h)]
        wrong += [h_train[t == 1].mean(), h_train.mean(), h.mean(), h[t_test == 1].mean()]
        wrong += [2 * alpha, np.mean(h_valid > 0.5), np.mean(h_valid[t_valid == 1] > 0.5)]
        through_origin = LogisticRegression(C=np.inf, fit_intercept=False).fit(x, t)
        assert np.any(through_origin.predict(x_test) != ideal_labels)
        rungs = [np.sum(h > other / 2) for other in (alpha, *wrong)]
        assert len(set(rungs)) == len(rungs), "each mistake has its own labels"
        halves = [np.where(np.arange(len(a)) % 2, a, b) for a, b in ((y, t), (y_valid, t_valid))]
        for model, labelled in (naive, t_valid), (logistic(x, halves[0]), halves[1]):
            other = model.predict_proba(x_valid[labelled == 1])[:, 1].mean()
            margin = np.abs(2 * model.predict_proba(x_test)[:, 1] / other - 1).min()
            assert margin > 0.005 and other > 1.1 * alpha, "other labels give another clear answer"


def mean_steps(x, y, rate):
    theta = np.zeros(x.shape[1])
    for steps in range(10_000):  # noqa: B007
        step = rate * x.T @ (y - np.exp(x @ theta)) / len(y)
        theta += step
        if np.abs(step).sum() < 1e-5:
            break
    return steps


def check_log_fit_is_off(x, y):
    ones = np.column_stack([np.ones(len(x)), x])
    by_logs = np.exp(ones @ np.linalg.lstsq(ones, np.log(y))[0])
    assert np.abs(by_logs / (poisson(x, y).predict(x) * y.mean()) - 1).max() > 0.1


def ds4(folder, hidden):
    x, y = read(folder, "ds4_train")
    ones = np.column_stack([np.ones(len(x)), x])
    assert 1400 < mean_steps(x, y, 1e-7) < 2000
    assert mean_steps(ones, y, 1e-7) < 950
    assert mean_steps(ones, y, 2e-7) < 600
    check_log_fit_is_off(x[:, 1:], y)
    x_valid, y_valid = read(folder, "ds4_valid")
    predictions = poisson(x[:, 1:], y).predict(x_valid[:, 1:]) * y.mean()
    assert np.abs(y_valid / predictions - 1).max() > 0.1, "the true counts do not pass"


def counts(folder, hidden):
    x, y = read(folder, "counts_train")
    ones = np.column_stack([np.ones(len(x)), x])
    curvatures = np.linalg.eigvalsh((ones.T * y) @ ones) / y.sum()
    assert 0.5 < curvatures.min() < curvatures.max() < 1.7
    check_log_fit_is_off(x, y)


def ds5(folder, hidden):
    train, valid, test = (read(folder, f"ds5_{split}") for split in ("train", "valid", "test"))
    assert len(valid[1]) == len(test[1])
    taus = HIDDEN_TAUS if hidden else PUBLIC_TAUS
    on_valid, on_test = (
        np.array([np.mean((local_lines(*train, x, tau) - y) ** 2) for tau in taus])
        for x, y in (valid, test)
    )
    assert (on_valid.argmin(), on_valid.argmax(), on_test.argmin()) == (3 if hidden else 1, 2, 4)
    for errors in on_valid, on_test:
        assert np.sort(errors)[1] > 1.08 * errors.min()


DATASETS = [ds1, ds2, wide, ds3, ds4, counts, ds5]
