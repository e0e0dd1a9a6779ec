"""Looks for the fewest and likeliest edits that make the failed checks pass.

Edits are tried in order of cost. One that helps without being enough starts a draft, whose own
further edits join the queue.
"""

import heapq
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from grader.grading.suite import Job, Suite
from grader.grading.where.ranking import Ranking, undrawn
from grader.grading.where.source import Edit, Source, Statement
from grader.grading.where.tries import Edits, Probes, Reading, Tries
from grader.grading.where.values import Values, is_telling
from grader.model.records import Fault

BUDGET = 500  # Tries.
LIKELY = 0.8  # An edit that costs less is still tried when the budget is spent, up to 4 times it.
MAX_EDITS = 3
MAX_STEPS = 300_000
MAX_SURVEYED = 6  # Failed checks whose lines are traced.
MAX_STATEMENTS = 150
MAX_PROBES = 1000  # In one check.
PER_STATEMENT = 3  # Tries that it costs to think of one statement's edits.


@dataclass(frozen=True)
class Task:
    file: str  # The problem's own.
    failed: dict[str, Fault]  # The checks to mend.
    passed: list[str]
    right: dict[str, Reading]  # The reference's, under the first few of those.
    reference: dict[str, bytes]
    stubs: dict[str, bytes]


@dataclass
class Finding:
    edits: Edits = ()
    mended: list[str] = field(default_factory=list)  # Checks.
    calls: list[int] = field(default_factory=list)  # Of the checks' that reach each edit.
    function: str = ""
    spent: float = 0  # Tries.


@dataclass
class Draft:
    edits: Edits
    failing: list[str]
    cost: float  # It is added to that of each further edit.
    readings: dict[str, Reading] = field(default_factory=dict)


def read_reference(suite: Suite, job: Job) -> Reading | None:
    """Runs one check on the reference, with a probe for each part of each formula."""
    probes: Probes = {}
    for file, text in job.program.files.items():
        source = Source(file, text, b"")
        for statement in source.statements:
            parts = [source.text(part) for part in statement.formulas + statement.terms]
            probes |= {(file, statement.node.lineno): parts} if parts else {}
    tries = Tries(suite, job, {}, {})
    try:
        plain = tries.run(job.checks[0], (), MAX_STEPS, detailed=True)
        if not plain or not Values.has_arrays(plain.trace):
            return plain
        # Apart, since a probe may have an effect on what follows.
        probed = tries.run(job.checks[0], (), MAX_STEPS, True, probes)
        plain.trace.probed.extend(probed.trace.probed if probed else ())
        return plain
    finally:
        tries.process.end()


def count_calls(edits: Edits, stubs: dict[str, bytes], suite: Suite, job: Job) -> list[int]:
    """For each edit, the calls that reach it in those of the job's checks that pass."""
    sources = {edit.file: Source(edit.file, job.program.files[edit.file], b"") for edit in edits}
    tries = Tries(suite, job, sources, stubs)
    try:
        readings = [tries.run(check, edits, MAX_STEPS, detailed=True) for check in job.checks]
    finally:
        tries.process.end()
    return [sum(_calls(sources, edit, r) for r in readings if r and r.passed) for edit in edits]


