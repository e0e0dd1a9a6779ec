"""A workload in each tool's own form. Each runs on one core, and only grading is timed."""

import ast
import csv
import json
import os
import re
import shutil
import sys
from importlib import metadata
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nbformat
import numpy as np

from benchmarks.classes import Files, write_files
from benchmarks.measure import BenchmarkError, Cost, run
from benchmarks.workloads import Check, Workload

PEERS = ("nbgrader==0.9.6", "otter-grader==7.0.0", "ipykernel")
v4: Any = nbformat.v4

Work = dict[str, Files]  # By student.
Graded = tuple[Cost, dict[str, float]]  # With each student's score.

# Evaluates a list of expressions on each folder named, in one process, and prints their values.
BARE = """
import importlib, json, os, sys
sys.dont_write_bytecode = True
modules, texts = json.load(open("checks.json"))
expressions = [compile(text, "check", "eval") for text in texts]
def value(code):
    try:
        return eval(code)
    except Exception:
        return False
for folder in sys.argv[1:]:
    sys.path.insert(0, folder)
    globals().update({name: importlib.import_module(name) for name in modules})
    print([value(code) for code in expressions])
    for name in os.listdir(folder):
        del sys.modules[name.removesuffix(".py")]
    sys.path.remove(folder)
"""
OTTER = """\
import sys
from otter.api import grade_submission
for path in sys.argv[1:]:
    print(grade_submission(path, "autograder.zip", quiet=True).total)
"""


