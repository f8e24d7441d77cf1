"""Shows what `ppl explain` finds."""

from __future__ import annotations

import os
from math import exp
from textwrap import wrap
from typing import TextIO

from ppl import runtime
from ppl.errors import Error
from ppl.files.access import suffix
from ppl.inference.exact.factors import count_text
from ppl.inference.explain import (
    Explanation,
    States,
    Structure,
    explain,
    explain_script,
    quote,
    steps,
    vertices,
)
from ppl.interpreter.session import Host
from ppl.interpreter.translate import maker_of
from ppl.job import Job
from ppl.numeric import ops
from ppl.options import OptionError
from ppl.posterior.chart import Sheet
from ppl.posterior.text import figure, inert, label, one_line, probability
from ppl.terminal.charts import draw

_MOST_ROWS = 30


def show_explanation(job: Job, output: TextIO, by_steps: bool) -> None:
    if job.options.plot and (by_steps or suffix(job.options.plot) == ".html"):
        raise OptionError("the factor graph is a .png, .svg or .pdf file, and has no `--steps`")
    job.session.host = Host()  # What the program prints is no part of its explanation.
    runtime.guarded(lambda: (_show_steps if by_steps else _show_plan)(job, output))


def _show_plan(job: Job, output: TextIO) -> None:
    session = job.session
    shown: list[Explanation] = []

    def report(explanation: Explanation) -> None:
        output.write(("\n" if shown else "") + _explanation(explanation, output))
        shown.append(explanation)

    if job.is_network:
        from ppl.inference.network import Question

        question = Question(job.source, job.options.given, job.options.query)
        report(explain(question.problem(session)))
    elif runtime.is_model(program := job.program(), session):
        model = maker_of(program.main, session)()
        report(explain(runtime.problem_of(model, runtime.root_execution(session))))
    elif not explain_script(program, session, report):
        output.write("\nThe script was followed only this far, since the rest waits on sampling.\n")
    elif not shown:
        output.write("This is a script that runs once and does no inference.\n")
    if job.options.plot:
        _save_picture(os.fspath(job.options.plot), shown)


def _save_picture(path: str, explanations: list[Explanation]) -> None:
    from ppl.files import diagram, figures

    structure = next((each.structure for each in explanations if each.structure), None)
    if structure is None or not (structure.variables or structure.evidence):
        raise Error("there is no factor graph to draw")
    figures.save(path, diagram.factor_graph(vertices(structure.model)))


def _explanation(explanation: Explanation, output: TextIO) -> str:
    method, reason, structure, obstacle, span = explanation
    heading = f"The model at {one_line(str(span))}\n\n" if span else ""
    lines = []
    if structure:
        heading += draw(_sheets(structure), output)
        lines.append(f"graph:        {structure.operations:,} operations")
        if cost := structure.cost:
            lines.append(
                f"elimination:  width {cost.width}; the largest table has "
                f"{count_text(cost.largest)} cells, and all have {count_text(cost.cells)}"
            )
    elif obstacle:
        lines.append(f"graph:        none, so each execution is run: {obstacle.reason}")
        if obstacle.at:
            lines.append(f"              {obstacle.at}: {quote(obstacle.at)}")
    because = [
        part for line in f"{method}, because {reason}".split("\n") for part in wrap(line, 66)
    ]
    lines.append("method:       " + "\n              ".join(because))
    return heading + "".join(inert(line) + "\n" for line in lines)


def _sheets(structure: Structure) -> list[Sheet]:
    variables = [
        [str(span.line), one_line(name), quote(span), kind, f"{number:,}"]
        for name, span, kind, number in structure.variables[:_MOST_ROWS]
    ]
    evidence = [
        [str(span.line), quote(span), f"{number:,}"]
        for span, number in structure.evidence[:_MOST_ROWS]
    ]
    choices = sum(each.number for each in structure.variables)
    factors = sum(number for _, number in structure.evidence)
    return [
        _sheet(
            f"variables: {choices:,}",
            ["line", "name", "choice", "kind", "count"],
            variables,
            len(structure.variables),
        ),
        _sheet(
            f"factors of evidence: {factors:,}",
            ["line", "statement", "count"],
            evidence,
            len(structure.evidence),
        ),
    ][: 2 if evidence else 1]


def _sheet(title: str, headers: list[str], rows: list[list[str]], places: int) -> Sheet:
    if places > len(rows):
        title += f" (the first {len(rows)} of {places:,} places)"
    return Sheet(headers, rows, len(headers) - 1, title=title)


def _show_steps(job: Job, output: TextIO) -> None:
    if job.is_network or not runtime.is_model(program := job.program(), job.session):
        raise Error("`--steps` is for a program that is a model", help="add a top-level `return`")
    for states in steps(program, job.session):
        output.write(draw([_states(states)], output))


def _states(states: States) -> Sheet:
    span, names, rows, log_total = states
    cells = [
        [
            *map(label, values),
            figure(ops.exp(log_weight)),
            figure(round(log_weight, 12)),
            probability(exp(log_weight - log_total)),
        ]
        for values, log_weight in rows
    ]
    title = f"line {span.line}: {quote(span)}    (total weight {figure(ops.exp(log_total))})"
    return Sheet([*names, "weight", "log-weight", "probability"], cells, len(names), title=title)
