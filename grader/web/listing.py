"""Source code as highlighted lines."""

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.python import PythonLexer

from grader.model.text import CONTROL

MAX_LINES, MAX_WIDTH = 5000, 1000
MAX_HIGHLIGHTED = 100_000  # Characters. More is shown plain, because the lexer is slow.


def highlighted(source: bytes) -> list[Markup]:
    """One entry for each line of the file."""
    lines = source.decode(errors="replace").removesuffix("\n").split("\n")
    shown = [line if len(line) <= MAX_WIDTH else f"{line[:MAX_WIDTH]} [cut]" for line in lines]
    if len(shown) > MAX_LINES:
        shown[MAX_LINES:] = [f"# [{len(lines) - MAX_LINES} more lines]"]
    text = CONTROL.sub("\ufffd", "\n".join(shown))
    if len(text) > MAX_HIGHLIGHTED:
        return [escape(line) for line in text.split("\n")]
    html = highlight(text + "\n", PythonLexer(stripnl=False), HtmlFormatter(nowrap=True))
    return [Markup(line) for line in html.split("\n")[: len(shown)]]
