"""Edits that undo common slips and need no reference. Each has a cost: the likelier, the lower."""

import ast
import builtins
from collections.abc import Iterator
from difflib import get_close_matches

from grader.grading.where import kinds
from grader.grading.where.source import Source, Statement, is_comment, name_of
from grader.grading.where.values import Values
from grader.source.tree import DEFINITIONS

COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
COMPARISONS |= {ast.Eq: "==", ast.NotEq: "!="}
ALIKE = "append:extend remove:pop rand:randn log:log2:log10 dot:outer:multiply"
ALIKE += " floor:ceil:round max:sum"
MUTATION_COSTS = {kinds.SIGN: 1.0, kinds.COMPARISON: 1.0, kinds.VARIABLE: 1.6, kinds.EXTRA: 1.8}

Guess = tuple[int, int, str, str, float]  # A change, and its cost.
StandIn = tuple[str, str, float]  # A text for a whole expression, its kind, and its cost.


def guesses(values: Values, statement: Statement) -> Iterator[Guess]:
    source, arrays = values.source, values.arrays
    numeric = bool(arrays & (statement.reads | statement.writes))
    nodes: list[ast.stmt | ast.expr] = [statement.node, *statement.parts]
    for node in nodes:
        for start, end, text, kind in source.edits(node, statement.scope):
            is_axis = source.source[:start].endswith(b"axis=")
            yield start, end, text, kinds.AXIS if is_axis else kind, MUTATION_COSTS.get(kind, 1.5)
    yield from _of_variables(source, statement)
    yield from _of_statement(source, statement)
    yield from _of_layout(source, statement)
    for part in statement.parts:
        special = _in_formulas(source, part, arrays) if numeric else _in_lists(source, part)
        for stand_in in *_stand_ins(source, part), *special:
            yield *source.span(part), *stand_in
    if numeric:
        yield from _of_formula(source, statement, arrays, values.numbers)
    else:
        yield from _of_control(source, statement)


def known_at(statement: Statement) -> list[str]:
    """The local variables that may have a value there, the latest first."""
    last = statement.lines[-1]
    bound = sorted((pair for pair in statement.scope if pair[1] <= last), key=lambda p: -p[1])
    return [name for name in dict.fromkeys(name for name, _ in bound) if name not in ("self", "_")]


def after(source: Source, node: ast.stmt, text: str, cost: float) -> Guess:
    end = source.starts[(node.end_lineno or 0) + 1] - 1
    return end, end, f"\n{text}".replace("\n", f"\n{source.indent(node)}"), kinds.MISSING, cost


def before(source: Source, node: ast.stmt, text: str, cost: float) -> Guess:
    start = source.span(node)[0]
    return start, start, f"{text}\n".replace("\n", f"\n{source.indent(node)}"), kinds.MISSING, cost


def ends_function(statement: Statement) -> bool:
    code = [node for node in statement.block if not is_comment(node)]
    parent = statement.parent
    return bool(parent and isinstance(parent.node, ast.FunctionDef) and code[-1] is statement.node)


def _of_variables(source: Source, statement: Statement) -> Iterator[Guess]:
    names, local = known_at(statement), {name for name, _ in statement.scope}
    beside = source.in_function(statement.function)
    unused = set(names).difference(*(other.reads for other in beside))
    for part in statement.parts:
        if isinstance(part, ast.Name) and part.id != "self":
            undefined = part.id not in local and not hasattr(builtins, part.id)
            if undefined and source.source.count(part.id.encode()) < 3:
                defined = [node.name for node in source.tree.body if isinstance(node, DEFINITIONS)]
                for rank, name in enumerate(get_close_matches(part.id, names + defined, 5, 0)):
                    yield *source.span(part), name, kinds.VARIABLE, 0.5 + 0.3 * rank
            elif part.id in local:
                stored = isinstance(part.ctx, ast.Store)
                for rank, name in enumerate(get_close_matches(part.id, names, 8, 0)):
                    cost = 1.9 + 0.15 * rank + stored - 0.8 * (name in unused)
                    cost -= 2 * (part.id in unused)
                    yield *source.span(part), name, kinds.VARIABLE, cost
        elif isinstance(part, ast.Constant) and type(part.value) in (int, float):
            for name in names[:10]:
                is_ignored = name in unused and (name, 0) in statement.scope
                yield *source.span(part), name, kinds.CONSTANT, 1.2 if is_ignored else 3.4


