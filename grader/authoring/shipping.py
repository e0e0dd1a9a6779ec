"""Which of the files in `assignment/` are meant for students. The build refuses any other."""

import re
from fnmatch import fnmatch
from posixpath import basename
from urllib.parse import unquote

from grader.model.course import COURSE_FILE, Course
from grader.model.errors import GraderError
from grader.model.text import decode
from grader.source.imports import imported
from grader.submissions.prose import HTML_COMMENT

LINK = re.compile(r"(?:\]\(<?|\]: +|\bsrc=[\"'])(?:\./)?([^\s)>\"'#]+)")


def refuse_unknown(course: Course, files: dict[str, bytes], generated: set[str]) -> None:
    """`files` is all that would ship, by its path from `assignment/`."""
    readme = decode(files["README.md"])
    code = [decode(raw) for name, raw in files.items() if fnmatch(name, "*/*.py")]
    code += [decode(files[name]) for name in course.notebooks]
    text = "\n".join([readme, *code])
    words = {word.rstrip(".") for word in re.findall(r"[\w.+-]+", text) if "." in word.strip(".")}
    # A folder's name is often an everyday word, so it must be written as a path or a string.
    folders = set(re.findall(r"(?<=[\"'`/])[\w.+-]+(?=[\"'`/])|(?<=data/)[\w+-]+", text))
    modules = {basename(path) for each in code for path in imported("", each.encode())}
    modules |= {"conftest", "__init__", *(f"test_{problem}" for problem in course.problems)}
    linked = set(map(unquote, LINK.findall(readme)))
    patterns = [*course.shared_data, *(p for each in course.coding.values() for p in each.data)]

    def is_meant(name: str) -> bool:
        folder, _, inner = name.partition("/")
        if folder == "checks":
            is_module = name.endswith(".py") and basename(name)[:-3] in modules | folders
            return is_module or basename(name) in words | folders
        if folder == "data":
            is_listed = any(fnmatch(inner, each) for each in patterns if each != "*")
            is_named = basename(name) in words or not folders.isdisjoint(inner.split("/"))
            return is_listed or is_named or (course.solutions / name).is_file()
        if folder == "written" and inner.removesuffix(".md") in course.problems:
            lines = HTML_COMMENT.sub(b"", decode(files[name]).encode()).decode().split("\n")
            return all(line.startswith("#") or line.strip() in readme for line in lines)
        return name in linked or name == "README.md"

    unknown = [
        f"  assignment/{name}"
        + " (it holds more than headings and comments)" * fnmatch(name, "written/*.md")
        for name in sorted(files.keys() - generated)
        if not (any(fnmatch(name, pattern) for pattern in course.ship) or is_meant(name))
    ]
    if unknown:
        listed = "\n".join(unknown[:50]) + f"\n  and {len(unknown) - 50} more" * (len(unknown) > 50)
        raise GraderError(
            f"Nothing was built, because these files are not known to be meant for students:\n"
            f"{listed}\nMove each out of assignment/, or list it at the top of {COURSE_FILE}, as "
            'in ship = ["slides.pdf", "data/*.npz"].'
        )
