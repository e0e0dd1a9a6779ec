"""What the course's own code does under the checks: the reference, and each named mistake.

Computed when first needed, and cached on disk for other workers and later runs.
"""

import os
import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from grader.checks.bench import Bench
from grader.checks.diagnosis import Signature, signature_of
from grader.checks.sources import opening_for
from grader.checks.verdict import Forms, Verdict
from grader.keys import Keys, digest
from grader.model.catalogue import Mistake, apply_patch, check_examples, load_mistakes
from grader.model.errors import GraderError
from grader.model.records import Submission
from grader.sandbox import wire


@dataclass(frozen=True)
class ReferenceRun:
    broken: dict[str, str]  # The checks that it does not pass, and why.
    forms: Forms


class Baseline:
    def __init__(self, bench: Bench, keys: Keys, cache: Path | None) -> None:
        self.bench = bench
        self.keys = keys
        self.cache = cache
        self.course = course = bench.course
        self.reference = course.reference()
        check_examples(course)
        self.mistakes: dict[str, dict[str, Mistake]] = {
            problem: load_mistakes(course, problem) for problem in course.coding
        }
        self._runs: dict[str, ReferenceRun] = {}
        self._catalogues: dict[str, list[tuple[str, Signature]]] = {}

    def reference_run(self, problem: str) -> ReferenceRun:
        def compute() -> object:
            verdicts = self._run(problem, self.reference)
            forms = {form for verdict in verdicts for form in verdict.trial.forms}
            return {v.result.id: v.account for v in verdicts if not v.passed}, forms

        if problem not in self._runs:
            broken, forms = self._cached(self.keys.checks(problem), compute, lambda run: not run[0])
            self._runs[problem] = ReferenceRun(broken, frozenset(forms))
        return self._runs[problem]

    def catalogue(self, problem: str) -> list[tuple[str, Signature]]:
        if problem not in self._catalogues:
            mistakes = self.mistakes[problem].items()
            forms = [(name, patch) for name, mistake in mistakes for patch in mistake.patches]
            random.Random(os.getpid()).shuffle(forms)  # So that workers share the work.
            found, key = [], self.keys.checks(problem)
            for name, patch in forms:
                try:
                    files = apply_patch(
                        self.reference, self.course.problems[problem].file, patch, name
                    )
                except GraderError:
                    continue  # It costs no student a point. `grader audit` reports it.
                found.append((name, self._signature(digest(key, patch), problem, files)))
            self._catalogues[problem] = found
        return self._catalogues[problem]

    def _signature(self, key: str, problem: str, files: dict[str, bytes]) -> Any:
        return self._cached(key, lambda: signature_of(self._run(problem, files)), bool)

    def _run(self, problem: str, files: dict[str, bytes]) -> list[Verdict]:
        work = Submission(student="", files=files)
        opening = opening_for(work, self.course.problems[problem], {}, self.course.packages)
        self.bench.claim("the course")
        return self.bench.run(problem, self.bench.suite.hidden[problem], opening)

    def _cached(self, key: str, compute: Callable[[], Any], keep: Callable[[Any], bool]) -> Any:
        if self.cache is None:
            return compute()
        path = self.cache / key
        with suppress(OSError, EOFError, wire.WireError), path.open("rb") as file:
            return wire.unpack(wire.read_frame(file.read))
        value = compute()
        if keep(value):
            with suppress(OSError, wire.WireError):  # A cut file is simply a miss.
                path.write_bytes(wire.to_bytes(wire.pack(value)))
        return value
