"""Takes a course's Python files out of a notebook: each has its answers and what they need.

A notebook has one namespace and the files have one each, so a name such as `main` is ambiguous.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch

from grader.model.course import Course, Problem
from grader.submissions.notebook.needs import needs_of
from grader.submissions.notebook.readings import asked_for, has_unnamed_answers
from grader.submissions.notebook.statements import Statement, keeping

QUOTED_FILE = re.compile(r"""["'/\\]([\w-]+\.\w+)["']""")
SURE = 3  # The lead in `_evidence` that settles whose a definition is.


class Placing:
    def __init__(self, script: str, sections: Mapping[int, str], course: Course) -> None:
        """`sections` has, for each cell, the file of the problem whose heading it is under."""
        self.script, self.sections, self.course = script, sections, course
        self.needs, self.stubs = needs_of(script), course.stubs()
        self.found = found = self.needs.found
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
        self.imported = {each.imports for each in found}
        self.anchors: dict[str, list[int]] = defaultdict(list)
        self.claims: dict[str, dict[int, set[str]]] = defaultdict(dict)  # Whose each may be.
        candidates: dict[str, dict[str, list[int]]] = {f: defaultdict(list) for f in self.asked}
        # What only one stub asks for goes first: it is the evidence for the rest, such as `main`.
        for name, files in sorted(self.askers.items(), key=lambda item: len(item[1])):
            for index in self.needs.binders[name]:
                if not files[1:] and self._may_answer(index, name, files[0]):
                    candidates[files[0]][name].append(index)
                    self.anchors[files[0]] += [index] * (name in found[index].assigns)
                elif files[1:] and name in found[index].assigns:
                    scores = {file: self._evidence(index, name, file) for file in files}
                    best, label = max(files, key=scores.__getitem__), found[index].file
                    candidates[best][name].append(index)
                    close = {f for f in files if scores[f] > scores[best] - SURE or f == label}
                    if not self.needs.is_blank(index, name, self.asked[best][name]):
                        self.claims[name][index] = {best} if best == label else close
        self.answers = {
            file: {name: self._choose(file, name, among) for name, among in names.items()}
            for file, names in candidates.items()
        }

    def attempted(self, file: str) -> set[str]:
        """The names of its stub that the notebook has filled in."""
        answers, asked = self.answers[file].items(), self.asked[file]
        return {
            name for name, index in answers if not self.needs.is_blank(index, name, asked[name])
        }

    def alternatives(self, file: str) -> Iterator[tuple[str, int]]:
        """The other definitions that may be its `main`, unless it has one that is surely its."""
        for name, claims in self.claims.items():
            if claims.get(chosen := self.answers[file].get(name, -1)) != {file}:
                yield from [(name, i) for i in claims if file in claims[i] and i != chosen][-3:]

    def is_all_one_file(self, file: str) -> bool:
        """Whether nothing tells which of the notebook's statements are the file's."""
        stub = self.stubs.get(file, b"")
        return any(has_unnamed_answers(problem, stub) for problem in self.problems[file])

    def module(self, file: str, **instead: int) -> tuple[set[int], bytes]:
        """Its statements and text. Its imports let an earlier problem's reference stand in."""
        found, answers = self.found, self.answers[file] | instead
        cells = {found[index].cell for index in answers.values()}
        others = {i for f, each in self.answers.items() if f != file for i in each.values()}
        module = self.problems[file][0].module
        own = [
            index
            for index, each in enumerate(found)
            if each.inert and not each.changes and each.imports != module and index not in others
            if each.file == file
            or (not each.file and each.cell in cells and not self._is_shared(each.cell, others))
            or (each.defines and not each.file and self.sections.get(each.cell) == file)
        ]
        own = [index for index in own if found[index].binds.isdisjoint(answers)]
        # Several files may each have a helper of one name. The nearest is meant, and comes last.
        end = max(answers.values(), default=0)
        own.sort(key=lambda i: (found[i].cell in cells, i < end, -abs(i - end)))
        defined = {name for index in own for name in found[index].assigns} | answers.keys()
        provided = {
            name: provider.module
            for problem in self.problems[file]
            for base, names in problem.builds_on.items()
            if (provider := self.course.problems[base]).file != file
            for name in (each.partition(".")[0] for each in names)
            if name not in defined
            and (name in self.answers[provider.file] or not self.needs.binders[name])
        }
        for each in found:  # What other files import from this one.
            for name in each.binds - defined if each.imports == module else ():
                for index in [i for i in self.needs.binders[name] if not found[i].imports][:1]:
                    answers[name] = index
        kept = self.needs.of(answers, beside=own, given=provided)
        kept = {index for index in kept if found[index].imports != module}
        used = {name for i in kept for name in found[i].reads | found[i].reads_later}
        unbound = (used & provided.keys()).difference(*(found[index].binds for index in kept))
        imports = "".join(f"from {provided[name]} import {name}\n" for name in sorted(unbound))
        start = f"# %% cell 0\n{imports}" if imports else ""
        return kept, (start + keeping(self.script, kept, compact=True)).encode()

    def _may_answer(self, index: int, name: str, file: str) -> bool:
        """A notebook that only tries out a file, or a library's namesake, holds no answer."""
        each = self.found[index]
        if each.imports:
            return each.file == file and each.imports not in self.modules
        is_function = name in (self.asked[file][name] or Statement("")).defines
        is_tried = self.problems[file][0].module in self.imported
        return name in each.defines or not (is_tried or (is_function and name not in each.assigns))

    def _is_shared(self, cell: int, others: set[int]) -> bool:
        return any(self.found[index].cell == cell for index in others)

    def _choose(self, file: str, name: str, among: list[int]) -> int:
        stub = self.asked[file][name]
        filled = [index for index in among if not self.needs.is_blank(index, name, stub)]
        labelled = [index for index in filled if self.found[index].file == file]
        return self.needs.answer(name, stub, labelled or among)

    def _evidence(self, index: int, name: str, file: str) -> float:
        code, stub = self.found[index], self.asked[file][name] or Statement("")
        ours, theirs = set(stub.parameters or ()), set(code.parameters or ())
        if code.parameters == ():  # What the stubs pass in, it may have as variables.
            stubs = (self.asked[each][name] for each in self.askers[name])
            theirs = {p for each in stubs if each for p in each.parameters or ()}
            theirs &= set(re.findall(r"\w+", code.text))
        problems = self.problems[file]
        data = [pattern for problem in problems for pattern in problem.data if pattern != "*"]
        uses = {each for each in self.asked[file] if len(self.askers[each]) == 1}
        uses.update(*(names for problem in problems for names in problem.builds_on.values()))
        near = self.anchors[file][-200:]
        return (
            6 * len(ours & theirs) / (len(ours | theirs) or 1)
            + 6 * bool(uses & code.reads_later)
            + 4 * any(fnmatch(named, each) for named in self._files_named(index) for each in data)
            + 3 * (code.file == file)
            + 2 * (_summary(code) == _summary(stub))
            + 2 * any(self.found[other].cell == code.cell for other in near)
            + 1 * (self.sections.get(code.cell) == file)
            + 1 / (2 + min((abs(other - index) for other in near), default=1000))
        )

    def _files_named(self, index: int) -> list[str]:
        """In a definition, or where a variable that it reads was last set above it."""
        texts = [self.found[index].text]
        for name in self.found[index].reads_later:
            above = [self.found[i] for i in self.needs.binders[name] if i < index][-1:]
            texts += [each.text for each in above if not each.defines]
        return QUOTED_FILE.findall("".join(texts))


def _summary(code: Statement) -> list[str]:
    """The first line of its docstring."""
    return re.findall(r'"""(.*)', code.text)[:1]
