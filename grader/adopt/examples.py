"""Turns a recorded call, and the calls that made its arguments, into a case."""

import keyword
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from grader.adopt.child.keeping import BUILT, FILE, LINK, is_array
from grader.adopt.child.watching import SELF, Call
from grader.adopt.scripts import Recording
from grader.adopt.targets import Place, Target, looked_at
from grader.adopt.workshop import Workshop
from grader.checks.drafted import Rule
from grader.checks.literals import Built, File, written
from grader.checks.replay import ASSERTS, Case, Step
from grader.model.hashing import fingerprint

MAX_STEPS = 16  # In one case.
MOST_SECONDS = 60
RESERVED = {"student", "setattr", "contents", ASSERTS}


@dataclass(eq=False)
class Example:
    """A case, with what is known of the call that it came from."""

    case: Case
    call: Call
    origin: str
    lines: set[Place]  # Of any solution, in the steps that always run.
    draws: bool  # One of those lines draws random numbers.
    cost: int  # Of the steps that always run: their lines, and a tenth of their numbers.
    whole_cost: int  # Of all its steps.
    shapes: list[str]  # These two describe its arguments.
    settings: list[str]
    is_fixed: bool = True  # The script makes it under any seed.
    is_shown: bool = False  # Students can see it, or will in a public check.
    change: str = ""  # Of a probe: how it differs from the author's call.
    rules: dict[str, Rule] = field(default_factory=dict)  # These are found by trying it.
    parts: frozenset[str] = frozenset()  # The results that could not be copied or guessed.
    is_steady: bool = True

    @property
    def seconds(self) -> int:
        """That a student's code may take."""
        return min(5 + self.cost // 2000, MOST_SECONDS)


class Examples:
    """All that the scripts gave, by problem."""

    def __init__(
        self, workshop: Workshop, targets: dict[str, Target], recordings: list[Recording]
    ) -> None:
        self.workshop, self.targets = workshop, targets
        self.arrays: dict[str, Any] = {}  # The large ones of all cases, by their names.
        self.named = {
            name: {attribute for one in recordings for attribute in one.named.get(name, ())}
            for name in targets
        }
        calls = [call for one in recordings for call in one.calls]
        self.returning = {(c.problem, c.method) for c in calls if c.results != ["none"]}
        self.private = self._private_results(calls)
        self.drawing = {place for one in recordings for place in one.drawing}
        self.of: dict[str, list[Example]] = {name: [] for name in targets}
        alike: dict[bytes, list[tuple[Example, Recording]]] = defaultdict(list)
        for recording in recordings:
            for example in filter(None, (self._example(c, recording) for c in recording.kept)):
                inputs = {k: text for k, text in example.case.given.items() if k != ASSERTS}
                alike[msgspec.json.encode([example.case.steps, inputs])].append(
                    (example, recording)
                )
        rerun = {one.script for one in recordings if one.shift}
        for found in alike.values():
            example, runs = found[0][0], [recording for _, recording in found]
            is_held = any(not one.shift and one.script in workshop.source.held for one in runs)
            example.is_fixed = runs[0].script not in rerun or len({r.shift for r in runs}) > 1
            example.is_shown = is_held or not (example.is_fixed or runs[0].shift)
            self.of[example.call.problem].append(example)

    def _private_results(self, calls: list[Call]) -> set[tuple[str, str]]:
        """What a function returns after its main result, only for another function to be handed.

        A number or a new array is never taken for that, and nor is what a script looks into.
        """
        seen, found = looked_at(self.workshop.source), set()
        for maker, index in (link for call in calls for link in call.links):
            target = self.targets[maker.problem]
            is_seen = (maker.method or target.node.name, index) in seen
            if index > 0 and maker.results[index] in ("container", "argument") and not is_seen:
                name = target.result_names(maker.method, len(maker.results))[index]
                found.add((maker.problem, name))
        return found

    def _example(self, call: Call, recording: Recording) -> Example | None:
        for follows_all in True, False:
            writer = _Writer(self, follows_all)
            writer.add(call)
            if len(writer.steps) <= MAX_STEPS:
                break
        else:
            return None
        looks, asserts = writer.looks(call), writer.asserts(call)
        case = Case(steps=tuple(writer.steps), given=writer.given, looks=looks, asserts=asserts)
        always = case.needed(())
        ran = [one for one, step in writer.made.items() if any(step is it for it in always)]
        lines = {place for one in ran for place in one.lines}
        if not lines & self.targets[call.problem].lines:
            return None
        cost, whole = (sum(c.steps + c.size // 10 for c in calls) for calls in (ran, writer.made))
        code = next(one for one in self.workshop.source.code if one.name == call.origin[0])
        origin = code.place(call.origin[1])
        origin += ", under another seed" if recording.shift else ""
        details = list(_details(call.arguments))
        shapes = [text for text in details if " of shape " in text]
        settings = [text for text in details if text not in shapes]
        return Example(
            case, call, origin, lines, bool(lines & self.drawing), cost, whole, shapes, settings
        )


class _Writer:
    def __init__(self, examples: Examples, follows_all: bool) -> None:
        """Unless it `follows_all`, a value that can be stored is not traced back to its call."""
        self.examples, self.follows_all = examples, follows_all
        self.steps: list[Step] = []
        self.given: dict[str, str] = {}
        self.made: dict[Call, Step] = {}
        self.instances: dict[Call, str] = {}
        self.taken = set(RESERVED)
        self.passed: dict[str, str] = {}  # To the last call: Python for each parameter.

    def add(self, call: Call) -> Step:
        if call in self.made:
            return self.made[call]
        target, changes = self.examples.targets[call.problem], ""
        function = f"student.{target.code.module}.{target.node.name}"
        if call.owner:
            self.add(call.owner)
            changes = self.instances[call] = self.instances[call.owner]
            function = f"{changes}.{call.method}".removesuffix(".__call__")
            for name in sorted(call.sets.keys() & self.examples.named[call.problem]):
                line = f"setattr({changes}, {name!r}, {self._given(name, call.sets[name])})"
                self.steps.append(Step(problem=call.problem, call=line, changes=changes))
        passed = {name: self._argument(call, name, value) for name, value in call.arguments.items()}
        arguments = [
            text if number < call.positional else f"{name}={text}"
            for number, (name, text) in enumerate(passed.items())
        ]
        self.passed = passed
        names = target.result_names(call.method, len(call.results))
        results = {self._variable(name.rpartition(".")[2]): name for name in names}
        if call.raises:
            results = {self._variable("raised"): f"raises {call.raises}"}
        elif call.method == "__init__":
            self.instances[call] = self._variable(target.node.name.lower())
            results = {self.instances[call]: "__init__.result"}
        elif (call.problem, call.method) not in self.examples.returning:
            results = {}
        line = f"{function}({', '.join(arguments)})"
        changes = changes if call.changed else ""
        step = self.made[call] = Step(
            problem=call.problem, call=line, results=results, changes=changes, raises=call.raises
        )
        self.steps.append(step)
        return step

    def looks(self, call: Call) -> dict[str, str]:
        """The results of the last call, and the attributes that it set and the hand-out uses."""
        found = {name: variable for variable, name in self.made[call].results.items()}
        for name, sort in zip(list(found), call.results, strict=False):
            found[name] = f"contents({found[name]})" if sort == "record" else found[name]
        found.pop("__init__.result", None)
        for name in sorted(self.examples.named[call.problem].intersection(call.changed)):
            found[f"self.{name}"] = f"{self.instances[call]}.{name}"
        return found

    def asserts(self, call: Call) -> str:
        if not call.asserts or call.raises:
            return ""
        self.given[ASSERTS] = written(self._value(call.asserts), self.examples.arrays)
        changed = {variable: self.passed[name] for name, variable in call.read_later.items()}
        keywords = "".join(f", {k}={text}" for k, text in changed.items() if text.isidentifier())
        return f"{ASSERTS}(({', '.join(self.made[call].results) or None}){keywords})"

    def _argument(self, call: Call, name: str, value: Any) -> str:
        if not _has_link(value):
            return self._given(name, value)
        if isinstance(value, list | tuple):
            items = "".join(f"{self._argument(call, name, item)}, " for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        if LINK not in value:
            pairs = (f"{key!r}: {self._argument(call, str(key), v)}" for key, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        number, *stored = value[LINK]
        maker, index = call.links[number]
        if index == SELF:
            self.add(maker)
            return self.instances[maker]
        label = self.examples.targets[maker.problem].result_names(maker.method, len(maker.results))
        stored = [] if (maker.problem, label[index]) in self.examples.private else stored
        if stored and not self.follows_all:
            return self._given(name, stored[0])
        variable: str = list(self.add(maker).results)[index]
        if stored:
            self.given.setdefault(variable, written(self._value(stored[0]), self.examples.arrays))
        return variable

    def _given(self, name: str, value: Any) -> str:
        variable = self._variable(name)
        self.given[variable] = written(self._value(value), self.examples.arrays)
        return variable

    def _value(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self._value, value))
        if not isinstance(value, dict):
            return value
        if BUILT in value:
            return Built(*value[BUILT])
        if FILE in value:
            name, is_text, raw = value[FILE]
            path = self.examples.workshop.folder / fingerprint(raw)[:8] / name
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(raw)
            return File(f"{path.parent.name}/{name}", is_text)
        return {key: self._value(item) for key, item in value.items()}

    def _variable(self, name: str) -> str:
        stem = name if name.isidentifier() and not keyword.iskeyword(name) else "value"
        name, count = stem, 1
        while name in self.taken:
            count += 1
            name = f"{stem}_{count}"
        self.taken.add(name)
        return name


def _has_link(value: Any) -> bool:
    if isinstance(value, dict):
        return LINK in value or any(map(_has_link, value.values()))
    return isinstance(value, list | tuple) and any(map(_has_link, value))


def _details(arguments: dict[Any, Any], is_inner: bool = False) -> Iterator[str]:
    """The shapes of arrays, and the settings."""
    for name, value in arguments.items():
        if isinstance(value, dict) and LINK in value:
            value = value[LINK][-1] if is_array(value[LINK][-1]) else ()
        if is_array(value) and not is_inner:
            yield f"{name} of shape {tuple(value.shape)}"
        elif isinstance(value, dict) and len(value) < 8 and not is_inner:
            yield from _details(value, True)
        elif isinstance(value, float):
            yield f"{name} = {float(f'{value:.3g}')}"
        elif isinstance(value, int | str) and re.fullmatch(r"[\w -]{1,16}", str(value)):
            yield f"{name} = {value!r}"
