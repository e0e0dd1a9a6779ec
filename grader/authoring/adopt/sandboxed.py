"""Takes the source's code and `lab/` into the sandbox, and asks `lab/` for cases."""

import ast
import doctest
import io
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from posixpath import relpath
from typing import Any

from msgspec.structs import replace

from grader.authoring.adopt.draft import Draft, DraftProblem, staged
from grader.authoring.adopt.lab.recording import WATCH
from grader.authoring.adopt.lab.ties import with_open_ties
from grader.authoring.adopt.source import Code, Source
from grader.authoring.adopt.targets import Marked
from grader.grading.engine import engine_for_own_code
from grader.model.course import Limits, Problem, read_sources
from grader.sandbox.host.errors import StudentError
from grader.sandbox.host.process import Activity, StudentProcess
from grader.sandbox.host.program import make_program

LAB = "_adopt"
STATEMENT_SECONDS, RECORDING_SECONDS, MUTANT_SECONDS = 3, 40, 30  # Of CPU. The last two are in all.
MAX_DATA = 100 << 20  # Bytes of the source's other files that its notebooks find.
GPU = re.compile(r"(?<=[\"'])cuda(:\d)?(?=[\"'])|(?<=\.)cuda(?=\(\))")


@dataclass
class Recorded:
    cases: list[bytes] = field(default_factory=list)  # Only the sandbox opens these.
    problems: set[str] = field(default_factory=set)
    refused: dict[str, str] = field(default_factory=dict)
    failures: dict[str, list[str]] = field(default_factory=dict)  # By notebook or script.


