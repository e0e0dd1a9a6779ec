"""Reads what student code draws out of matplotlib's own figures.

A figure is read when it is saved or shown, and when the call ends. It is rasterised only if the
code may look at the pixels, or if a person marks the picture.
"""

import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, Literal

import numpy as np

from grader.model.records import Plot, Series
from grader.sandbox.messages import MAX_FIGURES, MAX_PICTURES, MAX_POINTS, MAX_SERIES

# Code that mentions one of these may look at a picture that it has saved.
READS_PICTURES = (
    *(b"imread", b"imageio", b"PIL", b"getsize", b"st_size", b'"rb"', b"'rb'"),
    *(b"canvas", b"renderer"),
)
LONGEST_SIDE = 1000  # Of a picture for a marker, in pixels.

takes_pictures = False
wants_pixels: Callable[[str], bool] = lambda path: False  # noqa: E731
_drawn: dict[Any, Plot] = {}  # By axes.
_made: list[Any] = []  # The figures to take pictures of, even once they are closed.
_taken: list[bytes] = []


@cache
def prepare() -> None:
    """Once, before any student code: the same settings and fonts on every machine."""
    import matplotlib
    from matplotlib import font_manager, pyplot
    from matplotlib.backend_bases import FigureCanvasBase
    from matplotlib.figure import Figure

    matplotlib.rcdefaults()
    fonts = font_manager.fontManager
    fonts.ttflist = [f for f in fonts.ttflist if f.fname.startswith(matplotlib.get_data_path())]
    figure, axes = pyplot.subplots(figsize=(0.5, 0.5))
    axes.plot([0, 1], label="line")
    axes.scatter([0], [1])
    axes.legend()
    axes.set_visible(False)
    figure.savefig(blank := io.BytesIO(), format="png")
    pyplot.close(figure)
    real_init: Any = Figure.__init__
    real_savefig: Any = Figure.savefig
    real_show, real_draw_idle = pyplot.show, FigureCanvasBase.draw_idle

    def init(self: Any, *args: Any, **options: Any) -> None:
        real_init(self, *args, **options)
        if takes_pictures:
            _made.append(self)

    def show(*args: Any, **options: Any) -> None:
        _read_changed()
        real_show(*args, **options)
        close_pictured()  # As a notebook does.

    def draw_idle(self: Any, *args: Any, **options: Any) -> None:
        """It asks for a window to be refreshed. `pyplot.savefig` does so after it has saved."""
        if wants_pixels(""):
            real_draw_idle(self, *args, **options)

    def savefig(self: Any, fname: Any, **options: Any) -> None:
        _read(self)
        path = os.fsdecode(fname) if isinstance(fname, str | os.PathLike) else ""
        ending = options.get("format") or os.path.splitext(path)[1][1:].lower()  # noqa: PTH122
        known = ending in self.canvas.get_supported_filetypes()
        if not path or (ending and not known) or wants_pixels(path):
            real_savefig(self, fname, **options)
            self.stale = False
            return
        # A plot's file carries no points, so neither does the folder that it was meant for.
        with suppress(OSError), open(path if ending else f"{path}.png", "wb") as file:  # noqa: PTH123
            file.write(blank.getvalue())

    setattr(Figure, "__init__", init)  # noqa: B010
    setattr(Figure, "savefig", savefig)  # noqa: B010
    setattr(FigureCanvasBase, "draw_idle", draw_idle)  # noqa: B010
    setattr(pyplot, "show", show)  # noqa: B010


def take() -> tuple[list[Plot], list[bytes]]:
    """What has been drawn since the last time: as data, and as pictures."""
    _read_changed()
    found = [plot for plot in _drawn.values() if plot.series], [*dict.fromkeys(_taken)]
    _drawn.clear()
    _taken.clear()
    return found


def close_pictured() -> None:
    """So that the next picture is not drawn over this one."""
    if _made:
        sys.modules["matplotlib.pyplot"].close("all")


def _read_changed() -> None:
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    managers = helpers.Gcf.get_all_fig_managers() if helpers else []
    for figure in (*_made, *(manager.canvas.figure for manager in managers)):
        if figure.stale:
            _read(figure)


def _read(figure: Any) -> None:
    """Whatever was drawn, reading it costs the student nothing."""
    with suppress(Exception):
        if takes_pictures and figure.axes and len(_taken) < MAX_PICTURES:
            dpi = min(100, LONGEST_SIDE / max(figure.get_size_inches()))
            figure.canvas.print_figure(png := io.BytesIO(), format="png", dpi=dpi)
            _taken.append(png.getvalue())
    with suppress(Exception):
        for axes in figure.axes:
            if axes in _drawn or len(_drawn) < MAX_FIGURES:
                _drawn[axes] = _plot_of(axes)
        figure.stale = False


def _plot_of(axes: Any) -> Plot:
    series = []
    for artist in axes.get_children():
        kind = type(artist).__name__
        if kind == "Line2D":
            dotted = artist.get_linestyle() == "None"
            series.append(_series("points" if dotted else "line", artist.get_xydata(), artist))
        elif kind == "PathCollection":
            series.append(_series("points", artist.get_offsets(), artist))
    title, x_label, y_label = map(_text, (axes.get_title(), axes.get_xlabel(), axes.get_ylabel()))
    return Plot(title=title, x_label=x_label, y_label=y_label, series=tuple(series[:MAX_SERIES]))


def _series(kind: Literal["points", "line"], pairs: Any, artist: Any) -> Series:
    # Many points say no more than a few, and a line needs fewer still.
    step = len(pairs) // (MAX_POINTS if kind == "points" else MAX_POINTS // 4) + 1
    pairs = np.asarray(pairs, float)[::step]
    x, y = pairs[np.isfinite(pairs).all(axis=1)].T.tolist()
    label = _text(artist.get_label())
    return Series(kind=kind, x=x, y=y, label="" if label.startswith("_") else label)


def _text(label: object) -> str:
    return str(label or "")[:100].encode(errors="replace").decode()
