"""One problem's file: its definitions from the notebook, and only the statements that they need.

So an experiment that fails, hangs or asks for input is never run, unless an answer uses its result.
"""

from bisect import bisect_left
from collections.abc import Callable

from grader.submissions.notebook.placing import Entry, Placing

MAX_VERSIONS = 50  # Of one name. Only the latest are considered.


class Script:
    def __init__(self, notebook: Placing, problem: str) -> None:
        self.notebook, self.problem = notebook, problem
        self.module = notebook.problems[problem].module
        self.chosen = notebook.chosen[problem]
        self.cells = {entry.cell for entry in self.chosen.values()}
        self.end = max(entry.position for entry in self.chosen.values())
        self.kept: set[Entry] = set()
        self.added: set[str] = set()  # Lines that a script needs, and a notebook does not.

    def text(self) -> str:
        entries = self.notebook.entries
        own = [e for e in entries if e.cell in self.cells and e.home == self.problem]
        modules = {problem.module for problem in self.notebook.problems.values()}
        stars = [
            entry
            for entry in self.notebook.touching["*"]
            if entry.home == self.problem or (not entry.home and entry.code.imports not in modules)
        ]
        imported = {name for e in entries if e.code.imports == self.module for name in e.code.binds}
        needed = [entry for name in {*self.chosen, *imported} for entry in self._sources(name)]
        self._keep([*needed, *stars, *(entry for entry in own if entry.code.broken)])
        # The rest of its cells stays if that is harmless, as it would in a file.
        spare = [e for e in own if not e.code.changes and not e.code.binds & self.chosen.keys()]
        self._keep(spare, only_inert=True)

        if broken := [entry.cell for entry in self.kept if entry.code.broken]:
            self.cells = {min(broken)}  # Alone, so that the error's line is its line in the cell.
            self.kept, self.added = {e for e in self.kept if e.cell in self.cells}, set()
        future = {entry for entry in self.kept if entry.code.imports == "__future__"}
        parts = [*sorted(entry.code.text for entry in future), *sorted(self.added)]
        for entry in entries[: max(entry.position for entry in self.kept) + 1]:
            if entry in self.kept and entry not in future:
                parts.append(entry.code.text)
            elif entry.cell in self.cells:
                parts.append("\n" * entry.code.text.count("\n"))
        return "".join(parts)

    def _keep(self, pending: list[Entry], only_inert: bool = False) -> None:
        followed: set[str] = set()
        while pending:
            entry = pending.pop()
            code = entry.code
            if entry in self.kept or code.imports == self.module or (only_inert and not code.inert):
                continue
            self.kept.add(entry)
            if not code.broken:
                for name in code.reads:
                    pending += self._sources(name, entry.position)
                for name in code.reads_later - followed:
                    pending += self._sources(name)
                followed |= code.reads_later

    def _sources(self, name: str, before: int | None = None) -> list[Entry]:
        """The statements that give `name` its value at a position, or at the notebook's end."""
        every = self.notebook.touching[name]
        end = len(every) if before is None else bisect_left(every, before, key=lambda e: e.position)
        found = every[max(end - MAX_VERSIONS, 0) : end]
        changes = [e for e in found if name not in e.code.binds and not e.experiment]
        chosen = self.chosen.get(name)
        if chosen and (before is None or chosen.position < before or not found):
            later = [entry for entry in changes if entry.position > chosen.position]
            return [chosen, *(entry for entry in later if name in entry.code.changes)]
        setters = [entry for entry in found if name in entry.code.binds]
        if provider := self._provider(name, setters):
            imports = [e for e in setters if e.home == self.problem and e.code.imports == provider]
            self.added |= set() if imports else {f"from {provider} import {name}\n"}
            return imports[:1]
        if not setters:
            self.added |= {"display = print\n"} if name == "display" else set()
            moved = [entry.code.text for entry in every if entry.code.imports]
            self.added |= {*moved[:1]}  # The cell of imports is below the one that needs it.
            return []
        setters = self._in_effect(setters)
        is_data = not any(entry.code.imports or entry.code.defines for entry in setters)
        return setters + [
            entry
            for entry in changes
            if entry.position > setters[0].position
            and entry.home in (setters[-1].home, self.problem, "")
            and (is_data or name in entry.code.changes)
        ]

    def _in_effect(self, setters: list[Entry]) -> list[Entry]:
        """Of the statements that set one name, those that this problem means."""

        def prefer(test: Callable[[Entry], object]) -> None:
            setters[:] = [entry for entry in setters if test(entry)] or setters

        prefer(lambda entry: entry.runs)
        prefer(lambda entry: not entry.experiment)
        own = {entry for entry in setters if entry.home == self.problem}
        prefer(lambda e: e.home in (self.problem, "") or (not own and e.position <= self.end))
        if any(entry.code.imports for entry in own):
            prefer(lambda entry: entry in own or not entry.code.imports)
        # A later function with another number of parameters only reuses the name.
        if earlier := [entry for entry in setters if entry.position <= self.end or entry in own]:
            count = len(earlier[-1].code.parameters or ())
            prefer(
                lambda e: (
                    e.position <= earlier[-1].position or len(e.code.parameters or ()) == count
                )
            )
        # An earlier one still counts if a later one may fail.
        sure = [e for e in setters if e.code.inert and not e.code.imports and not e.code.reads]
        return setters[setters.index(sure[-1]) if sure else 0 :]

    def _provider(self, name: str, setters: list[Entry]) -> str:
        """The earlier problem's module to import `name` from, so its reference can stand in."""
        for problem, names in self.notebook.problems[self.problem].builds_on.items():
            chosen = self.notebook.chosen[problem].get(name)
            module = self.notebook.problems[problem].module
            has_its_own = any(
                e.cell in self.cells and e.home == self.problem and e.code.imports != module
                for e in setters
                if e is not chosen
            )
            if name in names and (chosen or not setters) and not has_its_own:
                return module
        return ""
