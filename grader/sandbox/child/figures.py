"""Reads what student code draws out of matplotlib's own figures, and skips only the rasterising."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from grader.model.records import Plot, Series
from grader.sandbox.messages import MAX_FIGURES, MAX_POINTS, MAX_SERIES

# Code that mentions one of these may look at a picture that it has saved.
READS_PICTURES = (
    *(b"imread", b"imageio", b"PIL", b"getsize", b"st_size", b'"rb"', b"'rb'"),
    *(b"canvas", b"renderer"),
)

wants_pixels: Callable[[str], bool] = lambda path: False  # noqa: E731
_drawn: dict[Any, Plot] = {}  # By axes.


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
    real_savefig: Any = Figure.savefig
    real_draw_idle = FigureCanvasBase.draw_idle

    def draw_idle(self: Any, *args: Any, **options: Any) -> None:
        """It asks for a window to be refreshed. `pyplot.savefig` does so after it has saved."""
        if wants_pixels(""):
            real_draw_idle(self, *args, **options)

    def savefig(self: Any, fname: Any, **options: Any) -> None:
        read(self)
        path = os.fsdecode(fname) if isinstance(fname, str | os.PathLike) else ""
        ending = options.get("format") or os.path.splitext(path)[1][1:].lower()  # noqa: PTH122
        known = ending in self.canvas.get_supported_filetypes()
        if not path or (ending and not known) or wants_pixels(path):
            return real_savefig(self, fname, **options)  # type: ignore[no-any-return]
        # A plot's file carries no points, so neither does the folder that it was meant for.
        with suppress(OSError), open(path if ending else f"{path}.png", "wb") as file:  # noqa: PTH123
            file.write(blank.getvalue())

    setattr(Figure, "savefig", savefig)  # noqa: B010
    setattr(FigureCanvasBase, "draw_idle", draw_idle)  # noqa: B010
    setattr(pyplot, "show", _after_reading(pyplot.show))  # noqa: B010


def take_figures() -> list[Plot]:
    """What has been drawn since the last time."""
    _read_open_figures()
    plots = [plot for plot in _drawn.values() if plot.series]
    _drawn.clear()
    return plots


def _after_reading(show: Callable[..., None]) -> Callable[..., None]:
    def shown(*args: object, **kwargs: object) -> None:
        _read_open_figures()
        show(*args, **kwargs)

    return shown


def _read_open_figures() -> None:
    if helpers := sys.modules.get("matplotlib._pylab_helpers"):
        for manager in helpers.Gcf.get_all_fig_managers():
            if manager.canvas.figure.stale:
                read(manager.canvas.figure)


def read(figure: Any) -> None:
    with suppress(Exception):  # Whatever was drawn, reading it costs the student nothing.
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
