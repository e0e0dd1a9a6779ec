"""Which of a file's solution blocks belong to which problem, where problems share the file."""

import ast
import re
from collections import defaultdict

from grader.authoring.stubs import block_lines
from grader.model.course import Course, load_course
from grader.model.text import decode
from grader.source.tree import lines_of
from grader.submissions.attempted import defined_by, named_lines, parts_of


def block_owners(course: Course, file: str) -> dict[int, tuple[str, ...]]:
    """The problems that have each line of the file's blocks among their names. Some have none."""
    source, course = course.reference()[file].decode(), load_course(course.root, as_built=False)
    problems = {name: problem for name, problem in course.coding.items() if problem.file == file}
    names = derived_names(course) | {name: p.names for name, p in problems.items() if p.names}
    lines = {name: named_lines(names[name], source) for name in problems if name in names}
    return {
        line: tuple(name for name in problems if name not in lines or line in lines[name])
        for line in block_lines(course, file)
    }


def derived_names(course: Course) -> dict[str, tuple[str, ...]]:
    """The `names` of the problems that share a file and give none, where they can be told."""
    course = load_course(course.root, as_built=False)
    found: dict[str, tuple[str, ...]] = {}
    for file, source in course.reference().items():
        sharing = [name for name, problem in course.coding.items() if problem.file == file]
        if len(sharing) > 1 and not all(course.problems[name].names for name in sharing):
            found |= _divide(course, sharing, source.decode())
    return {name: own for name, own in found.items() if own and not course.problems[name].names}


def _divide(course: Course, problems: list[str], source: str) -> dict[str, tuple[str, ...]]:
    """Each part with a block goes to the first problem that has the best claim to it."""
    inside = block_lines(course, course.problems[problems[0]].file)
    uses: dict[str, set[str]] = defaultdict(set)
    unsolved = set()
    for part, statement in parts_of(source):
        uses[part] |= _words(statement)
        unsolved |= {part} if inside.intersection(lines_of(statement)) else set()

    def declared(problem: str) -> set[str]:
        provided = {n for p in course.coding.values() for n in p.builds_on.get(problem, ())}
        names = {*course.problems[problem].names} or {problem, *provided}
        return {part for part in uses if {part, part.partition(".")[0]} & names}

    def checked(problem: str) -> set[str]:
        return _called(_check_words(course, problem), uses)

    def reached(problem: str) -> set[str]:
        words, size = _check_words(course, problem), -1
        while size < (size := len(words)):
            words = words.union(*(uses[part] for part in _called(words, uses)))
        return _called(words, uses)

    own: dict[str, set[str]] = {problem: set() for problem in problems}
    for claim in declared, checked, reached:
        for problem in problems:
            if claim is declared or not course.problems[problem].names:
                own[problem] |= claim(problem) & unsolved.difference(*own.values())
    return {name: tuple(sorted(own[name] or reached(name) & unsolved)) for name in problems}


def _called(words: set[str], parts: dict[str, set[str]]) -> set[str]:
    """A method such as `__init__` or `forward` is called without being named."""

    def is_called(part: str) -> bool:
        top, _, method = part.partition(".")
        return top in words and (method in ("", "forward", *words) or method.startswith("__"))

    return set(filter(is_called, parts))


def _check_words(course: Course, problem: str) -> set[str]:
    """Those of the problem's checks, and of the helpers in the checks' folders that they use."""
    files = [p for side in (course.solutions, course.assignment) for p in side.glob("checks/*.py")]
    words: set[str] = set()
    helpers: dict[str, set[str]] = defaultdict(set)
    for path in files:
        try:
            tree = ast.parse(decode(path.read_bytes()))
        except SyntaxError:
            continue  # It is reported when the checks are loaded.
        if path.stem == f"test_{problem}":
            words |= _words(tree)
        elif not path.stem.startswith("test_"):
            for statement in tree.body:
                for name in defined_by(statement):
                    helpers[name] |= _words(statement)
    while used := words & helpers.keys():
        words = words.union(*map(helpers.pop, used))
    return words


def _words(tree: ast.AST) -> set[str]:
    """The names that code uses, also as the text for a `getattr`."""
    fields = ("id", "attr", "value")
    found = (getattr(node, field, None) for node in ast.walk(tree) for field in fields)
    return {word for word in found if isinstance(word, str) and re.fullmatch(r"\w+", word)}
