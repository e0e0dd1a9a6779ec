"""Takes a course's Python files out of a notebook, by its cells' labels and their names.

A notebook has one namespace and the files have one each, so a name such as `main` may be for
several. Where nothing shows which, it is left for staff to place.
"""

import sys
from collections import defaultdict
from collections.abc import Mapping

from grader.model.course import Course, Problem
from grader.source.flow import flow_of
from grader.source.statements import Statement, keeping
from grader.submissions.notebook.asked import answers, asked_for, narrowed


class Placing:
    def __init__(
        self, script: str, sections: Mapping[int, str], saved: dict[str, bytes], course: Course
    ) -> None:
        """`sections` has, for each cell, the file of the problem whose heading it is under.

        `saved` are the files that the notebook writes with `%%writefile`.
        """
        self.script, self.sections, self.saved, self.course = script, sections, saved, course
        self.flow, self.stubs = flow_of(script), course.stubs()
        self.found = self.flow.statements
        self.problems: dict[str, list[Problem]] = defaultdict(list)
        self.asked: dict[str, dict[str, Statement | None]] = defaultdict(dict)
        for problem in course.coding.values():
            self.problems[problem.file].append(problem)
            self.asked[problem.file] |= asked_for(problem, self.stubs.get(problem.file, b""))
        self.askers: dict[str, list[str]] = defaultdict(list)
        for file, names in self.asked.items():
            for name in names:
                self.askers[name].append(file)
        self.modules = {problem.module for problem in course.coding.values()}
        self.imported = {each.imports for each in self.found}
        # For each file, the statements that define each name that it asks for.
        self.answers: dict[str, dict[str, list[int]]] = {file: {} for file in self.asked}
        self.unsure: dict[tuple[str, int], list[str]] = {}  # The files that each may be for.
        # What only one stub asks for goes first, since it helps to place the rest.
        for name in sorted(self.askers, key=lambda name: len(self.askers[name])):
            self._place(name)

    def _place(self, name: str) -> None:
        possible = {index: self._possible(name, index) for index in self.flow.binders[name]}
        placed: dict[str, list[int]] = defaultdict(list)
        for index, files in possible.items():
            if len(nearest := self._nearest(files, self.found[index])) == 1:
                placed[nearest[0]].append(index)
        for file, among in placed.items():
            # Under another file's label it is that file's helper, unless there is no other.
            real = self._real(file, name, among)
            own = [index for index in real if self.found[index].label in ("", file)]
            self.answers[file][name] = own or real or among[-1:]
        alone = {among[0] for among in placed.values() if len(among) == 1}
        for index, files in possible.items():
            # One that shares its file with another definition may be for a file that has none.
            is_placed = any(index in among for among in placed.values())
            files = [f for f in files if not (is_placed and f in placed) and index not in alone]
            files = [f for f in files if index in self._real(f, name, [*placed.get(f, ()), index])]
            if files:
                self.unsure[name, index] = files

    def _real(self, file: str, name: str, among: list[int]) -> list[int]:
        return answers(self.flow, name, self.asked[file][name], self.stubs.get(file, b""), among)

    def _possible(self, name: str, index: int) -> list[str]:
        """The files that a definition may be for, by its label and its names."""
        each = self.found[index]
        files = [file for file in self.askers[name] if self._may_answer(each, name, file)]
        own, given = _parameters(each), {f: _parameters(self.asked[f][name]) for f in files}
        named = narrowed(
            files,
            lambda file: each.names.uses & self._own_names(file),
            lambda file: own == given[file],
            lambda file: own <= given[file] or own >= given[file],
        )
        if each.label in files:  # Unless its names are plainly those of another file's.
            return [each.label] if each.label in named else [each.label, *named]
        return named

    def _nearest(self, files: list[str], each: Statement) -> list[str]:
        return narrowed(
            files,
            lambda file: each.label == file,
            lambda file: each.cell in self._cells_of(file),
            lambda file: self.sections.get(each.cell) == file,
        )

    def _may_answer(self, each: Statement, name: str, file: str) -> bool:
        """A notebook that only tries out a file, or a library's namesake, holds no answer."""
        if each.imports:
            return each.label == file and each.imports not in self.modules
        given = self.asked[file][name]
        is_function = given is not None and name in given.defines
        is_tried = self.problems[file][0].module in self.imported
        return name in each.defines or not (is_tried or (is_function and name not in each.assigns))

    def _own_names(self, file: str) -> set[str]:
        """Those that only this file asks for, and those that it builds on."""
        return {name for name in self.asked[file] if len(self.askers[name]) == 1} | {
            *self._lenders(file)
        }

    def _lenders(self, file: str) -> dict[str, Problem]:
        """The problem of another file that provides each name that this one builds on."""
        return {
            name.partition(".")[0]: self.course.problems[base]
            for problem in self.problems[file]
            for base, names in problem.builds_on.items()
            for name in names
            if self.course.problems[base].file != file
        }

    def _cells_of(self, file: str) -> set[int]:
        return {self.found[i].cell for among in self.answers[file].values() for i in among}

    def module(self, file: str, **instead: list[int]) -> str:
        """Its answers, the definitions beside them, and the statements that those use."""
        flow, found, own_answers = self.flow, self.found, self.answers[file] | instead
        module, roots = self.problems[file][0].module, list(flow.binders["*"])
        for name, among in own_answers.items():
            later = [index for index in flow.sources(name) if index > among[0]]
            # As in `Model.fit = fit` or `f = np.vectorize(f)`.
            roots += among + [index for index in later if name in flow.reads[index]]
        owners = self._owners(file, own_answers)
        own = {
            index
            for index, each in enumerate(found)
            if owners[index] == file and not each.acts and not each.names.changes
            if each.names.binds.isdisjoint(own_answers) and each.imports != module
        }
        for each in found:  # What other files import from this one.
            for name in each.names.binds - own_answers.keys() if each.imports == module else ():
                roots += flow.sources(name)
        lenders, lent = self._lenders(file), dict[str, str]()

        def choose(name: str, sources: list[int]) -> list[int]:
            if name in own_answers:
                return []
            lender = lenders.get(name) if own.isdisjoint(flow.binders[name]) else None
            if lender and (name in self.answers[lender.file] or not sources):
                lent[name] = lender.module  # So that the reference can stand in.
                return []
            if imports := [index for index in sources if index in own and found[index].imports]:
                sources = imports
            return narrowed(sources, lambda index: owners[index] in (file, ""))

        kept = flow.needed([*roots, *own], choose)
        above = [
            index
            for index in range(max(index for among in own_answers.values() for index in among))
            if owners[index] in (file, "") and found[index].names.binds.isdisjoint(self.askers)
        ]
        if not any(self._may_need_anything(found[index]) for index in kept):
            used = {name for index in kept for name in found[index].names.uses}
            above = [index for index in above if self._is_setting(index, used)]
        kept = flow.needed([*kept, *above], choose)
        text = keeping(self.script, {index for index in kept if found[index].imports != module})
        start = "".join(f"from {lent[name]} import {name}\n" for name in sorted(lent))
        return f"# %% cell 0\n{start}{text}" if start else text

    def _owners(self, file: str, own_answers: dict[str, list[int]]) -> list[str]:
        """The file that each statement belongs to, by its label or by the answers in its cell."""
        in_cell: dict[int, set[str]] = defaultdict(set)
        for other, names in (self.answers | {file: own_answers}).items():
            for index in (index for among in names.values() for index in among):
                in_cell[self.found[index].cell].add(other)
        only = {cell: min(files) for cell, files in in_cell.items() if len(files) == 1}
        return [
            each.label if each.label in self.asked else only.get(each.cell, "")
            for each in self.found
        ]

    def _may_need_anything(self, each: Statement) -> bool:
        """What is worked out at the top level may read a file that another cell wrote, and any
        cell may change a module that the notebook itself saves."""
        return (each.acts and not each.defines) or f"{each.imports}.py" in self.saved

    def _is_setting(self, index: int, used: set[str]) -> bool:
        """Whether it only passes constants to a module that is `used`, or is one of Python's own.

        `torch.set_default_dtype(torch.float64)` and `sys.setrecursionlimit(5000)` do.
        """
        each, concerns_it = self.found[index], False
        for name in each.names.reads:
            for source in (self.found[i] for i in self.flow.sources(name, index)):
                if source.acts or source.defines or name in self.askers:
                    return False
                if source.imports and (name in used or source.imports in sys.stdlib_module_names):
                    concerns_it = True
        return concerns_it and each.acts and not each.names.binds


def _parameters(code: Statement | None) -> set[str]:
    return set(code.signature.names if code and code.signature else ())
