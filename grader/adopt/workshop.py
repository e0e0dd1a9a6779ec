"""The sandbox in which the author's code runs, with `child/` beside it."""

import io
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import cached_property
from pathlib import Path
from posixpath import relpath

from msgspec.structs import replace

from grader.adopt.source import Source
from grader.authoring.draft import Draft, DraftProblem, staged
from grader.checks.evidence import current
from grader.grading.engine import engine_for_own_code
from grader.model.course import Limits, Problem, read_sources
from grader.sandbox.host.process import StudentProcess
from grader.sandbox.host.program import make_program

CHILD = "_adopt"
SECONDS = 60  # Of CPU, for one statement or call. The limits in steps come long before.
MAX_DATA = 100 << 20  # Bytes of the source's other files that its scripts find.
GPU = re.compile(r"(?<=[\"'])cuda(:\d)?(?=[\"'])|(?<=\.)cuda(?=\(\))")


class Workshop(ExitStack):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source
        self.packages = source.packages(source.drivers)[0]
        if any(re.search(r"(?m)^(import|from) pytest\b", one.text) for one in source.drivers):
            self.packages += ("pytest",)
        self.modules = [one for one in source.held if one.definitions or not one.is_notebook]
        own = read_sources(Path(__file__).parent / "child")
        self.child = {f"{CHILD}/{name}": raw for name, raw in own.items()}
        draft = Draft("", {"none": DraftProblem(Problem(title="None", written=1))})
        draft.packages, draft.limits = self.packages, Limits(memory_mb=4096, scratch_mb=512)
        draft.files = {"solutions/src/all.py": f"import {', '.join(self.packages)}".encode()}
        course = self.enter_context(staged(draft))
        self.folder = course.solutions / "data"  # What lies here can be passed by its path.
        self.folder.mkdir()
        zygotes = self.enter_context(engine_for_own_code(course)).runner.zygotes
        self.zygote = zygotes.all[zygotes.ready_for({})]

    @contextmanager
    def process(self, code: dict[str, str]) -> Iterator[StudentProcess]:
        files = {name: on_cpu(text).encode() for name, text in code.items()}
        modules = {name: raw for name, raw in files.items() if not name.startswith("../")}
        program = make_program(modules | self.child, self.packages)
        program = replace(program, files=files | self.data, allowed=program.allowed | {"grader"})
        process = StudentProcess(self.zygote, program, self.folder, current)
        process.seconds = SECONDS
        try:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                yield process
        finally:
            process.end()

    @cached_property
    def data(self) -> dict[str, bytes]:
        """By path from the folder that imports start at."""
        found, room = {}, MAX_DATA
        for path in sorted(self.source.others, key=lambda path: path.stat().st_size):
            name = relpath(path.as_posix(), self.source.root.as_posix())
            if not name.startswith("../../") and (room := room - path.stat().st_size - 4096) > 0:
                found[name] = path.read_bytes()
        return found


def on_cpu(text: str) -> str:
    return GPU.sub("cpu", text)
