"""Puts the edits of one file in order, so that the likeliest are tried first."""

import ast
import math
import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from grader.grading.where.borrowing import WORD, Lender
from grader.grading.where.kinds import EXTRA, MISSING, TERM
from grader.grading.where.slips import guesses
from grader.grading.where.source import Edit, Source, Statement
from grader.grading.where.values import Values, is_telling, size_of

TOKEN = re.compile(r"[\w]+|\*\*|[<>=!+*/-]=|\S")
DRAWS = re.compile(r"(plt|ax\w*|fig)\.|[\w.]*plot\w*\(")
MAX_TEXT = 2000  # Of a statement that is worth editing.

Visit = list[tuple[int, list[str]] | None]  # What each probe of a line gave.


class Ranking:
    def __init__(self, own: Values, right: Values) -> None:
        self.own, self.right, self.source = own, right, own.source
        self.arrays = own.arrays
        self.lenders: dict[str, Lender] = {}
        self.pairs: dict[str, set[tuple[str, str]]] = {}
        self.edits: dict[Statement, dict[Edit, float]] = {}

    def trust(self, statement: Statement) -> float:
        """A cost for editing it: high if its values, or those made from it, are the reference's."""
        own, right = self.own, self.right
        users = [
            other
            for other in self.source.in_function(statement.function)
            if other.reads & statement.writes and other.node.lineno > statement.node.lineno
        ]
        feeds_right = bool(users) and all(own.is_among(user, right) for user in users)
        is_output = self._is_output(statement) and bool(self.arrays)
        return max(
            2 * own.share_among(statement, right) ** 2,
            1.5 * feeds_right,
            is_output,
            0.5 * self._is_late(statement),
        )

    def _is_late(self, statement: Statement) -> bool:
        """Whether the values had left the reference's before it."""
        own, beside = self.own, self.source.in_function(statement.function)
        return any(
            other.writes & statement.reads
            and other in own.made
            and not own.is_among(other, self.right)
            for other in beside[: beside.index(statement)]
        )

    def _needed(self, statement: Statement) -> set[str]:
        """The variables that it must go on reading.

        An edit that left the work behind one of them unused would only hide a slip in that work.
        """
        beside, needed = self.source.in_function(statement.function), set()
        line, since = statement.node.lineno, (statement.loop or statement).node.lineno
        for name in statement.reads - {name for name, bound in statement.scope if not bound}:
            makers = [s for s in beside if name in s.writes and s is not statement]
            earlier = [s for s in makers if s.node.lineno < line]
            if not earlier or self.own.is_among(earlier[-1], self.right):
                continue
            is_work = len(earlier) > 1 or any(
                isinstance(part, ast.BinOp | ast.Call | ast.List) and earlier[-1].writes == {name}
                for part in earlier[-1].parts
            )
            anew = [s.node.lineno for s in makers if s.node.lineno > line and not statement.loop]
            readers = [
                s
                for s in beside
                if name in s.reads - s.writes and not self._is_output(s) and not _only_packs(s)
            ]
            is_read = any(
                (earlier[-1].node.lineno if s.writes else since)
                <= s.node.lineno
                <= min(anew, default=math.inf)
                for s in readers
                if s is not statement
            )
            if is_work and not is_read:
                needed.add(name)
        return needed

    def _is_output(self, statement: Statement) -> bool:
        text = self.source.text(statement.node)
        return text.startswith("print(") or draws(self.source, statement)

    def edits_of(self, statement: Statement) -> dict[Edit, float]:
        """With their costs."""
        if statement not in self.edits:
            self.edits[statement] = self._make(statement)
        return self.edits[statement]

    def probes(self, statement: Statement, most: int) -> dict[str, list[Edit]]:
        """Its formulas, first as they are and then as the likeliest edits would make them."""
        source, found = self.source, dict[str, list[Edit]]()
        edits = self.edits_of(statement)
        if self.arrays & (statement.reads | statement.writes) and not draws(source, statement):
            spans = [source.span(formula) for formula in statement.formulas]
            form = self._with_next(statement)
            found = {form(source.source[slice(*span)].decode()): [] for span in spans}
            for edit in sorted(edits, key=edits.__getitem__):
                for start, end in [s for s in spans if s[0] <= edit.start <= edit.end <= s[1]][:1]:
                    head, tail = source.source[start : edit.start], source.source[edit.end : end]
                    if edit.kind != MISSING and len(found) < most:
                        text = form(head.decode() + edit.text + tail.decode())
                        found.setdefault(text, []).append(edit)
        return found

    def _with_next(self, statement: Statement) -> Callable[[str], str]:
        """The reference may have no such variable, so a probe also gives what comes of it next."""
        beside = self.source.in_function(statement.function)
        match statement.node, beside[beside.index(statement) + 1 :]:
            case ast.Assign(targets=[ast.Name(id=name)]), [following, *_] if (
                name in following.reads
                and following.block is statement.block
                and isinstance(following.node, ast.Assign | ast.Return)
                and len(statement.formulas) == len(following.formulas) == 1
            ):
                use = self.source.text(following.formulas[0])
                return lambda text: f"(lambda {name}: ({name}, ({use})))(({text}))"
        return str

    def learn(
        self, statement: Statement, probes: dict[str, list[Edit]], visits: list[Visit]
    ) -> None:
        """An edit is likely if it gives a value that only the reference had. It is unlikely if it
        raises, or gives what the line gave before or a likelier edit gives."""
        costs, seen = self.edits_of(statement), set()
        is_call, right = isinstance(statement.node, ast.Expr), self.right
        whole = (right.passed if is_call else right.passed | right.all) - self.own.all
        wanted = whole | (set() if is_call else right.parts - self.own.all)
        sizes: set[str] = set()  # Of what the line gives now.
        if self.own.is_among(statement, right):
            wanted = set()
        if is_call and visits:  # Does the reference pass these values to anything?
            arguments = visits[0][: len(statement.formulas)]
            given = [value[1][0] for value in arguments if value and value[1]]
            if telling := set(filter(is_telling, given)):
                for edit in costs:
                    if telling <= right.passed:
                        costs[edit] += 2 * (edit.kind != MISSING)
                    elif edit.kind == EXTRA and telling & (right.passed | right.all):
                        costs[edit] -= 1.8
        for edits, *values in zip(probes.values(), *visits, strict=False) if visits else ():
            digests = {digest for value in values if value for digest in value[1]}
            hashes = tuple(value and value[0] for value in values)
            scale, change = 1.0, 0.0
            if None in values:
                change = 3
            elif hashes in seen and all(hashes):
                change = 2
            elif matches := set(filter(is_telling, digests & wanted)):
                scale, change = 0.3, -1.5 if matches & whole else -0.4
                if sizes.isdisjoint(map(size_of, matches)):  # It may be meant for another line.
                    scale, change = 0.8, 0
            sizes.update(() if edits else map(size_of, digests))
            seen.add(hashes)
            wanted -= set() if edits else digests
            for edit in edits:
                costs[edit] = scale * costs[edit] + change

    def _make(self, statement: Statement) -> dict[Edit, float]:
        source, function = self.source, statement.function
        first, last = (source.starts[line] for line in (statement.lines[0], statement.lines.stop))
        if last - first > MAX_TEXT:
            return {}
        if function not in self.lenders:
            self.lenders[function] = lender = Lender(self.own, self.right, function)
            lent = lender.statements or self.right.source.statements
            lines = [self.right.source.lines[n - 1] for s in lent for n in s.lines]
            self.pairs[function] = _pairs(" ; ".join(lines), lender.right_names)
        lender, right_pairs = self.lenders[function], self.pairs[function]
        old = source.source[first:last]
        old_pairs, trust = _pairs(old.decode(), lender.own_names), self.trust(statement)
        needed = self._needed(statement)
        is_late = bool(statement.writes) and self._is_late(statement)
        found: dict[bytes, tuple[float, Edit]] = {}
        every = *guesses(self.own, statement), *lender.guesses(statement)
        for start, end, text, kind, cost in every:
            new = source.source[first:start] + text.encode() + source.source[end:last]
            line = source.line_at(start)
            if kind == MISSING:
                line = max(statement.node.lineno, _last_line(statement.node, line))
            elif is_late and kind == TERM and len(text) > end - start:
                continue  # A further factor could make up for the earlier slip.
            elif needed and not needed <= {match[2] for match in WORD.finditer(new.decode())}:
                continue
            else:
                # An edit is likelier if it makes the statement read more like the reference.
                pairs = _pairs(new.decode(), lender.own_names)
                gain = len(pairs & right_pairs) - len(old_pairs & right_pairs)
                gain += len(old_pairs - right_pairs) - len(pairs - right_pairs)
                cost += trust - 0.15 * max(-3, min(3, gain))
            key = b"".join(new.split()) + (b"" if "\n" not in text and start >= first + 1 else new)
            if key != b"".join(old.split()) and (key not in found or cost < found[key][0]):
                found[key] = cost, Edit(source.file, start, end, text, line, kind)
        return {edit: cost for cost, edit in found.values()}


def draws(source: Source, statement: Statement) -> bool:
    return isinstance(statement.node, ast.Expr) and bool(DRAWS.match(source.text(statement.node)))


def without_drawing(source: Source) -> Iterator[Edit]:
    """Edits that take out all drawing, and move no line."""
    for node in (statement.node for statement in source.statements if draws(source, statement)):
        blank = "pass" + "\n" * source.text(node).count("\n")
        yield Edit(source.file, *source.span(node), blank, node.lineno, "")


def _only_packs(statement: Statement) -> bool:
    """As in `cache = (x, mask)`."""
    value = getattr(statement.node, "value", None)
    return isinstance(statement.node, ast.Assign) and isinstance(value, ast.Tuple | ast.Dict)


def _last_line(node: ast.stmt, line: int) -> int:
    """A step that is missing after a whole block is shown at the last statement in it."""
    return max(n.lineno for n in ast.walk(node) if isinstance(n, ast.stmt) and n.lineno <= line)


def _pairs(text: str, variables: set[str]) -> set[tuple[str, str]]:
    return set(pairwise("_" if token in variables else token for token in TOKEN.findall(text)))
