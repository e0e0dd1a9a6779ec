"""The rubric of each written part, from `solutions/written/<problem>.toml`."""

from functools import lru_cache
from pathlib import Path

from grader.model.course import Course, Table
from grader.model.text import read_toml


class RubricItem(Table, frozen=True, kw_only=True):
    id: str
    text: str
    points: float


class Rubric(Table, frozen=True, kw_only=True):
    items: tuple[RubricItem, ...]

    def __post_init__(self) -> None:
        if len({item.id for item in self.items}) < len(self.items):
            raise ValueError("two items have the same id")


def load_rubrics(course: Course) -> dict[str, tuple[RubricItem, ...]]:
    """A written part with no rubric file has one item, worth all of its points."""
    rubrics = {}
    for name, problem in course.problems.items():
        path = course.solutions / "written" / f"{name}.toml"
        if problem.written and path.exists():
            rubrics[name] = _read(path, path.read_bytes()).items
        elif problem.written:
            rubrics[name] = (RubricItem(id="correct", text="Correct", points=problem.written),)
    return rubrics


@lru_cache(maxsize=256)
def _read(path: Path, _version: bytes) -> Rubric:
    return read_toml(path, Rubric)
