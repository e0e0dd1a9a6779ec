"""The committed hand-out, and the derivations' checks."""

import json
import re

import numpy as np
import pytest

from grader.authoring.build import generate
from grader.grading.engine import Engine
from grader.grading.pool import Pool
from grader.model.catalogue import apply_patch, correct_solutions, load_mistakes
from grader.model.text import read_toml
from grader.reports import render_markdown
from grader.sandbox.values import from_json

DERIVATIONS = ("p01a", "p01c", "p01d", "p02a", "p03a", "p03c", "p04a", "p04c", "p05a")


@pytest.fixture(scope="module")
def pool(cs229):
    with Pool(cs229, jobs=1, isolation="process") as started:
        yield started


def graded(pool, files, problems):
    [results] = pool.map(Engine.problems, [(files, problems)])
    assert "error" not in {check.outcome for one in results.values() for check in one.checks}
    return results


def assert_close(stored, fresh):
    if isinstance(fresh, dict):
        assert stored.keys() == fresh.keys()
        stored, fresh = [stored[key] for key in fresh], list(fresh.values())
    if isinstance(fresh, list | tuple):
        for pair in zip(stored, fresh, strict=True):
            assert_close(*pair)
    else:
        np.testing.assert_allclose(stored, fresh, rtol=1e-6, atol=1e-9)  # BLAS libraries differ.


def test_the_committed_files_are_what_a_build_makes(cs229):
    generated = generate(cs229)
    answers = (cs229.assignment / "checks/answers.json").read_bytes()
    stored, fresh = (
        {name: from_json(tree) for name, tree in json.loads(raw).items()}
        for raw in (answers, generated.pop("checks/answers.json"))
    )
    assert_close(stored, fresh)
    for name, content in generated.items():
        assert (cs229.assignment / name).read_bytes() == content, f"{name}: run `grader build`"
    stubs = {f"src/{path.name}" for path in (cs229.assignment / "src").glob("*.py")}
    assert stubs <= generated.keys()


def test_the_hand_out_states_the_points_that_are_given(cs229, pool):
    outline = pool.outline()
    automatic = {name: sum(check.points for check in checks) for name, checks in outline.items()}
    text = (cs229.assignment / "README.md").read_text()
    for name, problem in cs229.problems.items():
        section = text.split(f"\n## {problem.title}\n")[1].split("\n## ")[0]
        stated = {file: int(n) for file, n in re.findall(r"`(\S+)`: (\d+) point", section)}
        given = {problem.file: automatic.get(name), f"written/{name}.md": problem.written}
        assert stated == {file: points for file, points in given.items() if points}
    written = sum(problem.written for problem in cs229.problems.values())
    assert (sum(automatic[name] for name in DERIVATIONS), written) == (18, 22)
    assert sum(automatic.values()) + written == 100


def test_every_written_part_has_a_rubric_and_mathematics_that_renders(cs229):
    pages = [cs229.assignment / "README.md"]
    for name, problem in cs229.problems.items():
        if problem.written:
            items = read_toml(cs229.solutions / f"written/{name}.toml", dict)["items"]
            assert sum(item["points"] for item in items) == problem.written
            pages.append(cs229.solutions / f"written/{name}.md")
    for page in pages:
        html = render_markdown(page.read_text())
        assert "<math" in html and not re.search(r"\$|\\(?!Scripts|activate)", html), page


def test_every_right_style_of_derivation_passes_every_check(cs229, pool):
    """Most styles differ from the reference only in other problems."""
    reference = cs229.reference()
    styles = [(reference, DERIVATIONS)]
    for files in correct_solutions(cs229).values():
        own = {file for file, text in files.items() if text != reference.get(file)}
        if names := [name for name in DERIVATIONS if cs229.problems[name].file in own]:
            styles.append((files, names))
    assert len(styles) > 2
    with Engine(cs229) as engine:
        for files, names in styles:
            assert {p.score for p in graded(pool, files, names).values()} == {2}
            public = engine.problems(files, names)
            assert {c.outcome for p in public.values() for c in p.public} == {"passed"}


@pytest.mark.parametrize("problem", DERIVATIONS)
def test_each_mistake_costs_points_is_named_and_shows_in_public(cs229, pool, problem):
    mistakes = load_mistakes(cs229, problem)
    assert mistakes
    for name, mistake in mistakes.items():
        for patch in mistake.patches:
            files = apply_patch(cs229.reference(), cs229.problems[problem].file, patch, name)
            result = graded(pool, files, [problem])[problem]
            assert result.score < 2 and [found.id for found in result.mistakes] == [name]
            assert "failed" in {check.outcome for check in result.public}


def test_untouched_derivations_are_not_attempted(cs229, pool):
    results = graded(pool, cs229.stubs(), DERIVATIONS).values()
    assert {(result.attempted, result.score) for result in results} == {(False, 0)}