def search(task: Task, suite: Suite, job: Job) -> Finding:
    sources = {}
    for file, text in job.program.files.items():
        if file.endswith(".py") and text != task.stubs.get(file):
            with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                sources[file] = Source(file, text, task.stubs.get(file, b""))
    tries = Tries(suite, job, sources, task.stubs)
    searcher = Search(task, tries)
    try:
        with suppress(RecursionError):  # An expression is nested too deeply to be edited.
            searcher.run()
    finally:
        searcher.finding.spent = tries.spent
        tries.process.end()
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
        self.undrawn = [edit for source in self.sources.values() for edit in undrawn(source)]

    def run(self) -> None:
        self.first = first = Draft((), [], 0)
        for check, fault in list(self.task.failed.items())[:MAX_SURVEYED]:
            ended = fault != "timeout"
            limit = MAX_STEPS if ended else self.steps[check]
            reading = self.tries.run(check, self._with_no_drawing(check, ()), limit, detailed=True)
            if reading and not reading.passed:
                first.readings[check] = reading
                self.steps[check] += 2 * reading.trace.steps * ended
            if self.tries.spent > BUDGET / 3:
                break
        first.failing = list(self.task.failed)
        self.finding.function = next(filter(None, map(self._giver, first.readings.values())), "")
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
        return (*edits, *(other for other in self.undrawn if not any(map(other.meets, edits))))

    def _run(
        self, check: str, edits: Edits, detailed: bool = False, probes: Probes | None = None
    ) -> Reading | None:
        edits = self._with_no_drawing(check, edits)
        return self.tries.run(check, edits, self.steps.get(check, MAX_STEPS), detailed, probes)

    def _passes(self, check: str, edits: Edits) -> bool:
        reading = self._run(check, edits)
        return bool(reading and reading.passed)

    def _expand(self, draft: Draft) -> None:
        """Queues the edits of each statement that a failed check runs."""
        for check in draft.failing if draft.edits else ():
            if check in self.task.right and (reading := self._run(check, draft.edits, True)):
                draft.readings[check] = reading
        reached = {check: dict(reading.trace.lines) for check, reading in draft.readings.items()}
        crashes = {reading.crash for reading in draft.readings.values()}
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
        for check in self.first.readings:
            mine = [(ranking, statement) for ranking, statement, by, _ in found if by == check]
            most = MAX_PROBES // sum(1 / (1 + r.doubt(s)) for r, s in mine) if mine else 0
            asked = {
                (r.source.file, s.node.lineno): (r, s, r.probes(s, int(most / (1 + r.doubt(s)))))
                for r, s in mine
            }
            probes = {place: list(texts) for place, (_, _, texts) in asked.items() if texts}
            if probes and (reading := self._run(check, (), True, probes)):
                for place, (ranking, statement, texts) in asked.items():
                    visits = [values for at, values in reading.trace.probed if at == place]
                    ranking.learn(statement, texts, visits)

    def _push(self, cost: float, draft: Draft, edit: Edit | None = None, check: str = "") -> None:
        heapq.heappush(self.queue, (round(cost, 6), next(self.order), draft, edit, check))

    def _ranking(self, file: str) -> Ranking:
        if file not in self.rankings:
            task, readings = self.task, self.first.readings
            reference = Source(file, task.reference.get(file, b""), task.stubs.get(file, b""))
            own = Values(self.sources[file], [reading.trace for reading in readings.values()])
            right = Values(reference, [task.right[check].trace for check in readings])
            self.rankings[file] = Ranking(own, right)
        return self.rankings[file]

    def _try(self, draft: Draft, edit: Edit, check: str, cost: float) -> None:
        edits = (*draft.edits, edit)
        reading = self._run(check, edits)
        if reading and reading.passed:
            self._weigh(draft, edits, check)
        elif reading and len(edits) < MAX_EDITS:
            gain = _gain(draft.readings[check], reading, self.task.right[check])
            outcome = draft.edits, check, reading.answered, reading.agreed, reading.wrong
            if gain > 0 and self.outcomes[outcome] < 2:
                extra = 1.2 - gain + 0.6 * self.outcomes[outcome] + 0.3 * (cost - draft.cost)
                self.outcomes[outcome] += 1
                later = Draft(edits, draft.failing, draft.cost + extra)
                self._push(later.cost + 1, later)

    def _weigh(self, draft: Draft, edits: Edits, mended: str) -> None:
        """`edits` make one more check pass. They are kept if each check that runs them passes."""
        task, readings = self.task, {}
        for check in dict.fromkeys([mended, *task.failed, *task.passed]):
            reading = self._run(check, edits, detailed=True)
            if reading and not reading.passed and check not in draft.failing and self.undrawn:
                reading = self.tries.run(check, edits, MAX_STEPS, detailed=True)
            if not reading or not (reading.passed or check in draft.failing):
                return
            readings[check] = reading
        failing = [check for check in draft.failing if not readings[check].passed]
        if mended in failing:
            return
        if any(_calls(self.sources, edit, readings[check]) for edit in edits for check in failing):
            self.outcomes[key := tuple(failing)] += 1
            later = Draft(edits, failing, draft.cost - 1.5 + self.outcomes[key])
        else:
            passing = [check for check in task.failed if check not in failing]
            for edit in edits[:-1]:  # A later edit may have made it needless.
                fewer = tuple(other for other in edits if other != edit)
                if all(self._passes(check, fewer) for check in passing):
                    edits = fewer
            calls = [
                sum(_calls(self.sources, edit, r) for r in readings.values()) for edit in edits
            ]
            self.finding = Finding(edits, passing, calls, self.finding.function)
            self.queue.clear()
            later = Draft(edits, failing, 0)
        if failing and len(edits) < MAX_EDITS:
            self._push(later.cost, later)

    def _giver(self, reading: Reading) -> str:
        """Of the functions that the check called: the only one, or the one that gave that value."""
        if reading.crash or reading.wrong is None:
            return ""
        calls = [(self._function_at(*place), gave) for place, gave in reading.trace.calls]
        names = {name for name, _ in calls}
        if len(names) > 1:
            telling = calls if is_telling(reading.wrong) else calls[-1:]
            names = {name for name, gave in telling if reading.wrong and reading.wrong in gave}
        return names.pop() if len(names) == 1 else ""

    def _function_at(self, file: str, line: int) -> str:
        statements = self.sources[file].statements if file in self.sources else []
        return next((s.function for s in statements if line in s.lines and s.scope), "")


def _calls(sources: Mapping[str, Source], edit: Edit, reading: Reading) -> int:
    """The number of a check's calls that reach the edited statement."""
    statements, reached = sources[edit.file].statements, dict(reading.trace.lines)
    lines = [line for s in statements if edit.line in s.lines for line in s.lines]
    return max(reached.get((edit.file, line), 0) for line in [edit.line, *lines])


def _gain(old: Reading, new: Reading, right: Reading) -> float:
    """The share of the rest of a check that an edit gets through. Less error counts a little."""
    further = max(
        (new.agreed - old.agreed) / max(1, right.agreed - old.agreed),
        (new.answered - old.answered) / max(1, right.answered - old.answered),
    )
    if new.agreed < old.agreed or new.answered < old.answered:
        return 0
    return min(1, further) or 0.05 * (new.error < 0.5 * old.error)
