"""A test cell as a pytest function that keeps the author's own lines."""

import ast
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib import import_module

from grader.authoring.adopt.master.editing import (
    edited,
    indented,
    text_of,
    without_docstring,
    without_imports,
)
from grader.authoring.adopt.master.names import (
    Names,
    Step,
    Taken,
    set_by_calls,
    step_of,
    without_assertions,
)
from grader.authoring.adopt.master.notebook import Test, Writer, valid_tree
from grader.source.names import names_in, parameters_in
from grader.source.tree import DEFINITIONS

HELPERS = ("cell", "is_instance", "partial_credit", "prints", "same_values", "shows", "type_of")
AUTOTEST = "autotest"  # `autotest(x)` stands for nbgrader's `### AUTOTEST x`.
COURSE = "COURSE = Path(__file__).parents[2]"
PLAIN_NAMES = {"np.float64": "float", "np.int64": "int", "np.bool_": "bool"}
LOOKS_AT_NAMES = ("globals()", "locals()", "dir()", "vars()", "env")
CANNOT_FAIL = "uses nothing of the student's, so it could never fail"
SAVES = re.compile(
    r"""\.(?:save\w*|to_[a-z]+)\(\s*["'](\S+\.\w+)["']|\bopen\(["'](\S+)["'], *["'][wa]"""
)
CANNOT_CROSS = {
    r"\b(time|perf_counter|process_time|monotonic)\(\)|\btimeit\b": (
        "times the student's code, which a busy machine would decide (see `as_fast_as`)"
    ),
    r"\b(getsource\w*|__code__|__globals__|dis\.\w+)\b": "reads the student's code (see `forbid`)",
    r"\b(globals|locals|get_ipython)\(\)|(?<![\w.])(eval|exec)\(": "looks up names as it runs",
    r"\b(plt|pyplot)\.(gca|gcf|get_fignums)\(": "looks at the student's current figure",
}


class UntranslatableError(Exception):
    """Its text ends the sentence "The test ..."."""


@dataclass
class Check:
    function: str
    imports: set[str]
    names: set[str]  # The student's.
    sees_an_answer: bool  # Or else all of them were given.


