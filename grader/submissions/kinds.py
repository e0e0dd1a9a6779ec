"""What a file is. Its first bytes decide, and its name only where they say nothing."""

import io
import math
import re
from posixpath import splitext
from typing import Literal

from grader.model.errors import GraderError

MAX_PIXELS = 110_000_000
HEAD = 4096  # The bytes that are looked at.

# An "archive" can be opened, and a "sealed" one cannot. A "document" is one that no page can show.
Kind = Literal[
    "archive", "sealed", "notebook", "pdf", "picture", "document", "text", "binary", "link"
]

ARCHIVES = (".rar", ".7z", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst")
DOCUMENTS = (".doc", ".docx", ".odt", ".pages", ".rtf", ".ppt", ".pptx", ".odp", ".key", ".one")
WEB_PAGES = (".html", ".htm", ".xhtml", ".mht", ".mhtml")
PICTURES = {  # By their ending. Every browser shows them, but for HEIC.
    "png": rb"\x89PNG",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
    "bmp": rb"BM....\0\0\0\0",
    "heic": rb"....ftyp(hei|mif1)",
}
COMPRESSED = {"gzip": rb"\x1f\x8b\x08", "bz2": rb"BZh\d1AY&SY", "lzma": rb"\xfd7zXZ\0"}
ZIP, TAR = rb"PK\x03\x04|PK\x05\x06", rb".{257}ustar"

SIGNATURES: dict[Kind, bytes] = {
    "binary": rb"PK\x03\x04.{26}[\w./-]+(\.npy|/data\.pkl)",  # NumPy's and PyTorch's zips.
    "archive": b"|".join([ZIP, TAR, *COMPRESSED.values()]),
    "sealed": rb"Rar!|7z\xbc\xaf|\x28\xb5\x2f\xfd",
    "pdf": rb"\s*%PDF",
    "picture": b"|".join(PICTURES.values()),
    "document": rb"\xd0\xcf\x11\xe0|\{\\rtf|....ftypavif|II\*\0|MM\0\*",
}
NOTEBOOK = re.compile(
    rb'\W{0,9}\{.*"((cells|worksheets)"\s*:\s*\[\s*\{|nbformat"|kernelspec")', re.S
)
ENDINGS: dict[Kind, tuple[str, ...]] = {
    "archive": (".zip",),
    "sealed": ARCHIVES,
    "notebook": (".ipynb",),
    "pdf": (".pdf",),
    "picture": (".jpg", ".heif", *(f".{ending}" for ending in PICTURES)),
    "document": (*DOCUMENTS, *WEB_PAGES, ".tif", ".tiff", ".svg", ".eps"),
}


def kind_of(name: str, raw: bytes) -> Kind:
    head = raw[:HEAD]
    for kind, signature in SIGNATURES.items():
        if re.match(signature, head, re.S):
            return kind
    if NOTEBOOK.match(head.replace(b"\0", b"")):
        return "notebook"
    is_text = b"\0" not in head or head.startswith((b"\xff\xfe", b"\xfe\xff"))
    if is_text and re.search(rb"(?m)^(def|class) \w+.*:\s*$", head) and b"</" not in head:
        return "text"
    named = (kind for kind, endings in ENDINGS.items() if ending_of(name) in endings)
    return next(named, "text" if is_text else "binary")


def ending_of(name: str) -> str:
    return splitext(name)[1].lower()


def picture_type(answer: str) -> str:
    """The media type in which a stored answer is shown, if it is a picture, or ""."""
    ending = re.sub("hei[cf]", "jpeg", ending_of(answer)[1:])
    return f"image/{ending}" if ending in PICTURES and answer.startswith("written/") else ""


def shown_picture(raw: bytes) -> bytes:
    """A HEIC photograph as a JPEG, and any other picture as it is."""
    if format_of(raw, PICTURES) != "heic":
        return raw
    import pi_heif  # type: ignore[import-untyped]

    try:
        photograph = pi_heif.open_heif(raw)
        if math.prod(photograph.size) > MAX_PIXELS:
            raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
        picture, jpeg = photograph.to_pillow().convert("RGB"), io.BytesIO()
    except (ValueError, EOFError, RuntimeError, SyntaxError, OSError) as error:
        raise GraderError(f"The photograph cannot be shown: {error}") from error
    picture.thumbnail((3000, 3000))
    picture.save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()


def format_of(raw: bytes, formats: dict[str, bytes]) -> str:
    """Which of PICTURES, or of COMPRESSED, it is."""
    return next((name for name, start in formats.items() if re.match(start, raw, re.S)), "")
