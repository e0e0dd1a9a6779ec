"""The one analysis of names agrees with Python's own."""

import ast
import symtable
from pathlib import Path

import pytest

from grader.source.names import bound_by, names_of


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x = x + y", {"binds": "x", "reads": "x y"}),
        ("for i in rows:\n    total += i", {"binds": "i total", "reads": "rows total"}),
        ("if a:\n    x = 1\nx", {"binds": "x", "reads": "a x"}),
        ("[n for n in rows if (last := n)]", {"binds": "last", "reads": "rows"}),
        ("t[k].x = 1; u.sort()", {"reads": "k t u", "changes": "t u"}),
        ("import a.b, c as d", {"binds": "a d"}),
        ("def f(a=A):\n    a[0] = b = B", {"binds": "f", "reads": "A", "reads_later": "B"}),
        ("def f():\n    global g\n    g = 1", {"binds": "f", "changes_later": "g"}),
        (
            "class A(B):\n    k = K\n    def f(self): return k",
            {"binds": "A", "reads": "B K", "reads_later": "k"},
        ),
    ],
)
def test_what_code_does_to_names(code, expected):
    found = vars(names_of(*ast.parse(code).body))
    assert {key: " ".join(sorted(names)) for key, names in found.items() if names} == expected


def test_a_long_sum_or_a_long_choice_is_not_too_deep():
    choice = "if a: x = 1\n" + "elif b: x = 2\n" * 300
    assert names_of(*ast.parse(f"{choice}y = {' + '.join('c' * 600)}").body).reads == {*"abc"}


def globals_read(table):
    own = {one.get_name() for one in table.get_symbols() if one.is_global() and one.is_referenced()}
    return own.union(*map(globals_read, table.get_children()))


def test_it_finds_the_globals_that_python_finds_in_our_own_functions():
    paths = sorted(Path(__file__).parents[1].glob("grader/source/*.py"))
    tops = [node for path in paths for node in ast.parse(path.read_text()).body]
    functions = [node for node in tops if isinstance(node, ast.FunctionDef)]
    assert len(functions) > 30
    for node in functions:
        expected = globals_read(symtable.symtable(ast.unparse(node), "f", "exec"))
        names = names_of(node)
        assert expected <= names.uses, node.name
        assert names.binds == bound_by(node) == {node.name}
        assert not names.reads_later & {argument.arg for argument in node.args.args}
