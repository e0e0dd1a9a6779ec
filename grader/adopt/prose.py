"""Takes out of a solved notebook's Markdown all that may be a written answer.

With no starter to go by, a question that is left out does less harm than an answer that ships.
"""

import json
import re

from grader.source.notebook import read_notebook

MARKED = re.compile(r"(?s)[^\n]*BEGIN SOLUTION.*?(END SOLUTION[^\n]*|\Z)")
WORD = r"\b(answers?|ans|solution|explanation|response)"
LABEL = re.compile(
    rf"(?im)({WORD}( \d+)?[*_}} ]*:|^\W*(your |my )?{WORD}( \d+)?\W*$|^\W*A:)[*_}}$]*"
)
QUESTION = re.compile(r"(?m)\?[*_$ ]*$")
ASKS = re.compile(
    r"(?i)\?|\b(explain|describe|discuss|prove|derive|justify|comment on|show that)\b"
)
STARTS_A_PART = re.compile(r"(?i)\s*(#|<h\d|<a |\W*(inline )?(question|exercise|problem|task|q\d))")


def without_answers(raw: bytes) -> tuple[bytes, list[int]]:
    """The notebook, and the numbers of the cells that lost text which was not marked."""
    notebook, shortened, is_asked = read_notebook(raw), [], False
    cells = notebook["cells"]
    for number, cell in enumerate(cells, 1):
        if cell["cell_type"] == "code":
            continue
        text = kept = MARKED.sub("Your answer here.", cell["source"])
        leads_to_code = number < len(cells) and cells[number]["cell_type"] == "code"
        is_question = bool(QUESTION.search(text.rstrip().rpartition("\n")[2]))
        if number == 1 or STARTS_A_PART.match(text):
            is_asked = False
        elif not is_question and (is_asked or not (leads_to_code or ASKS.search(text))):
            kept = ""
        if label := LABEL.search(kept):
            kept = kept[: label.end()]
        elif questions := list(QUESTION.finditer(kept)):
            kept = kept[: questions[-1].end()]
        is_asked = is_asked or bool(label or ASKS.search(text))
        if text.removeprefix(kept).strip() not in ("", "Your answer here."):
            shortened.append(number)
            text = kept
        cell["source"] = text
    return json.dumps(notebook, indent=1).encode(), shortened
