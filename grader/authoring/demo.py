"""A believable class, made of the course's own solutions and named mistakes."""

import random

from grader.model.catalogue import apply_patch, correct_solutions, load_mistakes
from grader.model.course import Course
from grader.model.records import Submission
from grader.model.text import decode

# How many problems each student gets wrong, and how many they leave at the end.
HABITS = (
    *((0, 0), (2, 0), (1, 0), (3, 0), (1, 1), (0, 0), (4, 0), (2, 0), (1, 0), (5, 2)),
    *((2, 0), (0, 0), (3, 1), (1, 0), (6, 0), (2, 3), (1, 0), (3, 0), (4, 5)),
)
FAVOURITE = 0.5  # The share of a problem's wrong answers that make its first mistake.


def demo_class(course: Course) -> list[Submission]:
    """The same each time. The first is the reference, and the last is the untouched hand-out."""
    chance = random.Random(0)
    reference, stubs = course.reference(), course.stubs()
    styles = [reference, *correct_solutions(course).values()]
    catalogue = {name: found for name in course.coding if (found := load_mistakes(course, name))}
    # A longer catalogue means more ways to go wrong.
    lots = [name for name, mistakes in catalogue.items() for _ in mistakes]
    modules = [problem.file for problem in course.coding.values()]
    works = []
    for number, (wrong, left) in enumerate(HABITS):
        # Patches are written against the reference, and may not fit another style's helpers.
        files = dict(styles[number % len(styles)] if not wrong else reference)
        for name in dict.fromkeys(chance.sample(lots, min(wrong, len(lots)))):
            ids = list(catalogue[name])
            chosen = ids[0] if chance.random() < FAVOURITE else chance.choice(ids)
            patch = catalogue[name][chosen].patch
            files = apply_patch(files, course.problems[name].file, patch, chosen)
        undone = modules[max(1, len(modules) - left) :]
        files |= {file: stubs[file] for file in undone if file in stubs}
        works.append(files | (_answers(course, chance) if number % 3 == 1 else {}))
    return [
        Submission(student=f"demo-{number:02}", files=files)
        for number, files in enumerate([*works, stubs], 1)
    ]


def _answers(course: Course, chance: random.Random) -> dict[str, bytes]:
    """The model answers, of which some stop half way."""
    answers = {}
    for name, problem in course.problems.items():
        path = course.solutions / "written" / f"{name}.md"
        if problem.asks_for_answer and path.exists():
            paragraphs = decode(path.read_bytes()).split("\n\n")
            kept = max(2, len(paragraphs) // 2) if chance.random() < 0.4 else len(paragraphs)
            answers[f"written/{name}.md"] = "\n\n".join(paragraphs[:kept]).encode()
    return answers
