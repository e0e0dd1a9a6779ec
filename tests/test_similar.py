import csv
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.model.records import Submission
from grader.similar.compare import PARTNERS, Comparison
from grader.similar.fingerprints import fingerprint

ORIGINAL = '''
import numpy as np

class Fit:
    def mean(self, x, weights):
        """The weighted mean."""
        self.total = np.sum(weights * x, axis=0) / weights.sum()
        return np.mean(self.total - x[0] ** 2.0)

    def spread(self, x):
        gaps = [abs(one - self.mean(x, x)) for one in x if one > 0]
        while len(gaps) > 3 and gaps[-1] < 1e-3:
            gaps = gaps[:-1]
        return np.sqrt(max(gaps) * -0.5)
'''
DISGUISED = """
import os, numpy  # class sum, self.sqrt
import numpy

class Mine:
  def width(self, data):
    '''All my own work.'''
    d = [
        abs(p-self.centre(data, data,))
        for p in data  # Each of them.
        if (p>0)
    ]
    while len(d) > 3 and \\
            d[-1] < .001: d = d[:-1]
    return numpy.sqrt(max(d)*-.5)

  def centre(self, a, w):
    self.acc = (numpy.sum(w*a, axis=0)
                / w.sum()); return numpy.mean(self.acc-a[0]**2)
"""


def invented(seed, statements=12):
    """A function that no other seed gives."""
    chance = random.Random(seed)

    def term():
        name = chance.choice("abc")
        call = chance.choice(["exp", "log", "sum", "dot", "abs", "sqrt", "tanh", "cumsum"])
        return chance.choice([name, f"np.{call}({name})", f"{name}[{chance.randrange(9)}]"])

    body = [
        f"    {chance.choice('abc')} = "
        + " ".join(f"{term()} {chance.choice('+-*/@')}" for _ in "123")
        for _ in range(statements)
    ]
    return "import numpy as np\ndef f(a, b, c):\n" + " 1\n".join(body) + " 1\n"


def work(student, code, **about):
    return Submission(student=student, files={"scale.py": code.encode()}, **about)


def others(count):
    return [work(f"s{number:03}", invented(number)) for number in range(count)]


def ranked(course, submissions):
    return [(pair.a, pair.b) for pair in Comparison(course, submissions).pairs]


def prints(code):
    return {int(value) for one in fingerprint({"a.py": code}, {}).values() for value in one.hashes}


def test_names_comments_layout_and_order_change_no_fingerprint():
    assert prints(DISGUISED) == prints(ORIGINAL)
    assert len(prints(ORIGINAL)) > 40


def test_using_another_variable_is_another_fingerprint():
    assert prints("y = a * a + a / 2") != prints("y = a * b + a / 2")


@pytest.mark.parametrize("size", [0, 1, 30])
def test_a_disguised_copy_ranks_first_in_a_class_of_any_size(toy, size):
    submissions = [work("x", ORIGINAL), *others(size), work("y", DISGUISED)]
    first = Comparison(toy, submissions).pairs[0]
    assert (first.a, first.b) == ("x", "y") and first.score > 0.8


def test_a_copy_with_a_syntax_error_is_found(toy):
    broken = DISGUISED.replace("(self, data):", "(self, data") + "\nprint('open\n  )) $"
    assert ranked(toy, [*others(10), work("x", ORIGINAL), work("y", broken)])[0] == ("x", "y")


def test_the_starter_is_no_evidence(toy):
    files = {name: b"# My notes.\n" + code for name, code in toy.stubs().items()}
    assert ranked(toy, [Submission(student=name, files=files) for name in "ab"]) == []


def test_what_most_of_the_class_wrote_is_no_evidence(toy):
    common = [work(f"c{number}", ORIGINAL) for number in range(7)]
    assert not [pair for pair in ranked(toy, common + others(3)) if "c" in pair[0]]


def test_a_group_is_not_paired_with_itself_but_is_with_others(toy):
    team = [work(name, ORIGINAL + extra, group="g") for name, extra in (("a", ""), ("b", "# B"))]
    pairs = ranked(toy, [*team, work("c", DISGUISED), *others(8)])
    assert ("a", "b") not in pairs
    assert pairs[:2] == [("a", "c"), ("b", "c")]


@pytest.mark.parametrize(("ring", "size"), [(10, 12), (10, 300), (60, 300)])
def test_a_ring_of_copies_is_found_and_the_pairs_stay_bounded(toy, ring, size):
    copies = [work(f"ring{number:02}", DISGUISED) for number in range(ring)]
    submissions = others(size) + copies
    random.Random(0).shuffle(submissions)
    pairs = ranked(toy, submissions)
    inside = [pair for pair in pairs if pair[1].startswith("ring")]
    assert pairs[: len(inside)] == inside and len(inside) >= 45
    assert {name for pair in inside for name in pair} == {copy.student for copy in copies}
    assert len(pairs) <= PARTNERS * len(submissions)


def test_passages_pair_the_functions_whatever_their_order(toy):
    comparison = Comparison(toy, [work("x", ORIGINAL), work("y", DISGUISED)])
    shared = [
        [" ".join(text for line, text in side.lines if line in side.shared) for side in passage]
        for passage in comparison.passages(comparison.pairs[0])
    ]
    assert "np.sqrt" in shared[0][0] and "numpy.sqrt" in shared[0][1]
    assert "np.sum" in shared[1][0] and "numpy.sum" in shared[1][1]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text("ab1.e_ \n\\'\"#()=*,é\0") | st.text())
def test_any_text_has_fingerprints_within_its_lines(text):
    for found in fingerprint({"a.py": text}, {}).values():
        assert all(0 <= line <= text.count("\n") for line in (*found.first, *found.last))


def test_the_command_reads_notebooks_and_writes_an_inert_page(grader, toy, tmp_path):
    folder, out = tmp_path / "class", tmp_path / "out"
    stub = toy.stubs()["scale.py"].decode()
    tagged = ORIGINAL.replace("gaps[:-1]", "gaps[:-1]  # <script>alert(1)</script>")
    for name, code in {"=x": tagged, "s1": invented(1), "s2": invented(2)}.items():
        (folder / name).mkdir(parents=True)
        (folder / name / "scale.py").write_text(stub + code)
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [cell | {"source": f"%%writefile scale.py\n{stub}{DISGUISED}"}]
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}
    (folder / "y.ipynb").write_text(json.dumps(notebook))
    (folder / "broken.zip").write_bytes(b"PK not a zip")

    run = grader("similar", folder, "--course", toy.root, "--out", out)

    assert run.returncode == 0, run.stderr
    assert "Left out broken" in run.stdout
    header, *rows = csv.reader((out / "similar.csv").read_text().splitlines())
    assert header == ["a", "b", "score"] and rows[0][:2] == ["'=x", "y"]
    scores = [float(row[2]) for row in rows]
    assert scores == sorted(scores, reverse=True)
    page = (out / "similar.html").read_text()
    assert "&lt;script&gt;alert" in page and "<script" not in page and "numpy.sqrt" in page
    assert {path.name for path in out.iterdir()} == {"similar.csv", "similar.html"}


def test_a_missing_class_is_a_clear_error(grader, toy, tmp_path):
    run = grader("similar", tmp_path / "nowhere", "--course", toy.root, "--out", tmp_path / "out")
    assert run.returncode == 2 and "does not exist" in run.stderr
