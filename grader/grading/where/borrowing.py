"""Edits that take a statement of the reference's, or part of one, into the student's names."""

import ast
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import product

from grader.grading.where import kinds
from grader.grading.where.slips import Guess, after, before, ends_function, known_at
from grader.grading.where.source import Source, Statement, name_of
from grader.grading.where.values import Values, size_of
from grader.source.names import names_in
from grader.source.tree import callee_of

WORD = re.compile(r"""("[^"]*"|'[^']*')|(?<![\w.])((?:self\.)?[A-Za-z_]\w*)(?![\w=])""")
VERSIONS = 6  # Of one statement, with its variables mapped in different ways.
MAX_VARIABLES = 7

Version = tuple[str, float]  # Text in the student's names, and what the guesses in it cost.


class Lender:
    """One function of the reference's, for the student's function of the same name."""

    def __init__(self, own: Values, right: Values, function: str) -> None:
        self.own, self.right, self.function = own, right, function
        self.source: Source = own.source
        self.statements = right.source.in_function(function)
        self.beside = self.source.in_function(function)
        self.right_names, self.own_names = _variables(self.statements), _variables(self.beside)
        self.helpers = right.source.function_names - self.source.function_names
        self._versions: dict[tuple[int, tuple[str, ...]], list[Version]] = {}

    @cached_property
    def matches(self) -> dict[str, list[Version]]:
        """For each variable of the reference's, the student's that may play its part."""
        right, own = (_parameters(side) for side in (self.statements, self.beside))
        found = {}
        for name in self.right_names:
            held = self.right.held(self.function, name)
            sizes = {size_of(digest) for digest in held}
            costs = {}
            for other in self.own_names:
                holds = self.own.held(self.function, other)
                likeness = SequenceMatcher(None, name.lower(), other.lower()).ratio()
                if (name, other) in zip(right, own, strict=False):
                    costs[other] = 0.0
                elif held & holds:
                    costs[other] = 0.6 - 0.5 * len(held & holds) / len(held) - 0.1 * likeness
                elif name == other:
                    costs[other] = 0.3
                elif name not in right:
                    alike = any(size_of(digest) in sizes for digest in holds)
                    costs[other] = 1.8 - 0.6 * likeness - 0.7 * alike
            found[name] = sorted(costs.items(), key=lambda pair: pair[1])
        return found

    def guesses(self, statement: Statement) -> Iterator[Guess]:
        node, span = statement.node, self.source.span
        for lent in self.statements:
            if self.right.source.is_given(lent):
                continue
            yield from self._in_calls(statement, lent)
            yield from self._selections(statement, lent)
            yield from self._inserted(statement, lent)
            old, new = _main_part(node), _main_part(lent.node)
            if old and new and _role(node) is _role(lent.node):
                kind = {ast.Return: kinds.RESULT, ast.If: kinds.CONDITION}.get(_role(node), "")
                cost = 1.2 + self._unlikeness(statement, lent)
                for text, more in self._versions_of(new, statement) if cost < 3.5 else ():
                    if isinstance(node, ast.Assign) and self.own.stops_short(statement, self.right):
                        unset = statement.writes - statement.reads  # It goes on from that value.
                        text = _renamed(text, dict.fromkeys(unset, self.source.operand(old)))
                    yield *span(old), text, kind, cost + more

    def _unlikeness(self, statement: Statement, lent: Statement) -> float:
        """How little it looks as if the two were meant to do the same."""
        pairs = [pair for name in lent.writes for pair in self.matches.get(name, ())]
        target = min((cost for name, cost in pairs if name in statement.writes), default=1.8)
        words = [_words(side) for side in (statement, lent)]
        shared = len(words[0] & words[1]) / (len(words[0] | words[1]) or 1)
        is_made = self.right.is_among(lent, self.own)  # The student's code gives this value.
        return (target if lent.writes else 0.7) + 1 - 1.5 * shared + 1.5 * is_made

    def _in_calls(self, statement: Statement, lent: Statement) -> Iterator[Guess]:
        """The same function with the reference's argument, or the reference's function."""
        source = self.source
        calls = [[p for p in side.parts if isinstance(p, ast.Call)] for side in (statement, lent)]
        for old, new in product(*calls):
            name, right = callee_of(old), callee_of(new)
            if name != right:
                alike = SequenceMatcher(None, name, right).ratio() > 0.6
                if (
                    name
                    and (alike or right not in self._own_words)
                    and right not in self.right_names
                ):
                    end = source.span(old.func)[1]
                    yield end - len(name), end, right, kinds.FUNCTION, 0.8 if alike else 3
                continue
            keywords = {keyword.arg: keyword.value for keyword in old.keywords}
            pairs = [*zip(old.args, new.args, strict=False)]
            for keyword in new.keywords:
                if keyword.arg in keywords:
                    pairs.append((keywords[keyword.arg], keyword.value))
                    continue
                end, comma = source.span(old)[1] - 1, ", " if old.args or old.keywords else ""
                kind = kinds.AXIS if keyword.arg in ("axis", "dim") else kinds.ARGUMENT
                for text, cost in self._versions_of(keyword.value, statement)[:2]:
                    yield end, end, f"{comma}{keyword.arg}={text}", kind, 1.3 + cost
            for argument, wanted in pairs:
                for text, cost in self._versions_of(wanted, statement)[:2]:
                    yield *source.span(argument), text, kinds.ARGUMENT, 1.5 + cost

    def _selections(self, statement: Statement, lent: Statement) -> Iterator[Guess]:
        """The reference takes only some of the rows, as in `x[y == 1]`."""
        tables = self.own.arrays - self.own.numbers
        for new in lent.terms if tables & statement.reads else ():
            if isinstance(new, ast.Subscript) and isinstance(new.slice, ast.Compare):
                versions = self._versions_of(new.slice, statement)[:2]
                for old, (text, cost) in product(statement.parts, versions):
                    if isinstance(old, ast.Call) or name_of(old, ast.Load) in tables:
                        end = self.source.span(old)[1]
                        yield end, end, f"[{text}]", kinds.INDEX, 2.1 + cost

    def _inserted(self, statement: Statement, lent: Statement) -> Iterator[Guess]:
        node, new = statement.node, lent.node
        is_step = isinstance(new, ast.Assign | ast.AugAssign | ast.Expr)
        is_last = ends_function(statement) or statement.block[-1] is node
        if isinstance(new, ast.Return):
            is_nested = lent.scope != self.statements[0].scope
            if is_nested or not ends_function(statement) or isinstance(node, ast.Return):
                return
        elif isinstance(new, ast.If):
            if len(new.body) > 1 or new.orelse or hasattr(new.body[0], "body"):
                return
        elif not is_step or self.right.is_among(lent, self.own):
            return
        elif isinstance(new, ast.Expr) and isinstance(new.value, ast.Call):
            # If the student makes this call as often, one more would only overwrite a wrong one.
            name = callee_of(new.value)
            if _times_called(name, self.beside) >= _times_called(name, self.statements):
                return
        is_absent = bool(_words(lent) - self._own_words)
        cost = 3.2 - 1.2 * is_absent - 0.5 * is_last + 0.8 * isinstance(new, ast.Assign)
        cost -= 0.8 * (ends_function(statement) and not lent.writes)
        # A new value for a variable would hide a slip in the line that gave it the old one.
        for text, more in self._versions_of(new, statement)[:3]:
            target = text.partition(" = ")[0] if isinstance(new, ast.Assign) else ""
            if not any(target in s.writes for s in self.beside if s.node.lineno <= node.lineno):
                place = before if isinstance(node, ast.Return) else after
                yield place(self.source, node, text, cost + more)

    @cached_property
    def _own_words(self) -> set[str]:
        return set().union(*map(_words, self.beside))

    def _versions_of(self, node: ast.expr | ast.stmt, at: Statement) -> list[Version]:
        end = at.node.end_lineno or 0
        known = (*known_at(at), *(name for name, line in at.scope if line <= end))
        key = id(node), tuple(sorted(set(known)))
        if key not in self._versions:
            self._versions[key] = self._mapped(node, set(known), depth=2)
        return self._versions[key]

    def _mapped(self, node: ast.expr | ast.stmt, known: set[str], depth: int) -> list[Version]:
        text, used, stored = _text_and_names(node)
        names, others = sorted(used & self.right_names), used - self.right_names
        if len(names) > MAX_VARIABLES or others & self.helpers:
            return []
        found: list[tuple[dict[str, str], float]] = [({}, 0)]
        for name in names:
            options = [
                (other, cost)
                for other, cost in self.matches[name]
                if other in known or name in stored or other.startswith("self.")
            ][:3]
            if name.startswith("self.") and name not in self.own_names:
                options.insert(0, (name, 0.1))
            if depth and name not in stored and not (options and options[0][1] < 0.3):
                options += self._written_out(name, node.lineno, known, depth - 1)
            found = [
                (chosen | {name: other}, so_far + cost)
                for chosen, so_far in found
                for other, cost in options
                if other not in chosen.values()
            ]
            found = sorted(found, key=lambda pair: pair[1])[:VERSIONS]
        return [(_renamed(text, chosen), cost) for chosen, cost in found]

    def _written_out(self, name: str, line: int, known: set[str], depth: int) -> list[Version]:
        """What the reference last gave a variable that the student has no match for."""
        makers = [s.node for s in self.statements if name in s.writes and s.node.lineno < line]
        if not makers or not isinstance(maker := makers[-1], ast.Assign):
            return []
        items = [name_of(item) for item in getattr(maker.targets[0], "elts", ())]
        index = f"[{items.index(name)}]" if name in items else ""
        versions = self._mapped(maker.value, known, depth)[:2]
        return [(f"({text}){index}", cost + 0.6) for text, cost in versions]