def _stand_ins(source: Source, node: ast.expr) -> Iterator[StandIn]:
    text, operand = source.text, source.operand
    match node:
        case ast.Compare(left=left, ops=[old], comparators=[right]):
            if isinstance(old, ast.Is | ast.IsNot) or type(old) in COMPARISONS:
                for new in COMPARISONS.values():
                    yield f"{operand(left)} {new} {operand(right)}", kinds.COMPARISON, 1.7
            if isinstance(right, ast.List | ast.Tuple) and not right.elts:
                sign = "==" if isinstance(old, ast.Eq | ast.Is) else "!="
                yield f"len({text(left)}) {sign} 0", kinds.COMPARISON, 0.8
        case ast.BoolOp(values=values):
            yield from ((operand(value), kinds.CONDITION, 1.9) for value in values)
            first, second = values[:2]  # As in `x == 1 or 2`.
            if isinstance(first, ast.Compare) and not isinstance(second, ast.Compare):
                subject = source.source[
                    source.span(first)[0] : source.span(first.comparators[0])[0]
                ]
                joined = " or " if isinstance(node.op, ast.Or) else " and "
                yield text(first) + joined + subject.decode() + text(second), "", 0.8
        case ast.BinOp(left=left, op=op, right=right):
            sign = ast.unparse(ast.BinOp(ast.Name(""), op, ast.Name("")))
            turned = kinds.SIGN if isinstance(op, ast.Sub) else "the order of two values"
            cost = 2.6 if isinstance(op, ast.Add | ast.Mult) else 1.5
            yield f"({operand(right)}{sign}{operand(left)})", turned, cost
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=arguments):
            called, rest = text(node.func), text(node).removeprefix(text(node.func))
            for group in (group.split(":") for group in ALIKE.split()):
                for other in group if name in group else ():
                    yield called.removesuffix(name) + other + rest, kinds.FUNCTION, 1.7
            if len(arguments) == 2 and not node.keywords:
                yield f"{called}({text(arguments[1])}, {text(arguments[0])})", kinds.ARGUMENT, 2.2
        case ast.Subscript(value=value, ctx=ast.Load()):
            yield text(value), kinds.INDEX, 2.2
        case ast.Slice(lower=lower, upper=ast.UnaryOp(op=ast.USub(), operand=size), step=None):
            yield f"{text(lower) if lower else ''}:-{operand(size)} or None", kinds.INDEX, 1.5


def _in_formulas(source: Source, node: ast.expr, arrays: set[str]) -> Iterator[StandIn]:
    operand = source.operand
    if isinstance(node, ast.Call) or name_of(node, ast.Load) in arrays:
        yield f"({operand(node)} ** 2)", "a power", 2.2 if isinstance(node, ast.Call) else 3
        yield f"{operand(node)}.T", kinds.TRANSPOSE, 2.8
        yield f"abs({source.text(node)})", kinds.SIGN, 3.2
    match node:
        case ast.Call(func=ast.Attribute(attr="sum" | "mean" | "max" | "min" | "var" | "std")):
            for extra in "axis=0", "axis=1", "keepdims=True":
                comma = ", " if node.args or node.keywords else ""
                yield f"{source.text(node)[:-1]}{comma}{extra})", kinds.AXIS, 2.2
        case ast.Compare(left=left, ops=[ast.Gt() | ast.GtE() as op], comparators=[ast.Constant()]):
            for cut in "0", "0.5":
                sign = COMPARISONS[type(op)]
                yield f"{operand(left)} {sign} {cut}", kinds.CONSTANT, 1.3
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            yield f"({operand(left)} @ {operand(right)})", kinds.OPERATOR, 2.4
    if isinstance(node, ast.BinOp | ast.Compare):
        yield from ((text, kinds.BRACKETS, 1.5) for text in _regrouped(source, node))


def _regrouped(source: Source, node: ast.BinOp | ast.Compare) -> Iterator[str]:
    """`a + b * c` as `(a + b) * c`, and the other way round."""

    def sides(part: ast.expr) -> tuple[ast.expr, str, ast.expr] | None:
        if not isinstance(part, ast.BinOp | ast.Compare):
            return None
        right = part.right if isinstance(part, ast.BinOp) else part.comparators[-1]
        return part.left, source.between(part.left, right).strip("() \n\\"), right

    if outer := sides(node):
        left, sign, right = outer
        if inner := sides(right):
            a, b, c = map(source.operand, (left, inner[0], inner[2]))
            yield f"(({a} {sign} {b}) {inner[1]} {c})"
        if inner := sides(left):
            a, b, c = map(source.operand, (inner[0], inner[2], right))
            yield f"({a} {inner[1]} ({b} {sign} {c}))"


