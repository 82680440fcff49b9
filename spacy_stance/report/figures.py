"""Lay out and render a chart for a wide screen, a narrow screen or an image file."""

import re
import textwrap
import warnings
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from io import BytesIO
from math import ceil
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from spacy_stance.report.charts import Chart
from spacy_stance.tables.cells import to_printable

FIGURE_FORMATS: dict[str, dict[str, None]] = {
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
    "png": {},
}
"""Each format's metadata overrides. Omitting the date makes the files reproducible."""
PNG_DPI = 200
RC_PARAMS: dict[Any, Any] = {
    "svg.fonttype": "none",  # The browser draws the text, so every script has its glyphs.
    "svg.hashsalt": "spacy-stance",
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#999999",
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "ytick.major.size": 0,
}
MISSING_GLYPH = "Glyph .* missing"

# Lengths in inches. Automatic layout would render each figure twice, to measure it.
CHAR_WIDTH = 0.078
BAR_HEIGHT = 0.34
TIME_PANEL_HEIGHT = 2.0
HEADING_HEIGHT = 0.32
AXIS_HEIGHT = 0.42
LEGEND_LINE_HEIGHT = 0.21


class FigureLayout(NamedTuple):
    """A figure's width in inches, and the layout limits for that width."""

    width: float
    panel_columns: int
    label_chars: int
    legend_columns: int


WIDE = FigureLayout(10.5, 4, 34, 4)
NARROW = FigureLayout(3.7, 1, 17, 1)
JOURNAL = FigureLayout(7.0, 3, 26, 3)
"""The layout for the text width of a two-column journal page. The title is in the caption."""


def render_data_url(chart: Chart, layout: FigureLayout) -> str:
    """Render `chart` in `layout` as an SVG image, and return it as a base64 data URL."""
    svg, _ = _render_figure(chart, layout, "svg")
    return "data:image/svg+xml;base64," + b64encode(svg).decode()


def render_figure_files(
    charts: Sequence[Chart], formats: Sequence[str], warning_messages: list[str]
) -> Iterator[tuple[str, bytes]]:
    """Yield a file name and its content for each chart in each format.

    Args:
        charts: The charts to render.
        formats: Keys of `FIGURE_FORMATS`.
        warning_messages: A list to which a warning is appended if the font lacks a glyph.
    """
    stem_counts = Counter[str]()
    incomplete_files = []
    for chart in charts:
        stem = "-".join(re.findall(r"\w+", chart.title.lower()))[:60]
        stem_counts[stem] += 1
        stem += f".{stem_counts[stem]}" if stem_counts[stem] > 1 else ""
        for file_format in formats:
            content, has_missing_glyphs = _render_figure(chart, JOURNAL, file_format)
            if has_missing_glyphs and file_format != "svg":
                incomplete_files.append(f"{stem}.{file_format}")
            yield f"{stem}.{file_format}", content
    if incomplete_files:
        warning_messages.append(
            f"The font lacks glyphs for {len(incomplete_files):,} figure(s), "
            f"such as {incomplete_files[0]}. "
            "Save them as SVG, or set font.family in a matplotlibrc file."
        )


def _render_figure(chart: Chart, layout: FigureLayout, file_format: str) -> tuple[bytes, bool]:
    """Return the encoded image, and whether the font lacked a glyph."""
    buffer = BytesIO()
    with matplotlib.rc_context(RC_PARAMS), warnings.catch_warnings(record=True) as caught_warnings:
        warnings.filterwarnings("always", MISSING_GLYPH)
        figure = _build_figure(chart, layout)
        figure.savefig(
            buffer, format=file_format, dpi=PNG_DPI, metadata=FIGURE_FORMATS[file_format]
        )
    return buffer.getvalue(), any(
        re.match(MISSING_GLYPH, str(warning.message)) for warning in caught_warnings
    )


def _build_figure(chart: Chart, layout: FigureLayout) -> Figure:
    column_count = min(len(chart.headings), layout.panel_columns)
    row_count = ceil(len(chart.headings) / column_count)
    labels = [
        _wrap_label(label, layout.label_chars, chart.max_label_lines) for label in chart.tick_labels
    ]
    max_chars = max((len(line) for label in labels for line in label.splitlines()), default=4)
    left_margin = 0.2 + CHAR_WIDTH * max_chars
    gap = 0.25 if labels else 0.6
    legend_height = LEGEND_LINE_HEIGHT * ceil(len(chart.legend) / layout.legend_columns) + 0.1
    panel_width = (layout.width - left_margin - 0.15 - gap * (column_count - 1)) / column_count
    panel_height = BAR_HEIGHT * chart.max_label_lines / 2 * len(labels) or TIME_PANEL_HEIGHT
    row_height = HEADING_HEIGHT + panel_height + AXIS_HEIGHT
    height = legend_height + row_count * row_height

    figure = Figure((layout.width, height))
    figure.legend(
        list(chart.legend.values()),
        [to_printable(label, 30) for label in chart.legend],
        loc="upper left",
        bbox_to_anchor=(0, 1),
        ncols=layout.legend_columns,
        frameon=False,
    )
    for panel_index, heading in enumerate(chart.headings):
        row, column = divmod(panel_index, column_count)
        x = left_margin + column * (panel_width + gap)
        y = (row_count - 1 - row) * row_height + AXIS_HEIGHT
        box = x / layout.width, y / height, panel_width / layout.width, panel_height / height
        axes = figure.add_axes(box)
        font_size = 10 if panel_width > 2 else 9
        axes.set_title(to_printable(heading, 40), loc="left", size=font_size, weight="bold", y=1)
        if labels:
            visible_labels = [] if column else labels
            axes.set_yticks(range(len(visible_labels)), visible_labels, linespacing=1)
        chart.draw_panel(axes, panel_index)
    return figure


def _wrap_label(label: str, max_chars: int, max_lines: int) -> str:
    return (
        textwrap.fill(to_printable(label, 200), max_chars, max_lines=max_lines, placeholder="…")
        or "(empty)"
    )
