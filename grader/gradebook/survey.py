"""Reads the whole class's results, and stores the questions that they raise."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from grader.gradebook.book import Gradebook
from grader.gradebook.questions import (
    ENVIRONMENT,
    WHY,
    Agreement,
    Failure,
    Findings,
    Question,
    Reason,
    work_of,
)
from grader.model.decisions import question_about

SEVERAL = 3  # Pieces of work. For a drafted check, two that agree are enough.
SHARE = 0.02  # Of those who attempted it: in a large class, three agree on every slip.
HOLDS_ALL = {"disputed", "drafted", "most", "agree"}


@dataclass
class Topic:
    """How the class did on one check, or against the environment."""

    attempted: int = 0
    passed: int = 0  # Of a probe: among those with full marks.
    failures: list[tuple[str, Failure]] = field(default_factory=list)  # Each with its student.
    explained: set[str] = field(default_factory=set)  # Students whose mistake has a name.

    def reasons(self) -> dict[Reason, set[str]]:
        """Each reason to ask, and whose work gives it."""
        found: dict[Reason, set[str]] = defaultdict(set)
        agreeing: dict[str, set[str]] = defaultdict(set)
        unexplained, several = set(), SEVERAL
        for student, failure in self.failures:
            check = failure.check
            if failure.reason:
                found[failure.reason].add(student)
            if failure.is_open and failure.costs and student not in self.explained:
                unexplained.add(student)
                several = SEVERAL - 1 if check.drafted else SEVERAL
                if check.mismatch and check.mismatch.key:
                    agreeing[failure.key].add(student)
        if "environment" in found:
            return found
        found.pop("drafted" if self.passed else "splits", None)
        if len(unexplained) >= SEVERAL and len(unexplained) > self.attempted / 2:
            found["most"] = unexplained
        for students in agreeing.values():
            if len(students) >= max(several, SHARE * self.attempted):
                found["agree"] |= students
        return found


def survey(book: Gradebook, also: str = "") -> list[Question]:
    """Brings the stored questions up to date, and with them which grades are settled.

    Staff may open the question of any check that somebody fails. `also` names one, to be returned.
    """
    topics: dict[str, Topic] = defaultdict(Topic)
    members: dict[str, list[str]] = defaultdict(list)  # By the first member of each group.
    first: dict[tuple[str, str], str] = {}
    confirmed, works = set(), {}
    for grade, entry in book.entries():
        work = work_of(grade, entry)
        student = first.setdefault((book.log.owner(grade.student), work.code), grade.student)
        members[student].append(grade.student)
        failures = list(book.asker.failures(work, ()))
        if failures:
            works[grade.student] = work
        if student != grade.student:  # A group's work counts once.
            continue
        for problem in work.problems.values():
            has_full_marks = all(check.score >= check.max for check in problem.checks)
            for check in (*problem.checks, *(problem.probes if has_full_marks else ())):
                topics[check.id].attempted += problem.attempted
                topics[check.id].passed += check.outcome == "passed"
                if check.drafted and check.outcome == "passed":
                    confirmed.add(check.id)
        for failure in failures:
            topics[failure.topic].failures.append((student, failure))
            if work.problems[failure.problem].mistakes or grade.problems[failure.problem].hints:
                topics[failure.topic].explained.add(student)

    reasons = {name: found for name, topic in topics.items() if (found := topic.reasons())}
    asked = dict(_merged(reasons))
    findings = Findings(
        confirmed=tuple(sorted(confirmed)),
        doubted=tuple(sorted(name for name, found in reasons.items() if HOLDS_ALL & found.keys())),
        questions={check: name for name, checks in asked.items() for check in checks},
    )
    held: dict[str, list[str]] = defaultdict(list)
    for student, work in works.items():
        for name in {name for part in book.asker.holds(work, findings).values() for name in part}:
            held[name].append(student)
    # One that is answered can still be read, and answered further.
    answered = {one.question: list(one.checks) for one in book.asker.decisions}
    stored = answered | asked
    questions = [
        Question(
            id=name,
            reasons=tuple(
                why for why in WHY if any(why in reasons[c] for c in asked.get(name, ()))
            ),
            checks=() if name == ENVIRONMENT else tuple(checks),
            groups=_groups([topics[check] for check in checks], members),
            held=tuple(held[name]),
        )
        for name, checks in (_opened(also, topics) | stored).items()
    ]
    questions.sort(key=lambda question: (not question.reasons, -len(question.held)))
    book.set_questions([question for question in questions if question.id in stored], findings)
    return questions


def _opened(name: str, topics: dict[str, Topic]) -> dict[str, list[str]]:
    """That question, about its check and the problem's others that the same students fail."""
    failing = {
        check: (check.partition("::")[0], {student for student, _ in topic.failures})
        for check, topic in topics.items()
        if topic.failures
    }
    named = [failing[check] for check in failing if question_about(check) == name]
    return {name: [check for check in failing if failing[check] in named]} if named else {}


def _merged(reasons: dict[str, dict[Reason, set[str]]]) -> Iterator[tuple[str, list[str]]]:
    """A problem's probes are one question. So are its checks that the same students fail."""
    students = {check: set[str]().union(*found.values()) for check, found in reasons.items()}
    probes = {check for check, found in reasons.items() if found.keys() & {"copied", "splits"}}

    def belong_together(check: str, other: str) -> bool:
        if check.partition("::")[0] != other.partition("::")[0]:
            return False
        if check in probes or other in probes:
            return check in probes and other in probes
        shared, either = students[check] & students[other], students[check] | students[other]
        return 2 * len(shared) >= len(either)

    left = list(reasons)
    while left:
        checks = [check for check in left if belong_together(left[0], check)]
        left = [check for check in left if check not in checks]
        yield ENVIRONMENT if checks == [ENVIRONMENT] else question_about(checks[0]), checks


def _groups(topics: list[Topic], members: dict[str, list[str]]) -> tuple[Agreement, ...]:
    groups: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for topic in topics:
        for student, failure in topic.failures:
            for member in members[student]:
                groups[failure.topic, failure.key].setdefault(member, failure.check.id)
    found = [
        Agreement(check=next(iter(checks.values())), key=key, students=tuple(checks))
        for (_, key), checks in groups.items()
    ]
    return tuple(sorted(found, key=lambda group: -len(group.students)))
