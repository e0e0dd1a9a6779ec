"""The files beside a master, and the packages that it imports."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from grader.authoring.adopt.master.notebook import Master
from grader.authoring.modules import packages_in
from grader.model.errors import GraderError
from grader.model.text import decode
from grader.model.wheel import visible_files
from grader.source.imports import imported_packages

TOOLS_OWN = re.compile(
    r"(tests|dist|autograder|student|submissions)/|.*\.(ipynb|pyc|ok)$|otter_config"
)


@dataclass
class Support:
    files: dict[str, bytes] = field(default_factory=dict)  # By path from the course's root.
    places: dict[str, str] = field(default_factory=dict)  # Of data, by the path that cells use.
    helpers: dict[str, str] = field(default_factory=dict)  # The text of each module.
    packages: tuple[str, ...] = ()
    missing: list[str] = field(default_factory=list)  # Imported, and not installed.
    unused: list[str] = field(default_factory=list)


def support_of(masters: list[Master]) -> Support:
    """A file comes over if a cell names it. It stays hidden if only hidden tests do."""
    folder = masters[0].path.parent
    beside = {n: p for n, p in visible_files(folder).items() if not TOOLS_OWN.match(n)}
    beside = {name: path for name, path in beside.items() if path.is_file()}
    tests = [test for one in masters for question in one.questions for test in question.tests]
    cells = [cell for master in masters for cell in master.cells]
    hidden = _listed(beside, [name for one in masters for name in one.hidden_files], folder)
    public = _listed(beside, [name for one in masters for name in one.public_files], folder)
    code = "\n".join([*(c.source for c in cells if c.kind == "code"), *(t.visible for t in tests)])
    public |= _named(beside, code) - hidden
    links = re.findall(
        r"""(?:\]\(|(?:src|href) *= *["'])([^)"']+)""", "".join(c.source for c in cells)
    )
    public |= {link.removeprefix("./") for link in links} & beside.keys() - hidden
    hidden = (hidden | _named(beside, "\n".join(test.source for test in tests))) - public

    support = Support(unused=sorted(beside.keys() - public - hidden))
    for name in sorted(public | hidden):
        raw = beside[name].read_bytes()
        if name.endswith(".py"):
            support.helpers[name.removesuffix(".py").partition("/")[0]] = decode(raw)
            place = f"solutions/{'src' if name in public else 'checks'}/{name}"
            code += f"\n{decode(raw)}" * (name in public)
        else:
            place = f"assignment/{name}" if name in public else f"solutions/data/{name}"
            support.places[name] = place
        support.files[place] = raw
    support.packages, support.missing = packages_in([code], own=support.helpers)
    return support


def _listed(beside: dict[str, Path], listed: list[str], folder: Path) -> set[str]:
    found = set()
    for entry in listed:
        inside = {name for name in beside if PurePosixPath(name).is_relative_to(str(entry))}
        if not inside and not (folder / str(entry)).exists():
            raise GraderError(f"The master lists the file {entry}, which is not in {folder}.")
        found |= inside
    return found


def _named(beside: dict[str, Path], code: str) -> set[str]:
    """By an import, or in a string: by its own name, or as `"data/" + name` does."""
    modules = imported_packages([code.encode()])
    folders = set(re.findall(r"""["'](?:\./)?([\w-]+)(?:/?["'] *[,+/]|/["'{*%])""", code))
    strings = "\n".join(re.findall(r"""["'][^"'\n]*["']""", code))
    found = {
        name
        for name, path in beside.items()
        if (
            name.removesuffix(".py").partition("/")[0] in modules
            if name.endswith(".py")
            else re.search(rf"""["'/]{re.escape(path.name)}["']""", strings)
            or name.partition("/")[0] in folders
        )
    }
    rest = {name: path for name, path in beside.items() if name not in found}
    inner = "\n".join(decode(beside[name].read_bytes()) for name in found if name.endswith(".py"))
    return found | _named(rest, inner) if inner else found
