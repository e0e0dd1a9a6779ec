"""A stand-in for matplotlib that records what is drawn. Nothing grades pixels, and a real figure
costs more than most fits. Code that needs more than this offers is run again with the real one.
"""

from contextlib import suppress
from types import ModuleType
from typing import Any, Literal

import numpy as np

from grader.model.records import Plot, Series
from grader.sandbox.messages import MAX_FIGURES, MAX_POINTS, MAX_SERIES

PACKAGES = ("matplotlib", "mpl_toolkits")

drawn: list["PlotAxes"] = []
_current: list["PlotAxes"] = []  # The axes that pyplot's functions draw on, if any.


def take_figures() -> list[Plot]:
    plots = [Plot(**axes.labels, series=tuple(axes.series)) for axes in drawn]
    drawn.clear()
    _current.clear()
    return plots


class PlotPlaceholder:
    """Accepts any use that needs no real value."""

    __iter__ = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(f"PlotPlaceholder has no {name}")
        return PlotPlaceholder()

    def _anything(self, *args: object, **kwargs: object) -> Any:
        return PlotPlaceholder()

    __call__ = __getitem__ = __setitem__ = __enter__ = _anything

    def __exit__(self, *exception: object) -> None:
        return None


class PlotAxes(PlotPlaceholder):
    def __init__(self) -> None:
        self.labels: dict[str, Any] = {}
        self.series: list[Series] = []
        _current[:] = [self]

    def plot(self, *args: Any, label: object = "", **style: Any) -> list[PlotPlaceholder]:
        arrays = [arg for arg in args[:3] if not isinstance(arg, str)][:2]
        code = next((arg for arg in args if isinstance(arg, str)), "")
        dotted = "-" not in code and any(mark in code for mark in ".ox+*^sv") and len(code) <= 3
        self._add("points" if dotted else "line", arrays, label)
        return [PlotPlaceholder()]

    semilogx = semilogy = loglog = plot

    def scatter(self, x: Any, y: Any, *more: Any, label: object = "", **style: Any) -> Any:
        self._add("points", [x, y], label)
        return PlotPlaceholder()

    def set_title(self, label: object = "", *more: Any, **style: Any) -> None:
        self.labels["title"] = _text(label)

    def set_xlabel(self, xlabel: object = "", *more: Any, **style: Any) -> None:
        self.labels["x_label"] = _text(xlabel)

    def set_ylabel(self, ylabel: object = "", *more: Any, **style: Any) -> None:
        self.labels["y_label"] = _text(ylabel)

    def _add(self, kind: Literal["points", "line"], arrays: list[Any], label: object) -> None:
        if len(self.series) >= MAX_SERIES or (not self.series and len(drawn) >= MAX_FIGURES):
            return
        with suppress(TypeError, ValueError, IndexError):  # Plots carry no points.
            y = np.atleast_1d(np.asarray(arrays[-1], float))
            x = np.asarray(arrays[0], float) if len(arrays) > 1 else np.arange(len(y))
            # Many points say no more than a few, and a line needs fewer still.
            step = len(y) // (MAX_POINTS if kind == "points" else MAX_POINTS // 4) + 1
            x, y = (axis.reshape(len(y), -1)[::step, -1] for axis in (x, y))
            finite = np.isfinite(x) & np.isfinite(y)
            if not self.series:
                drawn.append(self)
            self.series.append(
                Series(kind=kind, x=x[finite].tolist(), y=y[finite].tolist(), label=_text(label))
            )


class PlotFigure(PlotPlaceholder):
    def __init__(self, *args: object, **kwargs: object) -> None:
        _current.clear()

    def add_subplot(self, *args: object, **kwargs: object) -> PlotAxes:
        return PlotAxes()

    def subplots(self, nrows: int = 1, ncols: int = 1, *, squeeze: bool = True, **_: object) -> Any:
        grid = np.fromiter((PlotAxes() for _ in range(nrows * ncols)), object).reshape(nrows, ncols)
        return grid.squeeze()[()] if squeeze else grid


class PlotModule(ModuleType):
    """Every module of matplotlib, pyplot among them."""

    figure = clf = close = show = PlotFigure
    subplot = axes = staticmethod(lambda *args, **kwargs: PlotAxes())

    def gca(self) -> PlotAxes:
        return _current[0] if _current else PlotAxes()

    def subplots(self, *args: Any, **kwargs: Any) -> tuple[PlotFigure, Any]:
        figure = PlotFigure()
        return figure, figure.subplots(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(f"PlotModule has no {name}")
        if name == "pyplot":
            return self
        labels = {"title": "title", "suptitle": "title", "xlabel": "xlabel", "ylabel": "ylabel"}
        method = f"set_{labels[name]}" if name in labels else name
        if method in vars(PlotAxes):  # Looked up at each call: `from pyplot import plot` lasts.
            return lambda *args, **kwargs: getattr(self.gca(), method)(*args, **kwargs)
        return PlotPlaceholder()


def _text(label: object) -> str:
    return str(label or "")[:100].encode(errors="replace").decode()
