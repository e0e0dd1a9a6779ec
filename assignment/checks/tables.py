"""The data sets, and how a `main` is run on them."""

from functools import cache

import numpy as np

from grader.checks import run_main

FILE_ROUNDING = 0.006  # A file may hold as few as two decimals.

# Wrong code hands the checks NaN and infinity, which they report in their own words.
np.seterr(all="ignore")


@cache
def table(data, name, label="y"):
    """The features and labels of a data file. Student code gets copies, which it may change."""
    header, *rows = (data / f"{name}.csv").read_text().splitlines()
    names = header.split(",")
    values = np.loadtxt(rows, delimiter=",")
    return values[:, [name.startswith("x") for name in names]], values[:, names.index(label)]


def run_on(student, module, data, dataset, arguments, replaced=None, **options):
    """Calls `main` as run.py does. `replaced` gives some of the data files another content."""
    files = {path.stem: path.read_bytes() for path in data.glob(f"{dataset}_*.csv")}
    files = {f"../data/{name}.csv": text for name, text in (files | (replaced or {})).items()}
    files["output/.keep"] = b""  # run.py makes that folder.
    return run_main(student, module, arguments, files, watch=("fit", "predict"), **options)


def paths(dataset, **splits):
    return {f"{name}_path": f"../data/{dataset}_{split}.csv" for name, split in splits.items()}


def with_ones(x):
    return np.concatenate([np.ones((len(x), 1)), x], axis=1)


def unit(vector):
    return vector / np.linalg.norm(vector)


def has_ones(x):
    return isinstance(x, np.ndarray) and x.ndim == 2 and x.size > 0 and bool(np.all(x[:, 0] == 1))


def is_labels(values):
    return bool(np.all((values == 0) | (values == 1)))


def fits(run):
    return [call for call in run.calls if call.method == "fit" and len(call.args) >= 2]
