"""Finds the handed-out data for code that names it as on the student's own machine, or in Colab."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

QUOTED = re.compile(r"""(['"])([^'"\n{}]+)\1""")
ELSEWHERE = re.compile(r"~/|/(content|home|Users|kaggle|mnt)/|[A-Za-z]:[/\\]|drive/My ?Drive")


def with_our_paths(source: str, public: Sequence[str]) -> str:
    """`public` are the handed-out files' paths. Code that names none of them is left as it is."""
    files = [PurePosixPath(name) for name in public if name.rpartition("/")[2] in source]
    known = {*files, *(folder for file in files for folder in file.parents[:-1])}
    by_name = {file.name: file for file in files}

    def moved(match: re.Match[str]) -> str:
        quote, typed = match.groups()
        path = PurePosixPath(re.sub(r"\\+", "/", typed))
        if not (path in known or ELSEWHERE.match(typed)):
            return match[0]
        endings = (PurePosixPath(*path.parts[start:]) for start in range(len(path.parts)))
        ours = next((each for each in endings if each in known), by_name.get(path.name))
        ours = ours or PurePosixPath(path.name if path.suffix else ".")
        ending = "/" if typed.endswith(("/", "\\")) else ""
        return f"{quote}{ours}{ending}{quote}"

    return QUOTED.sub(moved, source) if files else source


def named_alone(source: str, public: Sequence[str]) -> list[str]:
    """The files that the code names without their folder, as if they lay beside the notebook."""
    quoted = {text.lstrip("./") for _, text in QUOTED.findall(source)}
    return [name for name in public if "/" in name and name.rpartition("/")[2] in quoted]
