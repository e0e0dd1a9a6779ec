"""What TeX does for a formula and a browser does not: space after `log`, and breaking lines."""

import html
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement

FUNCTION = re.compile(r"[A-Za-z]{2,}|\\arg")  # The converter leaves \arg as it was typed.
SCRIPTS = ("msub", "msup", "msubsup")
OPENING, CLOSING = set("([{"), set(")]}")
RELATIONS, SUMS = set("=<>≤≥≠≈∝⇒⟹⇔←,;"), set("+\N{MINUS SIGN}")
TALL, LARGE = ("mfrac", "mtable"), set("∑∏∫")


def typeset(math: Element) -> Element:
    for row in list(math.iter()):
        if row.tag in ("mrow", "mtd", "mstyle", "msqrt"):
            _space_functions(row)
    _break_up(math)
    return math


def _nucleus(element: Element) -> Element:
    return _nucleus(element[0]) if element.tag in SCRIPTS and len(element) else element


def _space_functions(row: Element) -> None:
    """`y log h` gets a thin space on both sides, and `log(x)` none before its bracket."""

    def is_function(element: Element) -> bool:
        return element.tag == "mi" and bool(FUNCTION.fullmatch(element.text or ""))

    spaced: list[Element] = []
    for element in row:
        left, right = _nucleus(spaced[-1] if spaced else Element("mo")), _nucleus(element)
        ends_a_term = left.tag != "mo" or _sign(left) in CLOSING
        if (is_function(left) and right.tag != "mo") or (is_function(right) and ends_a_term):
            spaced.append(Element("mspace", width="0.167em"))
        if is_function(right):
            right.text = (right.text or "").removeprefix("\\")
        spaced.append(element)
    row[:] = spaced


def _break_up(math: Element) -> None:
    """Into rows of rows. A line breaks between the outer ones, and the inner ones if it must."""
    elements = list(_opened(math[0]))
    math.remove(math[0])
    outer = SubElement(math, "mrow")
    row, depth = SubElement(outer, "mrow"), 0
    # A bracket that stretches takes its height from its row, which must then stay whole.
    whole = any(one.get("stretchy") == "true" or one.tag == "mtable" for one in elements)
    for element in elements:
        row.append(element)
        sign = _sign(element)
        depth += (sign in OPENING) - (sign in CLOSING)
        if whole or (element.tag == "mo" and len(row) == len(outer) == 1):  # A leading minus.
            continue
        if sign in RELATIONS | SUMS:
            element.set("form", "infix")  # At a row's end, it would lose its spaces.
        if (sign in RELATIONS and depth <= 0) or element.get("width") in ("1em", "2em"):
            outer = SubElement(math, "mrow")
            row = SubElement(outer, "mrow")
        elif sign in RELATIONS | SUMS or element.tag == "mfrac":
            row = SubElement(outer, "mrow")


def _opened(row: Element) -> Iterator[Element]:
    """Its elements, with those between brackets that have nothing tall to stretch over."""
    for element in row:
        is_fenced = element.tag == "mrow" and len(element) and element[0].get("fence")
        if is_fenced and not any(one.tag in TALL or _sign(one) in LARGE for one in element.iter()):
            for bracket in (element[0], element[-1]):
                bracket.set("stretchy", "false")
            yield from _opened(element)
        else:
            yield element


def _sign(element: Element) -> str:
    return html.unescape(element.text or "") if element.tag == "mo" else ""
