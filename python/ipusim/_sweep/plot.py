"""A sweep as a picture."""

import io
import itertools
import warnings
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from ipusim._sweep.point import OK
from ipusim._sweep.table import Objective, Row, SweepResult, describe

_STYLE: dict[Any, object] = {
    "text.parse_math": False,  # a $ in a name is only a $
    "svg.fonttype": "none",
    "svg.hashsalt": "ipusim",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
_MARKERS = "osD^vP<>Xh"
_MOST_LABELS = 12
_LOG_SPAN = 8


def draw(result: SweepResult, kind: str) -> bytes:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # An SVG holds its text as text, so there the viewer's fonts supply what ours lack.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(8, 5), dpi=120, layout="constrained")
        axes = figure.subplots()
        ran = [row for row in result.rows if row["status"] == OK]
        title = f"{len(ran)} of {len(result.rows)} points ran"
        axes.set_title(title, loc="left")
        axes.grid(alpha=0.25)
        if ran:
            _draw_points(axes, result, ran)
            figure.legend(loc="outside lower center", ncols=2, frameon=False)
        _label(axes, axes.xaxis, result.x, ran)
        _label(axes, axes.yaxis, result.y, ran)
        file = io.BytesIO()
        figure.savefig(file, format=kind, metadata=_UNDATED[kind])
    return file.getvalue()


def _draw_points(axes: Axes, result: SweepResult, ran: list[Row]) -> None:
    """A line follows one axis of the grid, and there is one for each setting of the others."""

    def places(rows: list[Row]) -> tuple[list[float], list[float]]:
        return [row[result.x.column] for row in rows], [row[result.y.column] for row in rows]

    varied = [name for name, values in result.axes.items() if len(values) > 1] or [*result.axes]
    along = result.x.column if result.x.column in varied else varied[0]
    others = [name for name in varied if name != along]
    lines: dict[str, list[Row]] = {}
    for row in ran:
        lines.setdefault(describe(row, others) or "points", []).append(row)
    if len(lines) > len(_MARKERS):
        axes.plot(*places(ran), "o", markersize=4, label="points")
        unexplained = varied
    else:
        for (label, rows), marker in zip(lines.items(), _MARKERS, strict=False):
            rows.sort(key=result.x.loss)
            # A legend leaves out labels that start with an underscore.
            axes.plot(*places(rows), marker=marker, linewidth=1, label=f" {_printable(label)}")
        unexplained = [along]

    front = result.pareto_front
    axes.plot(
        *places(front),
        "o--",
        color="black",
        drawstyle="steps-post",
        linewidth=1,
        markersize=13,
        markerfacecolor="none",
        label=" Pareto front",
    )
    names = [name for name in unexplained if name not in (result.x.column, result.y.column)]
    for row in itertools.islice(front if names else (), 0, None, len(front) // _MOST_LABELS + 1):
        place = (row[result.x.column], row[result.y.column])
        text = _printable(describe(row, names))
        axes.annotate(text, place, (9, 7), textcoords="offset points", fontsize=8)


def _label(axes: Axes, axis: Axis, objective: Objective, ran: list[Row]) -> None:
    better = "higher" if objective.maximize else "lower"
    axis.set_label_text(f"{_printable(objective.column)} ({better} is better)")
    values = [row[objective.column] for row in ran]
    if values and 0 < min(values) * _LOG_SPAN <= max(values):
        axes.set(**{"xscale" if axis is axes.xaxis else "yscale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_minor_formatter(NullFormatter())
    axis.set_major_formatter(EngFormatter(sep="") if max(values, default=0) >= 1e4 else "{x:,g}")


def _printable(text: str) -> str:
    """XML has no place for control characters."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
