"""A wrong array beside the right one, as a person would look at them: a grid, a picture, a plot."""

from typing import Any, NamedTuple

import numpy as np

from grader.checks.difference import IS_READ, Floats
from grader.model.records import Grid, Picture, Plot, Series

MAX_ROWS, MAX_COLUMNS = 6, 5  # Of a grid, so that it fits a phone.
MAX_SPOTS, MAX_POINTS = 40, 200  # Along one side of a picture, and of one line in a plot.


class Arrays(NamedTuple):
    """All three have one shape."""

    values: Floats
    target: Floats
    off: Floats  # True where an entry is wrong.

    @property
    def first(self) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(self.off.argmax(), self.off.shape)))

    def summary(self) -> str:
        got, right = self.values[self.first], self.target[self.first]
        digits = _digits([got], [right], least=6)
        got, right = _number(got, digits), _number(right, digits)
        if self.off.size == 1:
            return f"Got {got}, expected {right}."
        count = f"{self.off.sum()} of {self.off.size} entries"
        count += " are" if self.off.sum() > 1 else " is"
        return f"{count} off. Entry {list(self.first)} is {got}, and should be {right}."

    def in_text(self, figure: str) -> str:
        """The summary is its first line."""
        if not IS_READ.get():
            return ""
        lines = [f"{self.summary()} {figure}".strip()]
        for grid in self.grids():
            # The space keeps the digits in line with those that have a star.
            rows = [[c if c.endswith("*") else f"{c} " for c in row] for row in grid.rows]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines.append(f"{grid.title}:")
            lines += [" ".join(map(str.rjust, row, widths)).rstrip() for row in rows]
        return "\n".join(lines)

    def _plane(self) -> tuple["Arrays", str]:
        """The two longest axes through the first wrong entry, and the index that takes them."""
        long = [axis for axis, length in enumerate(self.off.shape) if length > 1]
        kept = sorted(long, key=lambda axis: self.off.shape[axis])[-2:]
        index = tuple(slice(None) if axis in kept else at for axis, at in enumerate(self.first))
        words = ", ".join(":" if axis in kept else str(at) for axis, at in enumerate(self.first))
        return Arrays(*(array[index] for array in self)), f" at [{words}]" if long[2:] else ""

    def grids(self) -> tuple[Grid, ...]:
        """The entries around the first that is wrong."""
        if self.off.size == 1:
            return ()
        plane, at = self._plane()
        spans = []
        for first, length, most in zip(
            plane.first, plane.off.shape, (MAX_ROWS, MAX_COLUMNS), strict=False
        ):
            start = max(0, min(first - 1, length - most))
            spans.append(range(start, min(start + most, length)))
        values, target, off = (array[np.ix_(*spans)] for array in plane)
        if off.size < plane.off.size:
            at += f" (part of {' x '.join(map(str, plane.off.shape))})"
        digits = _digits(values[off], target[off], least=3)
        text = np.vectorize(lambda number: _number(number, digits), otypes=[object])
        got, right = text(values) + np.where(off, "*", "").astype(object), text(target)

        def grid(title: str, headings: Any, cells: Any) -> Grid:
            rows = ((str(index), *row) for index, row in zip(spans[0], cells, strict=True))
            return Grid(title=title + at, rows=(("", *map(str, headings)), *rows))

        if off.ndim == 1:
            return (grid("Entries", ("Yours", "Right"), zip(got, right, strict=True)),)
        return grid("Yours", spans[1], got), grid("Right", spans[1], right)

    def pictures(self) -> tuple[Picture, ...]:
        """Of a matrix that is too large for its grid. Both have one scale."""
        plane, at = self._plane()
        if plane.off.ndim < 2 or min(plane.off.shape) <= MAX_COLUMNS + 1:
            return ()
        values, target = (_coarse(np.real(array), np.mean) for array in plane[:2])
        low, high = min(values.min(), target.min()), max(values.max(), target.max())
        with np.errstate(all="ignore"):
            shades = [np.nan_to_num(9 * (one - low) / (high - low)) for one in (values, target)]
        shades.append(9 * _coarse(plane.off, np.max))
        return tuple(
            Picture(title=title + at, rows=tuple("".join(f"{n:.0f}" for n in row) for row in rows))
            for title, rows in zip(("Yours", "Right", "Where they differ"), shades, strict=True)
        )

    def plot(self) -> Plot | None:
        """Of a vector that is too long for its grid."""
        plane, _ = self._plane()
        if plane.off.ndim != 1 or plane.off.size <= 2 * MAX_ROWS:
            return None
        x = np.arange(0, plane.off.size, plane.off.size // MAX_POINTS + 1)
        series = (
            Series(kind="line", x=[*map(float, x)], y=np.real(array[x]).tolist(), label=label)
            for array, label in ((plane.target, "right"), (plane.values, "yours"))
        )
        return Plot(x_label="entry", series=tuple(series))


def _coarse(array: Floats, combine: Any) -> Floats:
    """With square blocks of entries made one."""
    step = -(-max(array.shape) // MAX_SPOTS)
    rows, columns = (range(0, length, step) for length in array.shape)
    return np.array([[combine(array[r : r + step, c : c + step]) for c in columns] for r in rows])


def _digits(values: Any, target: Any, least: int) -> int:
    """As many as it takes for wrong numbers to look wrong."""
    for digits in range(least, 17):
        pairs = zip(values, target, strict=True)
        if all(_number(one, digits) != _number(other, digits) for one, other in pairs):
            return digits
    return 17


def _number(number: Any, digits: int) -> str:
    is_whole = not np.iscomplexobj(number) and abs(number) < 1e9 and number == int(number)
    return str(int(number)) if is_whole else f"{number:.{digits}g}"
