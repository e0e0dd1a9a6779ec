"""Reads a notebook's file, within limits, and writes one."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from grader.model.errors import GraderError
from grader.model.text import decode

MAX_CELLS = 5000
MAX_LINES = 30_000
MAX_CODE = 1_000_000  # Characters.
MAX_MAGIC_WORK = 5_000_000  # IPython reads a cell again for each magic in it.

MAGIC = re.compile(r"^[ \t]*[%!?,;/]|= *[%!]|\?$", re.M)
MALFORMED = (LookupError, TypeError, AttributeError, ValueError, RecursionError)
NO_CELLS = "The file is JSON, but it holds no list of notebook cells."
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


class Cell(NamedTuple):
    is_code: bool
    source: str
    id: str = ""
    pictures: str = ""  # In Markdown: those that a code cell shows from a file.
    grade_id: str = ""  # nbgrader's name for it.
    tags: tuple[str, ...] = ()


def read_notebook(raw: bytes) -> dict[str, Any]:
    """Its JSON in format 4, with each cell's source as one text, and all metadata present."""
    text = decode(raw).strip()
    try:
        notebook: dict[str, Any] = json.loads(text, strict=False)
        if "worksheets" in notebook:
            import nbformat  # Slow to import, and needed only to upgrade.

            notebook = nbformat.v4.upgrade(nbformat.v3.to_notebook_json(notebook), 3, 0)  # type: ignore[no-untyped-call]
        cells = [
            dict(cell, cell_type=str(cell["cell_type"]), source=_text(cell), metadata=_meta(cell))
            for cell in notebook["cells"]
        ]
        notebook = dict(notebook, cells=cells, metadata=_meta(notebook))
    except json.JSONDecodeError as error:
        raise GraderError(f"The notebook {_damage(text, error)}.") from error
    except MALFORMED as error:
        raise GraderError(NO_CELLS) from error
    _refuse_too_much(cells)
    return notebook


def read_cells(raw: bytes) -> list[Cell]:
    try:
        return [cell_of(cell) for cell in read_notebook(raw)["cells"]]
    except MALFORMED as error:
        raise GraderError(NO_CELLS) from error


def cell_of(cell: dict[str, Any]) -> Cell:
    """From one of `read_notebook`'s cells."""
    metadata = cell["metadata"]
    # Otter marks the last cell of a question that has no cell to call its tests.
    after = "".join(f"after {name}" for name in (metadata.get("otter") or {}).get("tests", ())[:1])
    return Cell(
        cell["cell_type"] == "code",
        _with_attachments(cell),
        str(cell.get("id") or metadata.get("id", "")),
        _shown_pictures(cell),
        str((metadata.get("nbgrader") or {}).get("grade_id", after)),
        tuple(map(str, metadata.get("tags") or ())),
    )


def new_cell(
    kind: str, source: str, name: str = "", grade_id: str = "", tags: Sequence[str] = ()
) -> dict[str, Any]:
    metadata: dict[str, Any] = {"nbgrader": {"grade_id": grade_id}} if grade_id else {}
    metadata |= {"tags": tags} if tags else {}
    cell = {"cell_type": kind, "id": name, "metadata": metadata, "source": source.splitlines(True)}
    return cell | ({"execution_count": None, "outputs": []} if kind == "code" else {})


def notebook_file(cells: list[dict[str, Any]]) -> bytes:
    """As Jupyter would save it. A cell with no name is numbered."""
    cells = [cell | {"id": cell["id"] or f"cell-{n}"} for n, cell in enumerate(cells, 1)]
    notebook = {"cells": cells, "metadata": METADATA, "nbformat": 4, "nbformat_minor": 5}
    return f"{json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True)}\n".encode()


def _refuse_too_much(cells: list[dict[str, Any]]) -> None:
    code = [cell["source"] for cell in cells if cell["cell_type"] == "code"]
    for count, limit, what in (
        (len(cells), MAX_CELLS, "cells"),
        (sum(map(len, code)), MAX_CODE, "characters of code"),
        (sum(source.count("\n") for source in code), MAX_LINES, "lines of code"),
    ):
        if count > limit:
            raise GraderError(f"The notebook has over {limit:,} {what}.")
    if sum(len(source) * len(MAGIC.findall(source)) for source in code) > MAX_MAGIC_WORK:
        raise GraderError("The notebook has a very long cell with too many magics to read.")


def _text(cell: Any) -> str:
    source = "".join(cell.get("source") or "").encode(errors="replace").decode("utf-8-sig")
    return source.replace("\r\n", "\n").replace("\r", "\n")


def _meta(holder: Any) -> dict[str, Any]:
    metadata = holder.get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def _with_attachments(cell: Any) -> str:
    """A pasted picture is put in its link, which is how Colab saves one."""
    source: str = cell["source"]
    for name, bundle in (cell.get("attachments") or {}).items():
        for form in f"attachment:{name}", f"attachment:{quote(name)}":
            source = source.replace(form, _address(bundle), 1)
    return source


def _shown_pictures(cell: Any) -> str:
    if not re.search(r"\bImage(\.open)?\(", cell["source"]):
        return ""
    addresses = (_address(output.get("data") or {}) for output in cell.get("outputs") or ())
    return "\n\n".join(f"![]({address})" for address in addresses if address)


def _address(bundle: Any) -> str:
    kind = next((kind for kind in bundle if kind.startswith("image/")), "")
    return kind and f"data:{kind};base64,{''.join(''.join(bundle[kind]).split())}"


def _damage(text: str, error: json.JSONDecodeError) -> str:
    if not text:
        return "is empty"
    if "\n<<<<<<< " in text:
        return "holds an unresolved merge conflict"
    if not text.startswith("{"):
        return "is not in Jupyter's format: it may be a script or a web page that was renamed"
    if error.msg.startswith("Unterminated") or "\n" not in text[error.pos :]:
        return f"is truncated: it stops after {len(text):,} characters, before its end"
    return f"is damaged at line {error.lineno} ({error.msg})"
