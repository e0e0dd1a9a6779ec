"""Whether a text may be a written answer, and to which problem."""

import re
from functools import lru_cache
from posixpath import basename

from grader.model.course import Course
from grader.source.notebook import Cell
from grader.submissions.sections import by_section, labels

HTML_COMMENT = re.compile(rb"<!--(?:(?!<!--).)*?-->", re.S)
ANSWERS = re.compile(
    r"answer|writ|solution|proof|report|homework|theory|problem|question"
    r"|(?<![a-z])(hw|ps)|^(all\.|[pq]?\d)",
    re.I,
)
# What code saves is numbers.
SENTENCE = re.compile(r"\$|[^\W\d_]{2}[,.]? [^\W\d_]|[^\x00-\x7f]{3}|\S [<>]?= \S.{0,99} \S")
PROOF = re.compile(r"\b(proofs?|prov(e[sdn]?|ing)|qed|derivation|answer)\b", re.I)
REASONING = re.compile(
    r"\b(therefore|hence|thus|because|since|so|follows|implies|inequality|theorem)\b", re.I
)
MATHEMATICS = re.compile(
    r"\$[^\s$][^$]{0,300}\$|\$\$|\\[a-z]{3}|[<>]=| = |\^|[\u0391-\u03c9\u2200-\u22ff]"
)
PICTURE = re.compile(
    r"!?\[[^\]\n]{0,300}\]\( ?<?(data:[\w/;,+=.-]+|[^()<>\n]{1,300}?)>?(?: \"[^\"\n]{0,300}\")?\)"
    r"|<img\b[^<>]{0,300}?src=[\"']?([^\"'<>\n]+)(?:[\"'][^<>]{0,300})?>"
    r"|^\[[^\]\n]{1,100}\]: *<?(data:[^\s>]+)>?",
    re.M,
)
BADGE = re.compile(r"\[!\[[^\]\n]{0,99}\]\(https?://[^\s)]{1,300}\.svg[^\s)]{0,99}\)\]")
COMMENTS = re.compile(r"(?:^[ \t]*#.*\n?)+|\"\"\"[^\0]*?\"\"\"|'''[^\0]*?'''", re.M)
INDENTED = re.compile(r"[ \t]+\S")
LONG = 200  # Letters. So much may be an answer in any language.


def problem_named(name: str, course: Course) -> str:
    """The problem that "q1a.md", "Problem 1(a).md" or "p01a_proof.md" is named for."""
    words = re.findall(r"\d+|[a-z]+", name.lower().rsplit(".", 1)[0])[:40]
    runs = {"".join(words[i:j]) for j in range(len(words) + 1) for i in range(j)}
    found = [n for n, p in course.problems.items() if runs & {_bare(n), *labels(p.title)}]
    return found[0] if len(found) == 1 else ""


def argues(text: str) -> bool:
    """Whether it may be an answer, and not only a title or a word on how to run the code."""
    text = BADGE.sub("", text)
    if re.search(r"!\[|<img", text):
        return True
    text = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`|https?://\S+", "", text)
    letters = sum(map(str.isalpha, text))
    return letters >= LONG or any(sign.search(text) for sign in (PROOF, REASONING, MATHEMATICS))


def answers_in(path: str, raw: bytes, course: Course) -> dict[str, str]:
    """By problem. Under "" is all of a text whose headings leave in doubt what it answers."""
    text = HTML_COMMENT.sub(b"", raw).decode()
    if not path.lower().endswith(".md") and not SENTENCE.search(text):
        return {}
    answers: dict[str, str] = {}
    for _, name, cell in by_section([Cell(False, text)], course):
        answers[name] = f"{answers.get(name, '')}{cell.source}\n"
    loose = re.sub(r"(?m)^#.*", "", answers.pop("", "")).strip()
    astray = [answers.pop(name) for name in [*answers] if not course.problems[name].asks_for_answer]
    name = problem_named(basename(path), course)
    if name and course.problems[name].asks_for_answer:
        return answers | ({name: text} if loose or astray else {})
    unplaced = any(re.search(r"(?m)^#+ .{0,12}(\d|\(?[a-z]\))", a) for a in answers.values())
    named = ANSWERS.search(basename(path)) or "written" in path.lower().split("/")
    if unplaced or any(map(argues, [loose, *astray])) or (loose and named and not answers):
        answers[""] = text
    return answers


def answers_in_comments(code: str, problem: str, stubs: str, course: Course) -> dict[str, str]:
    """Comments and docstrings that read as answers. `problem` is the one that the code is for."""
    own = problem if problem and course.problems[problem].asks_for_answer else ""
    is_all_comments = not COMMENTS.sub("", code).strip()
    answers: dict[str, str] = {}
    for block in COMMENTS.finditer(code):
        lines = [line for line in block[0].split("\n") if line.strip() not in stubs]
        text = "\n".join(line.strip().strip("#\"'").strip() for line in lines).strip()
        words = len(re.findall(r"(?<!\S)[^\W\d_]+[,.:]?(?!\S)", text))
        if words < 4:
            continue
        named = problem_named(f"{lines[0][:40]}.", course)
        named = named if named and course.problems[named].asks_for_answer else ""
        # Any one sign is common in a comment on code.
        strong = sum(map(bool, [named or own, PROOF.search(text), is_all_comments]))
        weak = sum(map(bool, [REASONING.search(text), MATHEMATICS.search(text), words >= 12]))
        if strong > 1 or (strong and weak) or (weak == 3 and not _explains_code(block)):
            answers[named or own] = f"{answers.get(named or own, '')}{text}\n\n"
    return answers


def _explains_code(block: re.Match[str]) -> bool:
    """A docstring does, and so does a comment right above a line of a function."""
    if block[0].lstrip().startswith("#"):
        return bool(INDENTED.match(block.string, block.end()))
    before = block.string[max(0, block.start() - 200) : block.start()].rstrip("ru \t\n")
    return before.endswith(":") or not COMMENTS.sub("", before).strip()


@lru_cache(maxsize=1024)
def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
