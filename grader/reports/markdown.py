"""Markdown with LaTeX, as HTML that can neither run nor fetch anything."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import tostring

from markupsafe import Markup, escape

from grader.reports.formulas import typeset

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_MARKDOWN = 100_000
MAX_FORMULA = 4_000
DEFINITION = re.compile(
    r"\\(def|(re)?new[a-z]+(?<!newline))\b"
)  # A few macros can expand for ever.
# The stylesheet keeps these together, or a line could start with the comma.
FORMULA_AND_STOP = re.compile(r'<math [^>]*display="inline">(?:(?!</math>).)*</math>[,.;:)]')

TAGS = """a b blockquote br code div em h3 h4 h5 h6 hr li ol p pre s span strong table tbody td th
    thead tr ul math menclose mfrac mi mn mo mover mpadded mphantom mroot mrow mspace msqrt mstyle
    msub msubsup msup mtable mtd mtext mtr munder munderover"""
MATH_ATTRIBUTES = """accent columnalign display displaystyle fence form largeop linethickness
    mathvariant movablelimits notation scriptlevel separator stretchy"""


@lru_cache(maxsize=512)
def render_markdown(text: str, inline: bool = False) -> Markup:
    """Raw HTML shows as text, and an image as a link. `inline` gives no paragraph."""
    import nh3

    if len(text) > MAX_MARKDOWN:
        return Markup("<pre>{}</pre>").format(text)
    # The plugin finds \[ and \] only where they start and end a paragraph.
    text = re.sub(r"(?m)^([ \t]*)\\[\[\]][ \t]*$", r"\1$$", text)
    html = _parser().renderInline(text) if inline else _parser().render(text)
    html = FORMULA_AND_STOP.sub(r'<span class="formula">\g<0></span>', html)
    attributes = {"*": set(MATH_ATTRIBUTES.split()), "a": {"href"}, "ol": {"start"}}
    attributes["mspace"] = {"width"}
    schemes = {"http", "https", "mailto"}
    return Markup(
        nh3.clean(
            html,
            tags=set(TAGS.split()),
            attributes=attributes,
            allowed_classes={"span": {"formula"}},
            url_schemes=schemes,
            url_relative="deny",
        )
    )


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from mdit_py_plugins.amsmath import amsmath_plugin
    from mdit_py_plugins.dollarmath import dollarmath_plugin
    from mdit_py_plugins.texmath import texmath_plugin

    parser = MarkdownIt("js-default").disable("image")
    parser.use(texmath_plugin, delimiters="brackets")
    parser.use(dollarmath_plugin, allow_labels=False, allow_digits=False, double_inline=True)
    parser.use(amsmath_plugin)
    for rule in ("math_inline", "math_inline_double", "math_block", "math_block_eqno", "amsmath"):
        parser.add_render_rule(rule, _formula)
    parser.core.ruler.push("demote_headings", _demote_headings)
    return parser


def _demote_headings(state: Any) -> None:
    """The page that shows the text has its own first two levels."""
    for token in state.tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"


def _formula(_renderer: object, tokens: list[Any], index: int, *_: object) -> str:
    from latex2mathml.converter import convert_to_element

    latex = tokens[index].content
    display = "inline" if tokens[index].type == "math_inline" else "block"
    # The converter sets `aligned` only under its other name, and would number the rest.
    known = latex.replace("{aligned}", "{align*}").replace("{equation}", "{equation*}")
    try:
        if len(latex) <= MAX_FORMULA and not DEFINITION.search(latex):
            # Its own `convert` unescapes everything, so the < in \text{a<b} would open a tag.
            mathml = tostring(
                typeset(convert_to_element(known, display=display)), encoding="unicode"
            )
            return mathml.replace("&amp;#x", "&#x")
    except Exception:  # It has a dozen kinds of its own, with no common base.
        pass
    return f"<code>{escape(latex)}</code>"
