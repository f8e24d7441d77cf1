"""Tables and charts, drawn in characters. The user's text only ever enters rich as `Text`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import cycle, pairwise
from math import ceil, isfinite
from typing import TextIO

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from ppl.posterior.chart import Chart, HeatMap, Histogram, Plot, Sheet
from ppl.posterior.posterior import Posterior
from ppl.posterior.tables import caption, tables
from ppl.posterior.text import BLOCKS, figure, inert

_COLOURS = ("cyan", "yellow", "magenta", "green", "red", "blue")
_MARKS = "•×+o*#"  # Series differ in shape too, for output without colour.
_EIGHTHS = " ▏▎▍▌▋▊▉"
_SHADES = " ·░▒▓█"
_BRAILLE_DOTS = ((0x40, 0x04, 0x02, 0x01), (0x80, 0x20, 0x10, 0x08))  # By x, then y upwards.
_BAR_WIDTH, _WIDTH, _HEIGHT = 30, 60, 12
_ASCII: dict[int, int | str] = {
    **dict.fromkeys(range(0x2801, 0x2900), "*"),
    **str.maketrans("▁▂▃▄▅▆▇█▏▎▍▌▋▊▉·░▒▓•×…─│┤└", "._-=+*##...||||.:+*ox~-||+"),
}


def draw_posterior(posterior: Posterior, seed: int, stream: TextIO) -> str:
    closing = [Text(inert(line), "dim") for line in caption(posterior, seed)]
    if posterior.problems:
        closing.append(Text("UNRELIABLE: the diagnostics failed; see the warnings", "bold red"))
    return draw(tables(posterior), stream, closing)


def draw(charts: Iterable[Chart], stream: TextIO, closing: Sequence[Text] = ()) -> str:
    """The charts as they should be written to the stream, each followed by an empty line."""
    console = Console(file=stream, width=None if stream.isatty() else 80, highlight=False)
    with console.capture() as capture:
        for chart in charts:
            if chart.title:
                console.print(Text(chart.title, "bold"))
            for part in _parts(chart, console.width):
                console.print(part)
            console.line()
        for line in closing:
            console.print(line)
    text = "".join(line.rstrip(" ") + "\n" for line in capture.get().split("\n")[:-1])
    return text.translate(_ASCII) if console.options.ascii_only else text


def _parts(chart: Chart, width: int) -> Sequence[RenderableType]:
    if isinstance(chart, Sheet):
        return [_table(chart, width)]
    width = max(10, min(_WIDTH, width - 14))
    if isinstance(chart, Histogram):
        return _histogram(chart, width)
    return _plot(chart, width) if isinstance(chart, Plot) else _heat_map(chart, width)


def _table(sheet: Sheet, width: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, (header, *cells) in enumerate(zip(sheet.headers, *sheet.rows, strict=True)):
        is_label = index < sheet.labels
        table.add_column(
            Text(header),
            justify="left" if is_label else "right",
            style="cyan" if header == "histogram" and not is_label else "",
            no_wrap=not is_label,  # So that a label gives way, and a number is never cut.
            overflow="fold",
        )
        width -= max(map(cell_len, [header, *cells])) + 2
    bars = _bars(sheet.bars, max(8, min(_BAR_WIDTH, width - 1)))
    if bars:
        table.add_column(no_wrap=True, style="cyan")
    for index, row in enumerate(sheet.rows):
        table.add_row(*map(Text, [*row, *bars[index : index + 1]]))
    return table


def _bars(lengths: Sequence[float], width: int) -> list[str]:
    """Bars from a common zero, leftwards for what is negative."""
    lengths = [length if isfinite(length) else 0.0 for length in lengths]
    low, high = min([0.0, *lengths]), max([0.0, *lengths])
    scale = width / (high - low or 1)
    zero = round(-low * scale)
    bars = []
    for length in lengths:
        cells, eighths = divmod(round(abs(length) * scale * 8), 8)
        if length < 0:
            bars.append(("█" * min(zero, cells + (eighths > 3))).rjust(zero))
        else:
            bars.append((" " * zero + "█" * cells + _EIGHTHS[eighths]).rstrip())
    return bars


def _histogram(chart: Histogram, width: int) -> list[Text]:
    height, each = 8, max(1, width // len(chart.probs))
    top = max(chart.probs) or 1
    eighths = [ceil(prob / top * 8 * height) for prob in chart.probs]
    rows = [
        Text("".join(BLOCKS[min(8, max(0, n - 8 * level))] * each for n in eighths), "cyan")
        for level in range(height)
    ]
    return _framed(rows, _ticks(chart.edges[0], chart.edges[-1]), ("", ""), chart.x_label, "")


def _heat_map(chart: HeatMap, width: int) -> list[Text]:
    top = max(map(max, chart.probs)) or 1
    each = max(1, width // len(chart.probs[0]))
    rows = [
        Text("".join(_SHADES[ceil(prob / top * 5)] * each for prob in row), "cyan")
        for row in chart.probs
    ]
    y_ticks = _ticks(*chart.y_range)
    return _framed(rows, _ticks(*chart.x_range), y_ticks, chart.x_label, chart.y_label)


def _plot(chart: Plot, width: int) -> list[Text]:
    """One series is drawn in Braille dots, eight to a character; several, in their own marks."""
    xs = [x for series in chart.series for x in series.xs]
    ys = [y for series in chart.series for y in series.ys]
    x_range, y_range = (min(xs), max(xs)), (min(ys), max(ys))
    cells = [[(" ", "")] * width for _ in range(_HEIGHT)]
    legend = Text()
    for series, mark, colour in zip(chart.series, cycle(_MARKS), cycle(_COLOURS)):
        across, up = (
            _scaled(series.xs, x_range, 2 * width),
            _scaled(series.ys, y_range, 4 * _HEIGHT),
        )
        dots = list(zip(across, up, strict=True))
        for x, y in set(_joined(dots) if chart.joined else dots):
            old = cells[y // 4][x // 2][0]
            braille = chr(max(ord(old), 0x2800) | _BRAILLE_DOTS[x % 2][y % 4])
            cells[y // 4][x // 2] = (braille if len(chart.series) == 1 else mark), colour
        legend.append(f"{mark} {series.name}  ", colour)
    x_ticks = [chart.x_names[0], chart.x_names[-1]] if chart.x_names else _ticks(*x_range)
    rows = [Text.assemble(*row) for row in cells]
    lines = _framed(rows, x_ticks, _ticks(*y_range), chart.x_label, chart.y_label)
    return lines if len(chart.series) == 1 else [*lines, legend]


def _scaled(numbers: Sequence[float], bounds: tuple[float, float], steps: int) -> list[int]:
    low, high = bounds[0] / 2, bounds[1] / 2  # Halved, their difference cannot overflow.
    if low == high:
        return [steps // 2] * len(numbers)
    return [round((number / 2 - low) / (high - low) * (steps - 1)) for number in numbers]


def _joined(dots: list[tuple[int, int]]) -> Iterable[tuple[int, int]]:
    yield from dots[-1:]
    for (x, y), (next_x, next_y) in set(pairwise(dots)):
        steps = max(abs(next_x - x), abs(next_y - y))
        for step in range(steps):
            yield x + round((next_x - x) * step / steps), y + round((next_y - y) * step / steps)


def _ticks(low: float, high: float) -> list[str]:
    return [f"{float(figure(number)):g}" for number in (low, low / 2 + high / 2, high)]


def _framed(
    rows: list[Text], x_ticks: Sequence[str], y_ticks: Sequence[str], x_label: str, y_label: str
) -> list[Text]:
    """The rows, which run from the bottom up, with axes around them."""
    width = rows[0].cell_len
    names = {0: y_ticks[0], len(rows) - 1: y_ticks[-1]}
    margin = max(map(len, names.values())) + 1
    lines = [Text(y_label, "dim")] if y_label else []
    for level in reversed(range(len(rows))):
        axis = names.get(level, "").rjust(margin - 1) + (" ┤" if names.get(level) else " │")
        lines.append(Text.assemble((axis, "dim"), rows[level]))
    left, *middle, right = x_ticks
    between = "".join(middle).center(width - cell_len(left + right))
    below = ["└" + "─" * width, f" {left}{between}{right}", " " + x_label.center(width)]
    return lines + [Text(" " * margin + line, "dim") for line in below]
