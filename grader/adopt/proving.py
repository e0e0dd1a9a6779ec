"""Tests a written course's checks, on other right solutions and on mutants, as grading would."""

import random
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from grader.adopt.notes import listed
from grader.adopt.writing import check_file
from grader.authoring.audit import SHORTEST_LIMIT, SLOWDOWN
from grader.authoring.mutants import mutants_of
from grader.authoring.ownership import block_owners
from grader.authoring.probes import probe
from grader.checks.drafted import read_check
from grader.grading.engine import Engine
from grader.model.course import Course
from grader.model.decisions import question_about
from grader.model.files import write_whole
from grader.submissions import read_submission

# In the units of `Example.cost`: for all of a course's mutants, and for starting one.
MUTANT_BUDGET, STARTING = 1_500_000, 15_000
FEWEST = 3  # A smaller sample would say nothing.


def mutants_caught(engine: Engine, costs: dict[str, int]) -> dict[str, str]:
    """For the summary. The costs decide how many are tried, so no machine's speed does."""
    course, found = engine.course, {}
    reference = course.reference()
    for file in {course.problems[name].file for name in costs}:
        every = mutants_of(file, reference[file], course.solutions / "src" / file)
        owners = block_owners(course, file)
        for name in (name for name in costs if course.problems[name].file == file):
            own = [mutant for mutant in every if name in owners[mutant.line]]
            starting = STARTING * (3 if file in course.scripts else 1)  # A notebook runs whole.
            count = min(len(own), MUTANT_BUDGET // len(costs) // (starting + costs[name]))
            if not own or count < min(FEWEST, len(own)):
                continue
            slowest = probe(engine, [name], reference).slowest
            limit = min(course.limits.cpu_seconds, max(SHORTEST_LIMIT, SLOWDOWN * slowest))
            tried = random.Random(0).sample(own, count)
            runs = (probe(engine, [name], reference | {file: one.source}, limit) for one in tried)
            sample = "" if count == len(own) else " sampled"
            lost = sum(bool(run.lost) for run in runs)
            found[name] = f"{lost} of {count}{sample} mutants lose points"
    return found


def try_other_solutions(engine: Engine, paths: list[Path]) -> tuple[str, list[str]]:
    """Marks each check as confirmed or disputed. Returns a line of the summary, and its notes."""
    course, notes, count = engine.course, [], 0
    passed: set[str] = set()
    failed: dict[str, list[str]] = {}
    for path in (one for named in paths for one in _solutions_in(named, course)):
        work = read_submission(path.stem, path, course)
        if work.unreadable:
            notes.append(f"{path} was not tried. {work.unreadable}")
            continue
        count += 1
        for result in engine.problems(work.code, course.coding).values():
            for check in result.checks if result.attempted else ():
                if check.outcome == "passed" and not result.follow_through:
                    passed.add(check.id)
                elif check.outcome == "failed" and check.max:
                    failed.setdefault(check.id, []).append(f"{path.name} ({check.message})")
    scored = sorted(course.solutions.glob("data/*/hidden-*.json"))
    ids = {path: f"{path.parent.name}::test_{path.stem.replace('-', '_')}" for path in scored}
    for path, name in ids.items():
        if name in passed or name in failed:
            marks = {"confirmed": name not in failed, "disputed": name in failed}
            write_whole(path, check_file(structs.replace(read_check(path), **marks)))
    for name, who in failed.items():
        notes.append(
            f"{question_about(name)} is failed by {listed(who)} Mend the problem's table and run "
            "this again with --renew, or staff will be asked before anyone loses these points."
        )
    confirmed = len(passed.intersection(ids.values()) - failed.keys())
    return f"Other right solutions ({count}) confirm {confirmed} of the {len(ids)} checks.", notes


def _solutions_in(path: Path, course: Course) -> Iterator[Path]:
    """A folder is one solution if a problem's file lies in its place there."""
    files = {course.scripts.get(one.file, one.file) for one in course.coding.values()}
    places = ("", "src", "assignment", "assignment/src")
    if path.is_file() or any((path / place / file).is_file() for place in places for file in files):
        yield path
    else:
        yield from sorted(one for one in path.iterdir() if not one.name.startswith("."))