class Sandbox(ExitStack):
    def __init__(self, source: Source, marked: dict[str, Marked]) -> None:
        super().__init__()
        self.source, self.marked, self.recorded = source, marked, Recorded()
        self.packages = tuple(source.packages(source.closure(source.drivers))[0])
        self.files = {
            f"{LAB}/{n}": raw for n, raw in read_sources(Path(__file__).parent / "lab").items()
        }
        draft = Draft("", {"none": DraftProblem(Problem(title="None", written=1))})
        draft.packages, draft.limits = self.packages, Limits(memory_mb=3072, scratch_mb=256)
        draft.files = {"solutions/src/all.py": f"import {', '.join(self.packages)}".encode()}
        self.course = self.enter_context(staged(draft))
        zygotes = self.enter_context(engine_for_own_code(self.course)).runner.zygotes
        self.zygote = zygotes.all[zygotes.ready_for({})]

    @contextmanager
    def _process(self, code: dict[str, str], data: dict[str, bytes]) -> Iterator[StudentProcess]:
        files = {name: GPU.sub("cpu", text).encode() for name, text in code.items()}
        modules = {name: raw for name, raw in files.items() if not name.startswith("../")}
        program = make_program(modules | self.files, self.packages)
        program = replace(program, files=files | data, allowed=program.allowed | {"grader"})
        process = StudentProcess(self.zygote, program, self.course.root / "none", Activity)
        try:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                yield process
        finally:
            process.end()

    def record(self, name: str, module: str, statements: list[str], seconds: float) -> None:
        """A statement that ends the process is left out, and the rest are run again."""
        code = {one.name: self._watched(one) for one in self.source.code if not one.is_notebook}
        code = {n: text for n, text in code.items() if not n.startswith("../../")}
        targets = [vars(one.target) for one in self.marked.values()]
        for _ in range(3):
            with self._process(code, self._data) as process:
                process.seconds, statement = 2 * STATEMENT_SECONDS, None
                try:
                    recorder = process.module(f"{LAB}.recording").Recorder(targets, name, module)
                    for statement in statements:
                        left = seconds - process.cpu_seconds()
                        recorder.run(statement, min(max(left, 0.15), STATEMENT_SECONDS))
                    process.seconds, statement = 30, None
                    cases, problems, refused, failures = recorder.finish()
                except StudentError as error:
                    self.recorded.failures[name] = [error.failure.text or error.kind]
                    if statement is None:
                        return
                    statements = [other for other in statements if other is not statement]
                    continue
            self.recorded.cases.append(cases)
            self.recorded.problems.update(problems)
            self.recorded.refused |= refused
            self.recorded.failures[name] = failures
            return

    def record_drivers(self) -> None:
        work = [(one, self._statements(one)) for one in self.source.drivers]
        work = [(one, lines) for one, lines in work if lines]
        for one, statements in work:
            module = one.module if one.definitions else ""
            self.record(one.name, module, statements, RECORDING_SECONDS / len(work))

    def choose(self, code: dict[str, str], mutants: dict[str, list[str]]) -> dict[str, Any]:
        """For each problem of `mutants`: its cases, or the reason why it has none."""
        words = {word for one in self.source.drivers for word in _words_outside_blocks(one)}
        modules = sorted({self.marked[name].target.module for name in mutants})
        code = {name: with_open_ties(text) for name, text in code.items()}
        chosen: dict[str, Any] = {}
        while waiting := [name for name in mutants if name not in chosen]:
            with self._process(code, {}) as process:
                name = waiting[0]
                try:
                    lab = process.module(f"{LAB}.choosing")
                    for module in modules:
                        process.module(module)
                    process.seconds = 60
                    chooser = lab.Chooser(self.recorded.cases, sorted(words))
                    for name in waiting:
                        seconds = min(MUTANT_SECONDS / len(mutants) * 2, 6)
                        fields = vars(self.marked[name].target)
                        chosen[name] = chooser.choose(fields, mutants[name], seconds)
                    for name in (name for name in waiting if "reason" not in chosen[name]):
                        chosen[name] |= chooser.fates(name)
                except StudentError as error:
                    if name in chosen:
                        continue
                    if error.fatal and mutants[name]:  # A mutant may have caused it.
                        mutants = mutants | {name: []}
                    else:
                        chosen[name] = {"reason": f"trying it failed: {error.failure.text}"}
        return chosen

    @cached_property
    def _data(self) -> dict[str, bytes]:
        found, room = {}, MAX_DATA
        for path in sorted(self.source.others, key=lambda path: path.stat().st_size):
            name = relpath(path.as_posix(), self.source.root.as_posix())
            if not name.startswith("../../") and (room := room - path.stat().st_size - 4096) > 0:
                found[name] = path.read_bytes()
        return found

    def _watched(self, code: Code) -> str:
        lines = code.text.split("\n")
        for name, one in self.marked.items():
            if one.code is code:
                end = (one.node.end_lineno or 0) - 1
                lines[end] += f"\n{one.node.name} = {WATCH}({one.node.name}, {name!r})"
        return "\n".join(lines)

    def _statements(self, code: Code) -> list[str]:
        """With its tests and its docstrings' examples run at the end. Empty if it calls nothing."""
        nodes, tests = [], []
        for node in ast.parse(GPU.sub("cpu", self._watched(code))).body:
            is_main = isinstance(node, ast.If) and "__name__ ==" in ast.unparse(node.test)
            nodes += node.body if isinstance(node, ast.If) and is_main else [node]
        for node in nodes:
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
                tests += [] if node.args.args else [f"{node.name}()"]
            elif isinstance(node, ast.ClassDef) and "TestCase" in " ".join(
                map(ast.unparse, node.bases)
            ):
                methods = (m.name for m in node.body if isinstance(m, ast.FunctionDef))
                tests += [f"{node.name}({m!r}).debug()" for m in methods if m.startswith("test")]
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                with suppress(ValueError):
                    examples = doctest.DocTestParser().get_examples(ast.get_docstring(node) or "")
                    tests += [example.source for example in examples]
        statements = [ast.unparse(node) for node in nodes] + tests
        calls = (n for n in nodes if not isinstance(n, ast.FunctionDef | ast.ClassDef))
        is_script = tests or any(
            isinstance(part, ast.Call) and WATCH not in ast.unparse(part.func)
            for node in calls
            for part in ast.walk(node)
        )
        return statements if is_script else []


def _words_outside_blocks(code: Code) -> list[str]:
    lines = enumerate(code.text.split("\n"), 1)
    return re.findall(r"\w+", "\n".join(line for n, line in lines if n not in code.blocks))
