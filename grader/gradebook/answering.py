"""A question as staff read it, the answers that are on offer, and giving one."""

import ast
import re
from contextlib import suppress
from typing import NamedTuple

import msgspec

from grader.gradebook import entering
from grader.gradebook.book import Gradebook
from grader.gradebook.marks import Target, Value
from grader.gradebook.questions import ENVIRONMENT, Agreement, Question
from grader.gradebook.survey import survey
from grader.model.course import Course
from grader.model.decisions import UP_TO, Accepted, Answer, Decision, store_accepted
from grader.model.errors import GraderError, did_you_mean
from grader.model.hashing import fingerprint
from grader.model.packages import provider
from grader.model.records import OBSTACLES, CheckResult
from grader.model.text import clean
from grader.sandbox import Isolation
from grader.source.parsing import isolate_errors, parse

MAX_RESULTS = 50  # That one check may compare, and that may differ.
MAX_GROUPS = 8  # That are shown for one check.
LABELS: dict[Answer, str] = {
    "keep": "Keep it",
    "drop": "Drop it",
    "accept": "Accept this result too",
    "order": "Compare up to order",
    "sign": "Compare up to sign",
    "order-and-sign": "Compare up to order and sign",
    "private": "Treat the result as private",
    "allow": "Allow the package",
    "charge": "Charge for the probe",
}


class Sample(NamedTuple):
    """A group, by its first student."""

    group: Agreement
    check: CheckResult
    code: str

    @property
    def result(self) -> str:
        check = self.check
        if self.group.key == check.obstacle and check.fault not in OBSTACLES:
            return f"On its way, the check met: {check.obstacle}\n{check.detail}"
        return check.mismatch.got if check.mismatch else check.detail

    @property
    def package(self) -> str:
        kind, _, name = self.group.key.partition(" ")
        return name if kind == "package" and name.isidentifier() else ""


def find_question(book: Gradebook, name: str) -> Question:
    questions = {question.id: question for question in book.questions()}
    if name not in questions:
        questions = {question.id: question for question in survey(book, also=name)}
    if name not in questions:
        raise GraderError(f"There is no question {name}.{did_you_mean(name, list(questions))}")
    return questions[name]


def samples_of(book: Gradebook, question: Question) -> dict[str, list[Sample]]:
    """The largest groups of each check. Those of the environment are all under its name."""
    found: dict[str, list[Sample]] = {}
    for group in question.groups:
        samples = found.setdefault(group.check if question.checks else ENVIRONMENT, [])
        student, name = group.students[0], group.check.partition("::")[0]
        if len(samples) == MAX_GROUPS and question.checks:
            continue
        problem = book.entry(student).result.problems.get(name)
        for check in (*problem.checks, *problem.probes) if problem else ():
            if check.id == group.check and name in book.course.coding:
                code = excerpt(book.course, book.submission(student).files, check)
                samples.append(Sample(group, check, code))
    return {name: samples for name, samples in found.items() if samples}


def excerpt(course: Course, files: dict[str, bytes], check: CheckResult) -> str:
    """The functions that the check's input names, or else all of the problem's file."""
    problem = course.problems[check.id.partition("::")[0]]
    source = files.get(problem.file, b"").decode(errors="replace")
    names = {*re.findall(r"(\w+)\(", check.given), *(n.split(".")[-1] for n in problem.names)}
    lines, parts = source.split("\n"), []
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(parse(isolate_errors(source))):
            if isinstance(node, ast.FunctionDef) and node.name in names:
                # The docstring is mostly the hand-out's, and would push the work out of sight.
                said = node.body[0] if ast.get_docstring(node) and node.body[1:] else None
                left_out = range(said.lineno - 1, said.end_lineno or 0) if said else ()
                span = range(node.lineno - 1, node.end_lineno or 0)
                parts.append("\n".join(lines[n] for n in span if n not in left_out))
    return clean("\n\n".join(parts) or source, 20_000)


def offers(question: Question, samples: dict[str, list[Sample]]) -> list[tuple[Answer, str]]:
    """Each answer that would change something, and the student or package that it is for."""
    shown = [sample for part in samples.values() for sample in part]
    found: list[tuple[Answer, str]] = [("keep", "")] if question.reasons else []
    if question.id == ENVIRONMENT:
        return found + [("allow", sample.package) for sample in shown if sample.package]
    if question.reasons or any(sample.check.max for sample in shown):
        found.append(("drop", ""))
    if any(not sample.check.max + sample.check.extra for sample in shown):
        found.append(("charge", ""))
    if "private" in question.reasons:
        found.append(("private", ""))
    for sample in shown:
        if mismatch := sample.check.mismatch:
            found += [(answer, "") for answer, way in UP_TO.items() if way == mismatch.up_to]
            if mismatch.key:
                found.append(("accept", sample.group.students[0]))
    return list(dict.fromkeys(found))


