"""One mistake is paid for once: a problem is tried again on the reference of those it builds on."""

import ast

from msgspec.structs import replace

from grader.grading.verdict import Verdict, score_of
from grader.model.course import Course
from grader.sandbox.host.program import make_program
from grader.sandbox.messages import Program
from grader.source.names import bound_by, mentions


def lending(program: Program, course: Course, problem: str, bases: list[str]) -> Program:
    """`program` with the reference's names for `bases`, and never this or a later solution."""
    borrowed: dict[str, tuple[str, ...]] = {}
    for base in bases:
        module = course.problems[base].module
        borrowed[module] = borrowed.get(module, ()) + course.problems[problem].builds_on[base]
    wanted = {word for names in borrowed.values() for name in names for word in name.split(".")}
    names, reference = list(course.problems), course.reference()
    later = {course.problems[name].file for name in names[names.index(problem) :]}
    shared = later & {course.problems[base].file for base in bases}
    files = {file: text for file, text in reference.items() if file not in later}
    files |= _needed({file: reference[file] for file in shared}, wanted)
    lent = make_program(files, course.packages, folder="reference/")
    return replace(program, lent=replace(lent, files={}), borrowed=borrowed)


def _needed(reference: dict[str, bytes], wanted: set[str]) -> dict[str, bytes]:
    """Files that problems share, with only what `wanted` mention, directly or not."""
    trees = {file: ast.parse(source.decode()) for file, source in reference.items()}
    statements = [node for tree in trees.values() for node in tree.body]
    waiting = statements + [m for n in statements if isinstance(n, ast.ClassDef) for m in n.body]
    whole_classes = {
        node.name
        for node in statements
        if isinstance(node, ast.ClassDef)
        and not any(isinstance(m, ast.FunctionDef) and m.name in wanted for m in node.body)
    }
    owners = {id(m): n.name for n in statements if isinstance(n, ast.ClassDef) for m in n.body}
    kept: set[int] = set()

    def is_needed(node: ast.stmt) -> bool:
        if owner := owners.get(id(node)):
            name = getattr(node, "name", "__")
            return owner in wanted and (owner in whole_classes or name in wanted or "__" in name)
        names = bound_by(node)
        return not wanted.isdisjoint(names) or "*" in names

    while found := [node for node in waiting if id(node) not in kept and is_needed(node)]:
        for node in found:
            kept.add(id(node))
            parts = (
                [*node.bases, *node.decorator_list] if isinstance(node, ast.ClassDef) else [node]
            )
            wanted |= {word for part in parts for word in _mentions(part)}
    for node in statements:
        if isinstance(node, ast.ClassDef):
            node.body = [member for member in node.body if id(member) in kept] or [ast.Pass()]
    return {
        file: ast.unparse(ast.Module([n for n in tree.body if id(n) in kept], [])).encode()
        for file, tree in trees.items()
    }


def _mentions(node: ast.AST) -> set[str]:
    return mentions(node) | {part.name for part in ast.walk(node) if isinstance(part, ast.alias)}


def lent_counts(own: list[Verdict], lent: list[Verdict]) -> bool:
    """Whether the run with the reference decides the points.

    On a tie it does if it went otherwise, since it then shows this problem's slip and not the
    earlier one's. A new crash is the exception: the reference may only have other conventions.
    """
    if any(verdict.result.outcome == "error" for verdict in lent):
        return True
    if [one.result.score for one in own] != [one.result.score for one in lent]:
        return score_of(lent) > score_of(own)
    mine, helped = ([(v.result.symptom, v.result.line) for v in run] for run in (own, lent))
    return mine != helped and _crashes(lent) <= _crashes(own)


def _crashes(verdicts: list[Verdict]) -> int:
    return sum(verdict.result.fault not in (None, "wrong") for verdict in verdicts)


def silenced(verdict: Verdict) -> Verdict:
    """The reference was within reach, so nothing that the code produced there comes out."""
    result = verdict.result
    detail = result.detail if result.outcome == "error" else ""
    advice = tuple(verdict.evidence.advice)
    quiet = replace(result, output="", figures=(), plots=(), detail=detail, advice=advice)
    return Verdict(quiet, verdict.evidence)
