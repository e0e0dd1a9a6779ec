"""The installed distributions behind the import names that a course allows."""

import importlib.util
import sys
from functools import cache
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement

from grader.model.errors import GraderError


@cache
def provider(package: str) -> Distribution | None:
    """None for one that pip did not install, such as the standard library's."""
    if importlib.util.find_spec(package) is None:
        raise GraderError(
            f"course.toml allows the package {package!r}, but nothing installed here provides it. "
            "Install it, and give the name that `import` takes."
        )
    if package in sys.stdlib_module_names:
        return None
    # Not `packages_distributions`, which misses most scientific packages before Python 3.11.
    holders = (
        found
        for found in distributions()
        if any(entry.stem == package for entry in top_level_entries(found))
    )
    return next(iter(distributions(name=package)), None) or next(holders, None)


@cache
def with_requirements(packages: tuple[str, ...]) -> dict[str, Distribution]:
    """Everything that student code can import, by name."""
    waiting = [found for package in ("numpy", *packages) if (found := provider(package))]
    known: dict[str, Distribution] = {}
    while waiting:
        found = waiting.pop()
        if known.setdefault(found.name, found) is not found:
            continue
        for needed in (
            Requirement(text) for text in found.requires or () if "extra ==" not in text
        ):
            if not needed.marker or needed.marker.evaluate({"extra": ""}):
                waiting += list(distributions(name=needed.name))[:1]
    return known


@cache
def import_names(packages: tuple[str, ...]) -> frozenset[str]:
    """What student code may import: `pylab` and `mpl_toolkits` come with matplotlib."""
    found = filter(None, map(provider, ("numpy", *packages)))
    names = {entry.stem for one in found for entry in top_level_entries(one)}
    return frozenset({*packages, *names})


def versions(packages: tuple[str, ...]) -> list[str]:
    return sorted(f"{name} {found.version}" for name, found in with_requirements(packages).items())


def top_level_entries(distribution: Distribution) -> set[Path]:
    # Not `distribution.files`, which takes a tenth of a second for pandas.
    lines = (distribution.read_text("RECORD") or "").splitlines()
    names = {line.partition(",")[0].partition("/")[0] for line in lines} - {"..", "__pycache__", ""}
    names |= set((distribution.read_text("top_level.txt") or "").split())
    folder = Path(str(distribution.locate_file("")))
    entries = {folder / (name + suffix) for name in names for suffix in ("", ".py")}
    return {entry for entry in entries if entry.exists()}