@lru_cache(maxsize=1024)
def _text_and_names(node: ast.expr | ast.stmt) -> tuple[str, set[str], set[str]]:
    """The names that it uses, but for a comprehension's own, and those that it sets."""
    parts = list(ast.walk(node))
    inner = (names_in(part.target) for part in parts if isinstance(part, ast.comprehension))
    used = set(map(name_of, parts)).difference(*inner)
    return ast.unparse(node), used, {name_of(part, ast.Store) for part in parts}


def _renamed(text: str, names: dict[str, str]) -> str:
    return WORD.sub(lambda match: names.get(match[2], match[0]), text)


def _variables(statements: list[Statement]) -> set[str]:
    names = {name for statement in statements for name, _ in statement.scope}
    used = {name for statement in statements for name in statement.reads | statement.writes}
    return names - {"self", "_"} | {name for name in used if name.startswith("self.")}


def _parameters(statements: list[Statement]) -> list[str]:
    return [name for statement in statements[:1] for name, line in statement.scope if not line]


def _role(node: ast.stmt) -> type:
    return {ast.While: ast.If, ast.AugAssign: ast.Assign}.get(type(node), type(node))


def _main_part(node: ast.stmt) -> ast.expr | None:
    parts = (getattr(node, name, None) for name in ("value", "test", "iter"))
    return next(filter(None, parts), None)


def _times_called(name: str, statements: list[Statement]) -> int:
    parts = (part for statement in statements for part in statement.parts)
    return sum(isinstance(part, ast.Call) and callee_of(part) == name for part in parts)


@lru_cache(maxsize=1024)
def _words(statement: Statement) -> set[str]:
    """What it calls and which operators it uses."""
    calls = {callee_of(part) for part in statement.parts if isinstance(part, ast.Call)}
    signs = {type(part.op).__name__ for part in statement.parts if isinstance(part, ast.BinOp)}
    return {"MatMult" if word in ("dot", "matmul") else word for word in calls | signs}
