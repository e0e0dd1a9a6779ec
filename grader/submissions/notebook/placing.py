"""Finds which of a notebook's definitions answers each name that a stub asks for.

A notebook has one namespace and the files have one each, so a name such as `main` is ambiguous.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatch

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.submissions.notebook.statements import Statement, statements

MAX_STATEMENTS = 4000
QUOTED_FILE = re.compile(r"""["'/\\]([\w-]+\.\w+)["']""")


@dataclass(eq=False)
class Entry:
    """A statement, and where it stands in the notebook."""

    code: Statement
    position: int
    cell: int
    runs: bool  # False if its cell has a syntax error.
    section: str  # The problem whose heading it is under.
    experiment: bool  # It tries the answers out, or asks for input.
    home: str = ""  # The problem that it was written for, or none if all share it.
    answers: dict[str, str] = field(default_factory=dict)  # Name: the problem that asks for it.


class Placing:
    def __init__(self, cells: Iterable[tuple[str, str]], course: Course) -> None:
        """`cells` is the source of each code cell, and the problem whose section it is in."""
        self.problems = course.coding
        self.stubs = course.stubs()
        self.by_file = {problem.file: name for name, problem in self.problems.items()}
        self.asked = {
            name: {
                defined: statement
                for statement in statements(self.stubs.get(problem.file, b"").decode())
                for defined in statement.defines
            }
            for name, problem in self.problems.items()
        }
        self.askers: dict[str, list[str]] = {}
        for problem, names in self.asked.items():
            for name in names:
                self.askers.setdefault(name, []).append(problem)
        self.entries: list[Entry] = []
        self.touching: dict[str, list[Entry]] = defaultdict(list)
        self._read(cells)
        self._place()
        self.chosen = {problem: self._choose(problem) for problem in self.problems}

    def attempted(self, problem: str) -> set[str]:
        """The names of the problem's stub that the notebook has filled in."""
        chosen = self.chosen[problem].items()
        return {name for name, entry in chosen if not self._blank(entry, problem, name)}

    def _read(self, cells: Iterable[tuple[str, str]]) -> None:
        tried = {*self.askers, "input"}  # And all that is made from them.
        sets_globals: dict[str, frozenset[str]] = {}
        for cell, (source, section) in enumerate(cells):
            found = statements(source)
            if len(self.entries) + len(found) > MAX_STATEMENTS:
                raise GraderError(f"The notebook has over {MAX_STATEMENTS:,} top-level statements.")
            runs = not any(code.broken for code in found)
            for code in found:
                is_patch = code.changes & self.askers.keys() and "\n " not in code.text
                experiment = not code.inert and not is_patch and not tried.isdisjoint(code.reads)
                if experiment or not tried.isdisjoint(code.reads_later):
                    tried |= code.binds
                sets_globals |= dict.fromkeys(code.defines, code.binds_later)
                if not code.inert and not experiment:
                    called = (sets_globals.get(name, ()) for name in code.reads)
                    code = code._replace(binds=code.binds.union(*called))
                entry = Entry(code, len(self.entries), cell, runs, section, experiment)
                self.entries.append(entry)
                for name in {*code.binds, *code.changes, code.calls}:
                    self.touching[name].append(entry)

    def _place(self) -> None:
        # What only one stub asks for goes first: it is the evidence for the rest, such as `main`.
        anchors: list[tuple[Entry, str]] = []
        for name, problems in sorted(self.askers.items(), key=lambda item: len(item[1])):
            for entry in self.touching[name]:
                if name not in entry.code.defines:
                    continue
                files = self._files_named(entry) if problems[1:] else set()
                best = max(problems, key=lambda p: self._evidence(entry, name, p, anchors, files))
                if not self._is_helper(entry, name, best):
                    entry.answers[name] = best
                    anchors += [(entry, best)] if len(problems) == 1 else []
        in_cell: dict[int, set[str]] = defaultdict(set)
        for entry in self.entries:
            in_cell[entry.cell].update(entry.answers.values())
        for entry in self.entries:
            labelled, placed = self.by_file.get(entry.code.file), in_cell[entry.cell]
            if labelled in placed or (labelled and not placed):
                entry.home = labelled or ""
            else:
                owners = set(entry.answers.values()) or placed or {entry.section}
                entry.home = min(owners) if len(owners) == 1 else ""

    def _files_named(self, entry: Entry) -> set[str]:
        """In a definition, or where a variable that it reads was last set above it."""
        texts = [entry.code.text]
        for name in entry.code.reads_later:
            every = self.touching.get(name, [])
            end = bisect_left(every, entry.position, key=lambda e: e.position)
            texts += [e.code.text for e in every[max(end - 1, 0) : end] if not e.code.defines]
        return {file for text in texts for file in QUOTED_FILE.findall(text)}

    def _evidence(
        self,
        entry: Entry,
        name: str,
        problem: str,
        anchors: list[tuple[Entry, str]],
        files: set[str],
    ) -> float:
        code, stub = entry.code, self.asked[problem][name]
        ours, theirs = set(stub.parameters or ()), set(code.parameters or ())
        if code.parameters == ():  # What the stubs pass in, it may have as variables.
            theirs = {
                p for each in self.askers[name] for p in self.asked[each][name].parameters or ()
            }
            theirs &= set(re.findall(r"\w+", code.text))
        data = [pattern for pattern in self.problems[problem].data if pattern != "*"]
        uses = {each for each in self.asked[problem] if len(self.askers[each]) == 1}
        uses.update(*self.problems[problem].builds_on.values())
        near = [other for other, owner in anchors[-200:] if owner == problem]
        distance = min((abs(other.position - entry.position) for other in near), default=1000)
        return (
            6 * len(ours & theirs) / (len(ours | theirs) or 1)
            + 6 * bool(uses & code.reads_later)
            + 4 * any(fnmatch(file, pattern) for file in files for pattern in data)
            + 3 * (code.file == self.problems[problem].file)
            + 2 * (_summary(code) == _summary(stub))
            + 2 * any(other.cell == entry.cell for other in near)
            + 1 * (entry.section == problem)
            + 1 / (2 + distance)
        )

    def _is_helper(self, entry: Entry, name: str, problem: str) -> bool:
        """Whether it is another problem's own function, which happens to have this name."""
        file = entry.code.file
        if entry.code.parameters is None or self.by_file.get(file, problem) == problem:
            return False
        others = (e.code for e in self.entries if e.code.file == file and e is not entry)
        return any(name in code.reads_later for code in others)

    def _choose(self, problem: str) -> dict[str, Entry]:
        """The last definition of each name, but never a blank, broken or stray one over it."""

        def rank(entry: Entry, name: str) -> tuple[bool, bool, bool, bool, int]:
            asked, given = self.asked[problem][name].parameters, entry.code.parameters
            fits = not asked or given is None or len(asked) == len(given) or {*asked} <= {*given}
            filled = not self._blank(entry, problem, name)
            return filled, fits, entry.home == problem, entry.runs, entry.position

        chosen = {}
        for name in self.asked[problem]:
            if found := [e for e in self.touching[name] if e.answers.get(name) == problem]:
                chosen[name] = max(found, key=lambda entry: rank(entry, name))
        return chosen

    def _blank(self, entry: Entry, problem: str, name: str) -> bool:
        untouched = _words(entry.code) == _words(self.asked[problem][name])
        return untouched and not any(name in other.code.changes for other in self.touching[name])


def _words(code: Statement) -> list[str]:
    return re.sub(r"(?m)^\s*#.*", "", code.text).split()


def _summary(code: Statement) -> list[str]:
    """The first line of its docstring."""
    return re.findall(r'"""(.*)', code.text)[:1]
