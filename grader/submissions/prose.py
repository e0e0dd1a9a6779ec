"""Written answers in text files that the student named: `1a.md`, `answers.md`, `writeup.txt`."""

import re
from posixpath import basename

from grader.model.course import Course
from grader.submissions.handout import HTML_COMMENT, labels

TEXTS = (".md", ".markdown", ".txt", ".tex")
ANSWERS = re.compile(
    r"answer|writ|solution|proof|report|homework|theory|problem|question"
    r"|(?<![a-z])(hw|ps)|^(all\.|[pq]?\d)",
    re.I,
)
SENTENCE = re.compile(r"\$|[^\W\d_]{2,}[,.]? [^\W\d_]+[,.]? \S")  # What code saves is numbers.


def problem_named(name: str, course: Course) -> str:
    """The problem that "q1a.md", "Problem 1(a).md" or "p01a_proof.md" is named for."""
    words = re.findall(r"\d+|[a-z]+", name.lower().rsplit(".", 1)[0])
    runs = {"".join(words[i:j]) for j in range(len(words) + 1) for i in range(j)}
    found = [n for n, p in course.problems.items() if runs & {_bare(n), *labels(p.title)}]
    return found[0] if len(found) == 1 else ""


def answers_in(path: str, raw: bytes, course: Course) -> dict[str, str]:
    """By problem. Under "" is all of a text whose headings leave in doubt what it answers."""
    from grader.submissions.notebook.cells import Cell
    from grader.submissions.notebook.sections import by_section

    text = HTML_COMMENT.sub(b"", raw).decode()
    if not path.lower().endswith(".md") and not SENTENCE.search(text):
        return {}
    answers: dict[str, str] = {}
    for _, name, cell in by_section([Cell(False, text)], course):
        answers[name] = f"{answers.get(name, '')}{cell.source}\n"
    loose = re.sub(r"(?m)^#.*", "", answers.pop("", "")).strip()
    if name := problem_named(basename(path), course):
        return answers | ({name: text} if loose else {})
    if answers:
        unplaced = any(re.search(r"(?m)^#+ .{0,12}(\d|\(?[a-z]\))", a) for a in answers.values())
        return answers | ({"": text} if unplaced or "$" in loose else {})
    named = ANSWERS.search(basename(path)) or "written" in path.lower().split("/")
    return {"": text} if loose and (named or "$" in loose) else {}


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
