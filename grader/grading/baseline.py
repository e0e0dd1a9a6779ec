"""What the course's own code does under the checks: the reference, and each named mistake.

Computed when first needed, and cached on disk for other workers and later runs.
"""

import os
import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from grader.grading.diagnosis import Signature, signature_of
from grader.grading.keys import Keys
from grader.grading.runner import Code, Runner
from grader.grading.verdict import Check, Forms, Verdict
from grader.model.catalogue import Mistake, apply_patch, check_examples, load_mistakes
from grader.model.errors import GraderError
from grader.model.hashing import fingerprint
from grader.sandbox import wire
from grader.sandbox.values import Codec


@dataclass(frozen=True)
class ReferenceRun:
    checks: list[Check]  # Those that count: one that is skipped for the reference is for everyone.
    broken: dict[str, str]  # Those that it does not pass, and why.
    forms: Forms


class Baseline:
    def __init__(self, runner: Runner, keys: Keys, cache: Path | None) -> None:
        self.runner, self.keys, self.cache = runner, keys, cache
        self.course = course = runner.course
        self.reference = course.reference()
        check_examples(course)
        self.mistakes: dict[str, dict[str, Mistake]] = {
            problem: load_mistakes(course, problem) for problem in course.coding
        }
        self.readings: dict[str, Any] = {}  # The reference's, by check, for the search.
        self._catalogues: dict[str, list[tuple[str, Signature]]] = {}

    @cached_property
    def runs(self) -> dict[str, ReferenceRun]:
        """The reference's, by problem. It is run as a submission is."""

        def compute() -> object:
            wanted = {name: self.runner.checks(name, hidden=True) for name in self.course.coding}
            # Until a build has shown that a notebook's spare cells change nothing, this run does.
            is_proven = self.course.scripts.keys() <= self.course.needed_cells().keys()
            files = self.runner.stubs | self.reference
            code = Code(files, skips="in the pass" if is_proven else "never")
            runs = self.runner.run_all(wanted, True, code)
            return {name: self._summary(name, wanted[name], run.verdicts) for name, run in runs}

        def is_sound(runs: Any) -> bool:
            return not any(broken for _, broken, _ in runs.values())

        return {
            name: ReferenceRun([Check(*check) for check in checks], broken, frozenset(forms))
            for name, (checks, broken, forms) in self.cached(
                self.keys.whole, compute, is_sound
            ).items()
        }

    @cached_property
    def forms(self) -> Forms:
        return frozenset(form for run in self.runs.values() for form in run.forms)

    def reference_run(self, problem: str) -> ReferenceRun:
        return self.runs[problem]

    def _summary(self, problem: str, checks: list[Check], verdicts: list[Verdict]) -> object:
        counted = [(c, v) for c, v in zip(checks, verdicts, strict=True) if not v.skipped]
        if checks and not counted:
            raise GraderError(f"{checks[0].place}: every check of {problem} is skipped.")
        broken = {check.id: v.account for check, v in counted if not v.passed}
        draws = any(verdict.evidence.pictures for verdict in verdicts)
        if self.course.problems[problem].by_hand == "plots" and not (draws or broken):
            raise GraderError(
                f"{checks[0].place}: the plots of {problem} are marked by hand, but the "
                "reference draws none under these checks. Let one call the code that draws."
            )
        forms = {(c.id, *form) for c, verdict in counted for form in verdict.evidence.forms}
        return [check for check, _ in counted], broken, forms

    def catalogue(self, problem: str) -> list[tuple[str, Signature]]:
        if problem not in self._catalogues:
            mistakes = self.mistakes[problem].items()
            forms = [(name, patch) for name, mistake in mistakes for patch in mistake.patches]
            random.Random(os.getpid()).shuffle(forms)  # So that workers share the work.
            found, key = [], fingerprint(self.keys.whole, problem)
            for name, patch in forms:
                try:
                    files = apply_patch(
                        self.reference, self.course.problems[problem].file, patch, name
                    )
                except GraderError:
                    continue  # It costs no student a point. `grader audit` reports it.
                found.append((name, self._signature(fingerprint(key, patch), problem, files)))
            self._catalogues[problem] = found
        return self._catalogues[problem]

    def _signature(self, key: str, problem: str, files: dict[str, bytes]) -> Any:
        checks = self.reference_run(problem).checks
        return self.cached(key, lambda: signature_of(self._run(problem, checks, files)), bool)

    def _run(self, problem: str, checks: list[Check], files: dict[str, bytes]) -> list[Verdict]:
        code = Code(self.runner.stubs | files, skips="always")
        return self.runner.run(problem, True, checks, code).verdicts

    def cached(self, key: str, compute: Callable[[], Any], keep: Callable[[Any], bool]) -> Any:
        if self.cache is None:
            return compute()
        path = self.cache / key
        with suppress(OSError, EOFError, wire.WireError), path.open("rb") as file:
            return Codec().unpack(wire.read_frame(file.read, wire.Room()))
        value = compute()
        if keep(value):
            with suppress(OSError, wire.WireError):  # A cut file is simply a miss.
                path.write_bytes(wire.to_bytes(Codec().pack(value, wire.Room())))
        return value
