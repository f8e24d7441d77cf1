"""What each command does."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from ppl import limits
from ppl.errors import Error, Source
from ppl.files.access import source_at, suffix
from ppl.interrupts import Interrupts
from ppl.job import Job, undefined_names
from ppl.options import OptionError, Options
from ppl.terminal.arguments import options_of, parse
from ppl.terminal.host import QuietHost, TerminalHost
from ppl.terminal.main import INTERRUPTED, UNRELIABLE, WRONG_PROGRAM


def dispatch(arguments: Sequence[str]) -> int:
    parsed = parse(arguments)
    options = options_of(parsed)
    if parsed.command == "repl":
        from ppl.terminal.repl import Repl

        return Repl(options).run()
    layout = getattr(parsed, "format", None) or "table"
    host = TerminalHost(sys.stdout if layout == "table" else sys.stderr, bool(options.plot))
    if parsed.command == "compare":
        return _compare(parsed.files, options, layout)
    if options.log_likelihood and suffix(options.out or "") != ".nc":
        raise OptionError("`--log-likelihood` is for `--out FILE.nc`")
    job = Job(_source(parsed.file), options, host)
    if parsed.command == "run":
        return _run(job, host, layout)
    if parsed.command == "check":
        return _check(job)
    from ppl.terminal.explanation import show_explanation

    with Interrupts(job.session, options.timeout):
        show_explanation(job, sys.stdout, parsed.steps)
    return 0


def _check(job: Job) -> int:
    from ppl.terminal.errors import report

    if job.is_network:
        from ppl.files.bif import read_network

        read_network(job.source)
        return 0
    errors = list(undefined_names(job.program(), job.session, {"data"}))
    for error in errors:
        report(error)
    return WRONG_PROGRAM if errors else 0


def _compare(paths: Sequence[str], options: Options, layout: str) -> int:
    from ppl.comparison import Comparison, Standing
    from ppl.files.export import csv_text, json_text
    from ppl.interpreter.values import NULL
    from ppl.terminal.charts import draw

    comparison = Comparison(list(map(_source, paths)), options, QuietHost(sys.stderr))
    for warning in comparison.warnings:
        TerminalHost(sys.stdout).warn(warning)
    if layout == "table":
        print(draw([comparison.sheet()], sys.stdout) + comparison.caption())
    elif layout == "csv":
        sys.stdout.write(csv_text([Standing._fields, *comparison.standings]))
    else:
        rows = [each._asdict().items() for each in comparison.standings]
        models = [{key: NULL if x is None else x for key, x in row} for row in rows]
        facts = {key: getattr(comparison, key) for key in ("seed", "reliable", "warnings")}
        sys.stdout.write(json_text({**facts, "models": models}))
    return 0 if comparison.reliable else UNRELIABLE


def _source(path: str) -> Source:
    if path != "-":
        return source_at(path)
    try:
        return Source("<stdin>", sys.stdin.buffer.read(limits.SOURCE.value + 1).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Error("the standard input is not UTF-8 text") from None


def _run(job: Job, host: TerminalHost, layout: str) -> int:
    job.run()
    try:
        if layout == "table":
            host.show(job.value, job.posterior, job.seed)
            if job.predictive:
                from ppl.terminal.charts import draw

                print("\n" + draw(job.predictive.sheets(), sys.stdout).rstrip())
        else:
            sys.stdout.write(_exported(job, layout))
    finally:
        job.save()  # Even if whoever was reading the output has gone.
    return INTERRUPTED if job.interrupted else UNRELIABLE if job.is_unreliable() else 0


def _exported(job: Job, layout: str) -> str:
    from ppl.files import export
    from ppl.interpreter.values import NULL

    if job.posterior is None:
        if layout == "csv":
            return export.value_csv(job.value)
        return export.json_text({"value": NULL if job.value is None else job.value})
    predictive = job.predictive
    if layout == "csv":
        predictions = predictive.predictions if predictive else {}
        return export.marginals_csv(job.posterior.marginals | predictions)
    document = export.document(job.posterior, job.seed, job.session.warnings)
    document["predictive"] = predictive and export.predictive_document(predictive)
    return export.json_text(document)
