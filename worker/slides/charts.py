"""Charts that stay editable in PowerPoint."""

from typing import Any

from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE, XL_LABEL_POSITION, XL_LEGEND_POSITION, XL_TICK_LABEL_POSITION, XL_TICK_MARK
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.util import Pt

from worker.slides.outline import Chart
from worker.slides.theme import Box

_TYPES = {
    "bar": XL_CHART_TYPE.BAR_CLUSTERED,
    "column": XL_CHART_TYPE.COLUMN_CLUSTERED,
    "line": XL_CHART_TYPE.LINE,
    "pie": XL_CHART_TYPE.PIE,
}
_MAX_LABELLED_POINTS = 16


def draw(shapes: Any, source: Chart, box: Box) -> None:
    data = CategoryChartData()  # type: ignore[no-untyped-call]
    data.categories = [_as_text(label) for label in source.labels]
    for name, values in source.series:
        data.add_series(_as_text(name), values)  # type: ignore[no-untyped-call]
    chart = shapes.add_chart(_TYPES[source.kind], *box.lengths, data).chart
    chart.font.size, chart.font.color.theme_color = Pt(15), MSO_THEME_COLOR.TEXT_2
    chart.has_title = len(source.series) == 1
    if chart.has_title:
        run = chart.chart_title.text_frame.paragraphs[0].add_run()
        run.text, run.font.size, run.font.bold = source.series[0][0], Pt(16), False
    chart.has_legend = source.kind == "pie" or len(source.series) > 1
    if chart.has_legend:
        chart.legend.position, chart.legend.include_in_layout = XL_LEGEND_POSITION.BOTTOM, False
    is_labelled = source.kind != "line" and len(source.labels) * len(source.series) <= _MAX_LABELLED_POINTS
    for at, series in enumerate(chart.plots[0].series):
        if is_labelled:
            series.data_labels.show_value = True
        if source.kind != "pie":
            _colour(series, source.kind, getattr(MSO_THEME_COLOR, f"ACCENT_{at + 1}"))
        elif is_labelled:
            series.data_labels.position = XL_LABEL_POSITION.OUTSIDE_END
    chart.plots[0].vary_by_categories = source.kind == "pie"
    if source.kind != "pie":
        _axes(chart, source, is_labelled)


def _colour(series: Any, kind: str, colour: MSO_THEME_COLOR) -> None:
    if kind == "line":
        series.format.line.width, series.format.line.color.theme_color = Pt(3), colour
    else:
        series.invert_if_negative = False
        series.format.fill.solid()
        series.format.fill.fore_color.theme_color = colour


def _axes(chart: Any, source: Chart, is_labelled: bool) -> None:
    across, up = chart.category_axis, chart.value_axis
    across.major_tick_mark = up.major_tick_mark = XL_TICK_MARK.NONE
    across.tick_label_position = XL_TICK_LABEL_POSITION.LOW
    across.reverse_order = source.kind == "bar"  # so that it reads from the top
    up.visible = up.has_major_gridlines = not is_labelled
    if not is_labelled:
        up.format.line.fill.background()
        up.major_gridlines.format.line.color.theme_color = MSO_THEME_COLOR.BACKGROUND_2
    if source.kind != "line":
        chart.plots[0].gap_width = 60
        if all(value is None or value >= 0 for _, values in source.series for value in values):
            up.minimum_scale = 0  # a bar's length must be its value


def _as_text(label: str) -> str:
    """The chart's own workbook would take it for a formula."""
    return f" {label}" if label.startswith(("=", "{=")) else label
