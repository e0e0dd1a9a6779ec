"""The values that one file's statements gave, as digests, to set beside the other side's."""

import ast
from collections import defaultdict
from functools import cached_property

from grader.grading.where.source import Source, Statement
from grader.sandbox.messages import Trace


class Values:
    def __init__(self, source: Source, traces: list[Trace]) -> None:
        self.source = source
        self.all: set[str] = set()
        self.made: dict[Statement, list[str]] = defaultdict(list)
        self._held: dict[tuple[str, str], set[str]] = defaultdict(set)
        self.parts: set[str] = set()  # What the parts of its formulas gave.
        self.passed: set[str] = set()  # To the calls that are statements, as when saving.
        self.results = {one for trace in traces for _, gave in trace.calls for one in gave}
        at = {line: statement for statement in source.statements for line in statement.lines}
        for (file, line), values in (visit for trace in traces for visit in trace.probed):
            if file == source.file and (statement := at.get(line)):
                gave = [value[1] if value else [] for value in values]
                self.parts.update(*gave)
                if isinstance(statement.node, ast.Expr):
                    self.passed.update(*gave[: len(statement.formulas)])
        for (file, line), name, digest in (entry for trace in traces for entry in trace.values):
            self.all.add(digest)
            if file == source.file and digest:
                statement = at.get(line)
                self._held[statement.function if statement else "", name].add(digest)
                if statement and is_telling(digest):
                    self.made[statement].append(digest)

    def held(self, function: str, name: str) -> set[str]:
        """What a variable held. A parameter's first value belongs to no statement."""
        return self._held.get((function, name)) or self._held.get(("", name), set())

    @cached_property
    def numbers(self) -> set[str]:
        """The variables that held a single number."""
        return {name for (_, name), held in self._held.items() if any(d[:2] == "1:" for d in held)}

    @cached_property
    def arrays(self) -> set[str]:
        """The variables that held numerical data, as opposed to counts and short lists."""
        return {name for (_, name), held in self._held.items() if any(map(is_telling, held))}

    def share_among(self, statement: Statement, other: "Values") -> float:
        """Of its values. One that is a result here, and only a step there, has stopped short."""
        made = self.made.get(statement, ())
        found = [d in (other.results if d in self.results else other.all) for d in made]
        return sum(found) / (len(made) or 1)

    def stops_short(self, statement: Statement, other: "Values") -> bool:
        steps = {digest for made in other.made.values() for digest in made} - other.results
        return not steps.isdisjoint(self.made.get(statement, ()))

    def is_among(self, statement: Statement, other: "Values") -> bool:
        return self.share_among(statement, other) == 1


def size_of(digest: str) -> str:
    return digest.partition(":")[0]


def is_telling(digest: str) -> bool:
    """Two programs come upon the same few whole numbers by chance, but seldom on more."""
    return digest.endswith("~")
