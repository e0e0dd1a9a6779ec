"""Tests a course's checks: on right solutions, stubs, lazy answers, named mistakes and mutants."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from grader.authoring.lazy import lazy_answers
from grader.authoring.mutants import Mutant, mutants_of
from grader.authoring.ownership import block_owners
from grader.authoring.probes import ROUNDING, Probe, changes, grade_alone, has_lost, probe
from grader.authoring.stubs import make_stubs, stub_of
from grader.gradebook.rubric import load_rubrics
from grader.grading.pool import Pool
from grader.model.catalogue import apply_patch, correct_solutions, load_mistakes
from grader.model.course import Course, Table
from grader.model.errors import GraderError
from grader.model.records import CheckResult
from grader.model.text import decode, read_toml
from grader.source.imports import imported_files

ACCEPTED = "survivors.toml"
LAZY_SHARE = 0.1  # Of the automatic points: the most that lazy answers may earn together.
WIDEST_SPREAD = 0.01  # A right solution that is further off follows another convention.
SHORTEST_LIMIT, SLOWDOWN = 0.5, 20  # A mutant's CPU limit: seconds, and times the reference's.


class Fate(Enum):
    WRONG = "lose points for a wrong result"
    RAISES = "lose points for an exception"
    SLOW = "are stopped at the audit's short CPU limit"
    TOLD = "fail only a check that is worth no points"
    SAME = "give the same results, on hidden and public data"
    SHOWN = "change only what is printed or drawn"
    LATE = "raise an exception, once they have given the same results"
    SPREAD = "stay within the spread of the correct solutions"
    ACCEPTED = f"keep full marks, and are accepted in solutions/{ACCEPTED}"
    GAP = "keep full marks, and should not"


class Acceptance(Table, frozen=True, kw_only=True):
    file: str
    reason: str
    mutants: tuple[tuple[str, str], ...]  # The two lines of each one's diff.


@dataclass
class Finding:
    mutant: Mutant
    fate: Fate
    evidence: str = ""


class Audit:
    def __init__(self, course: Course, pool: Pool, problems: list[str]) -> None:
        self.course, self.pool = course, pool
        self.reference, self.stubs = course.reference(), make_stubs(course)
        # Where a person gives all the points, no check is meant to tell right from wrong.
        self.problems = [name for name in course.coding if name in problems]
        self.judged = {
            name
            for name, checks in pool.outline().items()
            if any(c.points + c.extra for c in checks)
        }
        path = course.solutions / ACCEPTED
        self.accepted = read_toml(path, dict[str, Acceptance]) if path.exists() else {}
        self.owners = {file: block_owners(course, file) for file in self.reference}
        self.gaps: list[str] = []
        self.findings: list[Finding] = []
        self.others: list[Probe] = []  # Of the correct solutions.
        # Of each hidden check: the margins of right solutions, and of wrong ones that it fails.
        self.right: dict[str, list[float]] = defaultdict(list)
        self.wrong: dict[str, list[float]] = defaultdict(list)

    def written(self, problems: list[str]) -> None:
        for name, items in load_rubrics(self.course).items():
            if name not in problems:
                continue
            total, worth = sum(item.points for item in items), self.course.problems[name].written
            if not math.isclose(total, worth):
                self.gaps.append(f"{name}: the rubric sums to {total:g}, and not to {worth:g}.")
            answer = self.course.solutions / "written" / f"{name}.md"
            is_there = answer.is_file() and decode(answer.read_bytes()).strip()
            if self.course.problems[name].asks_for_answer and not is_there:
                self.gaps.append(f"{name}: solutions/written/{name}.md holds no model answer.")

    def the_reference(self) -> bool:
        """Whether it passes."""
        found = self.pool.map(probe, [([name], self.reference) for name in self.problems])
        passes = [self._passes("the reference", one) for one in found]
        return all(passes)

    def correct(self) -> int:
        styles = correct_solutions(self.course)
        work = [
            (style, name)
            for style, files in styles.items()
            for name in self.problems
            if self._reach(files, name) != self._reach(self.reference, name)
        ]
        found = self.pool.map(probe, [([name], styles[style]) for style, name in work])
        self.others = [
            one
            for (style, _), one in zip(work, found, strict=True)
            if self._passes(f"the correct solution {style}", one)
        ]
        return len({style for style, _ in work})

    def the_stubs(self) -> None:
        """Each alone among right files too, since it may build on them."""
        jobs = []
        for name in self.problems:
            file = self.course.problems[name].file
            stub = stub_of(self.reference[file].decode(), Path(file), self._own_lines(name))
            jobs += [([name], self.stubs), ([name], self.reference | {file: stub.encode()})]
        for check in (check for one in self.pool.map(probe, jobs) for check in one.hidden):
            if check.score:
                self.gaps.append(f"{check.id}: the stub earns {check.score:g} of its points.")
            elif check.outcome == "error":
                self.gaps.append(f"{check.id}: it breaks on the stub. {check.detail}")

    def lazy(self) -> str:
        """Says the most that a submission of lazy answers earns: each problem's best, summed."""
        best: dict[str, float] = {}
        for name in self.problems:
            file = self.course.problems[name].file
            answers = [*lazy_answers(self.reference[file], self._own_lines(name))]
            jobs = [([name], self.reference | {file: answer.source}) for answer in answers]
            score, title = max(
                (sum(check.score for check in one.hidden), answer.title)
                for answer, one in zip(answers, self.pool.map(probe, jobs), strict=True)
                if not (answer.is_partial and one.lost)
            )
            best |= {f"{name}: {score:g} for {title}": score} if score else {}
        total = sum(check.points for checks in self.pool.outline().values() for check in checks)
        earned, where = sum(best.values()), f" ({'; '.join(best)})" if best else ""
        report = f"Lazy answers earn at most {earned:g} of {total:g} points{where}."
        if earned > LAZY_SHARE * total:
            self.gaps.append(f"{report} That is over {LAZY_SHARE:.0%}.")
        return report

    def mistakes(self) -> int:
        work, jobs = [], []
        for name in self.problems:
            for key, mistake in load_mistakes(self.course, name).items():
                for number, patch in enumerate(mistake.patches):
                    label = f"{key} (variant {number})" if number else key
                    try:
                        file = self.course.problems[name].file
                        files = apply_patch(self.reference, file, patch, label)
                    except GraderError as error:
                        self.gaps.append(f"{name}: {error}")
                        continue
                    work.append((name, key, f"{name}: the mistake {label}"))
                    jobs.append((name, files))
        for (_, key, label), problem in zip(work, self.pool.map(grade_alone, jobs), strict=True):
            if check := next((c for c in problem.checks if c.outcome == "error"), None):
                self.gaps.append(f"{label} cannot be graded. {check.id} is broken: {check.detail}")
                continue
            self._note_wrong(problem.checks)
            named = [mistake.id for mistake in problem.mistakes]
            if not any(map(has_lost, problem.checks)):
                self.gaps.append(f"{label} loses no points.")
            elif named != [key]:
                self.gaps.append(f"{label} is diagnosed as {' and '.join(named) or 'nothing'}.")
        return len({(name, key) for name, key, _ in work})

    def mutants(self) -> None:
        skipped, coding = list[Mutant](), self.course.coding
        for file, source in self.reference.items():
            users = [name for name, problem in coding.items() if problem.file == file]
            users = users or [n for n in coding if file in self._reach(self.reference, n)]
            groups = defaultdict(list)
            path = self.course.solutions / "src" / file
            for mutant in mutants_of(file, source, path, {*self.owners[file]}):
                groups[self.owners[file].get(mutant.line) or tuple(users)].append(mutant)
            for owners, mutants in groups.items():
                if self.judged.intersection(owners, self.problems):
                    self._mutate(file, list(owners), mutants)
                else:
                    skipped += mutants
        self._accept(skipped)
        self.gaps += [
            f"{self.course.place(f.mutant.file, f.mutant.line)}: `{f.mutant.new}` keeps full marks."
            for f in self.findings
            if f.fate is Fate.GAP
        ]

    def _mutate(self, file: str, owners: list[str], mutants: list[Mutant]) -> None:
        def run(sources: Iterable[bytes], limit: float | None) -> Iterable[Probe]:
            jobs = [(owners, self.reference | {file: source}, limit) for source in sources]
            return self.pool.map(probe, jobs)

        (right,) = run([self.reference[file]], None)
        limit = min(self.course.limits.cpu_seconds, max(SHORTEST_LIMIT, SLOWDOWN * right.slowest))
        spread: dict[tuple[str, ...], float] = defaultdict(float)
        for other in self.others:
            for key, off in changes(other.values, right.values).items():
                if off <= WIDEST_SPREAD:
                    spread[key] = max(spread[key], off)
        findings = [
            Finding(mutant, *self._judge(mutant, one, right, spread))
            for mutant, one in zip(mutants, run((m.source for m in mutants), limit), strict=True)
        ]
        same = [finding for finding in findings if finding.fate is Fate.SAME]
        exits = list({finding.mutant.with_exit for finding in same})
        exited = dict(zip(exits, run(exits, limit), strict=True))
        for finding in same:
            if exited[finding.mutant.with_exit].errors == right.errors:
                finding.fate, finding.evidence = Fate.GAP, "No check runs this code."
        self.findings += findings

    def _judge(
        self, mutant: Mutant, one: Probe, right: Probe, spread: dict[tuple[str, ...], float]
    ) -> tuple[Fate, str]:
        if check := next((check for check in one.hidden if check.outcome == "error"), None):
            where = f"{self.course.place(mutant.file, mutant.line)} `{mutant.new}`"
            self.gaps.append(f"{check.id}: it breaks on the mutant {where}. {check.detail}")
        if one.errors.count("timeout") > right.errors.count("timeout"):
            return Fate.SLOW, ""
        if one.lost:
            self._note_wrong(one.hidden)
            return Fate.WRONG if all(c.fault == "wrong" for c in one.lost) else Fate.RAISES, ""
        if any(check.outcome != "passed" for check in one.hidden):
            return Fate.TOLD, ""
        if check := next((check for check in one.public if check.outcome != "passed"), None):
            return Fate.GAP, f"It fails the public check {check.id}. {check.message}"
        off = changes(one.values, right.values)
        if not off and one.errors != right.errors:
            return Fate.LATE, ""
        if not off:
            return Fate.SHOWN if changes(one.shown, right.shown) else Fate.SAME, ""
        beyond = [key for key in off if off[key] > spread[key] + ROUNDING]
        worst = max(beyond or off, key=lambda key: off[key])
        size = f"by {off[worst]:.1e}" if off[worst] < math.inf else "altogether"
        return Fate.GAP if beyond else Fate.SPREAD, (
            f"On {worst[1]} data, what {worst[2]} gives differs {size}; "
            f"the correct solutions' spread is {spread[worst]:.1e}."
        )

    def _accept(self, skipped: list[Mutant]) -> None:
        unjudged = {(mutant.file, mutant.old, mutant.new) for mutant in skipped}
        for name, entry in self.accepted.items():
            for old, new in entry.mutants:
                matches = [
                    finding
                    for finding in self.findings
                    if (finding.mutant.file, finding.mutant.old) == (entry.file, old)
                    and finding.mutant.new == new
                    and finding.fate in (Fate.GAP, Fate.SLOW)  # Which, depends on the machine.
                ]
                for finding in matches:
                    finding.fate, finding.evidence = Fate.ACCEPTED, entry.reason
                if not matches and (entry.file, old, new) not in unjudged:
                    self.gaps.append(f"{ACCEPTED}: {name} is stale: `{new}` is no gap any more.")

    def _passes(self, who: str, one: Probe) -> bool:
        failed = [
            f"{check.id}: {who} fails this {side} check. {check.message} {check.detail}"
            for side, checks in (("hidden", one.hidden), ("public", one.public))
            for check in checks
            if check.outcome != "passed"
        ]
        self.gaps += failed
        for check in one.hidden:
            self.right[check.id] += [] if check.margin is None else [check.margin]
        return not failed

    def _note_wrong(self, checks: Iterable[CheckResult]) -> None:
        for check in checks:
            if check.margin and check.margin > 1:
                self.wrong[check.id].append(check.margin)

    def _own_lines(self, problem: str) -> set[int]:
        """Those of its file's blocks that are its own, or nobody's."""
        lines = self.owners[self.course.problems[problem].file]
        return {line for line, owners in lines.items() if problem in owners or not owners}

    def _reach(self, files: dict[str, bytes], problem: str) -> dict[str, bytes]:
        """The problem's file, and those that it imports."""
        found = imported_files([self.course.problems[problem].file], files)
        return {name: files[name] for name in found if name in files}
