"""Writes the chosen cases as a problem's table, its files of cases and its two files of checks."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import tomlkit
from msgspec import structs

from grader.adopt.choosing import DEAR, Choice, Group
from grader.adopt.examples import Example, Examples
from grader.adopt.trial import without_asserts
from grader.checks.drafted import Check, Feed, Rule
from grader.checks.literals import STORED
from grader.checks.replay import Case

POINTS = 6  # For each problem. It divides evenly among up to six checks.
TABLE = "assignment/checks/{}.toml"
CHECKS = '''"""{about} of `{problem}`, one for each file of cases in ../data/{problem}.

What they compare is in the table {problem}.toml, beside the public checks. Add your own below.
"""

from grader.checks import drafted_checks

globals().update(drafted_checks(__file__, "{problem}", "{problem}.toml"))
'''
ABOUT_TABLE = """\
# The hidden checks of `{problem}` share its points. Each result has a line below, which may say:
#   rtol, atol    how far off it may be. With neither, it must be equal.
#   up_to         "order", "sign" or "sign and order"
#   exact_shape   true, if a column may not stand for a vector
#   private       true, if it is only handed on to the student's other functions
"""


class Writer:
    def __init__(self, examples: Examples, choices: dict[str, Choice]) -> None:
        """`choices` are in the course's order."""
        self.examples, self.choices, self.order = examples, choices, list(choices)

    def files_of(self, problem: str) -> dict[str, bytes]:
        files = {TABLE.format(problem): self._table(problem).encode()}
        for side, name, group in self.checks_of(problem):
            is_public = side == "assignment"
            cases = [self._case(one, is_public) for one in group]
            parts = {part for one in group for part in one.parts if len(one.case.right) > 1}
            check = Check(
                title=self._title(problem, name, group),
                origin=group[0].origin
                + (f", but with {group[0].change}" if group[0].change else ""),
                seconds=max(one.seconds for one in group),
                visible=not is_public and all(one.is_shown for one in group),
                parts=tuple(sorted(parts)) if name.startswith("hidden") else (),
                feeds=() if name.startswith("probe") else self.feeds(problem, side),
                cases=tuple(sorted(cases, key=lambda case: bool(case.loose))),
            )
            files |= self._check_files(f"{side}/data/{problem}", name, check)
        return files

    def checks_of(self, problem: str) -> Iterator[tuple[str, str, Group]]:
        """The side of the course, the name and the cases of each."""
        choice = self.choices[problem]
        for side, stem, groups in (
            ("assignment", "public", choice.public),
            ("solutions", "hidden", choice.hidden),
            ("solutions", "probe", [[probe] for probe in choice.probes]),
        ):
            yield from ((side, f"{stem}-{n}", group) for n, group in enumerate(groups, 1))

    def feeds(self, problem: str, side: str) -> tuple[Feed, ...]:
        """For each problem at the end of a chain that starts here, a check that shows the chain."""
        later = self.order[self.order.index(problem) :]
        found: dict[str, Feed] = {}
        passing: set[str] = set()
        for other in later[1:]:
            for its_side, name, group in self.checks_of(other):
                case = group[0].case
                read = {variable for step in case.steps for variable in step.reads}
                steps = [step for step in case.steps if step.problem == problem]
                results = {n for step in steps for v, n in step.results.items() if v in read}
                if results and its_side == side and not name.startswith("probe") and case.right:
                    own = tuple(p for p in later if any(s.problem == p for s in case.steps))
                    feed = Feed(
                        check=f"{other}/{name}.json", results=tuple(sorted(results)), own=own
                    )
                    found.setdefault(other, feed)
                    passing.update(step.problem for step in case.steps if step.problem != other)
        return tuple(feed for other, feed in found.items() if other not in passing)

    def _case(self, example: Example, is_public: bool) -> Case:
        """A function is never handed one of its own answers, nor students a private result."""
        case = without_asserts(example.case) if is_public else example.case
        problem = example.call.problem
        own = {name for step in case.steps if step.problem == problem for name in step.results}
        given = {name: text for name, text in case.given.items() if name not in own}
        private = {name for owner, name in self.examples.private if owner == problem}
        private = private if is_public or example.cost > DEAR else set()
        right = {name: text for name, text in case.right.items() if name not in private}
        return structs.replace(
            case, given=given, right=right, loose="" if is_public else case.loose
        )

    def _table(self, problem: str) -> str:
        rules: dict[str, Rule] = {}
        choice = self.choices[problem]
        for example in [*choice.scored, *(one for group in choice.public for one in group)]:
            for name, rule in example.rules.items():
                old = rules.get(name, rule)
                rules[name] = Rule(rtol=max(rule.rtol, old.rtol), atol=max(rule.atol, old.atol))
        for probe in choice.probes:
            rules = rules | {name: rule for name, rule in probe.rules.items() if name not in rules}
        lines = [ABOUT_TABLE.format(problem=problem), f"points = {POINTS}", "", "[compare]"]
        for name, rule in rules.items():
            rule = structs.replace(rule, private=(problem, name) in self.examples.private)
            row = tomlkit.inline_table()
            row.update(msgspec.to_builtins(rule))
            lines.append(f"{tomlkit.key(name).as_string()} = {row.as_string()}")
        return "\n".join(lines) + "\n"

    def _title(self, problem: str, name: str, group: Group) -> str:
        first = group[0]
        function = self.examples.targets[problem].node.name
        function += f".{first.call.method}" if first.call.method not in ("", "__init__") else ""
        if name.startswith("probe"):
            return f"`{function}` agrees with the reference on {first.change}."
        if first.call.raises:
            return f"`{function}` raises {first.call.raises} where it should, and only there."
        # With no array beside them, the settings are the hidden input itself.
        details = first.shapes[:2] + first.settings[:3] if first.shapes or first.is_shown else []
        kind, _, number = name.partition("-")
        if not details:
            further = "" if number == "1" else f", group {number}"
            return f"`{function}` is right on the {kind} inputs{further}."
        is_alone = all(
            (one.shapes, one.settings) == (first.shapes, first.settings) for one in group
        )
        return f"`{function}` is right for {', '.join(details)}{'' if is_alone else ', and more'}."

    def _check_files(self, folder: str, name: str, check: Check) -> dict[str, bytes]:
        files = {f"{folder}/{name}.json": check_file(check)}
        text = "\n".join(
            t for case in check.cases for t in [*case.given.values(), *case.right.values()]
        )
        arrays: dict[str, Any] = {key: self.examples.arrays[key] for key in STORED.findall(text)}
        if arrays:  # With its name in it, a hidden file is never a copy of a public one.
            np.savez_compressed(raw := io.BytesIO(), name=np.array(name), **arrays)
            files[f"{folder}/{name}.npz"] = raw.getvalue()
        for path in re.findall(r"\bFile\('([^']+)'", text):
            files[f"{folder}/{path}"] = Path(self.examples.workshop.folder, path).read_bytes()
        return files


def check_file(check: Check) -> bytes:
    return msgspec.json.format(msgspec.json.encode(check), indent=1) + b"\n"
