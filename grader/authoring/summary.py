"""What `grader adopt` says at the end: what is covered, what is not and why, and the next step."""

from pathlib import Path

from grader.authoring.draft import Draft, counted


def summary(draft: Draft, folder: Path) -> str:
    width = max(map(len, draft.problems))
    lines = [f"Wrote the course to {folder}. It covers:"]
    for name, problem in draft.problems.items():
        points = problem.settings.written
        parts = [problem.covered, f"{counted(points, 'point')} marked by staff" * bool(points)]
        lines.append(f"  {name:{width}}  {'; '.join(filter(None, parts))}")
    if draft.facts:
        lines += ["", *draft.facts]
    if draft.left:
        lines += ["", "Left to you:", *(f"  - {note}" for note in draft.left)]
    editing = (
        "The checks in solutions/checks and the text in assignment/README.md are yours to edit."
    )
    if draft.master:
        editing = "The checks in the course follow the master, which stays the one file to edit."
    lines += [
        "",
        editing,
        f"Next, in {folder}:",
        "  grader build               write the students' zip",
        "  grader grade SUBMISSIONS   grade a class",
        "  grader audit               test the checks",
    ]
    return "\n".join(lines)
