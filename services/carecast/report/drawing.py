"""The look that all plots share, and their rendering as SVG."""

import io
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

GREY = "#4c6272"
# Told apart by line and marker as well as colour, for print and for colour-blind readers.
WITHOUT: dict[str, Any] = {"color": "#c2570c", "linestyle": (0, (4, 1.5)), "marker": "s"}
WITH: dict[str, Any] = {"color": "#005eb8", "linestyle": "-", "marker": "o"}
REFERENCE: dict[str, Any] = {"color": "#768692", "linestyle": ":", "linewidth": 1}

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "carecast",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": "#e8edee",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
}
# Matplotlib's settings are global, and a server may render two reports at once.
_DRAWING = threading.Lock()
HALF_PAGE, FULL_PAGE = 3.7, 7.6


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    note: str
    svg: bytes
    wide: bool
    # What it shows, for a reader who cannot see it.
    reading: str


def draw(
    name: str,
    title: str,
    note: str,
    paint: Callable[[Axes], None],
    *,
    synthetic: bool,
    width: float = HALF_PAGE,
    height: float = 3.3,
    row_labels: Sequence[str] = (),
    reading: str = "The tables give its figures.",
) -> Plot:
    """Sizes are in inches. Margins are fixed, because measuring text doubles the time taken."""
    with _DRAWING, rc_context(_STYLE):
        figure = Figure(figsize=(width, height))
        labels = [label if len(label) <= 64 else f"{label[:63]}…" for label in row_labels]
        left = max([0.62, *(0.3 + 0.06 * len(label) for label in labels)])
        right, bottom, top = 0.2, 0.5, 0.25
        box = (
            left / width,
            bottom / height,
            1 - (left + right) / width,
            1 - (bottom + top) / height,
        )
        axes = figure.add_axes(box)
        paint(axes)
        if labels:
            _label_rows(axes, labels)
        if synthetic:
            figure.text(
                1 - right / width, 1 - 0.14 / height, "Synthetic data", ha="right", color=GREY
            )
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Title": title, "Date": None, "Creator": None})
    return Plot(name, title, note, svg.getvalue(), width > HALF_PAGE, reading)


def in_percent(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{round(100 * share, 6):g}%"))


def _label_rows(axes: Axes, labels: list[str]) -> None:
    """Rows from the top down. Plain text is far quicker to draw than a tick for each."""
    axes.set(yticks=[], ylim=(len(labels) - 0.4, -0.6))
    for row, label in enumerate(labels):
        axes.text(-0.015, row, label, ha="right", va="center", transform=axes.get_yaxis_transform())
