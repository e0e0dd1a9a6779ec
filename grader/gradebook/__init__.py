"""One SQLite file: what the machine found and, apart from that, what people entered.

with Gradebook(out, course) as book:  # Cheap. One for each thread or request.
    receiving.receive(book, uploads)  # Attempts come first, and their results later.
    grade = book.grade("s01")         # Derived: scores, comments, lateness.
    target, value = Target(kind="override", student="s01"), Value(points=3, text="Why")
    mark = entering.save(book, target, value, who="ta", seen=book.log.version(target))
    entering.undo(book, mark.id, who="ta")
    book.table(sort="score", limit=50), book.summaries.groups("p1")
"""

from grader.gradebook.book import Gradebook
from grader.gradebook.grades import Comment, Grade, Override, ProblemGrade
from grader.gradebook.late import Lateness
from grader.gradebook.marks import Conflict, Mark, Target, Value
from grader.gradebook.rubric import RubricItem
from grader.gradebook.summaries import Group

__all__ = [
    "Comment",
    "Conflict",
    "Grade",
    "Gradebook",
    "Group",
    "Lateness",
    "Mark",
    "Override",
    "ProblemGrade",
    "RubricItem",
    "Target",
    "Value",
]
