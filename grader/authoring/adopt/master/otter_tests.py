"""Otter's tests, in each of the forms that it keeps them, and its rules for their points."""

import ast
import doctest
import re
from dataclasses import dataclass, replace
from textwrap import dedent
from typing import Any

from grader.authoring.adopt.master.editing import indented, replaced
from grader.authoring.adopt.master.notebook import Test, points_of, valid_tree, without_magics
from grader.model.errors import GraderError

SHOWS_NOTHING = re.compile(r"assert|seed$|^print$")
TRUTH = ("True", "np.True_")


@dataclass
class Case:
    source: str
    settings: dict[str, Any]  # `hidden`, `points`, `name` and the two messages.
    shares_names: bool = True


def case_of_cell(source: str, outputs: list[dict[str, Any]], settings: dict[str, Any]) -> Case:
    """A doctest's expected output is what the cell showed when the master was saved."""
    source = without_magics(source)
    tree = valid_tree(source)
    if not tree or not tree.body:
        return Case(source, settings)
    if settings["is_function"] and isinstance(tree.body[0], ast.FunctionDef):
        return Case(_body_of(tree.body[0], source), settings, shares_names=False)
    printed = "".join("".join(o.get("text", "")) for o in outputs if o.get("name") != "stderr")
    results = [o.get("data", {}).get("text/plain", "") for o in outputs if "execution_count" in o]
    result = "".join("".join(text) for text in results)
    if printed:
        return Case(_printing(source, printed + result, ()), settings)
    return Case(_showing(source, result, ()), settings)


