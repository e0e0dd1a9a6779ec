"""How a Grade is derived from the result, the marks and the course."""

import math

from grader.gradebook.attempts import Entry
from grader.gradebook.grades import Answer, Comment, Grade, Marks, ProblemGrade, Scheme, Status
from grader.gradebook.groups import groups_of, kind_of
from grader.gradebook.late import lateness
from grader.gradebook.marks import CODE, OWN, WRITTEN, Mark, Value, basis
from grader.gradebook.rubric import RubricItem
from grader.model.course import Course
from grader.model.records import EVERY_ANSWER, ProblemResult, Result, answer_files, own_answers


def derive(scheme: Scheme, entry: Entry, marks: Marks, late_days: int = 0) -> Grade:
    course, submission, result = scheme.course, entry.submission, entry.result
    verdicts = _verdicts(course, result)
    problems = {
        name: _problem_grade(scheme, name, verdicts.get(name), entry, marks)
        for name in course.problems
    }
    scores = [problem.score for problem in problems.values()]
    override = marks.get("override", "", OWN) or marks.get("override")
    total = None if None in scores else sum(filter(None, scores))
    total = _within(override.points or 0, scheme.most()) if override else total
    late = lateness(course.late, submission, marks.extension, marks.get("ruling"), late_days)
    coverable = late.percent > 0 and not (late.ruling or late.past_cutoff)
    contested = course.attempts == "best" and len(entry.attempts) > 1
    penalty = round((total or 0) * late.percent / 100, 6)
    unscored = [name for name, problem in problems.items() if problem.score is None]
    reason = result.reason or f"{', '.join(unscored)}: not graded yet."
    unread = [name for name in unscored if _unread(scheme, name, entry, marks)]
    if unread and not result.reason:
        reason = f"{', '.join(unread)}: new since the work was read. Grade the download again."
    elif not entry.verdict:
        reason = "Not graded yet." if entry.attempts else "Nothing was handed in."
    pending = [name for name, problem in problems.items() if problem.answer == "pending"]
    stale = tuple(
        mark.target for mark in marks.held if _is_stale(scheme, mark, entry, problems, marks)
    )
    status: Status = "needs-attention" if total is None else "graded"
    if marks.get("withdrawn") and all(target.kind != "withdrawn" for target in stale):
        status = "withdrawn"
    elif total is None and not entry.attempts:
        status = "missing"
    return Grade(
        student=submission.student,
        name=submission.name,
        page=entry.page,
        status=status,
        reason=reason if total is None else "",
        score=None if total is None else round(total - penalty, 6),
        max=scheme.points(),
        penalty=penalty,
        late=late,
        queued=status == "needs-attention" and not entry.verdict,
        before_late_days=scheme.late_days and (coverable or contested),
        problems=problems,
        pending=() if override else tuple(pending),
        override=override.text if override else "",
        comments=tuple(marks.comments("")),
        stale=stale,
        group=submission.group,
        group_id=submission.group_id,
        lms=submission.lms,
    )


def rank(scheme: Scheme, entry: Entry, marks: Marks, late_days: int) -> tuple[float, int]:
    """Of an attempt: its score if its unmarked answers were right, then the late days left.

    Overrides are left out, since they would make all attempts alike. One that could not be graded
    might be the best, so it ranks first and comes before staff.
    """
    kept = Marks([mark for mark in marks.held if mark.target.kind != "override"])
    grade = derive(scheme, entry, kept, late_days)
    if grade.score is None:
        return math.inf, 0
    total = 0.0
    for name, part in grade.problems.items():
        total += part.score or 0
        if part.answer == "pending":
            total += scheme.course.problems[name].written
        elif not _has_answer(scheme.course, name, entry):  # The ticks are for another attempt.
            total -= part.written
    return round(total * (1 - grade.late.percent / 100), 6), late_days - grade.late.covered


def _verdicts(course: Course, result: Result) -> dict[str, ProblemResult]:
    """The automatic results that can be trusted."""
    sound = {
        name: problem
        for name, problem in result.problems.items()
        if name in course.coding
        and not any(c.outcome == "error" or c.doubt for c in problem.checks)
    }
    fault_unplaced = result.status == "needs-attention" and len(sound) == len(course.coding)
    return {} if fault_unplaced else sound


def _unread(scheme: Scheme, name: str, entry: Entry, marks: Marks) -> bool:
    """Whether the course has gained a part that the student may have handed in, and we left."""
    problem, sought = scheme.course.problems[name], entry.submission.sought
    code = problem.file and problem.file not in sought and problem.file not in entry.digests
    answer = problem.asks_for_answer and not marks.get("ticks", name)
    answer = answer and not any(path.endswith(".md") for path in sought)
    code = code and not marks.get("override", name, CODE)
    return bool(sought and (code or (answer and not marks.get("override", name, WRITTEN))))


def _has_answer(course: Course, name: str, entry: Entry) -> bool:
    """Whether there is anything for a person to mark."""
    problem, verdict = course.problems[name], entry.result.problems.get(name)
    if problem.by_hand == "answer":
        found = answer_files(name, entry.digests)
        if EVERY_ANSWER not in entry.submission.sought:  # Texts were then read for their headings.
            found = own_answers(name, entry.digests) or [f for f in found if f[-3:] != ".md"]
        return bool(found)
    return verdict.attempted if verdict else problem.file in entry.digests