def _of_formula(
    source: Source, statement: Statement, arrays: set[str], numbers: set[str]
) -> Iterator[Guess]:
    """A sign or a factor that the whole value lacks."""
    node = statement.node
    whole = getattr(node, "value", None)
    if isinstance(node, ast.Expr):
        whole = next((a for a in getattr(whole, "args", ()) if name_of(a) in arrays), None)
    for part in [whole, whole.left] if isinstance(whole, ast.Compare) else [whole] if whole else []:
        span, value = source.span(part), source.operand(part)
        yield *span, f"-{value}", kinds.SIGN, 1.9
        for factor in "2", *known_at(statement)[:16]:
            cost = 2.4 if factor == "2" or factor in numbers else 3.4
            yield *span, f"{value} / {factor}", kinds.TERM, cost
            yield *span, f"{value} * {factor}", kinds.TERM, cost + 0.2


def _in_lists(source: Source, node: ast.expr) -> Iterator[StandIn]:
    text = source.text

    def off_by_one(part: ast.expr | None, cost: float) -> Iterator[StandIn]:
        if part and not isinstance(part, ast.Constant | ast.Slice):
            start, end = source.span(node)
            head = source.source[start : source.span(part)[1]].decode()
            tail = source.source[source.span(part)[1] : end].decode()
            yield from ((f"{head} {sign} 1{tail}", kinds.INDEX, cost) for sign in "+-")

    match node:
        case ast.Call(func=ast.Name(id="range"), args=arguments):
            for argument in arguments:
                yield from off_by_one(argument, 1.6)
        case ast.Call(func=ast.Attribute(attr="sort") | ast.Name(id="sorted")):
            comma = ", " if node.args or node.keywords else ""
            yield f"{text(node)[:-1]}{comma}reverse=True)", kinds.ARGUMENT, 1.5
        case ast.Subscript(slice=index):
            yield from off_by_one(index, 2.3)
        case ast.Slice(lower=lower, upper=upper):
            yield from (*off_by_one(lower, 1.9), *off_by_one(upper, 1.9))
        case ast.Compare(left=left, comparators=[right]):
            yield from off_by_one(right, 2.6)
            for item in "[0]", "[1]":
                both = source.operand(left) + item, source.operand(right) + item
                between = source.between(left, right)
                yield both[0] + between + both[1], kinds.INDEX, 2.6
                yield both[0] + between + text(right), kinds.INDEX, 2.6
                yield text(left) + between + both[1], kinds.INDEX, 2.6
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            yield f"{text(left)} + [{text(right)}]", kinds.BRACKETS, 2
        case ast.Tuple(elts=items, ctx=ast.Load()) if len(items) < 2:
            yield f"[{', '.join(map(text, items))}]", kinds.BRACKETS, 1.6
        case ast.List(elts=[item], ctx=ast.Load()):
            yield source.operand(item), kinds.BRACKETS, 2


def _of_statement(source: Source, statement: Statement) -> Iterator[Guess]:
    node, text = statement.node, source.text
    span = source.span(node)
    match node:
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=[value])):
            if statement.block[-1] is node:
                yield *span, f"return {text(value)}", kinds.RESULT, 1
        case ast.Expr(value=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])):
            yield *span, f"{text(left)} = {text(right)}", kinds.OPERATOR, 0.5
        case ast.Expr(value=ast.BinOp(left=left) as value):
            yield *span, f"{text(left)} = {text(value)}", "an assignment", 0.5
        case ast.Expr(value=value) if statement.block[-1] is node:
            yield *span, f"return {text(value)}", kinds.RESULT, 1.8
        case ast.Assign(targets=[target], value=value):
            yield *span, f"{text(target)} += {text(value)}", kinds.OPERATOR, 2
            if isinstance(value, ast.Name):
                yield *source.span(value), f"{value.id}.copy()", kinds.COPY, 1.7
                yield *span, f"{value.id} = {text(target)}", "an assignment", 2.2
    match node:
        case (
            ast.Assign(value=ast.Call(func=ast.Attribute(attr=method)) as value)
            | ast.AugAssign(value=ast.Call(func=ast.Attribute(attr=method)) as value)
        ) if method in ("append", "extend", "remove", "sort", "reverse", "insert"):
            yield *span, text(value), "an assignment", 0.5  # These return None.
        case ast.Assign(value=ast.Attribute() as value) | ast.Expr(value=ast.Attribute() as value):
            yield *source.span(value), f"{text(value)}()", kinds.BRACKETS, 1.5
        case ast.If(test=test) | ast.While(test=test):
            yield *source.span(test), f"not {source.operand(test)}", kinds.CONDITION, 2.2
            if isinstance(node, ast.If) and not node.orelse:
                yield *span, "pass", kinds.EXTRA, 2.4
        case ast.Break() | ast.Continue():
            yield *span, "continue" if isinstance(node, ast.Break) else "break", "", 1.5


