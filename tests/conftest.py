import os
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import books
import pytest
from msgspec.structs import replace
from small import make_course

from grader.cli import main
from grader.model.course import load_course

ROOT = Path(__file__).parents[1]

collect_ignore = ["clusters"]  # A second course, whose checks are not our tests.

# A shell starts a background job with Ctrl-C ignored, and the commands under test would inherit it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `--dist loadgroup`, a file or a folder of tests builds its fixtures on one worker."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.relative_to(ROOT / "tests").parts[0]))


@pytest.fixture(scope="session")
def grader():
    """Runs the real command."""

    def run(*arguments, cwd=ROOT, prefix=(), **options):
        command = [*prefix, sys.executable, "-m", "grader", *arguments]
        options = {"capture_output": True, "text": True, "timeout": 600} | options
        return subprocess.run(list(map(str, command)), cwd=cwd, **options)

    return run


@pytest.fixture
def in_process(monkeypatch, capsys):
    """As `grader`, but with no new Python to start: for tests that run many commands."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["grader", *map(str, arguments)])
        monkeypatch.setattr(os, "environ", os.environ.copy())
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return subprocess.CompletedProcess(arguments, ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def browser():
    """For one module only: Playwright holds the event loop, which other tests need."""
    from browsing import chromium

    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture
def make(tmp_path):
    """Writes a small course: its reference, its hidden checks, and any other files."""
    return partial(make_course, tmp_path)


@pytest.fixture
def book(tmp_path):
    """An empty gradebook of the course in `books`."""
    with books.open_book(tmp_path / "out", books.make_course(tmp_path / "course")) as opened:
        yield opened


@pytest.fixture(scope="session")
def cs229():
    """With no search for wrong lines, which takes longer than grading does."""
    return replace(load_course(ROOT), where=False)


@pytest.fixture(scope="session")
def toy_original(grader, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original") / "toy"
    made = grader("init", folder)
    assert made.returncode == 0, made.stderr
    return folder


@pytest.fixture
def toy(toy_original, tmp_path):
    """The course that `grader init` makes, to change at will."""
    return load_course(shutil.copytree(toy_original, tmp_path / "toy"))
