"""The workload in each tool's own form. Each runs on one core, and only grading is timed."""

import csv
import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nbformat

from benchmarks import workload
from benchmarks.classes import students, write_files
from benchmarks.measure import GRADER, BenchmarkError, Cost, run
from benchmarks.workload import CHECKS, MISTAKES, MODULES, OTHER_WAYS, Answered, Files
from grader.model.course import Course

PEERS = ("nbgrader==0.9.6", "otter-grader==7.0.0", "ipykernel")
IMPORTS = "import numpy as np\nimport bench_data as d\n"
v4: Any = nbformat.v4

Graded = tuple[Cost, dict[str, float]]  # With each student's score.

# Runs a list of expressions on each folder named, in one process, and prints their values.
BARE = f"""{IMPORTS}
import importlib, json, os, sys
expressions = [compile(text, "check", "eval") for text in json.load(open(sys.argv[1]))]
for folder in sys.argv[2:]:
    sys.path.insert(0, folder)
    sys.dont_write_bytecode = True
    names = {{name: importlib.import_module(name) for name in {MODULES}}} | dict(np=np, d=d)
    print(json.dumps([np.asarray(eval(code, names)).tolist() for code in expressions]))
    for name in (*{MODULES}, "linear_model"):
        del sys.modules[name]
    sys.path.remove(folder)
"""
OTTER = """\
import sys
from otter.api import grade_submission
for path in sys.argv[1:]:
    print(grade_submission(path, "autograder.zip", quiet=True).total)
"""


