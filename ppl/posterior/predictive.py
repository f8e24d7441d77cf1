"""Replicated data against the observed, and predictions for what was missing."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from ppl.errors import Span
from ppl.interpreter.values import Value
from ppl.posterior.chart import Sheet
from ppl.posterior.columns import Coded, Column, ColumnDraws
from ppl.posterior.diagnostics import Floats
from ppl.posterior.summary import QUANTILES, Summary, summarise
from ppl.posterior.tables import marginal_tables
from ppl.posterior.text import figure, label, one_line

_MOST_SHARES, _MOST_CHECKS, _MOST_PREDICTIONS = 8, 12, 40


class Observations(NamedTuple):
    """Each matrix has a row for each draw, and a column for each number that it observed."""

    observed: Floats  # NaN where it is missing. It varies if it is computed from choices.
    replicated: Floats  # A new draw from its distribution; the prediction, where it is missing.
    scores: Floats  # NaN where it is missing, or a later number of one vector.
    statements: list[Span]
    is_coded: Any  # Whether the column's numbers are places in `labels`.
    labels: list[Value]
    names: dict[int, str]  # Of the columns that are empty cells.

    @property
    def is_missing(self) -> Any:
        return np.isnan(self.observed).any(axis=0)

    @property
    def is_scored(self) -> Any:
        return ~np.isnan(self.scores).any(axis=0)


class Statistic(NamedTuple):
    """Of the observed data; its quantiles in the replicates; and the share of those above it."""

    observed: float
    low: float
    median: float
    high: float
    above: float


class Check(NamedTuple):
    """What one line observed, and its replicates. `labels` is empty unless they are codes."""

    line: int
    observed: Floats
    replicated: Floats
    labels: list[Value]

    @property
    def statistics(self) -> dict[str, Statistic]:
        both = np.stack([self.observed, self.replicated])
        if self.labels:
            common = np.argsort(-np.bincount(both[:, :100].astype(int).ravel()), kind="stable")
            codes = sorted(code for code in common[:_MOST_SHARES] if (both == code).any())
            found = {f"share of {label(self.labels[k])}": (both == k).mean(axis=2) for k in codes}
        elif both.shape[2] == 1:
            found = {"value": both[:, :, 0]}
        else:
            found = {
                "mean": both.mean(2),
                "sd": both.std(2),
                "min": both.min(2),
                "max": both.max(2),
            }
        return {name: _statistic(*pair) for name, pair in found.items()}

    @property
    def covered(self) -> float | None:
        """The share of the observations that lie within the central 90% of their replicates."""
        low, _, high = np.quantile(self.replicated - self.observed, QUANTILES, axis=0)
        return None if self.labels else float(np.mean((low <= 0) & (high >= 0)))


def _statistic(observed: Floats, replicated: Floats) -> Statistic:
    low, median, high = np.quantile(replicated, QUANTILES, method="nearest").tolist()
    above = np.mean(replicated > observed) + np.mean(replicated == observed) / 2
    return Statistic(float(observed.mean()), low, median, high, float(above))


class Predictive:
    """`kind` is `prior` or `posterior`."""

    def __init__(self, kind: str, seen: Observations) -> None:
        self.kind = kind
        lines = {span: span.line for span in set(seen.statements)}
        groups: dict[tuple[int, bool], list[int]] = defaultdict(list)
        missing: dict[str, Column] = {}
        for k, (span, is_missing) in enumerate(zip(seen.statements, seen.is_missing, strict=True)):
            if not is_missing:
                groups[lines[span], seen.is_coded[k]].append(k)
                continue
            name, drawn = seen.names.get(k), seen.replicated[:, k]
            if name is None or name in missing:
                name = f"line {lines[span]}, observation {k + 1}"
            missing[name] = Coded(drawn.astype(int), seen.labels) if seen.is_coded[k] else drawn
        self.checks = [
            Check(line, seen.observed[:, ks], seen.replicated[:, ks], seen.labels if coded else [])
            for (line, coded), ks in groups.items()
        ]
        summaries = summarise(ColumnDraws(missing, len(seen.observed), list)) if missing else {}
        self.predictions: dict[str, Summary] = {
            name: each._replace(mcse=None, ess=None) for name, each in summaries.items()
        }

    def title(self, check: Check) -> str:
        count = check.observed.shape[1]
        return (
            f"{self.kind} predictive, line {check.line}: {count:,} observation{'s' * (count > 1)}"
        )

    def sheets(self) -> list[Sheet]:
        sheets = []
        for check in self.checks[:_MOST_CHECKS]:
            rows = [
                [one_line(name), *map(figure, each[:4]), f"{each.above:.0%}"]
                for name, each in check.statistics.items()
            ]
            title = self.title(check)
            if (covered := check.covered) is not None:
                title += f", {covered:.0%} inside their 90% intervals"
            headers = ["", "observed", "replicated 5%", "50%", "95%", "above observed"]
            sheets.append(Sheet(headers, rows, title=title))
        shown = dict(list(self.predictions.items())[:_MOST_PREDICTIONS])
        title = "predictions for what is missing"
        if len(shown) < len(self.predictions):
            title += f" (the first {len(shown)}; `--format json` lists all)"
        return sheets + [sheet._replace(title=title) for sheet in marginal_tables(shown)]
