"""The one reader of import lines."""

import pytest

from grader.source.imports import imported_files, imported_packages


@pytest.mark.parametrize(
    ("code", "packages"),
    [
        ("import numpy as np, scipy.linalg as la", {"numpy", "scipy"}),
        ("try: import torch\nexcept ImportError: pass; import a, \\\n  b", {"torch", "a", "b"}),
        ("from pylab import *\nfrom . import near\nfrom .far import f", {"matplotlib"}),
        ("# from gone import f\n# import away\nx = import_module(name)", set()),
        ("def f(:\n  __import__('pandas.io').read(x)", {"pandas"}),
    ],
)
def test_packages_are_read_from_any_form_of_import(code, packages):
    assert imported_packages([code.encode()]) == packages


def test_files_are_followed_through_packages_and_relative_imports():
    files = {
        "main.py": b"from src.nets.deep import layers",
        "nets/__init__.py": b"",
        "nets/deep/layers.py": b"from ..util import (f,\n g)\nimport beside",
        "nets/deep/beside.py": b"import main",
        "nets/util.py": b"",
        "nets/unused.py": b"layers = 1",
    }
    assert set(imported_files(["main.py"], files)) == files.keys() - {"nets/unused.py"}