def meaning(book: Gradebook, question: Question, choice: Answer) -> str:
    scored = {one.id for one in book.scheme.outline.get(question.problem, ()) if one.points}
    dropped = "It charges nothing, and the problem's other checks share its points."
    if scored.isdisjoint(question.checks):
        dropped = "It raises no more questions, for this class or a later one."
    elif scored.issubset(question.checks):
        dropped = "No other check is left, so the problem's code is then worth 0 points."
    return {
        "keep": "The scores stand as they are.",
        "drop": dropped,
        "accept": "That student's results pass too.",
        "private": "Whoever computes right results from their own gets its points.",
        "allow": "Every student may import it.",
        "charge": "It counts as much as an average check, and the problem's worth stays.",
    }.get(choice, "This holds in all of the problem's checks of that result.")


def answer(
    book: Gradebook, name: str, choice: str, subject: str, who: str, isolation: Isolation
) -> bool:
    """Logs the answer, and writes it into the course. Says whether a regrade must follow."""
    question = find_question(book, name)
    samples = samples_of(book, question)
    on_offer = offers(question, samples)
    chosen = next((one for one, of in on_offer if (one, of) == (choice, subject)), None)
    if not chosen:
        choices = ", ".join(f"`{' '.join(filter(None, offer))}`" for offer in on_offer)
        raise GraderError(f"{name} takes {choices}." if choices else f"{name} is answered.")
    about: tuple[str, ...] = ()
    seen = tuple(group.key for group in question.groups)
    if chosen == "allow":
        _require_installed(subject)
        about, seen = (subject,), ()  # The other obstacles still need an answer.
    elif chosen == "accept":
        about = (fingerprint(name, sorted(book.submission(subject).code.items()))[:12],)
        store_accepted(book.course, about[0], [])
    elif chosen in UP_TO:
        mismatches = (sample.check.mismatch for part in samples.values() for sample in part)
        about = tuple(sorted({m.name for m in mismatches if m and m.up_to == UP_TO[chosen]}))
    elif question.checks and "copied" not in question.reasons and chosen != "private":
        seen = ()  # The answer speaks for every failure of these checks.
    decision = Decision(question=name, answer=chosen, about=about)
    # The same answer may have been given before, for other failures.
    earlier = next((one for one in book.asker.decisions if one.name == decision.name), decision)
    decision = msgspec.structs.replace(
        decision,
        checks=tuple(dict.fromkeys(earlier.checks + question.checks)),
        seen=tuple(dict.fromkeys(earlier.seen + seen)),
    )
    target = Target(kind="answer", problem=question.problem, slot=decision.name)
    value = Value(text=msgspec.json.encode(decision).decode())
    mark = entering.save(book, target, value, who=who, seen=book.log.version(target))
    if chosen == "accept":
        try:
            _learn_results(book.course, decision, book.submission(subject).code, isolation)
        except BaseException:
            entering.undo(book, mark.id, who=who)
            raise
    return chosen != "keep"


def withdraw_answers(book: Gradebook, name: str, who: str) -> bool:
    """Says whether a regrade must follow."""
    given = [one for one in book.asker.decisions if one.question == name]
    if not given:
        raise GraderError(f"{name} has no answer to take back.")
    for decision in given:
        target = Target(kind="answer", problem=decision.problem, slot=decision.name)
        entering.save(book, target, None, who=who, seen=book.log.version(target))
    return any(decision.answer != "keep" for decision in given)


def _require_installed(package: str) -> None:
    with suppress(GraderError):
        if package != "grader" and provider(package):
            return
    raise GraderError(f"No package {package} is installed here. Install it, and answer again.")


def _learn_results(
    course: Course, decision: Decision, files: dict[str, bytes], isolation: Isolation
) -> None:
    """Runs the student's code, and stores each result that differs, until no new one shows.

    A check ends at its first difference, so the next shows only once that one is accepted.
    """
    from grader.grading.engine import Engine
    from grader.grading.runner import Code
    from grader.sandbox.values import to_json

    accepted: dict[str, Accepted] = {}
    with Engine(course, isolation, hidden=True) as engine:
        runner, problem = engine.runner, decision.problem
        checks = [*runner.checks(problem, hidden=True), *runner.probes(problem)]
        for _ in range(MAX_RESULTS):
            known, run = (
                len(accepted),
                runner.run(problem, True, checks, Code(runner.stubs | files)),
            )
            differing = {one.result.id: one.differing for one in run.verdicts if one.differing}
            differing = {check: one for check, one in differing.items() if check in decision.checks}
            for check, (name, value, right, _) in differing.items():
                one = Accepted(check, name, to_json(value), to_json(right))
                accepted[repr(one)] = one
            if not differing and accepted:
                return
            if len(accepted) == known:
                break
            store_accepted(course, decision.about[0], accepted.values())
    raise GraderError(
        "That result cannot be accepted: it is not plain data, or not the same in each run. "
        "Drop the check, or set these students' scores."
    )
