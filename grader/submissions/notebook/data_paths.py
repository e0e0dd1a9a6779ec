"""Turns a path on the student's own machine, or in Colab, into that of the handed-out data."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath

QUOTED = re.compile(r"""(['"])([^'"\n{}]+)\1""")
ELSEWHERE = re.compile(r"~/|/(content|home|Users|kaggle|mnt)/|[A-Za-z]:[/\\]|drive/My ?Drive")


def with_our_paths(source: str, public: Sequence[str]) -> Iterator[str]:
    """The other forms of the code to try. `public` are the handed-out files' paths.

    A file's bare name is replaced only in the second, since the code may join it to a folder.
    """
    files = [PurePosixPath(name) for name in public]
    known = {*files, *(folder for file in files for folder in file.parents[:-1])}
    by_name = {file.name: file for file in files}

    def moved(match: re.Match[str], names: bool) -> str:
        quote, typed = match.groups()
        path = PurePosixPath(typed.replace("\\", "/"))
        if not (path in known or ELSEWHERE.match(typed) or (names and path.name in by_name)):
            return match[0]
        endings = (PurePosixPath(*path.parts[start:]) for start in range(len(path.parts)))
        ours = next((each for each in endings if each in known), by_name.get(path.name))
        ours = ours or PurePosixPath(path.name if path.suffix else ".")
        return f"{quote}{ours}{'/' * typed.endswith(('/', chr(92)))}{quote}"

    forms = [QUOTED.sub(partial(moved, names=names), source) for names in (False, True) if public]
    return (form for form in dict.fromkeys(forms) if form != source)