def _problem_grade(
    scheme: Scheme, name: str, verdict: ProblemResult | None, entry: Entry, marks: Marks
) -> ProblemGrade:
    problem = scheme.course.problems[name]
    override, ticks = marks.get("override", name), marks.get("ticks", name)
    on_code, on_written = marks.get("override", name, CODE), marks.get("override", name, WRITTEN)
    groups = groups_of(verdict, lambda key: marks.get("group", name, key)) if verdict else {}
    groups = _with_kept(groups, name, marks) if verdict else {}
    excluded = tuple(key for key in groups if marks.get("excluded", name, key))
    hints = scheme.hints.get(name, {})
    notes = [
        Value(text=note.text) if override or on_code else note
        for key in groups
        if key not in excluded and (note := marks.get("group", name, key))
    ]
    extra = sum(check.score for check in verdict.checks if not check.max) if verdict else 0
    shared = _applied(notes, verdict.score, verdict.max + extra) if verdict else []
    items = scheme.rubrics.get(name, ()) if ticks else ()
    ticked = tuple(marks.priced(name, item) for item in items if ticks and item.id in ticks.items)
    written = _within(sum(item.points for item in ticked), problem.written)
    if on_written:
        ticked, written = (), _within(on_written.points or 0, problem.written)
    code = None
    if on_code:
        code = _within(on_code.points or 0, scheme.most(name, CODE))
    elif verdict:
        code = round(verdict.score + sum(comment.points for comment in shared), 6)

    answer: Answer = ""
    if problem.written and (ticks or override or on_written):
        answer = "marked"
    elif problem.written:
        answer = "pending" if _has_answer(scheme.course, name, entry) else "not-attempted"

    score: float | None = written
    unreadable = entry.submission.unreadable and not verdict
    settled = override or on_written or marks.get("override") or marks.get("override", "", OWN)
    if override:
        score = _within(override.points or 0, scheme.most(name))
    elif _unread(scheme, name, entry, marks):
        score = None
    elif code is not None and (on_written or ticks or not (problem.written and unreadable)):
        score = round(written + code, 6)
    elif not entry.attempts:
        score = written if ticks or on_written or marks.get("override") else None
    elif problem.file or (unreadable and not (ticks or on_written)):
        score = None
    judged = verdict.max if verdict and verdict.attempted else 0
    return ProblemGrade(
        score=score,
        max=scheme.points(name),
        judged=round(judged + problem.written * (answer == "marked"), 6),
        automatic=verdict.score if verdict else None,
        extra=0 if override or on_code else extra,
        code=code,
        written=written,
        answer=answer,
        ticked=ticked,
        second_look=_unseen(items, ticks, marks.waiver(name)) if not settled else (),
        override=override.text if override else "",
        code_override=on_code.text if on_code else "",
        written_override=on_written.text if on_written else "",
        comments=(*(c for c in shared if c.text or c.points), *marks.comments(name)),
        hints={key: hints[key] for key in groups if key in hints and key not in excluded},
        groups=groups,
        excluded=excluded,
    )


def _with_kept(groups: dict[str, str], name: str, marks: Marks) -> dict[str, str]:
    """With each group whose note the student was given, though its key has since changed."""
    kept = {key: one.text for key, one in marks.kept(name).items() if key not in groups}
    if any(kind_of(key) == "symptom" and not marks.get("excluded", name, key) for key in kept):
        # The same wrong values would otherwise be offered for a second note.
        new = [k for k in groups if kind_of(k) == "symptom" and not marks.get("group", name, k)]
        groups = {key: title for key, title in groups.items() if key not in new}
    return groups | kept


def _applied(notes: list[Value], score: float, most: float) -> list[Comment]:
    """Groups' notes, each with as much of its points as the bounds on the score let through."""
    asked = [note.points or 0 for note in notes]
    excess = score + sum(asked) - _within(score + sum(asked), most)
    comments = []
    for note, points in zip(notes, asked, strict=True):
        cut = min(points, excess, key=abs) if points * excess > 0 else 0
        excess -= cut
        comments.append(Comment(text=note.text, points=round(points - cut, 6)))
    return comments


def _unseen(
    rubric: tuple[RubricItem, ...], ticks: Value | None, waived: Value | None
) -> tuple[str, ...]:
    ids = [item.id for item in rubric]
    if not (ticks and ids):
        return ()
    seen = (*ticks.offered, *(waived.items if waived else ()))
    new = [item for item in ids if item not in seen]
    gone = [item for item in ticks.items if item not in ids]
    return (*new, *(item for item in gone if not waived or item in waived.items))


def _within(points: float, most: float) -> float:
    return round(min(max(points, 0), most), 6)


def _is_stale(
    scheme: Scheme, mark: Mark, entry: Entry, problems: dict[str, ProblemGrade], marks: Marks
) -> bool:
    target, value, course = mark.target, mark.value or Value(), scheme.course
    rubric = {item.id for item in scheme.rubrics.get(target.problem, ())}
    dropped = target.problem and target.problem not in course.problems
    if dropped or (target.kind == "ticks" and not rubric):
        return False  # It counts for nothing, unless its part comes back to the course.
    if target.kind == "extension":
        return False
    if target.kind == "kept":
        part = problems[target.problem]
        is_noted = target.slot in part.groups and marks.get("group", target.problem, target.slot)
        if not is_noted or target.slot in part.excluded or part.override or part.code_override:
            return False
        if part.automatic != value.without:
            return True
    most = scheme.most(target.problem, target.slot)
    if target.kind == "override" and (value.points or 0) > most:
        return True
    return bool(mark.basis) and mark.basis != basis(target, value, entry, course)
