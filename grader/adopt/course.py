"""The course that stands for a solved assignment. Staff mark what no check could judge fairly."""

import ast
import glob
from contextlib import suppress
from pathlib import Path
from textwrap import indent

from msgspec import structs

from grader.adopt import notes
from grader.adopt.choosing import choose
from grader.adopt.examples import Example, Examples
from grader.adopt.handout import handed_out, placed
from grader.adopt.ordering import drop_later_answers, in_order, passed_in
from grader.adopt.scripts import Scripts
from grader.adopt.source import Code
from grader.adopt.targets import find_targets, marked_variables, problem_id
from grader.adopt.workshop import Workshop
from grader.adopt.writing import CHECKS, POINTS, TABLE, Writer
from grader.authoring.draft import (
    Draft,
    DraftProblem,
    failed_by_reference,
    rubric_file,
    write_course,
)
from grader.model.course import Problem
from grader.model.errors import GraderError
from grader.source.tree import lines_of

METHOD_POINTS = 3  # For each method that has no check, in a class that has some.
INTRODUCTION = (
    "Run `pip install -r requirements.txt` once, in the folder that holds `course.toml`. Write "
    "your code between the markers. `grader check` runs the public checks, and the hidden ones are "
    "like them."
)


class Solved:
    def __init__(self, workshop: Workshop, title: str) -> None:
        self.title, self.source = title, workshop.source
        self.targets = find_targets(self.source)
        notes.progress("Running your scripts.")
        self.scripts = Scripts(workshop, self.targets)
        self.examples = Examples(workshop, self.targets, self.scripts.recordings)
        notes.progress("Trying their calls on your solution.")
        choices = choose(self.examples)
        self.choices = {name: choices[name] for name in in_order(self.targets, choices)}
        drop_later_answers(self.choices)
        self.reads = {name for one in self.scripts.recordings for name in one.opened}
        self.writer = Writer(self.examples, self.choices)
        for name in reversed(self.choices):
            self._drop_what_compares_nothing(name)

    def _drop_what_compares_nothing(self, name: str) -> None:
        """A result that cannot be compared is judged by what a later function makes of it."""
        choice, private = self.choices[name], self.examples.private

        def compares(example: Example) -> bool:
            return any((name, result) not in private for result in example.case.right)

        for side, groups in ("solutions", choice.hidden), ("assignment", choice.public):
            first = groups[:1] if self.writer.feeds(name, side) else []
            kept = [[one for one in group if compares(one)] for group in groups]
            groups[:] = [group for group in kept if group] or [group[:1] for group in first]
        choice.probes = [probe for probe in choice.probes if compares(probe)]

    def costs(self) -> dict[str, int]:
        """Of a failed run of each problem's checks, which also tries what follows from it."""
        chosen = {name: choice.scored for name, choice in self.choices.items() if choice.hidden}
        costs = {name: sum(one.whole_cost for one in scored) for name, scored in chosen.items()}
        for name in costs:
            fed = (feed.check.partition("/")[0] for feed in self.writer.feeds(name, "solutions"))
            costs[name] += sum(chosen[other][0].whole_cost for other in fed)
        return costs

    def write(self, folder: Path) -> Draft:
        notes.progress("Building the course, and testing its checks.")
        draft = self._draft()
        with suppress(GraderError):
            write_course(draft, folder)
            return draft
        # A module may read data as it is imported, which costs every check time if it need not.
        for one in self.scripts.recordings:
            is_imported = one.script in self.source.held and not one.script.is_notebook
            self.reads.update(one.read if is_imported else ())
        self._drop_failed()
        write_course(draft := self._draft(), folder)
        return draft

    def _drop_failed(self) -> None:
        """Takes out the cases that the reference fails in real grading. Each is tried alone."""
        whole = {name: (choice.public, choice.hidden) for name, choice in self.choices.items()}
        for choice in self.choices.values():
            choice.public, choice.hidden = (
                [[one] for group in groups for one in group]
                for groups in (choice.public, choice.hidden)
            )
        failed = failed_by_reference(self._draft())
        for name, choice in self.choices.items():
            bad = set()
            for side, check, (example,) in self.writer.checks_of(name):
                test = f"{name}::test_{check.replace('-', '_')}"
                if why := failed.get((name, side == "solutions", test)):
                    choice.reasons[example.call.method] = f"your solution fails its check. {why}"
                    bad.add(example)
            choice.public, choice.hidden = whole[name]
            choice.drop(bad)

    def _draft(self) -> Draft:
        source, draft = self.source, Draft(self.title, introduction=INTRODUCTION)
        code = self.examples.workshop.modules
        for one in code:
            if one.trouble:
                raise GraderError(one.trouble)
        reasons: dict[str, str] = {}
        for name in self.choices:
            reasons |= self._add_problem(draft, name)
        for one in code:
            for names in marked_variables(one, source):
                name = problem_id(names[0], one, list(draft.problems))
                draft.problems[name] = _problem(name, one, names, POINTS)
                reasons[name] = "it is a variable, and only calls are checked"
        # A script that failed comes first, since it may be why a function has no call.
        draft.left = notes.what_failed(source, self.scripts) + notes.by_hand(reasons)
        for name, choice in self.choices.items():
            draft.left += notes.gaps(self.targets[name], choice)
        if not any(choice.hidden for choice in self.choices.values()):
            head = "Nothing was written, because no check could be made."
            raise GraderError("\n  - ".join([head, *draft.left]))
        draft.packages = source.packages(source.held)[0]
        draft.files |= {f"solutions/src/{one.file}": one.raw for one in code}
        draft.facts.append(
            f"A problem's points, and what is compared, are in {TABLE.format('<problem>')}."
        )
        self._add_handout(draft, code)
        return draft

    def _add_handout(self, draft: Draft, code: list[Code]) -> None:
        files = handed_out(self.source, self.scripts.recordings)
        draft.files |= {f"assignment/{name}": raw for name, (_, raw) in files.items()}
        draft.ship = tuple(map(glob.escape, files))
        draft.reads = tuple(sorted(files.keys() & map(placed, self.reads)))
        if draft.reads:
            draft.facts.append(
                f"Your code opens {notes.listed([*draft.reads])}: students get that."
            )
        # A file that a script reads is public, even if a hidden case is passed a copy of it.
        public = {raw for name, raw in draft.files.items() if name.startswith("assignment/")}
        hidden = (name for name, raw in draft.files.items() if raw in public)
        shared = (name for name in hidden if name.startswith("solutions/data/"))
        draft.shared_data = tuple(glob.escape(name.split("/", 2)[2]) for name in shared)
        if notebooks := [name for name in files if name.endswith(".ipynb")]:
            draft.introduction += (
                f" The questions are in {notes.listed([f'`{n}`' for n in notebooks])}."
            )
        draft.left += notes.prose_left_out(self.source)
        given = {path for path, _ in files.values()} | {one.path for one in code}
        if self.source.starter:
            given |= {self.source.root / name for name in files}
        draft.left += notes.withheld(self.source, given)

    def _add_problem(self, draft: Draft, name: str) -> dict[str, str]:
        """Returns the parts of it that staff mark, each with the reason."""
        target, choice = self.targets[name], self.choices[name]
        problem = draft.problems[name] = _problem(name, target.code, [target.node.name], POINTS)
        about = ast.get_docstring(target.node)
        if about and target.node.body[0].lineno not in target.code.blocks:
            problem.question += f"\n\n{indent(about, '    ')}"
        if not choice.hidden:
            return {name: self._why_unchecked(name, next(iter(choice.reasons), ""))}
        methods = [
            method
            for method, node in target.functions.items()
            if target.code.has_block(node)
            if choice.lines.isdisjoint((target.code.name, n) for n in lines_of(node))
        ]
        if methods:
            items = [(m, f"`{target.node.name}.{m}` is right", METHOD_POINTS) for m in methods]
            draft.files[f"solutions/written/{name}.toml"] = rubric_file(items).encode()
        own = {step.problem for one in choice.scored for step in one.case.needed(())}
        own |= {base for one in choice.scored for base in passed_in(one.case, self.targets)}
        bases = [b for b in draft.problems if b != name and (b in target.calls or b in own)]
        problem.settings = structs.replace(
            problem.settings,
            builds_on={base: (self.targets[base].node.name,) for base in bases},
            written=METHOD_POINTS * len(methods),
            by_hand="code" if methods else "answer",
        )
        problem.hidden = CHECKS.format(about="The hidden checks and the probes", problem=name)
        problem.public = CHECKS.format(about="The public checks", problem=name)
        if all(one.is_shown for one in choice.scored):
            problem.covered = " of calls that students see"
        draft.files |= self.writer.files_of(name)
        return {f"{target.node.name}.{m}": self._why_unchecked(name, m) for m in methods}

    def _why_unchecked(self, name: str, method: str) -> str:
        refused = (one.refused[name] for one in self.scripts.recordings if name in one.refused)
        if reason := self.choices[name].reasons.get(method) or next(refused, ""):
            return reason
        calls = (call for one in self.scripts.recordings for call in one.kept)
        if any(call.problem == name and method in (call.method, "") for call in calls):
            return "it gives no result that can be compared"
        node = self.targets[name].functions.get(method)
        if method and node and (node.decorator_list or method.startswith("_")):
            return "only the calls of ordinary, public methods are recorded"
        return notes.why_uncalled(self.targets[name], method)


def _problem(name: str, code: Code, names: list[str], by_hand: int) -> DraftProblem:
    settings = Problem(
        title=name, file=code.file, names=tuple(names), written=by_hand, by_hand="code"
    )
    path = code.file if code.is_notebook else f"src/{code.file}"
    return DraftProblem(settings, f"Complete `{'`, `'.join(names)}` in `{path}`.")
