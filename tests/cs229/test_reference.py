"""The reference against scikit-learn, statsmodels and NumPy's polyfit."""

import os
import shutil
import subprocess
import sys

import design
import numpy as np
import pytest
import statsmodels.api as sm

from grader.checks.answers import Reference


@pytest.fixture(scope="module")
def reference(cs229):
    return Reference(cs229, str, cs229.root)


@pytest.fixture(params=["assignment", "solutions"])
def data(request, cs229):
    return cs229.root / request.param / "data"


def ones(x):
    return sm.add_constant(x, has_constant="add")


@pytest.mark.parametrize("name", ["ds1", "ds2", "ds3", "wide"])
def test_logistic_regression(reference, data, name):
    x, y = design.read(data, f"{name}_train")
    model = reference.p01b_logreg.LogisticRegression()
    model.fit(ones(x), y)
    np.testing.assert_allclose(model.theta, sm.Logit(y, ones(x)).fit(disp=False).params, rtol=1e-7)
    expected = design.logistic(x, y).predict_proba(x)[:, 1]
    np.testing.assert_allclose(model.predict(ones(x)), expected, atol=1e-7)


@pytest.mark.parametrize("name", ["ds1", "ds2", "wide"])
def test_gda(reference, data, name):
    x, y = design.read(data, f"{name}_train")
    model, expected = reference.p01e_gda.GDA(), design.gda(x, y)
    model.fit(x, y)
    np.testing.assert_allclose(model.theta, design.theta_of(expected), rtol=1e-8)
    np.testing.assert_allclose(model.predict(x), expected.predict_proba(x)[:, 1], atol=1e-9)


@pytest.mark.parametrize("name", ["ds4", "counts"])
def test_poisson_regression(reference, data, name):
    x, y = design.read(data, f"{name}_train")
    model = reference.p03d_poisson.PoissonRegression(1e-7, max_iter=10_000, eps=1e-9)
    model.fit(ones(x), y)
    full_rank = x if name == "ds4" else ones(x)  # ds4's first two columns add up to 1.
    expected = sm.GLM(y, full_rank, family=sm.families.Poisson()).fit().fittedvalues
    np.testing.assert_allclose(model.predict(ones(x)), expected, rtol=1e-6)


@pytest.mark.parametrize(("name", "tau"), [("ds5", 0.1), ("ds5", 0.5), ("wide", 1.5)])
def test_locally_weighted_regression(reference, data, name, tau):
    x, y = design.read(data, f"{name}_train")
    queries = 0.9 * x[:5]
    model = reference.p05b_lwr.LocallyWeightedLinearRegression(tau)
    model.fit(ones(x), y)
    weights = np.exp(-(np.linalg.norm(x - queries[:, None], axis=2) ** 2) / (2 * tau**2))
    expected = [
        sm.WLS(y, ones(x), w).fit().params @ query
        for w, query in zip(weights, ones(queries), strict=True)
    ]
    np.testing.assert_allclose(model.predict(ones(queries)), expected, atol=1e-8)


def test_run_py_makes_its_folder_and_saves_every_prediction(cs229, tmp_path):
    shutil.copytree(cs229.solutions / "src", tmp_path / "src")
    data = shutil.copytree(cs229.assignment / "data", tmp_path / "data")
    environment = os.environ | {"MPLBACKEND": "svg"}
    subprocess.run([sys.executable, "src/run.py"], cwd=tmp_path, env=environment, check=True)
    saved = {path.stem: np.loadtxt(path) for path in (tmp_path / "src/output").glob("*.txt")}
    assert len(saved) == 9

    naive = design.logistic(*design.read(data, "ds3_train"))
    x_valid, y_valid = design.read(data, "ds3_valid")
    alpha = naive.predict_proba(x_valid[y_valid == 1])[:, 1].mean()
    corrected = naive.predict_proba(design.read(data, "ds3_test")[0])[:, 1] / alpha
    np.testing.assert_allclose(saved["p02e_pred"], corrected, atol=1e-6)

    train, valid, test = (design.read(data, f"ds5_{split}") for split in ("train", "valid", "test"))
    best = min(
        [0.03, 0.05, 0.1, 0.5, 1, 10],
        key=lambda tau: np.sum((design.local_lines(*train, valid[0], tau) - valid[1]) ** 2),
    )
    expected = design.local_lines(*train, test[0], best)
    np.testing.assert_allclose(saved["p05c_pred"], expected, atol=1e-6)
