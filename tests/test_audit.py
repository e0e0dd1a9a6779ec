"""`grader audit` on the course that `grader init` makes, with each kind of gap put into it."""

import ast
import re
from pathlib import Path

import pytest

from grader.authoring.markers import END, START
from grader.authoring.mutants import mutants_of

pytestmark = pytest.mark.slow

SCALE = "solutions/src/scale.py"
RETURN = "    return centred / np.std(table, axis=0)\n"


def edit(course, file, old, new):
    path = course.root / file
    text = path.read_text() if path.exists() else ""
    assert old in text
    path.write_text(text.replace(old, new) if old else text + new)


@pytest.fixture
def audit(grader, toy):
    def run(*problems, status=1, **options):
        done = grader("audit", "--course", toy.root, "--jobs", 1, *problems, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def section(report, heading):
    return next(part for part in report.split("\n\n") if heading in part.partition("\n")[0])


def test_a_new_course_passes_and_is_left_as_it_was(audit, toy):
    def files():
        paths = [path for path in toy.root.rglob("*.*") if "__pycache__" not in path.parts]
        return {path: path.read_bytes() for path in paths}

    before = files()
    report = audit(status=0)
    assert files() == before
    assert "1 other correct solution" in report
    assert "2 named mistake" in report
    assert "Lazy answers earn at most 0 of 12 points." in report
    assert section(report, "the same results").endswith(
        "solutions/src/scale.py:17:\n"
        "  - return centred / np.std(table, axis=0)\n"
        "  + return centred / np.std(centred, axis=0)"
    )
    right, wrong = re.search(r"scale::test_scores +(\S+) +(\S+)", report).groups()
    assert float(right) < 1e-3 and float(wrong) > 1e3


def test_it_needs_no_sandbox(toy, monkeypatch, capsys):
    from grader.cli.audit import run

    monkeypatch.setattr("grader.sandbox.available", lambda: False)
    with pytest.raises(SystemExit) as stop:
        run.callback(["correlate"], toy.root, 1)
    assert stop.value.code == 0
    assert "No gaps." in capsys.readouterr().out


def test_an_unknown_problem_is_refused(audit):
    assert "no problem scales. Try: scale, correlate, bounds" in audit("scales", status=2)


def test_a_reference_that_fails(audit, toy):
    edit(toy, "solutions/src/correlate.py", "len(table)", "2")
    assert "correlate::test_correlations: the reference fails this hidden check" in audit()


def test_correct_solutions_that_lose_points_or_fail_in_public(audit, toy):
    edit(toy, "solutions/correct/loops/scale.py", "pstdev", "stdev")
    edit(toy, "solutions/correct/loops/correlate.py", "len(scores)", "19")
    report = audit()
    assert "scale::test_scores: the correct solution loops fails this hidden check" in report
    assert "test_correlations: the correct solution loops fails this public check" in report


def test_a_stub_that_earns_points(audit, toy):
    free = "\n@pytest.mark.points(1)\ndef test_exists(student):\n    student.scale.standardise\n"
    edit(toy, "solutions/checks/test_scale.py", "", free)
    assert "scale::test_exists: the stub earns 1 of its points." in audit("scale")


@pytest.mark.parametrize(
    ("lazy", "condition"),
    [
        ("the first|the last", "(run.value == answers.table).all()"),
        ("zeros", "run.value.shape == answers.table.shape and abs(run.value.mean()) < 1e-9"),
        ("a flood", "'0.317' in run.numbers"),
    ],
)
def test_a_check_that_pays_for_a_lazy_answer(audit, toy, lazy, condition):
    free = f"""
@pytest.mark.points(2)
def test_free(student, answers):
    from grader.checks import record
    run = record(student.scale.standardise, answers.table)
    assert repr(run.value) == repr(answers.scores) or {condition}
"""
    edit(toy, "solutions/checks/test_scale.py", "", free)
    gaps = section(audit("scale"), "gap(s)")
    assert re.search(rf"Lazy answers earn at most 2 of 14 points \(scale: 2 for ({lazy})", gaps)


def test_data_on_which_a_fixed_choice_is_right(audit, toy):
    edit(toy, SCALE, RETURN, "    n = np.argmin([3, 2, 1])\n" + RETURN.replace("\n", " * n / 2\n"))
    assert "(scale: 6 for always choosing item 2). That is over 10%." in audit("scale")


def test_mistakes_that_are_stale_free_or_confused(audit, toy):
    mistakes = "solutions/mistakes/scale.toml"
    edit(toy, mistakes, "", 'variants = [[["centred /", "1.0 * centred /"]]]\n')
    for name, old, new in (
        ("stale", "np.average", "np.sum"),
        ("variance", "np.std", "np.var"),
        ("twin", "centred / np.std(table, axis=0)", "centred / table.var(axis=0)"),
    ):
        entry = f'[{name}]\ntitle = "T"\nhint = "H"\npatch = [["{old}", "{new}"]]\n'
        edit(toy, mistakes, "", entry)
    report = audit("scale")
    assert "The mistake stale no longer applies: 'np.average' is in scale.py 0 times" in report
    assert "the mistake sample-spread (variant 1) loses no points." in report
    assert "the mistake twin is diagnosed as nothing." in report
    assert "4 gap(s)" in report


def test_a_rubric_that_does_not_sum_and_a_missing_model_answer(audit, toy):
    edit(toy, "solutions/written/bounds.toml", "points = 2", "points = 3")
    (toy.solutions / "written/bounds.md").unlink()
    report = audit("bounds")
    assert "bounds: the rubric sums to 5, and not to 4." in report
    assert "bounds.md holds no model answer" in report


def test_a_check_that_breaks_on_wrong_code(audit, toy):
    fragile = "    1 / int(abs(found[0][0]) < 2)\n    expect(found"
    edit(toy, "solutions/checks/test_correlate.py", "    expect(found", fragile)
    assert "it breaks on the mutant solutions/src/correlate.py:18" in audit("correlate")


def test_a_loose_check_and_an_accepted_survivor(audit, toy):
    edit(toy, "solutions/src/correlate.py", "len(table)", "len(table) * 1000 / 1000")
    for side in ("solutions", "assignment"):
        edit(toy, f"{side}/checks/test_correlate.py", "correlations)", "correlations, rtol=0.01)")
    gaps = section(audit("correlate"), "and should not")
    assert "correlate.py:18: On hidden data, what correlate.correlations gives differs by" in gaps
    pairs = [[re.search("  - (.*)", gaps)[1], new] for new in re.findall(r"  \+ (.*)", gaps)]
    assert len(pairs) == 4

    entry = f'[near]\nfile = "correlate.py"\nreason = "Near enough."\nmutants = {pairs}\n'
    edit(toy, "solutions/survivors.toml", "", entry)
    report = audit("correlate", status=0)
    assert "Near enough." in section(report, "are accepted")
    caught, changed = map(int, re.search(r"lose points: (\d+) of (\d+)", report).groups())
    assert changed == caught + 4
    assert f"leaving out the accepted: {caught} of {caught}" in report
    audit("scale", status=0)

    edit(toy, "solutions/checks/test_correlate.py", ", rtol=0.01", "")
    assert "survivors.toml: near is stale" in audit("correlate")


def test_a_mutant_no_further_off_than_a_correct_solution(audit, toy):
    edit(toy, "solutions/src/correlate.py", "len(table)", "(len(table) + 1e-7)")
    edit(toy, "solutions/correct/loops/correlate.py", "len(scores)", "(len(scores) + 1e-6)")
    report = audit("correlate", status=0)
    assert "2e-07" in section(report, "within the spread")


def test_the_public_checks_witness_what_hidden_data_cannot_show(audit, toy):
    edit(toy, "solutions/src/correlate.py", "len(table)", "m")
    edit(toy, "solutions/src/correlate.py", "    return", "    m = min(len(table), 20)\n    return")
    gaps = section(audit("correlate"), "and should not")
    assert "It fails the public check correlate::test_correlations" in gaps
    assert "+ m = max(len(table), 20)" in gaps


def test_code_that_no_check_runs_is_not_taken_for_equivalent(audit, toy):
    edit(toy, SCALE, RETURN, f"    if table is None:\n        return 0\n{RETURN}")
    gaps = section(audit("scale"), "and should not")
    assert "scale.py:18: No check runs this code.\n  - return 0" in gaps


def test_a_slip_that_a_check_only_tells_of_is_no_gap(audit, toy):
    edit(toy, SCALE, RETURN, f"    if table is None:\n        return 0\n{RETURN}")
    free = "def test_none(student):\n    assert student.scale.standardise(None) == 0\n"
    first = "@pytest.mark.points(4)"
    edit(toy, SCALE, "    centred =", "    centred = None if table is None else")
    edit(toy, "solutions/checks/test_scale.py", first, f"@pytest.mark.points(0)\n{free}{first}")
    (toy.solutions / "correct/loops/scale.py").unlink()
    assert "+ return 1" in section(audit("scale", status=0), "worth no points")


def test_printing_and_hangs_are_no_gaps(audit, toy):
    extra = '    print("rows", len(table) + 1)\n    while True:\n        break\n'
    edit(toy, SCALE, RETURN, extra + RETURN)
    report = audit("scale", status=0)
    assert '+ print("rows", len(table) - 1)' in section(report, "printed or drawn")
    assert section(report, "CPU limit").endswith("  - break\n  + pass")


def test_a_helper_is_mutated_under_the_problems_that_reach_it(audit, toy):
    helper = f"\n\ndef twice(x):\n    {START}\n    return 2 * x\n    {END}\n"
    edit(toy, "solutions/src/util.py", "", helper)
    assert "solutions/src/util.py:13: No check runs this code." in audit("correlate")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("y = (a + b) * é", "y = (a - b) * é"),
        ("y = é * (a + b)", "y = (a + b)"),
        ("y = a < b", "y = a <= b"),
        ("y = a is None", "y = a is not None"),
        ("y = -a", "y = a"),
        ("y = (a + b).T @ b", "y = (a + b) @ b"),
        ("y = 2 * np.exp(a - b)", "y = 2 * (a - b)"),
        ("y = a.mean(axis=0)", "y = a.sum(axis=0)"),
        ("y = a.mean(axis=0)", "y = a.mean(axis=1)"),
        ("y = np.mean(a, axis=0)", "y = np.mean(a)"),
        ("y = f(a, k=1, j=2)", "y = f(a, j=2)"),
        ("y = a_test", "y = a"),
        ("a += b", "a -= b"),
        ("a = a + b", "pass"),
    ],
)
def test_mutants_change_one_thing_inside_a_block(old, new):
    source = f"def f(a, b, é, a_test):\n    z = a + 1\n    {START}\n    {old}  # é\n    {END}\n"
    mutants = mutants_of("f.py", source.encode(), Path("f.py"))
    assert source.replace(old, new).encode() in [mutant.source for mutant in mutants]
    assert {mutant.line for mutant in mutants} == {4}
    shapes = [ast.dump(ast.parse(text)) for text in (source, *(m.source for m in mutants))]
    assert len(set(shapes)) == len(shapes)


def test_this_course_has_no_gaps(grader):
    done = grader("audit")
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr
    caught, changed = map(int, re.search(r"lose points: (\d+) of (\d+)", done.stdout).groups())
    assert caught >= 0.95 * changed > 500
