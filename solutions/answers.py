"""The expected values. Each function gets the reference's modules and a data folder.

Those that a public check uses are handed out, computed on the public data.
"""

import derivations as given
import numpy as np
from local import FLAT_TAU, NARROW_TAU, PUBLIC_TAUS, SECOND_TAU, TAU, WIDE_TAU, mse, wide_queries
from tables import table, with_ones

HIDDEN_TAUS = [0.35, 0.04, 6.0, 0.17, 0.09, 0.7]  # The first, best, worst and last all differ.
SPLITS = ("train", "valid", "test")
CLASSES = ("ds1", "ds2", "wide")


def _logistic(reference, x, y):
    model = reference.p01b_logreg.LogisticRegression(eps=1e-10)
    model.fit(with_ones(x), y)
    return model


def logistic(reference, data):
    models = {name: _logistic(reference, *table(data, f"{name}_train")) for name in CLASSES}
    valid = models["ds1"].predict(with_ones(table(data, "ds1_valid")[0]))
    return {name: model.theta for name, model in models.items()} | {"valid": valid}


def newton_steps(reference, data):
    """The first step on ds2, the one after each share of it, and the first and last Hessian."""
    x, y = table(data, "ds2_train")
    x = with_ones(x)

    def step_from(theta):
        h = 1 / (1 + np.exp(-x @ theta))
        hessian = reference.p01a_hessian.logistic_hessian(theta, x, y)
        return np.linalg.solve(hessian, x.T @ (y - h) / len(y))

    first, shares, gram = step_from(np.zeros(3)), np.linspace(0, 1, 21), x.T @ x
    parts = np.triu(gram), np.tril(gram), np.diag(np.diag(gram))
    best = first
    for _ in range(20):
        best = best + step_from(best)
    return {
        "first_matrices": [gram, *parts],
        "last_matrix": reference.p01a_hessian.logistic_hessian(best, x, y),
        "first": first,
        "wrong_first": [np.linalg.solve(part, gram @ first) for part in parts],
        "shares": shares,
        "second": np.array([step_from(share * first) for share in shares]),
    }


def gda(reference, data):
    models = {name: reference.p01e_gda.GDA() for name in CLASSES}
    for name, model in models.items():
        model.fit(*table(data, f"{name}_train"))
    midpoints = {}
    for name in CLASSES:
        x, y = table(data, f"{name}_train")
        midpoints[name] = np.append(1, (x[y == 0].mean(axis=0) + x[y == 1].mean(axis=0)) / 2)
    return {name: model.theta for name, model in models.items()} | {
        "valid": models["ds1"].predict(table(data, "ds1_valid")[0]),
        "midpoints": midpoints,
    }


def _csv(header, *columns):
    rows = (",".join(f"{number:.12g}" for number in row) for row in np.column_stack(columns))
    return "\n".join([header, *rows, ""]).encode()


def _positive_only(reference, data, relabelled=(), every=1):
    """With more of the positives labelled, in the splits named: those in every nth row."""
    splits, files = {}, {}
    for split in SPLITS:
        (x, y), (_, t) = (table(data, f"ds3_{split}", label) for label in "yt")
        if split in relabelled:
            y = np.where(np.arange(len(y)) % every == 0, t, y)
            files[f"ds3_{split}"] = _csv("t,x_1,x_2,y", t, x, y)
        splits[split] = x, t, y
    (x, t, y), (x_valid, _, y_valid), (x_test, _, _) = splits.values()
    ideal, naive = _logistic(reference, x, t), _logistic(reference, x, y)
    labelled = with_ones(x_valid[y_valid == 1])
    alpha = float(naive.predict(labelled).mean())
    c, d = (model.predict(with_ones(x_test)) for model in (ideal, naive))
    parts = {"c": c, "d": d, "e": d / alpha, "thetas": {"c": ideal.theta, "d": naive.theta}}
    return parts | {"alpha": alpha, "files": files, "labelled": labelled}


def positive_only(reference, data):
    found = _positive_only(reference, data)
    return {part: found[part] for part in "cde"}


def positive_only_runs(reference, data):
    return {
        "plain": _positive_only(reference, data),
        "other validation labels": _positive_only(reference, data, ["valid"]),
        "other labels": _positive_only(reference, data, SPLITS, every=2),
    }


