"""Turns a path on the student's own machine, or in Colab, into that of the handed-out data."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

QUOTED = re.compile(r"""(['"])([^'"\n{}]+)\1""")
ELSEWHERE = re.compile(r"~/|/(content|home|Users|kaggle|mnt)/|[A-Za-z]:[/\\]|drive/My ?Drive")


def with_our_paths(source: str, public: Sequence[str]) -> str:
    """`public` are the handed-out files, by their path from `assignment/`."""
    files = [PurePosixPath(name) for name in public]
    known = {*files, *(folder for file in files for folder in file.parents[:-1])}
    by_name = {file.name: file for file in files}

    def moved(match: re.Match[str]) -> str:
        quote, typed = match.groups()
        path = PurePosixPath(typed.replace("\\", "/"))
        if path in known or not (path.name in by_name or ELSEWHERE.match(typed)):
            return match[0]
        endings = (PurePosixPath(*path.parts[start:]) for start in range(len(path.parts)))
        ours = next((each for each in endings if each in known), by_name.get(path.name))
        ours = ours or PurePosixPath(path.name if path.suffix else ".")
        return f"{quote}{ours}{'/' * typed.endswith(('/', chr(92)))}{quote}"

    return QUOTED.sub(moved, source) if public else source
