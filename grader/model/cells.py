"""A notebook's cells, read within limits."""

import json
import re
from typing import Any, NamedTuple
from urllib.parse import quote

from grader.model.errors import GraderError
from grader.model.text import decode

MAX_CELLS = 5000
MAX_LINES = 30_000
MAX_CODE = 1_000_000  # Characters.
MAX_MAGIC_WORK = 5_000_000  # IPython reads a cell again for each magic in it.

MAGIC = re.compile(r"^[ \t]*[%!?,;/]|= *[%!]|\?$", re.M)


class Cell(NamedTuple):
    is_code: bool
    source: str
    id: str = ""
    pictures: str = ""  # In Markdown: those that a code cell shows from a file.
    grade_id: str = ""  # nbgrader's name for it.
    tags: tuple[str, ...] = ()


def read_cells(raw: bytes) -> list[Cell]:
    text = decode(raw).strip()
    try:
        notebook = json.loads(text, strict=False)
        if "worksheets" in notebook:
            import nbformat  # Slow to import, and needed only to upgrade.

            notebook = nbformat.v4.upgrade(nbformat.v3.to_notebook_json(notebook), 3, 0)  # type: ignore[no-untyped-call]
        cells = [
            Cell(
                cell["cell_type"] == "code",
                _source(cell),
                str(cell.get("id") or (cell.get("metadata") or {}).get("id", "")),
                _shown_pictures(cell),
                str(((cell.get("metadata") or {}).get("nbgrader") or {}).get("grade_id", "")),
                tuple(map(str, (cell.get("metadata") or {}).get("tags") or ())),
            )
            for cell in notebook["cells"]
        ]
    except json.JSONDecodeError as error:
        raise GraderError(f"The notebook {_damage(text, error)}.") from error
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise GraderError("The file is JSON, but it holds no list of notebook cells.") from error
    code = [cell.source for cell in cells if cell.is_code]
    for count, limit, what in (
        (len(cells), MAX_CELLS, "cells"),
        (sum(map(len, code)), MAX_CODE, "characters of code"),
        (sum(source.count("\n") for source in code), MAX_LINES, "lines of code"),
    ):
        if count > limit:
            raise GraderError(f"The notebook has over {limit:,} {what}.")
    if sum(len(source) * len(MAGIC.findall(source)) for source in code) > MAX_MAGIC_WORK:
        raise GraderError("The notebook has a very long cell with too many magics to read.")
    return cells


def _source(cell: Any) -> str:
    """A pasted picture is put in its link, which is how Colab saves one."""
    source = "".join(cell.get("source") or "").encode(errors="replace").decode("utf-8-sig")
    source = source.replace("\r\n", "\n").replace("\r", "\n")
    for name, bundle in (cell.get("attachments") or {}).items():
        for form in f"attachment:{name}", f"attachment:{quote(name)}":
            source = source.replace(form, _address(bundle), 1)
    return source


def _shown_pictures(cell: Any) -> str:
    if not re.search(r"\bImage(\.open)?\(", "".join(cell.get("source") or "")):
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
