"""Rasterises each figure that student code makes, where a person marks the plots."""

import io
import sys
from contextlib import suppress
from typing import Any

from grader.sandbox.child import figures
from grader.sandbox.messages import MAX_PICTURES

LONGEST_SIDE = 1000  # Pixels.

_figures: list[Any] = []
_taken: list[bytes] = []


def start() -> None:
    """A picture is taken when a figure is saved or shown, and when the call ends."""
    from matplotlib import pyplot
    from matplotlib.figure import Figure

    real: Any = Figure.__init__, Figure.savefig, pyplot.show

    def create(self: Any, *args: Any, **options: Any) -> None:
        real[0](self, *args, **options)
        _figures.append(self)

    def savefig(self: Any, *args: Any, **options: Any) -> None:
        _rasterise(self)
        real[1](self, *args, **options)
        self.stale = False

    def show(*args: Any, **options: Any) -> None:
        _rasterise_changed()
        real[2](*args, **options)
        close_all()  # As a notebook does, so that the next plot is not drawn over it.

    setattr(Figure, "__init__", create)  # noqa: B010
    setattr(Figure, "savefig", savefig)  # noqa: B010
    setattr(pyplot, "show", show)  # noqa: B010


def take() -> list[bytes]:
    """What has been drawn since the last time."""
    _rasterise_changed()
    pictures = [*dict.fromkeys(_taken)]
    _taken.clear()
    return pictures


def close_all() -> None:
    """So that one check's plot is not drawn over another's."""
    if _figures:
        sys.modules["matplotlib.pyplot"].close("all")


def _rasterise_changed() -> None:
    for figure in _figures:
        if figure.stale:
            _rasterise(figure)


def _rasterise(figure: Any) -> None:
    with suppress(Exception):  # Whatever was drawn, taking its picture costs the student nothing.
        if figure.axes and len(_taken) < MAX_PICTURES:
            dpi = min(100, LONGEST_SIDE / max(figure.get_size_inches()))
            figure.canvas.print_figure(png := io.BytesIO(), format="png", dpi=dpi)
            _taken.append(png.getvalue())
    figures.read(figure)  # After which it no longer counts as changed.