def install_peers(folder: Path) -> Path:
    """With our own NumPy and pytest. Returns the folder of its programs."""
    wanted = [*PEERS, *(f"{name}=={metadata.version(name)}" for name in ("numpy", "pytest"))]
    stamp = folder / "installed.txt"
    if not stamp.exists() or stamp.read_text().split() != wanted:
        print(f"  Installing {', '.join(wanted)} in {folder}")
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin" / "pip", "install", "--quiet", *wanted)
        stamp.write_text("\n".join(wanted))
    os.environ["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"  # They call others.
    return folder / "bin"


def read_scores(out: Path) -> dict[str, float]:
    lines = list(map(json.loads, (out / "results.jsonl").read_text().splitlines()))
    return {line["student"]: line["score"] for line in lines}


def top_scores(out: Path) -> int:
    scores = list(read_scores(out).values())
    return scores.count(max(scores))


class Tools:
    def __init__(self, folder: Path, cs229: Course, peers: Callable[[], Path]) -> None:
        self.folder, self.peers = folder, peers
        self.support = folder / "support"
        workload.write_support(self.support, cs229)
        self.reference = workload.reference(cs229)
        calls = [check.code.replace("M.", f"{check.module}.") for check in CHECKS]
        _, (values,) = self._evaluate(calls, {"reference": self.reference})
        self.checks = [
            Answered(f"test_{n:02}", *pair)
            for n, pair in enumerate(zip(CHECKS, values, strict=True))
        ]

    def submissions(self, size: int) -> dict[str, Files]:
        right = [self.reference, *workload.variants(self.reference, OTHER_WAYS)]
        return dict(students(right, workload.variants(self.reference, MISTAKES), size))

    def _fresh(self, name: str) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        return Path(shutil.copytree(self.support, self.folder / name))

    def _of(self, module: str) -> list[Answered]:
        return [one for one in self.checks if one.check.module == module]

    def _evaluate(self, expressions: list[str], work: dict[str, Files]) -> tuple[Cost, list[Any]]:
        home = self._fresh("bare")
        (home / "checks.json").write_text(json.dumps(expressions))
        for who, files in work.items():
            write_files(home / who, files)
        cost, printed = run(sys.executable, "-c", BARE, "checks.json", *work, cwd=home, cores=1)
        return cost, list(map(json.loads, printed.splitlines()))

    def bare(self, work: dict[str, Files]) -> Graded:
        cost, passed = self._evaluate([c.condition(c.check.module) for c in self.checks], work)
        return cost, dict(zip(work, map(sum, passed), strict=True))

    def pytest(self, work: dict[str, Files]) -> Graded:
        home, total, scores = self._fresh("pytest"), Cost(0, 0), {}
        tests = [
            f"def {one.name}():\n    import {module}\n    assert {one.condition(module)}"
            for module in MODULES
            for one in self._of(module)
        ]
        (home / "test_all.py").write_text("\n".join([IMPORTS, *tests, ""]))
        command = [self.peers() / "python", "-m", "pytest", home / "test_all.py", "-q"]
        command += ["--disable-plugin-autoload", "-pno:cacheprovider", "--junitxml=report.xml"]
        for who, files in work.items():
            write_files(home / who, files)
            total = total.plus(run(*command, cwd=home / who, cores=1, exits=(0, 1))[0])
            cases = ElementTree.parse(home / who / "report.xml").iter("testcase")
            scores[who] = float(sum(len(case) == 0 for case in cases))
        return total, scores

    def otter(self, work: dict[str, Files]) -> Graded:
        home = self._fresh("otter")
        (home / "tests").mkdir()
        for module in MODULES:
            lines = ["from otter.test_files import test_case", "OK_FORMAT = False"]
            lines += [f"name = {module!r}"]
            for one in self._of(module):
                used = re.findall(r"M\.(\w+)", one.check.code)
                lines += [f"@test_case(points=1, hidden={not one.check.public})"]
                lines += [f"def {one.name}(np, d, {used[0]}):", f"    assert {one.condition('')}"]
            (home / "tests" / f"{module}.py").write_text("\n".join([*lines, ""]))
        support = [path.name for path in self.support.iterdir()]
        run(self.peers() / "otter", "generate", *support, cwd=home)
        write_files(home, {f"{who}.ipynb": _notebook(_cells(work[who])) for who in work})
        paths = [f"{who}.ipynb" for who in work]
        cost, printed = run(self.peers() / "python", "-c", OTTER, *paths, cwd=home, cores=1)
        return cost, dict(zip(work, map(float, printed.split()), strict=True))

    def _nbgrader_release(self) -> Path:
        home = self._fresh("nbgrader")
        (home / "nbgrader_config.py").write_text("c.CourseDirectory.course_id = 'bench'\n")

        def marked(cell: Any, name: str, test: bool) -> Any:
            marks = {"grade_id": name, "grade": test, "solution": not test, "locked": test}
            cell.metadata["nbgrader"] = (
                marks | {"schema_version": 3} | ({"points": 1} if test else {})
            )
            return cell

        imports, *solutions = _cells(self.reference)
        cells = [imports]
        for module, cell in zip(MODULES, solutions, strict=True):
            cells.append(marked(cell, module, False))
            for one in self._of(module):
                text = f"assert {one.condition('')}"
                hidden = f"### BEGIN HIDDEN TESTS\n{text}\n### END HIDDEN TESTS"
                source = text if one.check.public else hidden
                cells.append(marked(v4.new_code_cell(source), one.name, True))
        shutil.copytree(self.support, home / "source" / "ps1")
        (home / "source" / "ps1" / "ps1.ipynb").write_bytes(_notebook(cells))
        run(self.peers() / "nbgrader", "generate_assignment", "ps1", cwd=home)
        return home

    def _nbgrader_submission(self, home: Path, who: str, files: Files) -> Path:
        notebook = v4.reads((home / "release" / "ps1" / "ps1.ipynb").read_text())
        code = dict(zip(MODULES, _cells(files)[1:], strict=True))
        for cell in notebook.cells:
            cell.source = code.get(cell.metadata.get("nbgrader", {}).get("grade_id"), cell).source
        folder = home / "submitted" / who / "ps1"
        write_files(folder, {"ps1.ipynb": v4.writes(notebook).encode()})
        return folder

    def nbgrader(self, work: dict[str, Files]) -> Graded:
        home, program = self._nbgrader_release(), self.peers() / "nbgrader"
        for who, files in work.items():
            self._nbgrader_submission(home, who, files)
        grading, _ = run(program, "autograde", "ps1", cwd=home, cores=1)
        feedback, _ = run(program, "generate_feedback", "ps1", cwd=home, cores=1)
        if len(list(home.glob("feedback/*/ps1/ps1.html"))) != len(work):
            raise BenchmarkError("nbgrader did not write everyone's feedback.")
        run(program, "export", cwd=home)
        rows = csv.DictReader((home / "grades.csv").read_text().splitlines())
        return grading.plus(feedback), {row["student_id"]: float(row["score"]) for row in rows}

    def nbgrader_validate(self, repeats: int) -> list[Cost]:
        folder = self._nbgrader_submission(self._nbgrader_release(), "me", self.reference)
        shutil.copytree(self.support, folder, dirs_exist_ok=True)
        command = self.peers() / "nbgrader", "validate", "ps1.ipynb"
        runs = [run(*command, cwd=folder) for _ in range(repeats)]
        if not all("Success" in printed for _, printed in runs):
            raise BenchmarkError(f"nbgrader validate failed the reference:\n{runs[0][1]}")
        return [cost for cost, _ in runs]

    def _course(self) -> Path:
        """Only hidden checks carry points, so all are there, and the public ones twice."""
        home = self._fresh("grader")
        settings = ['id = "bench"\ntitle = "Benchmark"\nwhere = false']
        files = {f"solutions/src/{name}": text for name, text in self.reference.items()}
        files |= {f"assignment/checks/{p.name}": p.read_bytes() for p in self.support.iterdir()}
        files["assignment/src/linear_model.py"] = self.reference["linear_model.py"]
        for module in MODULES:
            settings += [f'[problems.{module}]\ntitle = "{module}"\nfile = "{module}.py"']
            names = re.findall(r"^(class|def) (\w+)", self.reference[f"{module}.py"].decode(), re.M)
            stub = "".join(f"{kind} {name}():\n    pass\n" for kind, name in names)
            files[f"assignment/src/{module}.py"] = stub.encode()
            for side in ("solutions", "assignment"):
                lines = [f"{IMPORTS}import pytest\nfrom grader.checks import expect"]
                for one in self._of(module):
                    if side == "solutions" or one.check.public:
                        lines += ["@pytest.mark.points(1)", f"def {one.name}(student):"]
                        lines += [f"    found = {one.call(f'student.{module}')}"]
                        lines += [f"    expect(found, 'it').close_to({one.right}, {one.tolerance})"]
                files[f"{side}/checks/test_{module}.py"] = "\n".join([*lines, ""]).encode()
        write_files(home / "course", files | {"course.toml": "\n".join([*settings, ""]).encode()})
        return home

    def grader(self, work: dict[str, Files], notebooks: bool = False) -> Graded:
        home = self._course()
        for who, files in work.items():
            form = {"ps1.ipynb": _notebook(_cells(files))} if notebooks else files
            write_files(home / "class" / who, form)
        command = *GRADER, "grade", "class", "--course=course", "--out=out", "--jobs=1"
        return run(*command, cwd=home, cores=1)[0], read_scores(home / "out")

    def grader_check(self, repeats: int, notebook: bool) -> list[Cost]:
        home = self._course()
        form = {"ps1.ipynb": _notebook(_cells(self.reference))} if notebook else self.reference
        write_files(home / "me", form)
        return [run(*GRADER, "check", "me", "--course=course", cwd=home)[0] for _ in range(repeats)]


def _cells(files: Files) -> list[Any]:
    """A cell of imports, then one for each problem. Each sees the names of those before it."""
    texts = [re.sub(r"from p0\w+ import .*\n", "", files[f"{m}.py"].decode()) for m in MODULES]
    return [v4.new_code_cell(text) for text in (IMPORTS, *texts)]


def _notebook(cells: list[Any]) -> bytes:
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return str(v4.writes(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}))).encode()
