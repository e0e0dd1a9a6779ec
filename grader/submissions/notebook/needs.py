"""Which statements of a notebook an answer needs.

This only saves time, and keeps experiments away. If it misses one, a later reading runs them all.
"""

import builtins
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache

from grader.model.course import Problem
from grader.submissions.attempted import is_attempted
from grader.submissions.notebook.statements import RANDOM, Statement, statements

MARKER = re.compile(r"#.*(CODE HERE|SOLUTION|YOUR CODE)")


class Needs:
    """A statement is known by its index."""

    def __init__(self, found: Sequence[Statement]) -> None:
        self.found = found
        self.cells: dict[int, list[int]] = defaultdict(list)
        self.spoilt = {each.cell for each in found if each.broken}
        self.marked = {each.cell for each in found if MARKER.search(each.text)}
        self.binders: dict[str, list[int]] = defaultdict(list)
        self.changers: dict[str, list[int]] = defaultdict(list)
        self.users: dict[str, list[int]] = defaultdict(list)  # Any of them might change it.
        self.reads: list[set[str]] = []  # With what the functions that it calls read.
        for index, each in enumerate(found):
            self.cells[each.cell].append(index)
            reads, changes = self._through_calls(each)
            self.reads.append(reads)
            for name in each.binds:
                self.binders[name].append(index)
            for name in reads | changes:
                last = found[self.binders[name][-1]] if self.binders[name] else Statement("")
                is_data = not (last.imports or last.parameters is not None or _is_constant(last))
                if name in changes and (not last.imports or "=" in each.text.partition("(")[0]):
                    self.changers[name].append(index)
                elif is_data and last.text and name not in last.defines and not each.inert:
                    self.users[name].append(index)

    def _through_calls(self, each: Statement) -> tuple[set[str], set[str]]:
        reads, changes = set(each.reads), {*each.changes, *each.extends}
        waiting = [] if each.inert else list(reads)
        while waiting:
            for index in self.binders[waiting.pop()][-1:]:
                called = self.found[index]
                changes |= called.changes_later
                waiting += (new := (called.reads | called.reads_later) - reads)
                reads |= new
        return reads, changes

    def answer(self, name: str, stub: Statement | None, among: Iterable[int]) -> int:
        """The last definition, but never a blank, broken or stray one over a real one."""

        def rank(index: int) -> tuple[object, ...]:
            each = self.found[index]
            fits = each.fits(stub)
            is_function = stub is not None and name in stub.defines
            is_plain = name in (each.defines if is_function else each.assigns)
            runs, marked = each.cell not in self.spoilt, each.cell in self.marked
            return not self.is_blank(index, name, stub), is_plain, fits, runs, marked, index

        return max(among, key=rank)

    def is_blank(self, index: int, name: str, stub: Statement | None) -> bool:
        own, given = self.found[index].text.encode(), stub.text.encode() if stub else b""
        filled = is_attempted(Problem(title=name, names=(name,)), own, given)
        return not filled and not self.extensions(name, index)

    def end_of(self, indices: Iterable[int]) -> int:
        """The first statement below all of their cells."""
        return max((self.cells[self.found[index].cell][-1] + 1 for index in indices), default=0)

    def extensions(self, name: str, after: int) -> list[int]:
        return [i for i in self.changers[name] if i > after and name in self.found[i].extends]

    def of(
        self,
        answers: dict[str, int],
        beside: Sequence[int] = (),
        wide: bool = False,
        given: Collection[str] = (),
    ) -> set[int]:
        """What gives the answers their values, as the last of their cells leaves the notebook.

        Statements `beside` them win over others that set the same name, and stay if they call
        nothing. `wide` takes whatever mentions data that they use. `given` come from elsewhere.
        """
        meant = {name: index for index in beside for name in self.found[index].assigns} | answers
        end = self.end_of(meant.values())
        waiting = [index for index in self.binders["*"] if index < end]
        for name, index in answers.items():
            waiting += [index, *self.extensions(name, index)]
            waiting += self._sources(name, end, meant, wide)
        cells = {self.found[index].cell for index in answers.values()}
        near = [
            index
            for index in beside
            if self.found[index].cell in cells
            and all(meant[name] == index for name in self.found[index].assigns)
        ]
        harmless = [i for i in self._close(near, end, meant, False, given) if self.found[i].inert]
        return self._close(waiting, end, meant, wide, given).union(harmless)

    def running_order(self, kept: Collection[int], needed: Collection[int]) -> list[int]:
        """From the top, but what a needed statement reads and only later cells set runs first."""
        order: list[int] = []
        seen: set[int] = set()
        waiting = [(index, False) for index in reversed(range(len(self.found)))]
        while waiting:
            index, is_ready = waiting.pop()
            is_brought_up = len(seen) > len(order)
            if is_ready:
                order.append(index)
            elif index not in seen:
                seen.add(index)
                waiting.append((index, True))
                names = self.reads[index] if index in needed else set()
                if is_brought_up:  # Its functions are about to be called.
                    names = self.reads[index] | self.found[index].reads_later
                later = {i for name in names for i in self._set_later(name, index, seen)}
                waiting += [(i, False) for i in sorted(later, reverse=True) if i in kept]
        return order

    def _set_later(self, name: str, index: int, seen: set[int]) -> Iterator[int]:
        """If nothing has set `name` yet, the statements that do, with the rest of their cells."""
        if hasattr(builtins, name) or not seen.isdisjoint(self.binders[name]):
            return
        for setter in self.binders[name] and self.binders[name] + self.changers[name]:
            each = self.found[setter]
            is_alone = each.imports or each.cell == self.found[index].cell
            yield from [setter] if is_alone else self.cells[each.cell]

    def continues(self, index: int, name: str) -> bool:
        """Whether it makes the name's new value from the old one."""
        each = self.found[index]
        return name in each.reads and name not in each.defines

    def _close(
        self,
        waiting: list[int],
        end: int,
        answers: dict[str, int],
        wide: bool,
        given: Collection[str] = (),
    ) -> set[int]:
        kept: set[int] = set()
        followed: set[str] = {RANDOM, *given}  # Each check seeds the generators.
        while waiting:
            if (index := waiting.pop()) in kept:
                continue
            kept.add(index)
            for name in self.reads[index].difference(given):
                waiting += self._sources(name, index, answers, wide)
            for name in self.found[index].reads_later - followed:
                followed.add(name)
                waiting += self._sources(name, end, answers, wide)
        return kept

    def _sources(self, name: str, end: int, answers: dict[str, int], wide: bool) -> list[int]:
        """The statements that give `name` its value before the statement at `end`."""
        binders, answer = self.binders[name], answers.get(name, end)
        above = binders[: bisect_left(binders, end)]
        if answer < end:  # Its own cell may go on with it, as in `total += 1`.
            stop = self.end_of([answer])
            above = [
                i
                for i in above
                if i == answer or (answer < i < stop and not self._replaces(i, name))
            ]
        elif sure := [i for i in above if self.found[i].inert and self._replaces(i, name)]:
            above = above[above.index(sure[-1]) :]
        elif above and all(self.found[i].imports for i in above):
            above = list({self.found[i].imports: i for i in above}.values())
        if not above and not hasattr(builtins, name):  # It is defined further down.
            below = [i for i in binders if i > end or self.found[i].imports] or binders
            above = [answers[name]] if name in answers else below[:1]
        changers = self.changers[name] + (self.users[name] if wide else [])
        start = min(above, default=-1)
        if name == RANDOM:
            start = max((i - 1 for i in changers if i < end and self._seeds(i)), default=-1)
        return above + [index for index in changers if start < index < end]

    def _seeds(self, index: int) -> bool:
        return bool(re.match(r"(\s*#.*\n)*(np|numpy)\.random\.seed\(", self.found[index].text))

    def _replaces(self, index: int, name: str) -> bool:
        each = self.found[index]
        return name in each.assigns and name not in each.reads and bool(each.defines or each.inert)


@lru_cache(maxsize=8)
def needs_of(script: str) -> Needs:
    return Needs(statements(script))


def _is_constant(each: Statement) -> bool:
    return each.inert and not each.reads and not re.search(r"[\[{]", each.text)
