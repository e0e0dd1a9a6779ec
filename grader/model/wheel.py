"""The harness as something that pip can install elsewhere, made offline from this installation."""

import base64
import csv
import hashlib
import io
import sys
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.specifiers import SpecifierSet

from grader.model.course import Course
from grader.model.packages import provider

PACKAGE = Path(__file__).parents[1]
# Left out: it holds the solutions of any course that keeps one of its problems.
TEMPLATE = PACKAGE / "authoring" / "template"
WHEEL = b"Wheel-Version: 1.0\nGenerator: grader\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def install_files(course: Course) -> dict[str, bytes]:
    """The wheel and `requirements.txt`, by name. Run `pip install -r` in their folder."""
    name, wheel = make_wheel()
    python = (
        f"# Work is graded on Python 3.{sys.version_info.minor}. `grader check` reads this line."
    )
    lines = [f"./{name}", python, *_numpy_pins(), *_other_packages(course)]
    return {name: wheel, "requirements.txt": "".join(f"{line}\n" for line in lines).encode()}


def make_wheel() -> tuple[str, bytes]:
    """The file name and content of a wheel of the running code, however that was installed."""
    installed = metadata.distribution("grader")
    stem = f"grader-{installed.version}"
    files = {
        f"grader/{name}": path.read_bytes()
        for name, path in visible_files(PACKAGE).items()
        if not path.is_relative_to(TEMPLATE)
    }
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        if text := installed.read_text(name):
            files[f"{stem}.dist-info/{name}"] = text.encode()
    files[f"{stem}.dist-info/WHEEL"] = WHEEL

    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        rows.writerow([name, f"sha256={digest}", len(content)])
    rows.writerow([f"{stem}.dist-info/RECORD", "", ""])
    files[f"{stem}.dist-info/RECORD"] = record.getvalue().encode()
    return f"{stem}-py3-none-any.whl", make_zip(files)


def visible_files(folder: Path) -> dict[str, Path]:
    """The files under `folder`, without caches, dot files and editors' backups."""
    found = {path.relative_to(folder): path for path in sorted(folder.rglob("*"))}
    return {
        name.as_posix(): path
        for name, path in found.items()
        if not any(
            part.startswith(".") or part.endswith("~") or part == "__pycache__"
            for part in name.parts
        )
        and (path.is_file() or path.is_symlink())
    }


def make_zip(files: dict[str, bytes], compressed: bool = True) -> bytes:
    """A zip with no clock in it: the same files give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name, date_time=(2020, 1, 1, 0, 0, 0))
            entry.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED if compressed else None)
    return buffer.getvalue()


def _numpy_pins() -> list[str]:
    numpy = metadata.distribution("numpy")
    series = ".".join(numpy.version.split(".")[:2])
    supported = SpecifierSet(numpy.metadata["Requires-Python"])
    oldest = next(
        f"3.{minor}"
        for minor in range(10, sys.version_info.minor + 1)
        if f"3.{minor}" in supported or minor == sys.version_info.minor
    )
    if oldest == "3.10":
        return ["# The series that grading uses.", f"numpy=={series}.*"]
    return [
        f"# Grading uses NumPy {series}, which needs Python {oldest} or later.",
        f'numpy=={series}.*; python_version >= "{oldest}"',
        "# An older Python gets its newest NumPy, which may accept code that grading's does not.",
        f'numpy<{series}; python_version < "{oldest}"',
    ]


def _other_packages(course: Course) -> list[str]:
    """The course names what students import (sklearn); pip needs what provides it."""
    wanted = sorted(set(course.packages) - {"numpy"} - sys.stdlib_module_names)
    return sorted({found.name if (found := provider(name)) else name for name in wanted})