@dataclass
class CellsSoFar:
    """The master so far, as one kind of check may know it: a public one knows no hidden line."""

    module: str
    helpers: dict[str, str]  # The course's own modules, and their text.
    files: dict[str, str]  # The path by which a cell reads a file, and its place in the course.
    steps: list[Step] = field(default_factory=list)
    read_by_answers: set[str] = field(default_factory=set)  # When their functions are called.
    set_by_answers: set[str] = field(default_factory=set)
    cells: int = 0

    def add(
        self, source: str, writer: Callable[[ast.stmt], Writer], is_past: bool = True
    ) -> list[Step]:
        start = len(self.steps)
        self.cells += 1
        for node in ast.parse(source).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name, line in self._imports(node):
                    self.steps.append(Step(line, "given", self.cells, {name}, kind="import"))
                continue
            who = writer(node)
            text = ast.unparse(node) if node.col_offset else text_of(node, source)
            may_assert = "assert" in text and not isinstance(node, DEFINITIONS)
            if is_past and may_assert and who != "answer":
                node = without_assertions(node)
                text = ast.unparse(node)
            step = step_of(node, text, who, self.cells, self.steps)
            beside = [s for s in self.steps[start:] if s.writer == "answer"]
            if who == "scaffold" and any(step.reads & other.sets for other in beside):
                step.writer = "answer"  # Students who name things otherwise have changed it too.
            self.steps.append(step)
            if step.writer == "answer" and isinstance(node, DEFINITIONS):
                self.read_by_answers |= step.reads
                self.set_by_answers |= set_by_calls(node)
        return self.steps[start:]

    def _imports(self, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
        for alias in node.names:
            named = ast.unparse(alias)
            if isinstance(node, ast.Import):
                as_nose = re.fullmatch(r"nose(?:\.tools)?( as \w+)?", named)
                line = (
                    f"from grader.checks import nose{as_nose[1] or ''}"
                    if as_nose
                    else f"import {named}"
                )
                name = alias.asname or alias.name.partition(".")[0]
                # `import os.path` adds to an earlier `import os`.
                before = [s.text for s in self.steps if s.kind == "import" and name in s.sets]
                keeps = not alias.asname and before and before[-1].startswith(f"import {name}")
                lines = [*before[-1].split("\n"), line] if keeps else [line]
                yield name, "\n".join(dict.fromkeys(lines))
                continue
            module = re.sub(r"^nose(\.tools)?$", "grader.checks.nose", node.module or "")
            if named == "*":
                yield from ((name, f"from {module} import {name}") for name in self._all(module))
            elif module != "__future__":
                yield alias.asname or alias.name, f"from {module} import {named}"

    def _all(self, module: str) -> list[str]:
        try:
            if module in self.helpers:
                inner = CellsSoFar("", {}, {}).add(self.helpers[module], lambda node: "given")
                return [name for step in inner for name in step.sets if name.isidentifier()]
            found = import_module(module)
        except (ImportError, SyntaxError, ValueError):
            return []
        return [n for n in getattr(found, "__all__", dir(found)) if not n.startswith("_")]

    def check(self, test: Test, source: str, head: str, repeat: bool) -> Check:
        """`head` is the function's `def` and name. Nothing is added to the notebook."""
        if not valid_tree(source):
            raise UntranslatableError("has a syntax error")
        alias = "notebook"
        while any(re.search(rf"\b{alias}\b", t) for t in (source, *(s.text for s in self.steps))):
            alias += "_"
        source, asked = _by_name(source, alias)
        names = Names(self.steps[:], repeat)
        own = self.add(source, lambda node: "test", is_past=False)
        del self.steps[len(names.steps) :]

        needs: set[Step | Taken] = set()
        made: set[str] = {alias}
        for step in own:
            for name in sorted(step.reads - made):
                found = names.needs(name)
                if found is None and name.isidentifier():
                    raise UntranslatableError(f"uses a value of `{name}` that is since replaced")
                needs |= found or set()
            made |= step.sets
        repeated = [step for step in names.steps if step in needs]
        taken = {need.name for need in needs if isinstance(need, Taken)}
        imports = [step for step in (*repeated, *own) if step.kind == "import"]
        modules = {name for step in imports for name in step.sets}
        by_tests = {n for step in (*repeated, *own) if step.writer == "test" for n in step.sets}
        used = {name for step in (*repeated, *own) for name in step.reads | step.sets}
        # These stay in the student's module, where their functions and the test both see them.
        shared = used & self.set_by_answers | names_in(ast.parse(source), ast.Del) & (
            taken | self.read_by_answers
        )
        shared |= by_tests & self.read_by_answers if test.shares_names else set()
        shared -= modules
        if not taken | asked:
            raise UntranslatableError(CANNOT_FAIL)

        lines = []
        for step in names.steps:
            for name in sorted(taken - shared):
                lines += [f"{name} = {alias}.{name}"] if Taken(name, step) in needs else []
            is_theirs = step.writer != "test" and step.sets & shared
            if step in needs and step.kind != "import" and not is_theirs:
                lines.append(step.text)
        title, source = without_docstring(without_imports(source))
        body = "\n".join(lines) + "\n\n" * bool(lines) + source.strip("\n")
        _refuse_what_cannot_cross(body, modules)
        answers = "\n".join(step.text for step in names.steps if step.writer == "answer")
        if any(path in body for found in SAVES.findall(answers) for path in found if path):
            raise UntranslatableError("reads a file that the student's cell writes")
        body = edited(_shared(body, shared, alias), lambda node: self._in_check(node, taken))
        statements = {line for step in imports for line in step.text.split("\n")}
        # A module of the course's may fail to import, and should then cost only this check.
        local = {line for line in statements if package_of(line) in self.helpers}
        for line in statements - local:
            _try_import(line)
        body = "".join(f"{line}\n" for line in sorted(local)) + body
        title = (title or test.title).replace("\\", "\\\\").replace('"', "'")
        function = self._function(test, head, f'"""{title}"""', body, alias)
        theirs = any(isinstance(need, Taken) and need.step.writer != "given" for need in needs)
        return Check(function, statements - local, taken | asked | shared, theirs)

    def _function(self, test: Test, head: str, docstring: str, body: str, alias: str) -> str:
        messages = {"on_failure": test.on_failure, "on_success": test.on_success}
        told = ", ".join(f"{key}={text!r}" for key, text in messages.items() if text)
        if re.search(rf"\b{AUTOTEST}\(", body):
            body = re.sub(rf"\b{AUTOTEST}\(", "yield (", body)
            both = f"values(student.{self.module}), values(reference.{self.module})"
            body = f"\ndef values({alias}):\n{indented(body)}\n\nsame_values({both})"
            fixtures = "student, reference"
        else:
            body, fixtures = f"{alias} = student.{self.module}\n{body}", "student"
        return f"@cell({told})\n{head}({fixtures}):\n    {docstring}\n{indented(body)}\n"

    def _in_check(self, node: ast.AST, taken: set[str]) -> Iterator[tuple[ast.expr, str]]:
        match node:
            case ast.Call(func=ast.Name(id="isinstance") as function):
                yield function, "is_instance"
            case ast.Call(func=ast.Name(id="type") as function, args=[_]):
                yield function, "type_of"
            case ast.Compare(left=ast.Call(func=ast.Name(id="type")), comparators=[kind]):
                if plain := PLAIN_NAMES.get(ast.unparse(kind)):
                    yield kind, plain
            case ast.Call(func=function, args=[ast.Constant(value=str(path)) as first, *_]):
                place = self.files.get(path.removeprefix("./"), "")
                is_at_hand = ast.unparse(function) in taken and place.startswith("assignment/")
                if place and not is_at_hand:
                    yield first, f"str(COURSE / {place!r})"


def file_of(checks: list[Check]) -> str:
    if not checks:
        return ""
    functions = "\n\n".join(check.function for check in checks)
    imports = {line for check in checks for line in check.imports}
    imports |= {"import pytest"} if "pytest." in functions else set()
    imports |= {"from pathlib import Path"} if "COURSE / " in functions else set()
    helpers = ", ".join(name for name in HELPERS if re.search(rf"\b{name}\(", functions))
    head = "\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
    parts = [
        head,
        f"from grader.checks.cells import {helpers}",
        COURSE * ("COURSE / " in functions),
    ]
    return "\n\n".join(filter(None, parts)) + f"\n\n\n{functions}"


def package_of(line: str) -> str:
    return line.split()[1].partition(".")[0]


def _try_import(line: str) -> None:
    """At the top of a file, an import that fails would take all of the file's checks with it."""
    try:
        exec(line, {})
    except Exception as error:
        package = package_of(line)
        if package not in sys.modules:
            raise UntranslatableError(f"needs a package: No module named {package!r}") from error
        raise UntranslatableError(f"needs `{line}`, which fails here ({error})") from error


def _refuse_what_cannot_cross(body: str, modules: set[str]) -> None:
    tree = ast.parse(body)
    for pattern, why in CANNOT_CROSS.items():
        if re.search(pattern, ast.unparse(tree)):
            raise UntranslatableError(why)
    for node in ast.walk(tree):
        patched = ""
        match node:
            case ast.Attribute(value=ast.Name(id=name), ctx=ast.Store() | ast.Del()):
                patched = ast.unparse(node) * (name in modules)
            case ast.Call(func=function, args=[target, *_]):
                if re.search(r"\bpatch(\.object)?$", ast.unparse(function)):
                    patched = ast.unparse(target).strip("'")
                    patched *= isinstance(target, ast.Constant) or patched.split(".")[0] in modules
        if patched and patched.partition(".")[0] != "sys":
            raise UntranslatableError(
                f"replaces `{patched}`, which the student's process would not see (see `forbid`)"
            )


def _by_name(source: str, alias: str) -> tuple[str, set[str]]:
    """Turns `"f" in globals()`, `env["f"]` and `patch("__main__.f")` to the student's module."""
    names: set[str] = set()

    def edits(node: ast.AST) -> Iterator[tuple[ast.expr, str]]:
        match node:
            case ast.Compare(
                left=ast.Constant(value=str(name)), ops=[ast.In() | ast.NotIn() as op]
            ) if ast.unparse(node.comparators[0]) in LOOKS_AT_NAMES:
                names.add(name)
                yield node, "not " * isinstance(op, ast.NotIn) + f"hasattr({alias}, {name!r})"
            case ast.Subscript(slice=ast.Constant(value=str(name))) if name.isidentifier():
                if ast.unparse(node.value) in ("globals()", "env") and "env =" not in source:
                    yield node, name
            case ast.Call(func=function, args=[ast.Constant(value=str(target)) as first, *_]):
                found = re.fullmatch(r"(__main__|builtins)\.(\w+)", target)
                if found and re.search(r"\bpatch$", ast.unparse(function)):
                    yield function, f"{ast.unparse(function)}.object"
                    yield first, f"{alias}, {found[2]!r}"

    return edited(source, edits), names


def _shared(body: str, shared: set[str], alias: str) -> str:
    """Each use of these names, outside the functions that have their own, goes to the module."""
    local: set[ast.AST] = set()

    def edits(node: ast.AST) -> Iterator[tuple[ast.expr, str]]:
        if isinstance(node, ast.FunctionDef | ast.Lambda) or hasattr(node, "generators"):
            own = parameters_in(node) | names_in(node, ast.Store)
            local.update(n for n in ast.walk(node) if isinstance(n, ast.Name) and n.id in own)
        elif isinstance(node, ast.Name) and node.id in shared and node not in local:
            yield node, f"{alias}.{node.id}"

    lines = edited(body, edits).split("\n")
    for node in reversed(ast.parse(body).body):
        if isinstance(node, DEFINITIONS) and node.name in shared:
            lines.insert(node.end_lineno or 0, f"{alias}.{node.name} = {node.name}")
    # The cell's top level is now the check's body.
    return re.sub(r"(?m)^([ \t]+)global\b", r"\1nonlocal", "\n".join(lines))
