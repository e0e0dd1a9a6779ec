"""`grader pack`: the zip to submit, proved by reading it back as grading will."""

import tempfile
from pathlib import Path

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.handing_in import how_to_hand_in, when_to_hand_in
from grader.source.parsing import error_in
from grader.student.display import say, show_notes
from grader.student.work import folder_files, own_files, readable, write_zip
from grader.submissions.handout import Handout
from grader.submissions.kinds import ENDINGS


def pack(course: Course, work: Path | None, target: Path) -> None:
    if target.suffix.lower() != ".zip":
        raise GraderError(f"{target} must end in .zip.")
    if work and work.suffix.lower() == ".zip":
        raise GraderError(f"{work} is packed already. To try it, run: grader check {work}")
    if not work:
        files = own_files(course)
    else:
        files = folder_files(work) if work.is_dir() else {work.name: work}
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".grader-", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)  # An earlier zip is kept unless this one is good.
        write_zip(draft, files)
        submission, handout = readable(draft, course), Handout(course)
        no_code = handout.unattempted(submission.files)
        no_answer = handout.unanswered(submission.files)
        coded = [name for name in course.coding if name not in no_code]
        written = [name for name in course.problems if name in handout.answers - {*no_answer}]
        if not coded and not written:
            raise GraderError("There is no work to pack yet. Have you saved your files?")
        draft.replace(target)

    show_notes(submission)
    source = f" (from {submission.notebook})" if submission.notebook else ""
    for names, text, colour in (
        (coded, f"Code{source}", "green"),
        (written, "Written answers", "green"),
        (no_code, "Missing code", "yellow"),
        (no_answer, "Missing written answers", "yellow"),
    ):
        if names:
            say(f"{text}: {', '.join(names)}", colour)
    for path in sorted(course.root.iterdir()) if not work else ():
        if path.suffix.lower() in (*ENDINGS["picture"], *ENDINGS["document"]):
            say(
                f"Not packed: {path.name}. If it is an answer, move it to assignment/written.",
                "yellow",
            )
    for name, code in submission.files.items():
        if (
            name.endswith(".py")
            and name not in submission.spare
            and (error := error_in(code.decode()))
        ):
            say(f"{name}:{error[0]}: this file cannot run: {error[1]}", "red")
    say(f"Submit {target} ({-(-target.stat().st_size // 1000):,} kB).")
    say(" ".join([how_to_hand_in(course), *when_to_hand_in(course)]))
