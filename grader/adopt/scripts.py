"""Runs the author's scripts, and again under other seeds, and brings back the calls they made."""

import ast
import doctest
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from grader.adopt.child.recording import WATCH
from grader.adopt.child.watching import Call
from grader.adopt.source import Code
from grader.adopt.targets import Definition, Place, Target
from grader.adopt.workshop import CHILD, Workshop, on_cpu
from grader.sandbox.host.errors import StudentError
from grader.sandbox.values import Codec
from grader.source.parsing import error_in

OTHER_SEEDS, LONG = 2, 200_000  # A script of more steps than that gets one other seed.
MAX_RESTARTS = 3


@dataclass
class Recording:
    script: Code
    shift: int  # It is 0 under the script's own seeds.
    kept: list[Call]
    calls: list[Call]  # With those that made their arguments.
    steps: int
    drawing: set[Place]
    named: dict[str, set[str]]
    refused: dict[str, str]
    failures: list[str]
    read: list[str]
    opened: list[str]  # The files that a solution read, and was not passed.


class Scripts:
    def __init__(self, workshop: Workshop, targets: dict[str, Target]) -> None:
        self.workshop, source = workshop, workshop.source
        self.recordings: list[Recording] = []
        self.stopped: list[str] = []  # Each statement that was not run to its end, and why.
        code = [one for one in source.code if not one.name.startswith("../../")]
        marked = {
            one.name: {t.node.name: (t.node.lineno, p) for p, t in targets.items() if t.code is one}
            for one in code
        }
        self.plan = {
            "files": {one.name: on_cpu(one.text) for one in source.code},
            "blocks": {one.name: sorted(one.blocks) for one in code},
            "examples": {one.name: _examples(one) for one in source.drivers},
            "held": [one.name for one in source.held],
            "marked": marked,
        }
        self.modules = {
            one.name: one.text + _watching(marked[one.name]) for one in code if not one.is_notebook
        }
        for script in source.drivers:
            self._run_under_each_seed(script)

    def _run_under_each_seed(self, script: Code) -> None:
        skipped: set[int] = set()
        for shift in range(1 + OTHER_SEEDS):
            recording = self._record(script, shift, skipped)
            if recording:
                self.recordings.append(recording)
            if not recording or not any(call.after_draw for call in recording.kept):
                return
            if shift and recording.steps > LONG:
                return

    def _record(self, script: Code, shift: int, skipped: set[int]) -> Recording | None:
        """A statement that ends the process is added to `skipped`, and the rest are run again."""
        for _ in range(MAX_RESTARTS):
            with self.workshop.process(self.modules) as process:
                line = index = -1
                try:
                    module = process.module(f"{CHILD}.recording")
                    recorder = module.Recorder(self.plan, script.name, script.module, shift)
                    lines, last = recorder.lines(), -1
                    for index, line in enumerate(lines):
                        fate = "" if index in skipped else recorder.run(index)
                        last = index if fate == "kept" else last
                        if fate == "cut" and not shift:
                            self.stopped.append(f"{script.place(line)} runs too many lines")
                            skipped.add(index)
                    line, index = 1, len(lines)
                    if index not in skipped and not recorder.run_tests():
                        skipped.update(
                            range(last + 1, index + 1)
                        )  # Other seeds need not run these.
                    packed = b"".join(recorder.piece(n) for n in range(recorder.finish()))
                    return _unpacked(script, shift, packed)
                except StudentError as error:
                    why = error.failure.text or error.kind
                    self.stopped.append(f"{script.place(max(line, 1))} ended the run ({why})")
                    if index < 0 or index in skipped:
                        return None
                    skipped.add(index)
        return None


def _unpacked(script: Code, shift: int, packed: bytes) -> Recording:
    end = 8 + int.from_bytes(packed[:8], "big")
    seen: dict[str, Any] = Codec().unpack((packed[8:end], packed[end:]))
    calls: list[Call] = []
    for fields in seen.pop("calls"):
        fields["links"] = [(calls[number], index) for number, index in fields["links"]]
        fields["owner"] = None if fields["owner"] is None else calls[fields["owner"]]
        calls.append(Call(**fields))
    return Recording(script, shift, [calls[number] for number in seen.pop("kept")], calls, **seen)


def _watching(marked: dict[str, tuple[int, str]]) -> str:
    """It goes at the end of a module, so that no line's number changes."""
    return "".join(f"\n{name} = {WATCH}({name}, {one[1]!r})" for name, one in marked.items())


def _examples(code: Code) -> list[tuple[int, str]]:
    found = []
    for node in ast.walk(code.tree):
        if isinstance(node, Definition):
            with suppress(ValueError):
                examples = doctest.DocTestParser().get_examples(ast.get_docstring(node) or "")
                found += [(node.lineno + 1, e.source) for e in examples if not error_in(e.source)]
    return found
