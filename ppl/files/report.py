"""A run as HTML: its tables for a notebook, or the whole of it as one self-contained page."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from functools import partial
from html import escape
from itertools import groupby
from math import isfinite
from typing import TYPE_CHECKING

from ppl.errors import Source
from ppl.posterior.chart import Chart, Sheet
from ppl.posterior.posterior import Posterior
from ppl.posterior.tables import caption, tables

if TYPE_CHECKING:
    from ppl.files.figures import Panel
    from ppl.posterior.predictive import Predictive

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 1rem }}
table {{ border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }}
caption {{ text-align: left; font-weight: bold }}
th {{ border-bottom: 1px solid #999 }}
th, td {{ padding: .1rem .6rem }}
pre {{ background: #f5f5f5; padding: .8rem; overflow: auto; max-height: 40rem }}
img {{ max-width: 100% }}
</style>
<h1>{title}</h1>
{body}
</html>
"""


def page(
    source: Source,
    posterior: Posterior | None,
    predictive: Predictive | None,
    shown: Sequence[str | Chart],
    seed: int,
    warnings: Sequence[str],
) -> str:
    from ppl.files.figures import posterior_panels, predictive_panels

    if posterior is None:
        parts = [f"<p>seed {seed}</p>", _warnings(warnings)]
    else:
        parts = [summary(posterior, seed, warnings), _picture(posterior_panels(posterior))]
    if predictive:
        sheets, panels = predictive.sheets(), predictive_panels(predictive)
        parts += ["<h2>Predictive checks</h2>", *map(table, sheets), _picture(panels)]
    if shown:
        parts += ["<h2>Output</h2>", *_output(shown)]
    parts += ["<h2>Program</h2>", f"<pre>{escape(source.text)}</pre>"]
    return _PAGE.format(title=escape(source.name), body="\n".join(parts))


def summary(posterior: Posterior, seed: int, warnings: Sequence[str]) -> str:
    verdict = ["Unreliable: the diagnostics failed."] if posterior.problems else []
    lines = "<br>".join(map(escape, caption(posterior, seed)))
    sheets = "".join(map(table, tables(posterior)))
    return f"{_warnings([*verdict, *warnings])}{sheets}<p>{lines}</p>"


def _warnings(warnings: Sequence[str]) -> str:
    return "".join(f'<p style="color:#c62828">{escape(warning)}</p>' for warning in warnings)


def _output(shown: Sequence[str | Chart]) -> list[str]:
    from ppl.files.figures import draw

    parts = []
    for is_text, items in groupby(shown, lambda item: isinstance(item, str)):
        if is_text:
            parts.append("<pre>{}</pre>".format(escape("\n".join(map(str, items)))))
            continue
        for item in items:
            if isinstance(item, Sheet) and min(item.bars, default=0) >= 0:
                parts.append(table(item))
            elif not isinstance(item, str):
                parts.append(_picture([partial(draw, item)]))
    return parts


def _picture(panels: Sequence[Panel]) -> str:
    from ppl.files.figures import encoded, figure_of

    if not panels:
        return ""
    picture = b64encode(encoded(figure_of(panels, widest=2), "png")).decode()
    return f'<img alt="chart" src="data:image/png;base64,{picture}">'


def table(sheet: Sheet) -> str:
    def row(tag: str, cells: Sequence[str], bar: str = "") -> str:
        sides = ["left"] * sheet.labels + ["right"] * len(cells)
        inside = "".join(
            f'<{tag} style="text-align:{side};white-space:pre">{escape(cell)}</{tag}>'
            for side, cell in zip(sides, cells, strict=False)
        )
        return f"<tr>{inside}{bar}</tr>\n"

    top = max(filter(isfinite, sheet.bars), default=0) or 1
    widths = [14 * length / top if isfinite(length) else 0 for length in sheet.bars]
    bars = [
        f'<td><div style="background:#1f77b4;height:.8em;width:{width:.2f}em"></div></td>'
        for width in widths
    ] or [""] * len(sheet.rows)
    title = f"<caption>{escape(sheet.title)}</caption>" if sheet.title else ""
    body = "".join(row("td", cells, bar) for cells, bar in zip(sheet.rows, bars, strict=True))
    return f"<table>{title}{row('th', sheet.headers)}{body}</table>\n"
