"""Makes a test's controls: its statements, with the expected value changed.

Only what a result is compared with is ever changed, and by so much that no honest result can pass
both. An input never is, since right answers may differ on one that the author did not choose.
"""

import ast
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from typing import Literal, NamedTuple

from grader.checks.master import Statement, Test
from grader.source.names import names_in, names_of

MAX_CONTROLS = 6  # Of one statement, such as a loop, that holds several assertions.
SHIFT = 1009
FAR = 1e12
# A value that is no literal may be a number or a sequence. The reference shows which form works.
FORMS = (f"value * 3 + {SHIFT}", "value * 2")


class Site(NamedTuple):
    node: ast.expr  # What a result is compared with.
    role: Literal["value", "upper", "lower"] = "value"


class Choice(NamedTuple):
    """Forms of one control, the best first."""

    sources: list[str]
    # It sets a variable or a score, and so serves a later control although it passes itself.
    prepares: bool = False


def choices(test: Test, answers: set[str]) -> list[list[Choice]]:
    """For each statement. `answers` are the names whose values come from the student."""
    trees = [ast.parse(statement.source) for statement in test.statements]
    judged = [[*_judgements(*pair)] for pair in zip(trees, test.statements, strict=True)]
    sites = {node: _sites(node, answers) for nodes in judged for node in nodes}
    expected = _expected_variables(trees, [s for found in sites.values() for s in found], answers)
    is_scored = bool(test.statements and test.statements[-1].is_score)
    found: list[list[Choice]] = []
    altered: set[str] = set()  # Variables and functions of the test's that a control has changed.
    for statement, tree, nodes in zip(test.statements, trees, judged, strict=True):
        kinds = {type(node) for node in ast.walk(tree)}
        is_definition = all(isinstance(node, ast.Assign | ast.FunctionDef) for node in tree.body)
        # Where right answers may take different branches, every branch has to be changed.
        is_whole = is_definition or bool(kinds & {ast.If, ast.Try, ast.Return, ast.AugAssign})
        if any(not sites[node.test] for node in ast.walk(tree) if isinstance(node, ast.If)):
            nodes = []
        # Other code only works something out, and a changed loop might never end.
        if ast.While in kinds or not (is_scored or kinds & {ast.Assert, ast.Raise, ast.Expr}):
            nodes = []
        rebound = _with_variables_changed(tree, expected)
        first = [rebound] if rebound != statement.source or names_in(tree) & altered else []
        groups = [nodes] if is_whole else [[node] for node in nodes[-MAX_CONTROLS:]]
        own = [_forms(tree, group, sites, bool(statement.shows)) for group in groups] or [[]]
        own[0] = first + own[0]
        if statement.is_score:
            found.append([Choice((own[0] or [statement.source])[:1], prepares=True)])
        elif is_definition or (is_scored and is_whole):
            found.append([Choice(own[0][:1], prepares=True)] if own[0] else [])
        else:
            found.append([Choice(sources) for sources in own if sources])
        if is_definition and found[-1]:
            altered |= names_of(tree).binds
    return found


