"""Writes chosen cases as a pytest file, with a file of data for each."""

import re
import textwrap
from itertools import groupby
from typing import Any

from grader.authoring.adopt.solved.child.case import Case
from grader.authoring.adopt.solved.child.intervals import SHIFT
from grader.authoring.adopt.solved.child.judging import Claim, Judged
from grader.authoring.adopt.solved.child.values import SCALARS, arrays_in, leaves
from grader.checks.cases import case_file

POINTS = 6  # For each problem. It divides evenly among up to six checks.
PUBLIC = "Public checks of `{}`. `grader check` runs them, and they carry no points."
HIDDEN = """Hidden checks of `{}`. Students see only each one's title.

Those worth no points go past the calls that the course itself makes: a student is told, and not
charged. To charge for one, give it points. Delete one whose input you do not allow.
"""


def check_file(
    problem: str, cases: list[Judged], scored: int | None
) -> tuple[str, dict[str, bytes]]:
    """The text, and the data by path. The first `scored` carry the points. None: it is public."""
    bodies: dict[str, str] = {}
    data, imports, titles = {}, set[str](), list[str]()
    tests: dict[int, str] = {}
    checks = check_numbers(cases[: scored or 0])
    for number, one in enumerate(cases, 1):
        body, right = _body(case := one.case, one.claims)
        helper = bodies.setdefault(body, f"check_{len(bodies) + 1}" if bodies else "check")
        path = f"{problem}/{'public' if scored is None else 'hidden'}-{number}.json"
        data[path] = case_file(case.given, right)
        imports.update(case.imports)
        call = f'    {helper}(student, data / "{path}")\n'
        if checks.get(number, number) != number:
            tests[checks[number]] += call
            continue
        is_alone = [*checks.values()].count(number) < 2
        titles.append(title := _title(case) if is_alone else f"`{case.title}` is right")
        again = f" (case {titles.count(title)})" * (titles.count(title) > 1)
        points = POINTS / len({*checks.values()}) if number in checks else 0
        tests[number] = (
            f"@pytest.mark.points({points:g})\n" * (scored is not None)
            + f"def test_{number}(student, data):\n"
            + f'    """{title}{again}."""\n'
            + call
        )
    helpers = [f"def {name}(student, path):\n{body}" for body, name in bodies.items()]
    used = {*re.findall(r"\b(expect\w*|load_case)\(", "".join(helpers))}
    imports |= set() if scored is None else {"import pytest"}
    head = [
        f'"""{(PUBLIC if scored is None else HIDDEN).format(problem)}"""',
        "\n".join(sorted(imports)),
        f"from grader.checks import {', '.join(sorted(used))}\n",
    ]
    return "\n\n".join(["\n\n".join(filter(None, head)), *helpers, *tests.values()]), data


def check_numbers(scored: list[Judged]) -> dict[int, int]:
    """By each case's number. Where a result can be guessed, a function's cases share one check."""
    titles = [one.case.title for one in scored]
    shared = {one.case.title for one in scored if one.is_guessable}
    return {n: titles.index(t) + 1 if t in shared else n for n, t in enumerate(titles, 1)}


def _body(case: Case, claims: list[Claim]) -> tuple[str, dict[str, Any]]:
    lines, call, checks = case.lines[:-1], case.lines[-1], []
    right: dict[str, Any] = {}
    for name in dict.fromkeys(c.expression[6:] for c in claims if c.expression[:6] == "given."):
        lines.append(f"own_{name} = given.{name}  # To see what the call does to it.")
        call = re.sub(rf"\bgiven\.{name}\b", f"own_{name}", call)

    def manner(claim: Claim) -> tuple[str, str, bool, bool]:
        return claim.expression, claim.how, claim.key is None, claim.exact_shape

    order = [claim.expression for claim in claims]
    claims = sorted(claims, key=lambda claim: (order.index(claim.expression), manner(claim)))
    for (expression, how, is_whole, exact), members in groupby(claims, manner):
        group = list(members)
        value, label = expression.replace("given.", "own_"), expression.removeprefix("given.")
        name = stem = "_".join(re.findall(r"\w+", label))
        while name in right:
            name = f"{stem}_{len(right) + 1}"
        if is_whole:
            right[name] = group[0].right
            is_unnamed = re.fullmatch(r"(sorted\()?result(_\d+)?\)?", label)
            label = case.title if is_unnamed else label.strip("[]")
            place = re.fullmatch(r"result(\d)(_\d+)?", label)
            shown = f'"value {place[1]} of `{case.title}`"' if place else f'"`{label}`"'
            shown = f'"`{label}` after the call"' if expression.startswith("given.") else shown
            checks.append(_line(how, value, shown, f"right.{name}", group, exact))
        else:
            right[name] = {claim.key: claim.right for claim in group}
            line = _line(
                how, f"{value}.get(key)", f'f"`{label}[{{key!r}}]`"', "value", group, exact
            )
            checks += [f"for key, value in right.{name}.items():", f"    {line}"]
    text = "\n".join(["given, right = load_case(path)", *map(_wrapped, [*lines, call]), *checks])
    return "".join(f"    {line}\n" for line in text.split("\n")), right


def _wrapped(line: str) -> str:
    head, _, arguments = line.partition("(")
    if len(line) < 96 or not re.fullmatch(r"[\w.,= ]+\)", arguments):
        return line
    rows = textwrap.wrap(arguments[:-1], 92, break_long_words=False)
    return "\n    ".join([f"{head}(", *rows]) + "\n)"


def _line(how: str, value: str, label: str, right: str, group: list[Claim], exact: bool) -> str:
    if how in ("spread", "either"):
        return f"expect_{how}({value}, {label}, **{right})"
    start = f"expect({value}, {label}{', exact_shape=True' * exact})"
    if how == "equal":
        return f"{start}.equals({right})"
    atol = max(claim.atol for claim in group)
    return f"{start}.close_to({right}, rtol={group[0].rtol:.0e}{f', atol={atol:.0e}' * bool(atol)})"


def _title(case: Case) -> str:
    """Settings are named only beside arrays: on their own, they are the hidden data."""
    arrays = {p: array for p, array in arrays_in(case.given).items() if p[0] not in case.fixed}
    if case.change or not arrays:
        details = [case.change]
    else:
        place, first = next(iter(arrays.items()))
        details = [
            f"{place[-1] if isinstance(place[-1], str) else place[0]} of shape {tuple(first.shape)}"
        ]
        details += [
            f"{place[-1]} = {leaf:.3g}" if isinstance(leaf, float) else f"{place[-1]} = {leaf!r}"
            for place, leaf in leaves(case.given)
            if isinstance(leaf, SCALARS) and isinstance(place[-1], str) and len(repr(leaf)) < 25
            if place != (SHIFT,)
        ][:3]
    # Past the course's calls, nobody has said that the input is a valid one.
    claim = "agrees with the staff's solution" if case.change else "is right"
    title = f"`{case.title}` {claim} with {', '.join(details)}".removesuffix(" with ")
    return re.sub(r'[\\"]|\s', " ", title)
