"""Looks for the fewest and likeliest edits that make the failed checks pass.

Edits are tried in order of cost. One that helps without being enough starts a draft, whose own
further edits join the queue.
"""

import heapq
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import count

from grader.grading.suite import Job, Suite
from grader.grading.where.ranking import Ranking, without_drawing
from grader.grading.where.source import Edit, Source, Statement
from grader.grading.where.tries import CheckRun, Edits, Probes, Tries
from grader.grading.where.values import Values, is_telling
from grader.model.records import Fault

BUDGET = 500  # Tries.
LIKELY = 0.8  # An edit that costs less is still tried when the budget is spent, up to 4 times it.
MAX_EDITS = 3
MAX_STEPS = 300_000
MAX_TRACED = 6  # Failed checks whose lines are traced.
MAX_STATEMENTS = 150
MAX_PROBES = 1000  # In one check.
PER_STATEMENT = 3  # Tries that it costs to think of one statement's edits.


@dataclass(frozen=True)
class Task:
    file: str  # The problem's own.
    failed: dict[str, Fault]  # The checks to mend.
    passed: list[str]
    right: dict[str, CheckRun]  # The reference's, under the first few of those.
    reference: dict[str, bytes]


@dataclass
class Finding:
    edits: Edits = ()
    mended: list[str] = field(default_factory=list)  # Checks.
    calls: list[int] = field(default_factory=list)  # Of the checks' that reach each edit.
    function: str = ""


@dataclass
class Draft:
    """Edits that help, and are not yet enough."""

    edits: Edits
    failing: list[str]
    cost: float  # It is added to that of each further edit.
    runs: dict[str, CheckRun] = field(default_factory=dict)


def trace_reference(suite: Suite, job: Job) -> CheckRun | None:
    """Runs one check on the reference, with a probe for each part of each formula."""
    with closing(Tries(suite, job, {})) as tries:
        plain = tries.run(job.checks[0], (), MAX_STEPS, detailed=True)
        if not plain or not any(is_telling(digest) for *_, digest in plain.trace.values):
            return plain
        probes = {
            (file, statement.node.lineno): [source.text(part) for part in parts]
            for file, source in tries.sources.items()
            for statement in source.statements
            if (parts := statement.formulas + statement.terms)
        }
        # Apart, since a probe may have an effect on what follows.
        probed = tries.run(job.checks[0], (), MAX_STEPS, True, probes)
        plain.trace.probed.extend(probed.trace.probed if probed else ())
        return plain


def count_calls(edits: Edits, stubs: dict[str, bytes], suite: Suite, job: Job) -> list[int]:
    """For each edit, the calls that reach it in those of the job's checks that pass."""
    with closing(Tries(suite, job, stubs)) as tries:
        runs = [tries.run(check, edits, MAX_STEPS, detailed=True) for check in job.checks]
    return [sum(tries.calls(edit, run) for run in runs if run and run.passed) for edit in edits]


def search(task: Task, stubs: dict[str, bytes], suite: Suite, job: Job) -> Finding:
    with closing(Tries(suite, job, stubs)) as tries:
        searcher = Search(task, tries)
        with suppress(RecursionError):  # An expression is nested too deeply to be edited.
            searcher.run()
    return searcher.finding


