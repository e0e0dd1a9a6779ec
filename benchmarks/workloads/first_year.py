"""Five exercises of a first course in programming: a few lines of plain Python each."""

from benchmarks.workloads import Workload, checks_of

Edits = list[tuple[str, str]]


def _exercise(code: str, calls: list[list[str]], other_ways: Edits, mistakes: Edits) -> Workload:
    """Each list of calls is one check, and the first is public."""
    public, *hidden = (f"[{', '.join(f'M.{call}' for call in check)}]" for check in calls)
    return Workload(
        {"work.py": code.encode()},
        checks_of("work", [public], hidden),
        [("work", *edit) for edit in other_ways],
        [("work", *edit) for edit in mistakes],
    )


PLACE = _exercise(
    """\
def place(value, ordered):
    for index, item in enumerate(ordered):
        if value <= item:
            return index
    return len(ordered)
""",
    [
        ["place(4, [1, 3, 8])", "place(0, [2, 6])"],
        ["place(6, (2, 6, 6, 9))", "place(-3, [-7, -3])", "place(5, [5])", "place(1, ())"],
        ["place(12, [1, 3, 8])", "place(7, [])", "place(41, list(range(0, 90, 4)))"],
    ],
    [("value <= item", "not item < value"), ("enumerate(ordered)", "enumerate(list(ordered))")],
    [("<=", "<"), ("return len(ordered)", "return index + 1"), ("return index", "return item")],
)

DATES = "[('Mar', 4), ('Mar', 9), ('Oct', 9), ('Oct', 21), ('Dec', 21), ('Jan', 30)]"
LONE_DAYS = _exercise(
    """\
def lone_day(day, dates):
    count = 0
    for _, other in dates:
        if other == day:
            count += 1
    return count == 1


def has_lone_day(month, dates):
    for other, day in dates:
        if other == month and lone_day(day, dates):
            return True
    return False
""",
    [
        [f"lone_day(4, {DATES})", f"has_lone_day('Mar', {DATES})"],
        [f"lone_day({day}, {DATES})" for day in (9, 21, 30, 17)],
        [f"has_lone_day({month!r}, {DATES})" for month in ("Oct", "Dec", "Jan", "May")],
    ],
    [("count += 1", "count = count + 1"), ("count == 1", "0 < count < 2")],
    [("count == 1", "count <= 1"), (" and lone", " or lone"), ("count += 1", "count = 1")],
)

DISTINCT = _exercise(
    """\
def distinct(items):
    kept = []
    for item in items:
        if item not in kept:
            kept.append(item)
    return kept
""",
    [
        ["distinct([7, 7, 2])", "distinct([1, 2])"],
        ["distinct([9, 4, 9, 1, 4, 4])", "distinct([])", "distinct([3, 3, 3, 3])"],
        ["distinct(list('mississippi'))", "distinct([n % 7 for n in range(40, 0, -1)])"],
    ],
    [("kept.append(item)", "kept = kept + [item]"), ("item not in kept", "kept.count(item) == 0")],
    [("not in kept", "not in kept[-1:]"), ("return kept", "return items"), ("append", "extend")],
)

OLDEST_FIRST = _exercise(
    """\
def oldest_first(people):
    ordered = []
    for person in people:
        index = 0
        while index < len(ordered) and ordered[index][1] > person[1]:
            index += 1
        ordered.insert(index, person)
    return ordered
""",
    [
        ["oldest_first([('a', 20), ('b', 31)])"],
        ["oldest_first([('c', 44), ('a', 18), ('d', 27), ('b', 63)])", "oldest_first([])"],
        ["oldest_first([(str(n), n * 7 % 23) for n in range(12)])", "oldest_first([('a', 5)])"],
    ],
    [("ordered.insert(index, person)", "ordered[index:index] = [person]"), ("n[1]", "n[-1]")],
    [("[1] > person", "[1] < person"), ("[1] > person[1]", " > person"), ("< len", "<= len")],
)

LARGEST = _exercise(
    """\
def largest(numbers, count):
    left, taken = list(numbers), []
    while left and len(taken) < count:
        best = max(left)
        left.remove(best)
        taken.append(best)
    return taken
""",
    [
        ["largest([3, 8, 5], 2)", "largest([1], 1)"],
        ["largest([6, 2, 6, 9, 1], 3)", "largest([4, 7], 0)", "largest([-2, -9, -4], 2)"],
        ["largest([n * 11 % 17 for n in range(30)], 6)", "largest([5, 1], 4)"],
    ],
    [("left.remove(best)", "del left[left.index(best)]"), ("list(numbers)", "numbers[:]")],
    [("< count", "<= count"), ("list(numbers)", "list(set(numbers))"), ("max(", "min(")],
)

EXERCISES = {
    "place": PLACE,
    "lone days": LONE_DAYS,
    "distinct": DISTINCT,
    "oldest first": OLDEST_FIRST,
    "largest": LARGEST,
}