def _of_control(source: Source, statement: Statement) -> Iterator[Guess]:
    """What code that works on lists and counts returns, and when it does."""
    node, names = statement.node, known_at(statement)[:6]
    parameters = [name for name in names if (name, 0) in statement.scope]
    results = [*names, *(f"len({name})" for name in parameters), "True", "False", "0", "[]"]
    match node:
        case ast.Return(value=value):
            for result in results:
                yield *source.span(node), f"return {result}", kinds.RESULT, 2.1
            if value:
                for suffix, cost in (" + 1", 1.9), (" - 1", 1.9), ("[::-1]", 2.1):
                    yield *source.span(value), source.operand(value) + suffix, kinds.RESULT, cost
                yield *source.span(value), f"list({source.text(value)})", kinds.RESULT, 2.1
        case ast.For(iter=ast.Name(id=name) as over):
            yield *source.span(over), f"{name}[:]", kinds.COPY, 1.8
            yield *source.span(over), f"{name}[::-1]", "the order of a loop", 2.6
            yield *source.span(over), f"range(len({name}))", kinds.INDEX, 2.2
        case ast.For(iter=ast.Call(func=ast.Name(id="len")) as over):
            yield *source.span(over), f"range({source.text(over)})", kinds.INDEX, 0.5
        case ast.AugAssign(op=ast.Add(), value=value):
            yield *source.span(value), f"[{source.text(value)}]", kinds.BRACKETS, 2
    parent = statement.parent
    if not isinstance(node, ast.Return) and ends_function(statement):
        every = dict.fromkeys(name for name, _ in reversed(statement.scope))
        for result in dict.fromkeys([*every, *results]):
            yield after(source, node, f"return {result}", 1.4)
    if parent and isinstance(parent.node, ast.If) and statement.block[-1] is node:
        yield after(source, node, "break", 2.4)
    if parent and statement is source.in_function(statement.function)[0]:
        for name in parameters:
            for result in "0", "[]", "False":
                yield before(source, node, f"if not {name}: return {result}", 2.3)
        for other in source.in_function(statement.function):
            if isinstance(other.node, ast.AugAssign) and (name := name_of(other.node.target)):
                yield from (before(source, node, f"{name} = {v}", 2.5) for v in ("0", "[]"))


def _of_layout(source: Source, statement: Statement) -> Iterator[Guess]:
    """A statement that lies one block too far in, or too far out."""
    node, parent = statement.node, statement.parent

    def moved(first: int, last: int, old: str, new: str, cost: float) -> Guess:
        lines = [new + line.removeprefix(old) for line in source.lines[first - 1 : last]]
        start, end = source.starts[first], source.starts[last + 1] - 1
        return start, end, "\n".join(lines), kinds.INDENTATION, cost

    own, end, index = source.indent(node), node.end_lineno or 0, statement.block.index(node)
    if index and (inner := getattr(statement.block[index - 1], "body", None)):
        yield moved(node.lineno, end, own, source.indent(inner[-1]), 2.3)
    if not parent or isinstance(parent.node, DEFINITIONS):
        return
    if index:
        last = statement.block[-1].end_lineno or 0
        yield moved(node.lineno, last, own, source.indent(parent.node), 1.4 if last == end else 1.9)
    loop = statement.loop
    if loop and isinstance(node, ast.Return) and loop.node.end_lineno == end:
        text = f"pass\n{source.indent(loop.node)}{source.text(node)}"
        yield *source.span(node), text, "a return inside a loop", 1.2
