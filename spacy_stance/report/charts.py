"""Define bar and line charts of shares, with one panel per stance.

A corrected estimate is drawn in a solid style, with its confidence interval. A raw share is drawn
as a cross marker, a hatched bar or a dotted line. If any group has a corrected estimate, the groups
without one are omitted.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from spacy_stance.records import AGAINST, FAVOR, NEUTRAL
from spacy_stance.report.formatting import format_period
from spacy_stance.study.shares import CORRECTED, Share

type ShareGroup = Sequence[Share]
"""The shares of one group of rows, one per stance."""

STANCE_COLORS = {FAVOR: "#0072b2", AGAINST: "#d55e00", NEUTRAL: "#767676"}
PALETTE = ["#009e73", "#882255", "#e69f00", "#332288", "#56b4e9", "#cc79a7"]
ESTIMATE_LEGEND = "Estimate and 95% interval"
MAX_PERIOD_TICKS = 4
GRAY = "#595959"
RAW_MARKER_STYLE: dict[str, Any] = {"marker": "x", "markersize": 4.5, "markeredgewidth": 0.9}
RAW_BAR_STYLE: dict[str, Any] = {"facecolor": "white", "hatch": "////", "linewidth": 0.6}


@dataclass(frozen=True)
class Chart:
    """A chart's content, independent of its size.

    Attributes:
        title: The caption, from which the file name is derived.
        headings: Each panel's title.
        draw_panel: Draws the panel with a given index on the given axes.
        legend: The legend's handles, by label.
        tick_labels: Each bar's label. A line chart has none.
        max_label_lines: The number of lines to which a bar's label may wrap.
    """

    title: str
    headings: list[str]
    draw_panel: Callable[[Axes, int], None]
    legend: dict[str, Artist]
    tick_labels: list[str] = field(default_factory=list)
    max_label_lines: int = 2


def get_stance_color(stance: str, panel_index: int) -> str:
    """Return the color of `stance`. A custom label gets the palette color at `panel_index`."""
    return STANCE_COLORS.get(stance, PALETTE[panel_index % len(PALETTE)])


def select_comparable_groups(groups: Sequence[ShareGroup]) -> list[ShareGroup]:
    """Return the `groups` that have corrected shares, or all `groups` if there are none."""
    return [group for group in groups if group[0].method == CORRECTED] or list(groups)


def build_bar_chart(
    title: str, groups: Mapping[str, ShareGroup], max_label_lines: int = 2
) -> Chart:
    """Return a horizontal bar chart, with whiskers for the confidence intervals.

    Args:
        title: The chart's title.
        groups: Each bar's shares, by label.
        max_label_lines: The number of lines to which a label may wrap.
    """
    panels = list(zip(*groups.values(), strict=True))
    axis_limits = _compute_axis_limits(panels)

    def draw_panel(axes: Axes, panel_index: int) -> None:
        shares = panels[panel_index]
        color = get_stance_color(shares[0].stance, panel_index)
        raw, estimate, low, high = _stack_share_values(shares)
        rows = np.arange(len(shares))
        has_estimate = ~np.isnan(estimate)
        axes.barh(rows[has_estimate], estimate[has_estimate], 0.5, color=color, alpha=0.75)
        axes.barh(rows[~has_estimate], raw[~has_estimate], 0.5, edgecolor=color, **RAW_BAR_STYLE)
        axes.hlines(
            rows[has_estimate], low[has_estimate], high[has_estimate], color="black", linewidth=1.2
        )
        axes.plot(estimate[has_estimate], rows[has_estimate], "o", color="black", markersize=4)
        axes.plot(
            raw[has_estimate],
            rows[has_estimate] + 0.39,
            linestyle="",
            color=GRAY,
            **RAW_MARKER_STYLE,
        )
        bar_ends = [share.share if share.high is None else share.high for share in shares]
        for row, share, end in zip(rows.tolist(), shares, bar_ends, strict=True):
            style: dict[str, Any] = {} if has_estimate[row] else {"color": GRAY, "style": "italic"}
            decimals = 1 if axis_limits[panel_index] < 0.2 or share.share < 0.01 else 0
            text = f"{share.share:.{decimals}%}"
            axes.text(end + 0.03 * axis_limits[panel_index], row, text, va="center", **style)
        _set_percent_ticks(axes.set_xticks, axis_limits[panel_index])
        axes.set(xlim=(0, 1.2 * axis_limits[panel_index]), ylim=(len(shares) - 0.4, -0.4))
        axes.grid(axis="x")

    methods = {share.method for share in panels[0]}
    legend: dict[str, Artist] = {}
    if CORRECTED in methods:
        legend[ESTIMATE_LEGEND] = Line2D([], [], color="black", marker="o", markersize=4)
        legend["Raw model count"] = Line2D([], [], linestyle="", color=GRAY, **RAW_MARKER_STYLE)
    if methods - {CORRECTED}:
        legend["Raw model count, uncorrected"] = Patch(edgecolor=GRAY, **RAW_BAR_STYLE)
    return Chart(
        title,
        _format_headings(panels, axis_limits),
        draw_panel,
        legend,
        list(groups),
        max_label_lines,
    )


def build_line_chart(title: str, series: Mapping[str, Sequence[ShareGroup]]) -> Chart:
    """Return a time series chart, with bands for the confidence intervals.

    Args:
        title: The chart's title.
        series: Each line's shares per period, by label. The label "" selects the stance's color.
    """
    groups = select_comparable_groups([group for groups in series.values() for group in groups])
    panels = list(zip(*groups, strict=True))
    is_corrected = groups[0][0].method == CORRECTED
    axis_limits = _compute_axis_limits(panels)
    days = _get_date_numbers(panels[0])
    margin = max(np.ptp(days) / 25, 1 if np.ptp(days) else 3)
    series_colors = dict(zip(filter(None, series), PALETTE, strict=False))

    def draw_panel(axes: Axes, panel_index: int) -> None:
        for name, groups in series.items():
            shares = [group[panel_index] for group in groups]
            color = series_colors.get(name) or get_stance_color(shares[0].stance, panel_index)
            _draw_series(axes, shares, color, is_corrected, show_raw=not name)
        _set_date_ticks(axes, panels[0])
        _set_percent_ticks(axes.set_yticks, axis_limits[panel_index])
        axes.set_xlim(days.min() - margin, days.max() + margin)
        axes.set_ylim(-0.03 * axis_limits[panel_index], 1.05 * axis_limits[panel_index])
        axes.grid(axis="y")

    legend: dict[str, Artist] = {name: Patch(color=color) for name, color in series_colors.items()}
    if is_corrected:
        legend[ESTIMATE_LEGEND] = Line2D([], [], color=GRAY, marker="o")
    if not series_colors or not is_corrected:
        legend["Raw model count"] = Line2D([], [], linestyle="", color=GRAY, **RAW_MARKER_STYLE)
    return Chart(title, _format_headings(panels, axis_limits), draw_panel, legend)


def _set_date_ticks(axes: Axes, shares: Sequence[Share]) -> None:
    """Label quarters and years by name, and shorter periods by date."""
    by = shares[0].by
    if not by.endswith(("(quarter)", "(year)")):
        locator = AutoDateLocator(minticks=2, maxticks=5)
        axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
        return
    periods = [share.period for share in shares]
    frequency = "QS" if by.endswith("(quarter)") else "YS"
    all_starts = pd.date_range(min(periods), max(periods), freq=frequency)
    starts = all_starts[:: ceil(len(all_starts) / MAX_PERIOD_TICKS)].date
    names = [format_period(start.isoformat(), by).replace(" ", "\n") for start in starts]
    axes.set_xticks(date2num(starts), names)


def _draw_series(
    axes: Axes, shares: list[Share], color: str, is_corrected: bool, show_raw: bool
) -> None:
    """Draw a line with gaps at periods without an estimate. `show_raw` adds the raw shares."""
    days = _get_date_numbers(shares)
    raw, estimate, low, high = _stack_share_values(shares)
    has_estimate = ~np.isnan(estimate)
    padded = np.pad(has_estimate, 1)
    is_isolated = has_estimate & ~padded[:-2] & ~padded[2:]
    is_raw_visible = has_estimate & show_raw if is_corrected else ~has_estimate
    raw_linestyle = "" if is_corrected else ":"
    axes.plot(
        days[is_raw_visible],
        raw[is_raw_visible],
        linestyle=raw_linestyle,
        linewidth=0.8,
        color=color,
        **RAW_MARKER_STYLE,
    )
    axes.fill_between(days, low, high, color=color, alpha=0.18, linewidth=0)
    axes.vlines(
        days[is_isolated], low[is_isolated], high[is_isolated], color=color, alpha=0.25, linewidth=7
    )
    axes.plot(days, estimate, "o-", color=color, linewidth=2, markersize=4)


def _stack_share_values(shares: Sequence[Share]) -> np.ndarray:
    """Return a (4, n) array of raw shares, estimates, lower and upper bounds.

    Missing values are NaN.
    """
    rows = [
        [share.raw_share, share.share if share.method == CORRECTED else None, share.low, share.high]
        for share in shares
    ]
    return np.array(rows, dtype=float).T


def _get_date_numbers(shares: Sequence[Share]) -> np.ndarray:
    return date2num([date.fromisoformat(share.period) for share in shares])


def _compute_axis_limits(panels: list[tuple[Share, ...]]) -> list[float]:
    """Return each panel's upper limit.

    All panels use the same limit, unless another stance's maximum is at least 1.5 times the maximum
    of `FAVOR` and `AGAINST`.
    """
    max_values = {
        shares[0].stance: max(np.nanmax(_stack_share_values(shares)), 0.01) for shares in panels
    }
    shared_limit = max(max_values.get(FAVOR, 0), max_values.get(AGAINST, 0)) or min(
        max_values.values()
    )
    if max(max_values.values()) < 1.5 * shared_limit:
        shared_limit = max(max_values.values())
    return [max(limit, shared_limit) for limit in max_values.values()]


def _format_headings(panels: list[tuple[Share, ...]], axis_limits: list[float]) -> list[str]:
    return [
        shares[0].stance + (" (longer scale)" if limit > min(axis_limits) else "")
        for shares, limit in zip(panels, axis_limits, strict=True)
    ]


def _set_percent_ticks(set_ticks: Callable[[list[float], list[str]], object], limit: float) -> None:
    candidates = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, limit)
    ticks = [tick for tick in candidates if tick <= min(1.05 * limit, 1)]
    set_ticks(ticks, [f"{100 * tick:g}%" for tick in ticks])