def _judgements(tree: ast.Module, statement: Statement) -> Iterator[ast.expr]:
    """The expressions that may decide whether the statement passes."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert | ast.If):
            yield node.test
        elif isinstance(node, ast.AugAssign) or (
            isinstance(node, ast.Expr)
            and (statement.shows or "").strip() in ("", "True", "np.True_")
        ):
            yield node.value


def _sites(node: ast.expr, answers: set[str]) -> list[Site]:
    """None are found where a change might leave honest work a way to pass."""
    match node:
        case ast.BoolOp(values=parts):
            found = [_sites(part, answers) for part in parts]
            is_sure = all(found) or isinstance(node.op, ast.And)
            return [site for sites in found for site in sites] if is_sure else []
        case (
            ast.UnaryOp(op=ast.Not(), operand=inner) | ast.GeneratorExp(inner) | ast.ListComp(inner)
        ):
            return _sites(inner, answers)
        case ast.BinOp(op=ast.Mult() | ast.BitAnd()):
            return _sites(node.left, answers) + _sites(node.right, answers)
        case ast.Compare(ops=[*_, ast.Eq() | ast.NotEq() | ast.In()]):
            left, right = [node.left, *node.comparators][-2:]
            return [Site(_expected(left, right, answers))]
        case ast.Compare(ops=[*_, ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as order]):
            left, right = [node.left, *node.comparators][-2:]
            small, large = (left, right) if isinstance(order, ast.Lt | ast.LtE) else (right, left)
            if difference := _difference(small, answers):
                return [Site(_expected(difference.left, difference.right, answers))]
            bound = _expected(left, right, answers)
            return [Site(bound, "upper" if bound is large else "lower")]
        case ast.Call(func=ast.Attribute(value=ast.Compare() | ast.Call() as inner), args=[]):
            return _sites(inner, answers)
        case ast.Call(args=[first, *others]) if not names_in(node.func) & answers:
            if not others or isinstance(first, ast.Compare):
                return _sites(first, answers)
            return [Site(_expected(first, others[0], answers))]
    return []


def _difference(node: ast.expr, answers: set[str]) -> ast.BinOp | None:
    """The subtraction in an error, such as `abs(x - 3) / 3`."""
    match node:
        case ast.BinOp(op=ast.Sub()):
            return node
        case ast.BinOp(left=inner) | ast.Call(func=ast.Attribute(value=inner), args=[]):
            return _difference(inner, answers)
        case ast.Call(args=[inner, *_]) if not names_in(node.func) & answers:
            return _difference(inner, answers)
    return None


def _expected(left: ast.expr, right: ast.expr, answers: set[str]) -> ast.expr:
    """The side that owes less to the student."""
    return min(right, left, key=lambda side: (bool(names_in(side) & answers), bool(names_in(side))))


def _forms(
    tree: ast.Module, nodes: list[ast.expr], sites: dict[ast.expr, list[Site]], is_shown: bool
) -> list[str]:
    """The last form only compares with another value. It still finds a patched runner."""
    asserted = {node.test for node in ast.walk(tree) if isinstance(node, ast.Assert)}
    asserted |= {top.value for top in tree.body if isinstance(top, ast.Expr) and is_shown}
    if any(isinstance(node, ast.If) for node in ast.walk(tree)):
        asserted.clear()  # Its conditions would stay as they are, and lead round the assertion.
    last = {n: _filled(f"value == {SHIFT}", n) for n in nodes if n in asserted}
    plain = {node: new for node, new in last.items() if not sites[node]}
    changed = [site for node in nodes for site in sites[node]]
    edits = [plain | {site.node: _changed(site, form) for site in changed} for form in FORMS]
    return [*dict.fromkeys(_edited(tree, edit) for edit in (*edits, last) if edit)]


def _changed(site: Site, form: str) -> ast.expr:
    if site.role != "value":
        return ast.Constant(-FAR if site.role == "upper" else FAR)
    return _other_literal(site.node) or _filled(form, site.node)


def _other_literal(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Constant(value=int() | float() | complex() as number):
            return ast.Constant(number * 3 + SHIFT)
        case ast.Constant(value=str(text)):
            return ast.Constant(f"{text}q7z")
        case ast.UnaryOp(op=ast.USub(), operand=inner):
            return _other_literal(inner)
        case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts) | ast.Dict(_, parts):
            others = {id(part): other for part in parts if (other := _other_literal(part))}
            return deepcopy(node, others) if others else None
    return None


def _expected_variables(trees: list[ast.Module], sites: list[Site], answers: set[str]) -> set[str]:
    """Those that the test reads only to compare with. Code could read them out of its frame."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    said = {part for n in nodes if isinstance(n, ast.Assert) and n.msg for part in ast.walk(n.msg)}
    reads = [n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]
    compared = {site.node for site in sites if site.role == "value"}
    others = Counter(node.id for node in reads if node not in compared and node not in said)
    return {node.id for node in reads if node in compared and not others[node.id]} - answers


def _with_variables_changed(tree: ast.Module, names: set[str]) -> str:
    tree = deepcopy(tree)
    for node in [*ast.walk(tree)]:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]) if name in names:
                node.value = _changed(Site(node.value), FORMS[0])
            case ast.For(target=target):
                for name in sorted(names_in(target) & names):
                    node.body[:0] = ast.parse(f"{name} = {FORMS[0].replace('value', name)}").body
    return ast.unparse(tree)


def _filled(form: str, value: ast.expr) -> ast.expr:
    return ast.parse(form.replace("value", f"({ast.unparse(value)})"), mode="eval").body


def _edited(tree: ast.Module, edits: dict[ast.expr, ast.expr]) -> str:
    """`deepcopy` takes each new node for the copy that it has already made of the old."""
    return ast.unparse(deepcopy(tree, {id(old): new for old, new in edits.items()}))
