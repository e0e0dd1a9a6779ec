"""Otter's tests, as doctests or as functions. Otter itself reads them and shares out the points."""

import ast
import doctest
import re
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from grader.checks.master import Statement, Test
from grader.masters.master import Case, Json, Question
from grader.model.text import decode

Specs = dict[str, Any]  # By question: a dict of doctests, or the text of a file of tests.
TestCell = tuple[int, str]  # Its number in the master, and its text.


def specs_beside(path: Path, notebook: Json) -> Specs:
    """Those in a folder come first, since a notebook may hold only the public ones."""
    specs = dict((notebook["metadata"].get("otter") or {}).get("tests") or {})
    for file in sorted((path.parent / "tests").glob("*.py")):
        text = decode(file.read_bytes())
        if re.search(r"""^@test_case|["']suites["']""", text, re.M):
            specs[file.stem] = text
    return specs


def _read(spec: Any) -> Any:
    from otter.test_files import ExceptionTestFile, OKTestFile

    if isinstance(spec, str) and "@test_case" in spec:
        return ExceptionTestFile.from_string(spec)
    return OKTestFile.from_spec(_doctests(spec))


def _doctests(spec: Any) -> Json:
    names = {"test": spec}
    if isinstance(spec, str):
        exec(spec, names)
    return dict(names["test"])


def without_hidden(specs: Specs) -> Json:
    """What Otter keeps in the metadata of a student's notebook."""
    public: Specs = {}
    for name, spec in specs.items():
        hidden = [case for case in _read(spec).test_cases if case.hidden]
        if isinstance(spec, str) and "@test_case" in spec:
            names = {case.body.test_func.__name__ for case in hidden}
            kept = (node for node in ast.parse(spec).body if getattr(node, "name", "") not in names)
            public[name] = "\n".join(map(ast.unparse, kept))
        else:
            suite = _doctests(spec)["suites"][0]
            cases = [case for case in suite["cases"] if not case.get("hidden", True)]
            public[name] = {"name": name, "points": None, "suites": [suite | {"cases": cases}]}
    return {"OK_FORMAT": all(isinstance(spec, dict) for spec in public.values()), "tests": public}


def cases_of(question: Question, spec: Any, cells: list[TestCell]) -> list[Case]:
    """A solved notebook has no `cells` for its tests."""
    file, cases = _read(spec), []
    question.all_or_nothing = file.all_or_nothing
    for index, case in enumerate(file.test_cases):
        if isinstance(case.body, str):
            examples = doctest.DocTestParser().get_examples(case.body)
            test = Test(question.name, [*map(_example, examples)], scope="copy")
        else:
            test = Test(question.name, _call(spec, case.body.test_func.__name__), scope="apart")
        test.on_failure, test.on_success = case.failure_message or "", case.success_message or ""
        for statement in test.statements:
            statement.hidden = case.hidden
        visible, where = (
            None if case.hidden else deepcopy(test),
            f"test {index + 1} of {question.name}",
        )
        if cells:
            where, test.text = f"cell {cells[index][0]}", cells[0][1]
        cases.append(Case(test, visible, question, case.points, where))
    return cases


def _example(example: doctest.Example) -> Statement:
    flags = sum(flag for flag, is_on in example.options.items() if is_on)
    source = f"raise SyntaxError({example.source!r})"
    with suppress(SyntaxError):
        source = ast.unparse(ast.parse(example.source)) or "pass"
    return Statement(source, shows=example.want, raises=example.exc_msg or "", flags=flags)


def _call(spec: str, name: str) -> list[Statement]:
    """The file's helpers, and then the function, called with the names that it asks for."""
    statements, call = [], ""
    for node in ast.parse(spec).body:
        text = ast.unparse(node)
        if isinstance(node, ast.FunctionDef) and node.name == name:
            node.decorator_list = []
            values = (
                "env" if one.arg == "env" else f"env.get({one.arg!r})" for one in node.args.args
            )
            call = f"{ast.unparse(node)}\n{name}({', '.join(values)})"
        elif not text.startswith(("@test_case", "from otter")):
            statements.append(Statement(text))
    return [*statements, Statement(ast.unparse(ast.parse(call)))]
