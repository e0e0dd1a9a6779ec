"""Which statements of a notebook give others their values, as far as names show."""

import builtins
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from grader.source.statements import Statement, statements

SET_ANY_NAME = {"exec", "globals", "vars"}


class Flow:
    """A statement is known by its index."""

    def __init__(self, script: str) -> None:
        self.statements = statements(script)
        self.cells: dict[int, list[int]] = defaultdict(list)
        self.binders: dict[str, list[int]] = defaultdict(list)  # "*" stands for any name.
        self.changers: dict[str, list[int]] = defaultdict(list)
        self.reads: list[set[str]] = []  # With what the functions that it calls read.
        for index, each in enumerate(self.statements):
            self.cells[each.cell].append(index)
            reads, changes = self._through_calls(each)
            self.reads.append(reads)
            for name in changes:  # To call a module's function is not to change the module.
                if not (each.acts and any(last.imports for last in self._last(name))):
                    self.changers[name].append(index)
            for name in each.names.binds:
                self.binders[name].append(index)
            sets_any = each.acts and reads & SET_ANY_NAME and not each.is_broken
            if sets_any or each.imports == "__future__":
                self.binders["*"].append(index)

    def _last(self, name: str) -> list[Statement]:
        return [self.statements[index] for index in self.binders[name][-1:]]

    def _through_calls(self, each: Statement) -> tuple[set[str], set[str]]:
        reads, changes = set(each.names.reads), set(each.names.changes)
        waiting = list(reads) if each.acts else []
        functions = [last for name in waiting for last in self._last(name) if last.defines]
        if any(one.signature and one.signature.changes_arguments for one in functions):
            changes |= reads.difference(*(one.defines for one in functions))
        while waiting:
            for called in self._last(waiting.pop()):
                if called.defines:
                    changes |= called.names.changes_later
                    waiting += called.names.uses - reads
                    reads |= called.names.uses
        return reads, changes

    def sources(self, name: str, before: int | None = None) -> list[int]:
        """What gives the name its value above a statement, or else at any time."""
        found = sorted({*self.binders[name], *self.changers[name]})
        if before is None:
            return found
        above = found[: bisect_left(found, before)]
        fresh = [at for at, index in enumerate(above) if name in self.statements[index].assigns]
        return above[fresh[-1] :] if fresh else above

    def needed(
        self,
        roots: Iterable[int],
        choose: Callable[[str, list[int]], Iterable[int]] = lambda name, found: found,
    ) -> set[int]:
        """`roots`, and all that they use. `choose` may put others in a name's sources' place."""
        kept, followed, waiting = set[int](), set[str](), list(roots)
        while waiting:
            if (index := waiting.pop()) not in kept:
                kept.add(index)
                names = self.statements[index].names
                for name in names.reads:
                    waiting += choose(name, self.sources(name, index))
                for name in names.reads_later - followed:
                    waiting += choose(name, self.sources(name))
                followed |= names.reads_later
        return kept

    def out_of_order(self) -> Iterator[tuple[str, Statement, Statement]]:
        """Each name that is used before it is set, with the statements that use it and set it."""
        told = set(dir(builtins))
        for index, each in enumerate(self.statements):
            if index in self.binders["*"]:
                return
            for name in sorted(self.reads[index] - told):
                first = min(self.binders[name], default=index)
                is_global = any(i <= index for i in self.changers[name]) and not each.names.changes
                if first > index and not is_global:
                    told.add(name)
                    yield name, each, self.statements[first]


@lru_cache(maxsize=16)
def flow_of(script: str) -> Flow:
    return Flow(script)
