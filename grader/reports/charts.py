"""A recorded Plot or Picture as inline SVG. Colours come from the stylesheet."""

import math
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup, escape
from msgspec import msgpack

from grader.model.records import Picture, Plot, Series

WIDTH, HEIGHT = 840, 520  # Of the plotted area. Twice its size on screen, so integers will do.
LEFT, TOP, RIGHT, BOTTOM = 136, 16, 36, 92
MAX_POINTS, MAX_SERIES, COLOURS = 1000, 12, 4
HUGE = 1e150
# Shapes differ as well as colours, for print and for colour-blind readers.
MARKERS = ("h0", "m-5-5 10 10m0-10-10 10", "m-6 0h12m-6-6v12", "m-5 4h10l-5-9z")


class Axis(NamedTuple):
    low: float
    high: float

    def scale(self, values: list[float], start: int, length: int) -> list[int]:
        low, factor = self.low, length / (self.high - self.low)
        far_below, far_above = low - 1e4 * (self.high - low), low + 1e4 * (self.high - low)
        if min(values) < far_below or max(values) > far_above:
            values = [min(max(value, far_below), far_above) for value in values]
        return [int(start + (value - low) * factor) for value in values]

    def ticks(self) -> list[float]:
        rough = (self.high - self.low) / 5.5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(n * power for n in (1, 2, 5, 10, 20) if n * power >= rough)
        first, last = math.ceil(self.low / step), math.floor(self.high / step)
        return [n * step for n in range(first, last + 1)]


def chart(plot: Plot) -> Markup:
    # Most of a class draws the same few plots.
    return _chart(msgpack.encode(plot))


@lru_cache(maxsize=128)
def _chart(packed: bytes) -> Markup:
    plot = msgpack.decode(packed, type=Plot)
    series = [one for one in map(_drawable, plot.series[:MAX_SERIES]) if one.x]
    if not series:
        return Markup("")
    across, up = (_axis(series, name) for name in "xy")
    paths, legend = [], []
    for number, one in enumerate(series):
        kin = sum(earlier.kind == one.kind for earlier in series[:number]) % COLOURS
        style = f"{one.kind} n{kin}"
        paths.append(f'<path class="{style}" d="{_path(one, across, up, MARKERS[kin])}"/>')
        if one.label:
            sample = "M2 12h36" if one.kind == "line" else f"M20 12{MARKERS[kin]}"
            legend.append(
                f'<li><svg viewBox="0 0 40 24" aria-hidden="true"><path class="{style}" '
                f'd="{sample}"/></svg>{escape(one.label)}</li>'
            )
    shown = ", ".join(filter(None, (one.label for one in series))) or "Data"
    description = f"{plot.title or 'Plot'}. {shown}: {plot.y_label or 'y'} by {plot.x_label or 'x'}"
    caption = f"<figcaption>{escape(plot.title)}</figcaption>" if plot.title else ""
    return Markup(
        f'<figure class="chart">{caption}<svg role="img" aria-label="{escape(description)}" '
        f'viewBox="{-LEFT} {-TOP} {LEFT + WIDTH + RIGHT} {TOP + HEIGHT + BOTTOM}">'
        f"{_frame(plot, across, up)}"
        f'<svg width="{WIDTH}" height="{HEIGHT}">{"".join(paths)}</svg></svg>'
        f'<ul class="legend">{"".join(legend)}</ul></figure>'
    )


def picture(drawn: Picture) -> Markup:
    """Each run of equal spots is a stroke, in the path of its shade."""
    strokes: dict[str, str] = {}
    for y, row in enumerate(drawn.rows):
        x = 0
        for shade, spots in groupby(row):
            length = len(list(spots))
            strokes[shade] = strokes.get(shade, "") + f"M{x} {y}h{length}"
            x += length
    paths = (f'<path opacity="{int(shade) / 9:.2f}" d="{d}"/>' for shade, d in strokes.items())
    return Markup(
        f'<figure><svg role="img" aria-label="{escape(drawn.title)}" '
        f'viewBox="0 -.5 {len(drawn.rows[0])} {len(drawn.rows)}">{"".join(paths)}</svg>'
        f"<figcaption>{escape(drawn.title)}</figcaption></figure>"
    )


def _drawable(series: Series) -> Series:
    step = len(series.x) // MAX_POINTS + 1
    pairs = zip(series.x[::step], series.y[::step], strict=False)
    kept = [(x, y) for x, y in pairs if -HUGE < x < HUGE and -HUGE < y < HUGE]
    x, y = [pair[0] for pair in kept], [pair[1] for pair in kept]
    return Series(kind=series.kind, x=x, y=y, label=series.label)


def _axis(series: list[Series], name: str) -> Axis:
    """Fits the points. A line widens it a little at most, so a wild one hides no data."""

    def extent(chosen: list[Series]) -> tuple[float, float]:
        values = [getattr(one, name) for one in chosen]
        return min(map(min, values)), max(map(max, values))

    low, high = extent([one for one in series if one.kind == "points"] or series)
    all_low, all_high = extent(series)
    if all_high - all_low <= 1.5 * (high - low) or low == high:
        low, high = all_low, all_high
    margin = (high - low) * 0.04
    if margin <= max(abs(low) * 1e-9, 1 / HUGE):
        margin = max(abs(low) * 0.1, 1)
    return Axis(low - margin, high + margin)


def _path(series: Series, across: Axis, up: Axis, marker: str) -> str:
    spots = zip(across.scale(series.x, 0, WIDTH), up.scale(series.y, HEIGHT, -HEIGHT), strict=True)
    if series.kind == "line":
        return "M" + " ".join([f"{x} {y}" for x, y in spots])
    return "".join([f"M{x} {y}{marker}" for x, y in spots])


def _frame(plot: Plot, across: Axis, up: Axis) -> str:
    columns = zip(across.ticks(), across.scale(across.ticks(), 0, WIDTH), strict=True)
    rows = zip(up.ticks(), up.scale(up.ticks(), HEIGHT, -HEIGHT), strict=True)
    grid, labels = [], []
    for value, x in columns:
        grid.append(f"M{x} 0v{HEIGHT}")
        labels.append(f'<text x="{x}" y="{HEIGHT + 34}">{_tick(value)}</text>')
    for value, y in rows:
        grid.append(f"M0 {y}h{WIDTH}")
        labels.append(f'<text class="end" x="-10" y="{y + 8}">{_tick(value)}</text>')
    return (
        f'<path class="grid" d="{"".join(grid)}"/>{"".join(labels)}'
        f'<text x="{WIDTH // 2}" y="{HEIGHT + 76}">{escape(plot.x_label)}</text>'
        f'<text transform="rotate(-90)" x="{-HEIGHT // 2}" y="{28 - LEFT}">'
        f"{escape(plot.y_label)}</text>"
    )


def _tick(value: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if size <= abs(value) < size * 1e3:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"