def install_peers(folder: Path) -> Path:
    """With our own NumPy and PyTorch. Returns the folder of its programs."""
    ours = (f"{name}=={metadata.version(name).partition('+')[0]}" for name in ("numpy", "torch"))
    wanted, stamp = [*PEERS, *ours], folder / "installed.txt"
    if not stamp.exists() or stamp.read_text().split() != wanted:
        print(f"  Installing {', '.join(wanted)} in {folder}")
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin" / "pip", "install", "--quiet", *wanted)
        stamp.write_text("\n".join(wanted))
    os.environ["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"  # They call others.
    return folder / "bin"


class Tools:
    def __init__(self, folder: Path, workload: Workload) -> None:
        self.folder, self.workload = folder, workload
        self.names = {check: f"test_{n:02}" for n, check in enumerate(workload.checks)}
        plain = "np.asarray({}).tolist()" if workload.rtol else "{}"
        calls = [plain.format(check.call(check.module)) for check in workload.checks]
        _, (values,) = self._evaluate(calls, {"reference": workload.reference})
        self.right = dict(zip(workload.checks, values, strict=True))

    def _fresh(self, name: str) -> Path:
        shutil.rmtree(home := self.folder / name, ignore_errors=True)
        home.mkdir(parents=True)
        write_files(home, self.workload.support)
        return home

    def _of(self, module: str) -> list[Check]:
        return [check for check in self.workload.checks if check.module == module]

    def _expected(self, check: Check) -> str:
        """Every tool is given the same absolute tolerance."""
        right = self.right[check]
        return f"{right}, rtol=0, atol={self.workload.rtol * np.abs(right).max():.3g}"

    def _condition(self, check: Check, module: str) -> str:
        if self.workload.rtol:
            return f"np.allclose({check.call(module)}, {self._expected(check)})"
        return f"{check.call(module)} == {self.right[check]!r}"

    def _evaluate(self, expressions: list[str], work: Work) -> tuple[Cost, list[Any]]:
        home = self._fresh("bare")
        (home / "checks.json").write_text(json.dumps([self.workload.modules, expressions]))
        for who, files in work.items():
            write_files(home / who, files)
        script = self.workload.imports + BARE
        cost, printed = run(sys.executable, "-c", script, *work, cwd=home, cores=1)
        return cost, list(map(ast.literal_eval, printed.splitlines()))

    def bare(self, work: Work) -> Graded:
        conditions = [self._condition(check, check.module) for check in self.workload.checks]
        cost, passed = self._evaluate(conditions, work)
        return cost, dict(zip(work, map(sum, passed), strict=True))

    def pytest(self, work: Work) -> Graded:
        home, total, scores = self._fresh("pytest"), Cost(0, 0), {}
        lines = [self.workload.imports]
        for check, name in self.names.items():
            lines += [f"def {name}():", f"    import {check.module}"]
            lines += [f"    assert {self._condition(check, check.module)}"]
        (home / "test_all.py").write_text("\n".join([*lines, ""]))
        command = [sys.executable, "-m", "pytest", str(home / "test_all.py"), "-q"]
        command += ["--disable-plugin-autoload", "-pno:cacheprovider", "--junitxml=report.xml"]
        for who, files in work.items():
            write_files(home / who, files)
            total = total.plus(run(*command, cwd=home / who, cores=1, exits=(0, 1))[0])
            cases = ElementTree.parse(home / who / "report.xml").iter("testcase")
            scores[who] = float(sum(len(case) == 0 for case in cases))
        return total, scores

    def otter(self, programs: Path, work: Work) -> Graded:
        home = self._fresh("otter")
        (home / "tests").mkdir()
        for module in self.workload.modules:
            lines = ["from otter.test_files import test_case", "OK_FORMAT = False"]
            lines += [f"name = {module!r}"]
            for check in self._of(module):
                used = re.findall(r"M\.(\w+)", check.code)[0]
                lines += [f"@test_case(points=1, hidden={not check.public})"]
                lines += [f"def {self.names[check]}(np, d, {used}):"]
                lines += [f"    assert {self._condition(check, '')}"]
            (home / "tests" / f"{module}.py").write_text("\n".join([*lines, ""]))
        run(programs / "otter", "generate", *self.workload.support, cwd=home)
        notebooks = {f"{who}.ipynb": _notebook(self._cells(work[who])) for who in work}
        write_files(home, notebooks)
        cost, printed = run(programs / "python", "-c", OTTER, *notebooks, cwd=home, cores=1)
        return cost, dict(zip(work, map(float, printed.split()), strict=True))

    def _nbgrader_course(self, program: Path, work: Work) -> Path:
        home, modules = self._fresh("nbgrader"), self.workload.modules
        (home / "nbgrader_config.py").write_text("c.CourseDirectory.course_id = 'bench'\n")

        def marked(cell: Any, name: str, test: bool) -> Any:
            marks = {"grade_id": name, "grade": test, "solution": not test, "locked": test}
            cell.metadata["nbgrader"] = (
                marks | {"schema_version": 3} | ({"points": 1} if test else {})
            )
            return cell

        imports, *solutions = self._cells(self.workload.reference)
        cells = [imports]
        for module, cell in zip(modules, solutions, strict=True):
            cells.append(marked(cell, module, False))
            for check in self._of(module):
                text = f"assert {self._condition(check, '')}"
                hidden = f"### BEGIN HIDDEN TESTS\n{text}\n### END HIDDEN TESTS"
                source = text if check.public else hidden
                cells.append(marked(v4.new_code_cell(source), self.names[check], True))
        write_files(home / "source/ps1", self.workload.support | {"ps1.ipynb": _notebook(cells)})
        run(program, "generate_assignment", "ps1", cwd=home)
        notebook = v4.reads((home / "release/ps1/ps1.ipynb").read_text())
        for who, files in work.items():
            code = dict(zip(modules, self._cells(files)[1:], strict=True))
            for cell in notebook.cells:
                name = cell.metadata.get("nbgrader", {}).get("grade_id")
                cell.source = code.get(name, cell).source
            write_files(home / "submitted", {f"{who}/ps1/ps1.ipynb": v4.writes(notebook).encode()})
        return home

    def nbgrader(self, programs: Path, work: Work) -> Graded:
        home = self._nbgrader_course(program := programs / "nbgrader", work)
        grading, _ = run(program, "autograde", "ps1", cwd=home, cores=1)
        feedback, _ = run(program, "generate_feedback", "ps1", cwd=home, cores=1)
        if len(list(home.glob("feedback/*/ps1/ps1.html"))) != len(work):
            raise BenchmarkError("nbgrader did not write everyone's feedback.")
        run(program, "export", cwd=home)
        rows = csv.DictReader((home / "grades.csv").read_text().splitlines())
        return grading.plus(feedback), {row["student_id"]: float(row["score"]) for row in rows}

    def nbgrader_validate(self, programs: Path, runs: int) -> list[Cost]:
        home = self._nbgrader_course(programs / "nbgrader", {"me": self.workload.reference})
        write_files(folder := home / "submitted/me/ps1", self.workload.support)
        done = [
            run(programs / "nbgrader", "validate", "ps1.ipynb", cwd=folder) for _ in range(runs)
        ]
        if not all("Success" in printed for _, printed in done):
            raise BenchmarkError(f"nbgrader validate failed the reference:\n{done[0][1]}")
        return [cost for cost, _ in done]

    def write_course(self) -> Path:
        """Only hidden checks carry points, so all are there, and the public ones twice."""
        load = self.workload
        settings = [f'id = "bench"\ntitle = "Benchmark"\npackages = {list(load.packages)}']
        files = {f"assignment/checks/{name}": text for name, text in load.support.items()}
        for name, text in load.reference.items():
            files[f"solutions/src/{name}"] = files[f"assignment/src/{name}"] = text
        for module in load.modules:
            settings += [f'[problems.{module}]\ntitle = "{module}"\nfile = "{module}.py"']
            names = re.findall(r"^(class|def) (\w+)", load.reference[f"{module}.py"].decode(), re.M)
            stub = "".join(f"{kind} {name}():\n    pass\n" for kind, name in names)
            files[f"assignment/src/{module}.py"] = stub.encode()
            for side in ("solutions", "assignment"):
                lines = [f"{load.imports}import pytest\nfrom grader.checks import expect"]
                for check in self._of(module):
                    if side == "solutions" or check.public:
                        lines += ["@pytest.mark.points(1)", f"def {self.names[check]}(student):"]
                        lines += [f"    found = {check.call(f'student.{module}')}"]
                        lines += [f"    expect(found, 'it').{self._comparison(check)}"]
                files[f"{side}/checks/test_{module}.py"] = "\n".join([*lines, ""]).encode()
        files["course.toml"] = "\n".join([*settings, ""]).encode()
        write_files(self.folder / "course", files)
        return self.folder / "course"

    def _comparison(self, check: Check) -> str:
        if self.workload.rtol:
            return f"close_to({self._expected(check)})"
        return f"equals({self.right[check]!r})"

    def write_class(self, work: Work, notebooks: bool = False) -> Path:
        folder = self.folder / f"class-{len(work)}-{notebooks}"
        for who, files in work.items():
            form = {"ps1.ipynb": _notebook(self._cells(files))} if notebooks else files
            write_files(folder / who, form)
        return folder

    def _cells(self, files: Files) -> list[Any]:
        """A cell of imports, then one for each problem. Each sees the names of those before it."""
        own = rf"from ({'|'.join(self.workload.modules)}) import .*\n"
        texts = [re.sub(own, "", files[f"{name}.py"].decode()) for name in self.workload.modules]
        return [v4.new_code_cell(text) for text in (self.workload.imports, *texts)]


def _notebook(cells: list[Any]) -> bytes:
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return str(v4.writes(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}))).encode()
