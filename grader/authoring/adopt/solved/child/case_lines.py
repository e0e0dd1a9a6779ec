"""Writes a recorded call, and the earlier calls that it needs, as the lines of a case."""

from typing import Any

from .arguments import Code
from .calls import Call, Instance, Link
from .case import Case
from .values import is_array, is_data

RESERVED = ("student", "given", "right", "data", "path", "expect", "np", "torch", "key", "value")


class _Writer:
    def __init__(self, call: Call) -> None:
        self.case = Case(call.target.id, call.title, [], {}, [], direct=call.direct)
        self.taken = set(RESERVED)
        self.results: dict[Call, list[str]] = {}
        self.arguments: dict[tuple[Call, str], str] = {}
        self.instances: dict[object, str] = {}
        self.private: set[str] = set()

    def write(self, call: Call) -> Case:
        case = self.case
        case.results = self._call(call)
        case.owner = self.instances.get(call.history[0] if call.history else call, "")
        case.earlier = [
            name
            for other, names in self.results.items()
            for name in names
            if other is not call and name not in self.private
        ]
        case.given_draws = all(one.target.given_draws for one in self.results)
        case.uses = sorted({*case.uses, *(one.target.id for one in self.results)} - {case.problem})
        return case

    def _call(self, call: Call) -> list[str]:
        if call in self.results:
            return self.results[call]
        callee = f"student.{call.target.module}.{call.target.name}"
        if call.history:
            callee = f"{self._instance(call.history)}.{call.method}".removesuffix(".__call__")
        texts = []
        for number, (name, value) in enumerate(call.arguments.items()):
            text = self.arguments[call, name] = self._argument(name, value)
            texts.append(text if number < call.positional else f"{name}={text}")
        is_new = call.method == "__init__"
        names = [_unused(n, self.taken) for n in (["model"] if is_new else call.result_names())]
        self.taken.update(names)
        self.case.lines.append(f"{', '.join(names)} = {callee}({', '.join(texts)})")
        if is_new:
            self.instances[call] = names[0]
            self.case.instances[names[0]] = self.case.lines[-1]
        self.results[call] = [] if is_new else names
        return self.results[call]

    def _instance(self, history: Any) -> str:
        for step in history:
            if isinstance(step, Call):
                self._call(step)
                continue
            line = f"{self.instances[history[0]]}.{step[0]} = {step[1]!r}"
            if line not in self.taken:
                self.taken.add(line)
                self.case.lines.append(line)
        return self.instances[history[0]]

    def _argument(self, name: str, value: Any) -> str:
        case = self.case
        if isinstance(value, Instance):
            return self._instance(value.history)
        if isinstance(value, Link):
            results = self._call(value.call)
            if isinstance(value.part, str):
                return self.arguments[value.call, value.part]
            if value.private:
                self.private.add(results[value.part])
                case.passed_on.append((value.call.title, value.part, name))
            return results[value.part]
        if isinstance(value, Code):
            case.imports += [line for line in value.imports if line not in case.imports]
            case.lines += [line for line in value.before if line not in case.lines]
            case.uses += [value.problem] if value.problem else []
            return value.expression
        if is_data(value):
            key = _unused(name, set(case.given))
            case.given[key] = value
            return f"given.{key}"
        if isinstance(value, dict):
            pairs = (f"{key!r}: {self._argument(name, item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        items = ", ".join(self._argument(name, item) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items},)"


def case_of(call: Call) -> Case:
    return _Writer(call).write(call)


def find_shapes(case: Case, names: dict[str, Any]) -> None:
    """Notes which arguments have the shape of an earlier result, as a gradient has."""
    before = "\n".join(case.lines[:-1]) + ","
    for name, value in case.given.items():
        if is_array(value) and not any(f"given.{name}{end}" in before for end in ",)"):
            for variable in case.earlier:
                if is_array(names[variable]) and names[variable].shape == value.shape:
                    case.shaped_like.setdefault(name, variable)
    case.given = dict(sorted(case.given.items(), key=lambda item: item[0] in case.shaped_like))


def _unused(name: str, taken: set[str]) -> str:
    name = name.lstrip("_") or "unnamed"
    return next(n for n in (name, *(f"{name}_{i}" for i in range(2, 999))) if n not in taken)