def poisson(reference, data):
    def fitted(name, step):
        x, y = table(data, name)
        model = reference.p03d_poisson.PoissonRegression(step / y.mean(), 10_000, eps=1e-8)
        model.fit(with_ones(x), y)
        return model

    valid = fitted("ds4_train", 0.5).predict(with_ones(table(data, "ds4_valid")[0]))
    model = fitted("counts_train", 0.5)
    counts = model.predict(with_ones(table(data, "counts_train")[0]))
    return {"theta": model.theta, "counts": counts, "valid": valid}


def _local(reference, tau, train, queries):
    model = reference.p05b_lwr.LocallyWeightedLinearRegression(tau)
    model.fit(with_ones(train[0]), train[1])
    return model.predict(with_ones(queries))


def local_fits(reference, data):
    train, (queries, _) = table(data, "ds5_train"), table(data, "ds5_valid")
    taus = {"valid": TAU, "narrow": NARROW_TAU, "flat": FLAT_TAU}
    fits = {name: _local(reference, tau, train, queries) for name, tau in taus.items()}
    return fits | {
        "wide": _local(reference, WIDE_TAU, table(data, "wide_train"), wide_queries(data)),
        "second": _local(reference, SECOND_TAU, train, table(data, "ds5_test")[0]),
    }


def _search(reference, data, taus, favoured=None):
    """With `favoured`, the validation targets are moved so that this tau does best on them."""
    train, valid, test = (table(data, f"ds5_{split}") for split in SPLITS)
    if favoured:
        targets = 0.1 * valid[1] + 0.9 * _local(reference, favoured, train, valid[0])
        # The widest tau's errors cancel out, so squaring their mean picks the wrong one.
        targets += np.mean(_local(reference, max(taus), train, valid[0]) - targets)
        valid = valid[0], targets
    on_valid = [_local(reference, tau, train, valid[0]) for tau in taus]
    best = taus[np.argmin([mse(predictions, valid[1]) for predictions in on_valid])]
    # Once tau is chosen, the validation set may join the training set.
    both = [np.concatenate(pair) for pair in zip(train, valid, strict=True)]
    on_test = [_local(reference, best, rows, test[0]) for rows in (train, both)]
    return {
        "taus": taus,
        "targets": valid[1],
        "files": {"ds5_valid": _csv("x_1,y", *valid)},
        "valid": np.array(on_valid),
        "test": np.array(on_test),
        "test_by_tau": [_local(reference, tau, train, test[0]) for tau in taus],
    }


def best_tau_predictions(reference, data):
    found = _search(reference, data, PUBLIC_TAUS)
    return {name: found[name] for name in ("test", "test_by_tau")}


def tau_searches(reference, data):
    return [_search(reference, data, HIDDEN_TAUS, favoured) for favoured in (None, 0.7)]


# The derivations' public checks. Their hidden checks work from definitions instead.


def p01a_hessian(reference, data):
    return reference.p01a_hessian.logistic_hessian(given.THETA, given.X, given.LABELS)


def p01c_parameters(reference, data):
    model = given.PHI, given.MU_0, given.MU_1, given.SIGMA
    return reference.p01c_posterior.logistic_parameters(*model)


def p01d_estimates(reference, data):
    return reference.p01d_estimates.gda_estimates(given.X, given.LABELS)


def p02a_alpha(reference, data):
    return reference.p02a_alpha.alpha_from_table(given.JOINT)


def p03a_probabilities(reference, data):
    return given.family_probabilities(reference.p03a_family, given.COUNTS, given.RATES)


def p03a_response(reference, data):
    return reference.p03a_family.canonical_response(given.ETA)


def p03c_gradient(reference, data):
    return reference.p03c_gradient.example_gradient(given.THETA, given.X[0], given.COUNTS[-1])


def p04a_moments(reference, data):
    module = reference.p04a_moments
    gaussian = module.gaussian_moments(given.ETA, given.SCALE)
    return module.bernoulli_moments(given.ETA), module.poisson_moments(given.ETA), gaussian


def p04c_hessian(reference, data):
    die = given.Die(3)
    inputs = given.THETA, given.X, given.TARGETS, die.mean, die.variance
    return reference.p04c_convexity.glm_hessian(*inputs)


def p05a_losses(reference, data):
    matrix = reference.p05a_weighted.weight_matrix(given.WEIGHTS)
    return [float(r @ matrix @ r) for r in given.X[:3] @ given.X.T - given.TARGETS]


def p05a_theta(reference, data):
    return reference.p05a_weighted.weighted_theta(given.X, given.TARGETS, given.WEIGHTS)
