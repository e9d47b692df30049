"""A plot of each group's mean curve, with its interval as a band and its edits as ticks."""

import io
import textwrap
from collections.abc import Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from utils.errors import InputError
from utils.log import printable
from utils.results.comparison import Group

MARK = "iota_compare"
"""In each plot's metadata, so that a later one may replace it."""

_STYLE = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
_LINE_STYLES = ("-", "--", "-.", ":")
_COLOURS = 10
_WIDTH_INCHES = 7.0
_PANEL_INCHES = 3.8
_LEGEND_LINE_INCHES = 0.2
_LEGEND_CHARACTERS = 95


def plot_of(groups: Sequence[Group], metric: str | None, kind: str) -> bytes:
    """Return a `png`, `svg` or `pdf` file. Without a `metric`, each score has a panel."""
    drawn = [group for group in groups if group.curve(group.score_name(metric))]
    if not drawn:
        raise InputError(f"no run has a curve of {metric or 'a validation score'} to plot")
    metrics = list(dict.fromkeys(group.score_name(metric) for group in drawn))
    labels = [textwrap.fill(printable(group.name), _LEGEND_CHARACTERS) for group in drawn]
    legend_lines = sum(label.count("\n") + 1 for label in labels)
    height = _PANEL_INCHES * len(metrics) + _LEGEND_LINE_INCHES * legend_lines
    by_env_steps = all(run.results.env_steps for group in drawn for run in group.counted)
    content = io.BytesIO()
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
        panels = dict(zip(metrics, figure.subplots(len(metrics), squeeze=False)[:, 0], strict=True))
        lines = []
        for number, group in enumerate(drawn):
            name = group.score_name(metric)
            lines.append(_draw(panels[name], group, name, number, by_env_steps))
        legend = figure.legend(lines, ["name"] * len(lines), loc="outside lower left", fontsize=8)
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)  # Given at once, one that starts with `_` would be left out.
        figure.savefig(content, format=kind, dpi=150, metadata={"Creator": MARK})
    return content.getvalue()


def _draw(panel: Axes, group: Group, metric: str, number: int, by_env_steps: bool) -> Line2D:
    curve = group.curve(metric, by_env_steps)
    colour = f"C{number % _COLOURS}"
    (line,) = panel.plot(
        list(curve),
        [point.mean for point in curve.values()],
        color=colour,
        linestyle=_LINE_STYLES[number // _COLOURS % len(_LINE_STYLES)],
        marker="o" if len(curve) == 1 else None,
    )
    if intervals := [point.interval for point in curve.values() if point.interval]:
        lows, highs = zip(*intervals, strict=True)
        panel.fill_between(list(curve), lows, highs, color=colour, alpha=0.15, linewidth=0)
    for step in group.edit_steps(by_env_steps):
        panel.axvline(step, ymax=0.06, color=colour)
    panel.set_xlabel("environment steps" if by_env_steps else "step")
    panel.set_ylabel(printable(metric))
    panel.grid(visible=True, alpha=0.3)
    return line