def cases_of_file(spec: object, place: str) -> tuple[list[Case], dict[str, Any]]:
    """A test file's text, or its `test`: the question's cases and its settings."""
    values: dict[str, Any] = {}
    try:
        if isinstance(spec, str):
            tree = ast.parse(spec)
            for node in tree.body:
                match node:
                    case ast.Assign(
                        [ast.Name("test" | "name" | "points" | "all_or_nothing" as key)]
                    ):
                        values[key] = ast.literal_eval(node.value)
            if "test" not in values:
                return _functions(tree, spec, values), values
        test: Any = values.get("test", spec)
        cases = [
            Case(
                _doctest("\n".join(map(dedent, (suite.get("setup", ""), case["code"])))),
                {"hidden": True} | case,
            )
            for suite in test["suites"]
            for case in suite["cases"]
        ]
        return cases, test
    except (SyntaxError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise GraderError(f"{place} is not a test that Otter could read ({error!r}).") from error


def tests_of(cases: list[Case], question: dict[str, Any], place: str) -> list[Test]:
    shares = _points(cases, question.get("points"), place)
    tests = [
        Test(
            case.source,
            "" if case.settings.get("hidden") else case.source,
            points,
            str(case.settings.get("name") or f"Test {number}"),
            str(case.settings.get("failure_message") or ""),
            str(case.settings.get("success_message") or ""),
            case.shares_names,
        )
        for number, (case, points) in enumerate(zip(cases, shares, strict=True), 1)
    ]
    if not question.get("all_or_nothing") or not tests[1:]:
        return tests
    # Each public case is still shown by itself.
    whole, points = "\n\n".join(t.source for t in tests), sum(t.points for t in tests)
    together = Test(whole, "", points, "All of the tests", shares_names=False)
    return [together, *(replace(test, points=0) for test in tests if test.visible)]


def _points(cases: list[Case], total: object, place: str) -> list[float]:
    """Cases with no points of their own share what is left of the question's."""
    own = [case.settings.get("points") for case in cases]
    if isinstance(total, dict):
        total = total.get("each", 1) * len(cases)
    elif isinstance(total, list):
        if len(total) != len(cases):
            raise GraderError(f"{place} has {len(cases)} tests, and points for {len(total)}.")
        own, total = total, None
    fixed = [points_of(points, place) for points in own if points is not None]
    left = float(not any(fixed)) if total is None else points_of(total, place) - sum(fixed)
    if left < -1e-9:
        raise GraderError(f"{place}: its tests have more points than the question has.")
    return [max(left, 0) / own.count(None) if points is None else points for points in own]


def _functions(tree: ast.Module, source: str, values: dict[str, Any]) -> list[Case]:
    cases, shared = [], ""
    for node in tree.body:
        marks = [m for m in getattr(node, "decorator_list", ()) if "test_case(" in ast.unparse(m)]
        if marks and isinstance(node, ast.FunctionDef):
            given = {key.arg: ast.literal_eval(key.value) for key in marks[0].keywords}
            cases.append(Case(shared + _body_of(node, source), given, shares_names=False))
        elif (text := ast.unparse(node)).split()[0] not in (*values, "OK_FORMAT"):
            shared += "" if re.match(r"(from|import) otter\b", text) else f"{text}\n"
    return cases


def _body_of(function: ast.FunctionDef, source: str) -> str:
    """Otter fills its parameters from the notebook's names, so its body is a cell like any."""
    if any(isinstance(node, ast.Return) for node in ast.walk(function)):
        function.decorator_list = []
        names = ", ".join(argument.arg for argument in function.args.args)
        return f"{ast.unparse(function)}\n\n{function.name}({names})"
    lines = source.split("\n")[function.body[0].lineno - 1 : function.end_lineno]
    body, plain = dedent("\n".join(lines)), "\n".join(map(ast.unparse, function.body))
    tree = valid_tree(body)
    return body if tree and "\n".join(map(ast.unparse, tree.body)) == plain else plain


def _doctest(text: str) -> str:
    parts = []
    for example in doctest.DocTestParser().get_examples(text):
        flags = tuple(n for n, f in doctest.OPTIONFLAGS_BY_NAME.items() if example.options.get(f))
        source, want = example.source.rstrip(), example.want.rstrip("\n")
        if "SKIP" in flags:
            continue
        if not valid_tree(source):
            parts.append(source)
        elif example.exc_msg:
            kind, _, message = example.exc_msg.strip().partition(": ")
            match = f", match={re.escape(message)!r}" if message and not flags else ""
            parts.append(f"with pytest.raises({kind}{match}):\n{indented(source)}")
        elif want in ("", "False", *TRUTH) and not source.startswith(("print", "for ", "if ")):
            parts.append(_showing(source, want, flags))
        else:
            parts.append(_printing(source, want, flags) if want else source)
    return "\n".join(parts)


def _showing(source: str, want: str, flags: tuple[str, ...]) -> str:
    """The last statement shows `want`. A bare comparison with no saved output must be true."""
    body = ast.parse(source).body
    edits = []
    for index, node in enumerate(body):
        if not isinstance(node, ast.Expr) or isinstance(node.value, ast.Constant):
            continue
        is_last, value = index == len(body) - 1, node.value
        text = want if is_last else ""
        if not text and isinstance(value, ast.Compare | ast.BoolOp | ast.UnaryOp):
            text = "True"
        is_quiet = isinstance(value, ast.Call) and SHOWS_NOTHING.search(ast.unparse(value.func))
        if text or (is_last and not is_quiet and not source.rstrip().endswith(";")):
            code = ast.get_source_segment(source, value) or ""
            shown = _arguments("True" if text in TRUTH else text, flags)
            edits.append((value, f"shows({code}, {shown})"))
    return replaced(source, edits)


def _printing(source: str, want: str, flags: tuple[str, ...]) -> str:
    last = ast.parse(source).body[-1]
    is_shown = isinstance(last, ast.Expr) and not ast.unparse(last).startswith("print(")
    if is_shown and isinstance(last, ast.Expr):
        edit = last.value, f"show({ast.get_source_segment(source, last.value)})"
        source = replaced(source, [edit])
    return f"with prints({_arguments(want, flags)}){' as show' * is_shown}:\n{indented(source)}"


def _arguments(want: str, flags: tuple[str, ...]) -> str:
    return ", ".join(map(repr, (want.rstrip("\n"), *flags)))
