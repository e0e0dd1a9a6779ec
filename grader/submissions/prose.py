"""Whether a text could hold a written answer, and for which problem to show it first."""

import re
from functools import lru_cache

from grader.model.course import Course
from grader.source.notebook import Cell
from grader.submissions.kinds import ending_of
from grader.submissions.sections import by_section, labels

HTML_COMMENT = re.compile(rb"<!--(?:(?!<!--).)*?-->", re.S)
WORDS = re.compile(r"(?:[^\W\d_]+[,.:]? ){3}[^\W\d_]|[^\x00-\x7f]{3}")
SENTENCE = re.compile(r"(?<!\w)(?:[^\W\d_]{1,30}(?:[-'][^\W\d_]{1,30})?[,:]? ){4}[^\W\d_]")
# Texts that programs write and read.
FOR_PROGRAMS = """.csv .tsv .dat .json .jsonl .xml .yml .yaml .toml .cfg .ini .lock .log .out .aux
    .fls .fdb_latexmk .toc .bbl .blg .bib .sty .cls .iml .sh .bat .ps1 .css .js .py .c .cpp .pyx"""
CODE = re.compile(r"(?m)^(?:(?:def|class) \w+.*:|import [\w.]+( as \w+)?|from \S+ import .*)\s*$")
PICTURE = re.compile(
    r"!?\[[^\]\n]{0,300}\]\( ?<?(data:[\w/;,+=.-]+|[^()<>\n]{1,300}?)>?(?: \"[^\"\n]{0,300}\")?\)"
    r"|<img\b[^<>]{0,300}?src=[\"']?([^\"'<>\n]+)(?:[\"'][^<>]{0,300})?>"
    r"|^\[[^\]\n]{1,100}\]: *<?(data:[^\s>]+)>?",
    re.M,
)
BADGE = re.compile(r"\[!\[[^\]\n]{0,99}\]\(https?://[^\s)]{1,300}\)\]\(https?://[^\s)]{1,300}\)")
COMMENTS = re.compile(r"(?m)(?:^[ \t]*#.*\n?)+|^[ \t]*r?(\"\"\"|''')[^\0]*?\1")


def problem_named(name: str, course: Course) -> str:
    """The problem that "q1a.md", "Problem 1(a).md" or "p01a_proof.md" is named for."""
    words = re.findall(r"\d+|[a-z]+", name.lower().rsplit(".", 1)[0])[:40]
    runs = {"".join(words[i:j]) for j in range(len(words) + 1) for i in range(j)}
    found = [n for n, p in course.problems.items() if runs & {_bare(n), *labels(p.title)}]
    return found[0] if len(found) == 1 else ""


def is_prose(path: str, start: str) -> bool:
    """Any text is, but for code, a table of numbers, and a program's file with no sentence."""
    ending = ending_of(path)
    if CODE.search(start) and ending not in (".md", ".rmd", ".qmd", ".tex", ".txt"):
        return False
    if ending in FOR_PROGRAMS.split():
        return bool(SENTENCE.search(start))
    return start.count("\n") < 10 or bool(re.search(r"[^\W\d_]{2}", start.replace("nan", "")))


def answers_in(text: str, problem: str, given: str, course: Course) -> dict[str, str]:
    """What to show first for each problem, and under "" for all. The lines `given` are ours."""
    ours = {line.strip() for line in given.split("\n")}
    bare = BADGE.sub("", HTML_COMMENT.sub(b"", text.encode()).decode())
    if not problem and all(line.strip() in ours for line in bare.split("\n")):
        return {}
    answers: dict[str, str] = {}
    for _, name, cell in by_section([Cell(False, bare)], course):
        name = name if name and course.problems[name].asks_for_answer else ""
        answers[name] = f"{answers.get(name, '')}{cell.source}\n"
    if problem or "" in answers:
        answers.pop("", None)
        answers[problem] = text
    return answers


def comments_in(code: str, stubs: str) -> tuple[str, str]:
    """The student's own comments and docstrings that have words: those that stand apart, and all.

    One that is indented belongs to the code, and so does a single line that heads some code.
    """
    outer, every = [], []
    for block in COMMENTS.finditer(code):
        lines = [line for line in block[0].split("\n") if line.strip() not in stubs]
        text = "\n".join(line.strip().strip("#\"'").strip() for line in lines).strip()
        if WORDS.search(text):
            every.append(text)
            is_head = len(lines) == 1 and (code[block.end() :][:1].strip() or not block.start())
            if not (block[0][0].isspace() or (is_head and code[block.end() :].strip())):
                outer.append(text)
    return "\n\n".join(outer), "\n\n".join(every)


@lru_cache(maxsize=1024)
def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
