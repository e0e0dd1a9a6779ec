"""Says what a course that was drafted from a solved assignment does not check, and why."""

import ast
import re
from collections import defaultdict

from grader.authoring.adopt.solved.child.selection import Selection
from grader.authoring.adopt.solved.source import Code, Source
from grader.authoring.adopt.solved.targets import Marked
from grader.authoring.draft import Draft
from grader.authoring.mutants import Mutant
from grader.source.names import mentions, names_in
from grader.source.script import describe_line
from grader.source.tree import callee_of, calls_in, lines_of

NOT_RUN = "no call could be run. Add a cell or a script that makes one on small inputs"
SURVIVORS = "solutions/survivors.md"
TOLD = (
    "Each passes the checks that carry points, and fails one with `points(0)`. If you allow that\n"
    "check's input, give it points.\n"
)


def why_uncalled(one: Marked, source: Source) -> str:
    calls = {call for code in source.code for call in calls_in(code.tree)} - {*calls_in(one.node)}
    if one.node.name in map(callee_of, calls):
        return NOT_RUN
    return "nothing calls it. Add a cell or a script that calls it on small inputs"


def unchecked_methods(one: Marked, found: Selection) -> dict[str, str]:
    """Why each method that has a block has no check, in a class that has some."""
    if not found.scored or not isinstance(one.node, ast.ClassDef):
        return {}
    methods = {node.name: node for node in one.node.body if isinstance(node, ast.FunctionDef)}
    lines = ast.parse("\n".join(line for judged in found.scored for line in judged.case.lines))
    instances = {name for judged in found.scored for name in judged.case.instances}
    is_called = not instances.isdisjoint(map(callee_of, calls_in(lines)))
    run = [*mentions(lines), "__init__", *["__call__", "forward"] * is_called]
    for name in run:  # Which grows.
        run += mentions(methods[name]).difference(run) if name in methods else ()
    titles = {
        f"{one.node.name}.{name}".removesuffix(".__init__"): name
        for name, node in methods.items()
        if one.code.has_block(node)
    }
    return {
        f"{one.node.name}.{name}": found.unchecked.get(title, NOT_RUN)
        for title, name in titles.items()
        if title in found.unchecked or name not in run
    }


def marked_by_hand(reasons: dict[str, str]) -> list[str]:
    return [f"No check of {names}: {why}." for why, names in _by_value(reasons).items()]


def unchecked_errors(checked: list[Marked]) -> list[str]:
    """Those that the hand-out asks for: it names them, and does not raise them itself."""
    found = []
    for one in checked:
        raised = (n.exc for n in ast.walk(one.node) if isinstance(n, ast.Raise) and n.exc)
        for error in sorted({ast.unparse(getattr(each, "func", each)) for each in raised}):
            if re.search(rf"(?<!    raise )\b{re.escape(error)}\b", one.target.stub):
                found.append(
                    f"No check that {one.target.id} raises {error}. Write one with `pytest.raises`."
                )
    return found


def from_docstrings(names: list[str]) -> list[str]:
    if not names:
        return []
    return [
        f"No call of {_listed(names)} could be run, so the arrays in their checks were made as "
        "their docstrings describe. See that those are valid inputs."
    ]


def what_failed(source: Source, failures: dict[str, list[str]]) -> list[str]:
    notes = [one.trouble for one in source.code if one.trouble]
    if missing := source.packages(source.drivers)[1]:
        notes.append(
            f"The source imports {_listed(missing)}, which cannot be found. If a solution or a "
            "call needs one, install it and adopt again."
        )
    causes = {}
    for one in source.drivers:
        for why in [why for why in failures.get(one.name, ()) if "No module named" not in why][:1]:
            causes[one.path.name] = re.sub(r"/\S*/scratch/(course/(src/)?)?", "", why).split("\n")[
                0
            ]
    by_cause = _by_value(causes).items()
    return notes + [
        f"Parts of {files} were passed over, first for {why}" for why, files in by_cause
    ]


def not_handed_out(source: Source, draft: Draft, files: list[Code]) -> list[str]:
    notes, graded = [], {name for one in draft.problems.values() for name in one.settings.names}
    for code in source.code:
        lines = [
            node.lineno
            for node in code.tree.body
            if node.lineno in code.blocks and isinstance(node, ast.Assign | ast.Expr)
            if code not in files or graded.isdisjoint(names_in(node))
        ]
        if lines:
            place = describe_line(code.name, code.text.encode(), lines[0])
            notes.append(f"No check of the blocks outside functions in {code.path.name} ({place}).")
    others = [one.path.name for one in source.drivers if one not in files]
    others += ["the other files"] * (len(source.others) > len(draft.ship))
    if others:
        notes.append(
            f"Students do not get {_listed(others)}, since those may hold answers. Put what they "
            "need in assignment/, and list it under `ship`."
        )
    return notes


def list_survivors(
    draft: Draft, survivors: list[tuple[Marked, Mutant]], told: list[tuple[Marked, Mutant]]
) -> None:
    parts = []
    if told:
        parts += ["# Mutants that fail only checks that carry no points\n", TOLD]
        parts += [_diff(*each) for each in told]
        names = _listed([*dict.fromkeys(one.target.id for one, _ in told)])
        draft.left.append(
            f"Some mutants of {names} keep full marks, because only checks with no points catch "
            f"them. See {SURVIVORS}."
        )
    if survivors:
        parts += ["# Mutants that pass every check\n\nEach changes no result, or shows a gap.\n"]
        parts += [_diff(*each) for each in survivors]
        draft.left.append(
            f"Mutants (small slips) that pass every check: {len(survivors)}. See {SURVIVORS}."
        )
    if parts:
        draft.files[SURVIVORS] = "\n".join(parts).encode()


def _diff(one: Marked, mutant: Mutant) -> str:
    line = lines_of(one.node)[0] + mutant.line - 1
    place = describe_line(one.code.name, one.code.text.encode(), line)
    return f"`{one.target.id}`, {place}:\n\n```diff\n- {mutant.old}\n+ {mutant.new}\n```\n"


def _by_value(texts: dict[str, str]) -> dict[str, str]:
    """Each text once, with the names that have it."""
    names = defaultdict(list)
    for name, text in texts.items():
        names[text].append(name)
    return {text: _listed(found) for text, found in names.items()}


def _listed(names: list[str]) -> str:
    return ", ".join(names[:-1]) + " and " * (len(names) > 1) + names[-1]
