"""Takes the source's code and `child/` into the sandbox, and asks `child/` for cases."""

import ast
import doctest
import io
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import cached_property
from pathlib import Path
from posixpath import relpath

import msgspec
from msgspec.structs import replace

from grader.authoring.adopt.solved.child.recording import WATCH
from grader.authoring.adopt.solved.child.selection import Selection
from grader.authoring.adopt.solved.rewriting import with_free_choices
from grader.authoring.adopt.solved.source import Code, Source
from grader.authoring.adopt.solved.targets import Marked, only_definitions
from grader.authoring.draft import Draft, DraftProblem, staged
from grader.authoring.mutants import Mutant
from grader.grading.engine import engine_for_own_code
from grader.model.course import Limits, Problem, read_sources
from grader.sandbox.host.errors import StudentError
from grader.sandbox.host.process import Activity, StudentProcess
from grader.sandbox.host.program import make_program
from grader.source.parsing import parse
from grader.source.tree import calls_in

CHILD = "_adopt"
STATEMENT_SECONDS, RECORDING_SECONDS, MUTANT_SECONDS = 3, 40, 30  # Of CPU. The last two are in all.
MAX_DATA = 100 << 20  # Bytes of the source's other files that its notebooks find.
GPU = re.compile(r"(?<=[\"'])cuda(:\d)?(?=[\"'])|(?<=\.)cuda(?=\(\))")


class Sandbox(ExitStack):
    def __init__(self, source: Source, marked: dict[str, Marked]) -> None:
        super().__init__()
        self.source, self.marked = source, marked
        self.recordings: list[bytes] = []  # Only the sandbox opens these.
        self.called: set[str] = set()  # The problems that have a case in them.
        self.refused: dict[str, str] = {}  # Why a problem's calls could not be kept.
        self.failures: dict[str, list[str]] = {}  # By notebook or script.
        self.packages = source.packages(source.drivers)[0]
        own = read_sources(Path(__file__).parent / "child")
        self.files = {f"{CHILD}/{name}": raw for name, raw in own.items()}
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
                    recorder = process.module(f"{CHILD}.recording").Recorder(targets, name, module)
                    for statement in statements:
                        left = seconds - process.cpu_seconds()
                        recorder.run(statement, min(max(left, 0.15), STATEMENT_SECONDS))
                    process.seconds, statement = 30, None
                    cases, problems, refused, failures = recorder.finish()
                except StudentError as error:
                    self.failures[name] = [error.failure.text or error.kind]
                    if statement is None:
                        return
                    statements = [other for other in statements if other is not statement]
                    continue
            self.recordings.append(cases)
            self.called.update(problems)
            self.refused |= refused
            self.failures[name] = failures
            return

    def record_drivers(self) -> None:
        work = [(one, self._statements(one)) for one in self.source.drivers]
        work = [(one, lines) for one, lines in work if lines]
        for one, statements in work:
            module = one.module if one.definitions else ""
            self.record(one.name, module, statements, RECORDING_SECONDS / len(work))

    def select(self, files: list[Code], mutants: dict[str, list[Mutant]]) -> dict[str, Selection]:
        """For each problem of `mutants`: its cases, or the reason why it has none."""
        words = {word for one in self.source.drivers for word in one.given_words}
        code = {f"{c.module}.py": only_definitions(c) for c in files if c.is_notebook}
        code |= {one.name: one.text for one in files if not one.is_notebook}
        code = {name: with_free_choices(text) for name, text in code.items()}
        texts = {name: [one.source.decode() for one in found] for name, found in mutants.items()}
        found: dict[str, Selection] = {}
        while waiting := [name for name in mutants if name not in found]:
            seconds, name = min(MUTANT_SECONDS / len(mutants) * 2, 6), waiting[0]
            with self._process(code, {}) as process:
                try:
                    selection = process.module(f"{CHILD}.selection")
                    for module in sorted({self.marked[name].target.module for name in mutants}):
                        process.module(module)
                    process.seconds = 60
                    selector = selection.Selector(self.recordings, sorted(words))
                    for name in waiting:
                        plain = selector.select(
                            vars(self.marked[name].target), texts[name], seconds
                        )
                        found[name] = msgspec.convert(plain, Selection)
                    for name in waiting:
                        if (one := found[name]).scored:
                            one.killed, one.told, one.survivors = selector.fates(name)
                except StudentError as error:
                    if error.fatal and texts[name]:  # A mutant may have caused it.
                        texts[name] = []
                    elif name not in found:
                        found[name] = Selection(reason=f"trying it failed: {error.failure.text}")
        return found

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
        for node in parse(GPU.sub("cpu", self._watched(code))).body:
            is_main = isinstance(node, ast.If) and "__name__ ==" in ast.unparse(node.test)
            nodes += node.body if isinstance(node, ast.If) and is_main else [node]
        for node in nodes:
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
                tests += [] if node.args.args else [f"{node.name}()"]
            elif isinstance(node, ast.ClassDef) and "TestCase" in str([*map(ast.dump, node.bases)]):
                methods = (m.name for m in node.body if isinstance(m, ast.FunctionDef))
                tests += [f"{node.name}({m!r}).debug()" for m in methods if m.startswith("test")]
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                with suppress(ValueError):
                    examples = doctest.DocTestParser().get_examples(ast.get_docstring(node) or "")
                    tests += [example.source for example in examples]
        statements = [ast.unparse(node) for node in nodes] + tests
        run = (node for node in nodes if not isinstance(node, ast.FunctionDef | ast.ClassDef))
        calls = (ast.unparse(call.func) for node in run for call in calls_in(node))
        return statements if tests or any(WATCH not in call for call in calls) else []
