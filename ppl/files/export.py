"""Results as JSON and CSV."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from math import isfinite
from typing import TYPE_CHECKING, Any

from ppl.errors import Error
from ppl.interpreter.convert import number_text, show, to_string
from ppl.interpreter.values import NULL, Foreign, Missing, Value, entries, is_array, is_function
from ppl.posterior.leaves import leaves, nested
from ppl.posterior.posterior import Posterior
from ppl.posterior.summary import QUANTILES, Summary, Support, joint_of
from ppl.posterior.text import inert

if TYPE_CHECKING:
    from ppl.posterior.predictive import Predictive


def plain(value: Value, number: Callable[[float], Any] = float) -> Any:
    """The value as Python's own numbers, strings, lists and dicts."""
    if isinstance(value, float):
        return number(value)
    if is_array(value):
        return [plain(item, number) for item in value]
    if isinstance(value, dict):
        return {key: plain(item, number) for key, item in entries(value) if item is not None}
    if isinstance(value, Foreign):
        with suppress(Error):  # A distribution that is not finite has no JSON.
            return plain(nested(value) if value.kind == "tensor" else value.to_json(), number)
        return value.to_text()
    if is_function(value):
        return to_string(value)
    return None if value is NULL else value


def json_text(document: dict[str, Value]) -> str:
    """Strict JSON, in which a number that is not finite is a string."""
    import json

    def strict(number: float) -> Any:
        if not isfinite(number):
            return number_text(float(number))
        return int(number) if number.is_integer() and abs(number) < 1e15 else number

    return json.dumps(plain(document, strict)) + "\n"


def document(posterior: Posterior, seed: int, warnings: Sequence[str]) -> dict[str, Value]:
    """What `--format json` writes. A null field is NULL, since an undefined one is left out."""
    fields = {
        "method": posterior.method,
        "exact": posterior.exact,
        "seed": seed,
        "log_evidence": _or_null(posterior.log_evidence),
        "reliable": not posterior.problems,
        "acceptance_rate": posterior.acceptance_rate,
        "warnings": list(warnings),
        "notes": list(posterior.notes) or None,
        "joint": _support(joint_of(posterior)),
    }
    return fields | {"marginals": {n: _marginal(m) for n, m in posterior.marginals.items()}}


def predictive_document(predictive: Predictive) -> dict[str, Value]:
    checks = [
        {
            "line": check.line,
            "observations": check.observed.shape[1],
            "covered": _or_null(check.covered),
            "statistics": {name: each._asdict() for name, each in check.statistics.items()},
        }
        for check in predictive.checks
    ]
    predictions = {name: _marginal(each) for name, each in predictive.predictions.items()}
    return {"kind": predictive.kind, "checks": checks, "predictions": predictions}


def _or_null(value: Value) -> Value:
    return NULL if value is None else value


def _support(support: Support | None) -> Value:
    if support is None:
        return NULL
    return [{"value": _or_null(value), "prob": min(prob, 1.0)} for value, prob in support]


def _marginal(summary: Summary) -> dict[str, Value]:
    quantiles = summary.quantiles
    return {
        **{key: _or_null(getattr(summary, key)) for key in ("mean", "sd", "mcse", "ess", "rhat")},
        "quantiles": {str(p): value for p, value in quantiles.items()} if quantiles else NULL,
        "support": _support(summary.support),
        "present": summary.present if summary.present < 1 else None,
    }


def marginals_csv(marginals: dict[str, Summary]) -> str:
    """A row for each continuous marginal, and for each value of a discrete one."""
    quantiles = [f"q{100 * p:02.0f}" for p in QUANTILES]
    rows: list[Sequence[Value]] = [
        ["name", "value", "prob", "mean", "sd", *quantiles, "mcse", "ess", "rhat"]
    ]
    for name, each in marginals.items():
        points = (each.quantiles or dict.fromkeys(QUANTILES)).values()
        numbers = [each.mean, each.sd, *points, each.mcse, each.ess, each.rhat]
        listed: Sequence[Sequence[Value]] = each.support or [(None, None)]
        rows += [[name, *row, *numbers] for row in listed]
    return csv_text(rows)


def value_csv(value: Value) -> str:
    return csv_text([("name", "value"), *leaves(value)])


def csv_text(rows: Iterable[Iterable[Value]]) -> str:
    import csv
    from io import StringIO

    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(csv_cell, row) for row in rows)
    return text.getvalue()


def csv_cell(value: Value) -> str:
    """The value's text. An apostrophe goes before what a spreadsheet would take for a formula."""
    if isinstance(value, float):
        return number_text(float(value))
    if value is None or value is NULL or type(value) is Missing:
        return ""
    text = inert(value if type(value) is str else show(value, 10_000))
    if not text.lstrip().startswith(("=", "+", "-", "@")):
        return text
    with suppress(ValueError):
        if isfinite(float(text)):
            return text
    return "'" + text