class Search:
    def __init__(self, task: Task, tries: Tries) -> None:
        self.task, self.tries, self.sources = task, tries, tries.sources
        self.finding = Finding()
        self.queue: list[tuple[float, int, Draft, Edit | None, str]] = []
        self.order = count()
        self.rankings: dict[str, Ranking] = {}
        self.outcomes: Counter[object] = Counter()
        self.tried: set[frozenset[Edit]] = set()
        self.steps = {check: 3 * right.trace.steps + 1000 for check, right in task.right.items()}
        self.no_drawing = [
            edit for source in self.sources.values() for edit in without_drawing(source)
        ]

    def run(self) -> None:
        self.first = first = Draft((), [], 0)
        for check, fault in list(self.task.failed.items())[:MAX_TRACED]:
            ended = fault != "timeout"
            limit = MAX_STEPS if ended else self.steps[check]
            run = self.tries.run(check, self._with_no_drawing(check, ()), limit, detailed=True)
            if run and not run.passed:
                first.runs[check] = run
                self.steps[check] += 2 * run.trace.steps * ended
            if self.tries.spent > BUDGET / 3:
                break
        first.failing = list(self.task.failed)
        self.finding.function = next(
            filter(None, map(self._blamed_function, first.runs.values())), ""
        )
        self._expand(first)
        while self.queue and self.tries.spent < BUDGET * (4 if self.queue[0][0] < LIKELY else 1):
            cost, _, draft, edit, check = heapq.heappop(self.queue)
            if edit is None:
                self._expand(draft)
            elif (key := frozenset((*draft.edits, edit))) not in self.tried:
                self.tried.add(key)
                self._try(draft, edit, check, cost)

    def _with_no_drawing(self, check: str, edits: Edits) -> Edits:
        """Drawing takes longer than all the rest. It stays if it may be what crashed."""
        if self.task.failed.get(check, "wrong") != "wrong":
            return edits
        return (*edits, *(other for other in self.no_drawing if not any(map(other.meets, edits))))

    def _run(
        self, check: str, edits: Edits, detailed: bool = False, probes: Probes | None = None
    ) -> CheckRun | None:
        edits = self._with_no_drawing(check, edits)
        return self.tries.run(check, edits, self.steps.get(check, MAX_STEPS), detailed, probes)

    def _passes(self, check: str, edits: Edits) -> bool:
        run = self._run(check, edits)
        return bool(run and run.passed)

    def _expand(self, draft: Draft) -> None:
        """Queues the edits of each statement that a failed check runs."""
        for check in draft.failing if draft.edits else ():
            if check in self.task.right and (run := self._run(check, draft.edits, True)):
                draft.runs[check] = run
        reached = {check: dict(run.trace.lines) for check, run in draft.runs.items()}
        crashes = {run.crash for run in draft.runs.values()}
        found: list[tuple[Ranking, Statement, str, float]] = []
        for file, source in self.sources.items():
            for statement in source.statements:
                places = [(file, line) for line in statement.lines]
                checks = [check for check in reached if any(p in reached[check] for p in places)]
                if checks and not source.is_given(statement) and len(found) < MAX_STATEMENTS:
                    cost = draft.cost + 1 - len(checks) / len(reached) + (file != self.task.file)
                    cost -= 0.8 * any(place in crashes for place in places)
                    found.append((self._ranking(file), statement, checks[0], cost))
        if not draft.edits:
            self._probe(found)
        for ranking, statement, check, base in found:
            for edit, cost in ranking.edits_of(statement).items():
                if not any(map(edit.meets, draft.edits)):
                    # One slip is often made twice.
                    again = any((edit.text, edit.kind) == (o.text, o.kind) for o in draft.edits)
                    self._push(base + cost - again, draft, edit, check)
        self.tries.count += (0.3 if draft.edits else PER_STATEMENT) * len(found)

    def _probe(self, found: list[tuple[Ranking, Statement, str, float]]) -> None:
        """Evaluates many edited formulas in one run, and ranks their edits by the values."""
        for check in self.first.runs:
            mine = [(ranking, statement) for ranking, statement, by, _ in found if by == check]
            most = MAX_PROBES // sum(1 / (1 + r.trust(s)) for r, s in mine) if mine else 0
            asked = {
                (r.source.file, s.node.lineno): (r, s, r.probes(s, int(most / (1 + r.trust(s)))))
                for r, s in mine
            }
            probes = {place: list(texts) for place, (_, _, texts) in asked.items() if texts}
            if probes and (run := self._run(check, (), True, probes)):
                for place, (ranking, statement, texts) in asked.items():
                    visits = [values for at, values in run.trace.probed if at == place]
                    ranking.learn(statement, texts, visits)

    def _push(self, cost: float, draft: Draft, edit: Edit | None = None, check: str = "") -> None:
        heapq.heappush(self.queue, (round(cost, 6), next(self.order), draft, edit, check))

    def _ranking(self, file: str) -> Ranking:
        if file not in self.rankings:
            task, runs = self.task, self.first.runs
            reference = Source(file, task.reference.get(file, b""), self.tries.stubs.get(file, b""))
            own = Values(self.sources[file], [run.trace for run in runs.values()])
            right = Values(reference, [task.right[check].trace for check in runs])
            self.rankings[file] = Ranking(own, right)
        return self.rankings[file]

    def _try(self, draft: Draft, edit: Edit, check: str, cost: float) -> None:
        edits = (*draft.edits, edit)
        run = self._run(check, edits)
        if run and run.passed:
            self._keep(draft, edits, check)
        elif run and len(edits) < MAX_EDITS:
            gain = _gain(draft.runs[check], run, self.task.right[check])
            outcome = draft.edits, check, run.answered, run.agreed, run.wrong
            if gain > 0 and self.outcomes[outcome] < 2:
                extra = 1.2 - gain + 0.6 * self.outcomes[outcome] + 0.3 * (cost - draft.cost)
                self.outcomes[outcome] += 1
                later = Draft(edits, draft.failing, draft.cost + extra)
                self._push(later.cost + 1, later)

    def _keep(self, draft: Draft, edits: Edits, mended: str) -> None:
        """`edits` make one more check pass. They are kept if each check that runs them passes."""
        task, runs = self.task, {}
        for check in dict.fromkeys([mended, *task.failed, *task.passed]):
            run = self._run(check, edits, detailed=True)
            if run and not run.passed and check not in draft.failing and self.no_drawing:
                run = self.tries.run(check, edits, MAX_STEPS, detailed=True)
            if not run or not (run.passed or check in draft.failing):
                return
            runs[check] = run
        failing = [check for check in draft.failing if not runs[check].passed]
        if mended in failing:
            return
        if any(self.tries.calls(edit, runs[check]) for edit in edits for check in failing):
            self.outcomes[key := tuple(failing)] += 1
            later = Draft(edits, failing, draft.cost - 1.5 + self.outcomes[key])
        else:
            passing = [check for check in task.failed if check not in failing]
            for edit in edits[:-1]:  # A later edit may have made it needless.
                fewer = tuple(other for other in edits if other != edit)
                if all(self._passes(check, fewer) for check in passing):
                    edits = fewer
            calls = [sum(self.tries.calls(edit, r) for r in runs.values()) for edit in edits]
            self.finding = Finding(edits, passing, calls, self.finding.function)
            self.queue.clear()
            later = Draft(edits, failing, 0)
        if failing and len(edits) < MAX_EDITS:
            self._push(later.cost, later)

    def _blamed_function(self, run: CheckRun) -> str:
        """Of the functions that the check called: the only one, or the one that gave that value."""
        if run.crash or run.wrong is None:
            return ""
        calls = [(self._function_at(*place), gave) for place, gave in run.trace.calls]
        names = {name for name, _ in calls}
        if len(names) > 1:
            telling = calls if is_telling(run.wrong) else calls[-1:]
            names = {name for name, gave in telling if run.wrong and run.wrong in gave}
        return names.pop() if len(names) == 1 else ""

    def _function_at(self, file: str, line: int) -> str:
        statements = self.sources[file].statements if file in self.sources else []
        return next((s.function for s in statements if line in s.lines and s.scope), "")


def _gain(old: CheckRun, new: CheckRun, right: CheckRun) -> float:
    """The share of the rest of a check that an edit gets through. Less error counts a little."""
    further = max(
        (new.agreed - old.agreed) / max(1, right.agreed - old.agreed),
        (new.answered - old.answered) / max(1, right.answered - old.answered),
    )
    if new.agreed < old.agreed or new.answered < old.answered:
        return 0
    return min(1, further) or 0.05 * (new.error < 0.5 * old.error)
