"""`similar.csv`, and `similar.html` with the matching passages side by side."""

from pathlib import Path

from grader.model.course import Course
from grader.model.files import replacing, write_csv
from grader.reports import environment
from grader.similar.compare import Comparison

TEMPLATES = Path(__file__).parent / "templates"
SHOWN = 30  # Pairs on the page.


def write_similar(course: Course, comparison: Comparison, out: Path) -> None:
    rows = [(pair.a, pair.b, pair.score) for pair in comparison.pairs]
    write_csv(out / "similar.csv", [("a", "b", "score"), *rows])
    page = environment(TEMPLATES).get_template("similar.html")
    with replacing(out / "similar.html") as file:
        pairs = comparison.pairs[:SHOWN]
        file.writelines(page.generate(course=course, comparison=comparison, pairs=pairs))
