"""Tables and charts, drawn in characters. Loading rich would take longer than most runs do."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, cycle, pairwise, repeat, zip_longest
from math import ceil, isfinite
from typing import TextIO

from ppl.posterior.chart import Chart, HeatMap, Histogram, Plot, Sheet
from ppl.posterior.posterior import Posterior
from ppl.posterior.tables import caption, tables
from ppl.posterior.text import BLOCKS, figure, inert
from ppl.terminal.colour import Style, paint

_COLOURS: Sequence[Style] = ("cyan", "yellow", "magenta", "green", "red", "blue")
_MARKS = "•×+o*#"  # Series differ in shape too, for output without colour.
_EIGHTHS = " ▏▎▍▌▋▊▉"
_SHADES = " ·░▒▓█"
_BRAILLE_DOTS = ((0x40, 0x04, 0x02, 0x01), (0x80, 0x20, 0x10, 0x08))  # By x, then y upwards.
_BAR_WIDTH, _WIDTH, _HEIGHT = 30, 60, 12
_LEAST_LABEL = 6
_ASCII: dict[int, int | str] = {
    **dict.fromkeys(range(0x2801, 0x2900), "*"),
    **str.maketrans("▁▂▃▄▅▆▇█▏▎▍▌▋▊▉·░▒▓•×…─│┤└", "._-=+*##...||||.:+*ox~-||+"),
}

Span = tuple[str, Style | None]
Line = list[Span]


def draw_posterior(posterior: Posterior, seed: int, stream: TextIO) -> str:
    closing: list[Span] = [(inert(line), "quiet") for line in caption(posterior, seed)]
    if posterior.problems:
        closing.append(("UNRELIABLE: the diagnostics failed; see the warnings", "error"))
    return draw(tables(posterior), stream, closing)


def draw(charts: Iterable[Chart], stream: TextIO, closing: Sequence[Span] = ()) -> str:
    """The charts as they should be written to the stream, each followed by an empty line."""
    width = 80
    if stream.isatty():
        from shutil import get_terminal_size

        width = get_terminal_size().columns
    lines: list[Line] = []
    for chart in charts:
        if chart.title:
            lines.append([(chart.title, "strong")])
        lines += [*_lines(chart, width), []]
    lines += [[(part, style)] for line, style in closing for part in _wrapped(line, width)]
    text = "".join(
        "".join(paint(*span, stream) for span in line).rstrip(" ") + "\n" for line in lines
    )
    is_unicode = (stream.encoding or "utf-8").lower().startswith("utf")
    return text if is_unicode else text.translate(_ASCII)


def _lines(chart: Chart, width: int) -> list[Line]:
    if isinstance(chart, Sheet):
        return _table(chart, width)
    width = max(10, min(_WIDTH, width - 14))
    if isinstance(chart, Histogram):
        return _histogram(chart, width)
    return _plot(chart, width) if isinstance(chart, Plot) else _heat_map(chart, width)


def _width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _wrapped(text: str, width: int) -> list[str]:
    if len(text) <= width:
        return [text]
    from textwrap import wrap

    return wrap(text, width, break_on_hyphens=False)


def _table(sheet: Sheet, width: int) -> list[Line]:
    """Where room is short, labels are folded; a number is never cut."""
    sizes = [max(map(_width_of, cells)) for cells in zip(sheet.headers, *sheet.rows, strict=True)]
    bars = _bars(sheet.bars, max(8, min(_BAR_WIDTH, width - sum(sizes) - 2 * len(sizes) - 1)))
    beside = max(map(len, bars)) + 2 if bars else 0
    while (total := sum(sizes) + 2 * (len(sizes) - 1) + beside) > width:
        widest = max(sizes[: sheet.labels], default=0)
        if widest <= _LEAST_LABEL:
            break
        sizes[sizes.index(widest)] -= 1

    def lay_out(row: Sequence[str], bar: str, style: Style | None) -> Iterator[Line]:
        for cells in zip_longest(*map(_wrapped, row, sizes), [bar], fillvalue=""):
            line: Line = []
            for index, (cell, size) in enumerate(zip(cells, sizes, strict=False)):
                gap = " " * (size - _width_of(cell))
                if index < sheet.labels:
                    line += [(cell, style), (f"{gap}  ", None)]
                else:
                    is_picture = sheet.headers[index] == "histogram"
                    line += [(gap + cell, style or ("cyan" if is_picture else None)), ("  ", None)]
            yield [*line, (cells[-1], "cyan")]

    lines: list[Line] = [*lay_out(sheet.headers, "", "strong"), [("─" * total, None)]]
    for row, bar in zip(sheet.rows, chain(bars, repeat("")), strict=False):
        lines += lay_out(row, bar, None)
    return lines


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


def _histogram(chart: Histogram, width: int) -> list[Line]:
    height, each = 8, max(1, width // len(chart.probs))
    top = max(chart.probs) or 1
    eighths = [ceil(prob / top * 8 * height) for prob in chart.probs]
    rows: list[Line] = [
        [("".join(BLOCKS[min(8, max(0, n - 8 * level))] * each for n in eighths), "cyan")]
        for level in range(height)
    ]
    return _framed(rows, _ticks(chart.edges[0], chart.edges[-1]), ("", ""), chart.x_label, "")


def _heat_map(chart: HeatMap, width: int) -> list[Line]:
    top = max(map(max, chart.probs)) or 1
    each = max(1, width // len(chart.probs[0]))
    rows: list[Line] = [
        [("".join(_SHADES[ceil(prob / top * 5)] * each for prob in row), "cyan")]
        for row in chart.probs
    ]
    y_ticks = _ticks(*chart.y_range)
    return _framed(rows, _ticks(*chart.x_range), y_ticks, chart.x_label, chart.y_label)


def _plot(chart: Plot, width: int) -> list[Line]:
    """One series is drawn in Braille dots, eight to a character; several, in their own marks."""
    xs = [x for series in chart.series for x in series.xs]
    ys = [y for series in chart.series for y in series.ys]
    x_range, y_range = (min(xs), max(xs)), (min(ys), max(ys))
    cells: list[Line] = [[(" ", None)] * width for _ in range(_HEIGHT)]
    legend: Line = []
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
        legend.append((f"{mark} {series.name}  ", colour))
    x_ticks = [chart.x_names[0], chart.x_names[-1]] if chart.x_names else _ticks(*x_range)
    lines = _framed(cells, x_ticks, _ticks(*y_range), chart.x_label, chart.y_label)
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
    rows: list[Line], x_ticks: Sequence[str], y_ticks: Sequence[str], x_label: str, y_label: str
) -> list[Line]:
    """The rows, which run from the bottom up, with axes around them."""
    width = sum(len(text) for text, _ in rows[0])
    names = {0: y_ticks[0], len(rows) - 1: y_ticks[-1]}
    margin = max(map(len, names.values())) + 1
    lines: list[Line] = [[(y_label, "quiet")]] if y_label else []
    for level in reversed(range(len(rows))):
        axis = names.get(level, "").rjust(margin - 1) + (" ┤" if names.get(level) else " │")
        lines.append([(axis, "quiet"), *rows[level]])
    left, *middle, right = x_ticks
    between = "".join(middle).center(width - _width_of(left + right))
    below = ["└" + "─" * width, f" {left}{between}{right}", " " + x_label.center(width)]
    return lines + [[(" " * margin + line, "quiet")] for line in below]
