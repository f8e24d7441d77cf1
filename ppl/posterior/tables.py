"""A posterior laid out as tables, short enough to read however large it is."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from math import ceil, floor, fsum, isfinite, log10

from ppl.interpreter.values import Value
from ppl.posterior.answers import Draws, Factored
from ppl.posterior.chart import Sheet
from ppl.posterior.leaves import WHOLE, leaf_columns
from ppl.posterior.posterior import Posterior
from ppl.posterior.summary import Ranked, Summary, Support, joint_of
from ppl.posterior.text import BLOCKS, figure, label, one_line, probability

MOST_VALUES = 25  # Listed for one marginal.
_MOST_MARGINALS = 120
_MOST_OF_ONE_ARRAY = 10  # Once there are too many marginals.
_MOST_JOINT_ROWS = 16
_MOST_JOINT_LEAVES = 3  # For it to be shown unasked.
_MOST_JOINT_COLUMNS = 6
_SPARK_BINS = 10


def tables(posterior: Posterior) -> list[Sheet]:
    shown = shortlist(posterior.marginals)
    if posterior.method == "map" and all(len(each.support or ()) == 1 for each in shown.values()):
        best = [(name, each.support[0][0]) for name, each in shown.items() if each.support]
        return [Sheet(["name", "value"], [[one_line(name), _point(x)] for name, x in best])]
    # Where results differ in shape, as sentences do, they say more whole than leaf by leaf.
    ragged = {name for name, each in shown.items() if each.present < 1 and name != WHOLE}
    joint = None
    if ragged and not isinstance(posterior.answer, Factored):
        joint = joint_of(posterior)
    elif len(shown) != 1 and len(shown) <= _MOST_JOINT_LEAVES:
        joint = joint_of(posterior, _MOST_JOINT_ROWS)
    if not joint:
        return marginal_tables(shown)
    kept = {name: each for name, each in shown.items() if is_spread(each) or name not in ragged}
    return [*marginal_tables(kept), joint_sheet(joint, MOST_VALUES)._replace(title="joint")]


def marginal_tables(marginals: dict[str, Summary]) -> list[Sheet]:
    spread = {name: each for name, each in marginals.items() if is_spread(each)}
    listed = {name: each.support or [] for name, each in marginals.items() if name not in spread}
    return ([moments(spread)] if spread else []) + ([probabilities(listed)] if listed else [])


def _point(value: Value) -> str:
    return figure(value, 6) if type(value) is float and not value.is_integer() else label(value)


def caption(posterior: Posterior, seed: int) -> list[str]:
    """Lines on how the answer was found, and on what the tables leave out."""
    facts = [posterior.method]
    draws = posterior.answer
    if posterior.exact:
        facts.append("exact")
    elif isinstance(draws, Draws):
        chains = f" in {len(draws.chains)} chains" if draws.chains and draws.chains[1:] else ""
        facts.append(f"{draws.count:,} draw{'s' * (draws.count > 1)}{chains}")
    if posterior.acceptance_rate is not None:
        facts.append(f"acceptance {posterior.acceptance_rate:.2f}")
    if posterior.log_evidence is not None:
        facts.append(f"log Z = {round(posterior.log_evidence, 4) + 0.0:.4f}")
    if not posterior.exact:
        facts.append(f"seed {seed}")
    lines = [", ".join(facts), *posterior.notes]
    if hidden := len(posterior.marginals) - len(shortlist(posterior.marginals)):
        lines.append(f"{hidden:,} more marginals are not shown; `--format csv` lists them all")
    return lines


def shortlist(marginals: dict[str, Summary]) -> dict[str, Summary]:
    """All of the marginals if they are few; otherwise the first of each array."""
    if len(marginals) <= _MOST_MARGINALS:
        return marginals
    counts: Counter[str] = Counter()
    shown: dict[str, Summary] = {}
    for name, summary in marginals.items():
        array = re.sub(r"\[\d+\]", "[]", name)
        counts[array] += 1
        if counts[array] <= _MOST_OF_ONE_ARRAY and len(shown) < _MOST_MARGINALS:
            shown[name] = summary
    return shown


def is_spread(summary: Summary) -> bool:
    """Whether a histogram shows it better than a list of its values."""
    return summary.ranked is not None and (
        summary.support is None or len(summary.support) > MOST_VALUES
    )


def probabilities(supports: dict[str, Support]) -> Sheet:
    rows, bars = [], []
    for name, support in supports.items():
        kept, rest = _most_probable(support, MOST_VALUES)
        cells = [[label(value), probability(prob)] for value, prob in kept] + rest
        rows += [["" if index else one_line(name), *row] for index, row in enumerate(cells)]
        bars += [prob for _, prob in kept] + [0.0] * len(rest)
    if list(supports) == [WHOLE]:
        return Sheet(["value", "prob"], [row[1:] for row in rows], 1, bars)
    return Sheet(["name", "value", "prob"], rows, 2, bars)


def joint_sheet(joint: Support, most: int) -> Sheet:
    """Whole results, most probable first, with a column for each leaf of small objects."""
    kept, rest = _most_probable(sorted(joint, key=lambda row: -round(row[1], 12)), most)
    values = [value for value, _ in kept]
    columns = leaf_columns(values) if all(type(value) is dict for value in values) else {}
    if not 0 < len(columns) <= _MOST_JOINT_COLUMNS or any(None in c for c in columns.values()):
        columns = {WHOLE: values}
    rows = [
        [*map(label, cells), probability(prob)]
        for (_, prob), *cells in zip(kept, *columns.values(), strict=True)
    ]
    rows += [[count, *[""] * (len(columns) - 1), prob] for count, prob in rest]
    bars = [prob for _, prob in kept] + [0.0] * len(rest)
    return Sheet([*map(one_line, columns), "prob"], rows, len(columns), bars)


def _most_probable(support: Support, most: int) -> tuple[Support, list[list[str]]]:
    """The values to list, and the row that stands for the rest, if any."""
    if len(support) <= most:
        return support, []
    ranked = sorted(support, key=lambda row: -round(row[1], 12))
    rest = probability(fsum(prob for _, prob in ranked[most:]))
    return ranked[:most], [[f"… {len(ranked) - most:,} more", rest]]


def moments(marginals: dict[str, Summary]) -> Sheet:
    headers = ["name", "mean", "sd", "5%", "95%", "histogram", "ESS", "R-hat"]
    rows = []
    for name, each in marginals.items():
        assert each.ranked is not None and each.mean is not None and each.sd is not None
        share = f" ({each.present:.0%})" if each.present < 1 else ""
        numbers = (each.mean, each.sd, each.ranked.quantile(0.05), each.ranked.quantile(0.95))
        rows.append(
            [
                one_line(name) + share,
                *_alike(numbers, each.sd),
                _spark(each.ranked),
                "" if each.ess is None else f"{each.ess:.0f}",
                "" if each.rhat is None else f"{each.rhat:.2f}",
            ]
        )
    used = [index for index in range(len(headers)) if any(row[index] for row in rows)]
    return Sheet([headers[i] for i in used], [[row[i] for i in used] for row in rows])


def _alike(numbers: Sequence[float], sd: float) -> list[str]:
    """The numbers to the decimal place that gives the sd three digits."""
    if not (isfinite(sd) and 1e-5 <= sd < 1e5 and abs(numbers[0]) < 1e7):
        return [figure(number) for number in numbers]
    places = max(0, 2 - floor(log10(sd)))
    return [f"{round(number, places) + 0.0:.{places}f}" for number in numbers]


def _spark(ranked: Ranked) -> str:
    _, probs = ranked.histogram(_SPARK_BINS)
    top = max(probs, default=0) or 1
    return "".join(BLOCKS[ceil(prob / top * 8)] for prob in probs)
