"""What each command does."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from ppl import limits
from ppl.errors import Error, Source
from ppl.files.access import source_at
from ppl.interrupts import Interrupts
from ppl.job import Job, undefined_names
from ppl.terminal.arguments import options_of, parse
from ppl.terminal.host import TerminalHost
from ppl.terminal.main import INTERRUPTED, UNRELIABLE, WRONG_PROGRAM


def dispatch(arguments: Sequence[str]) -> int:
    parsed = parse(arguments)
    options = options_of(parsed)
    if parsed.command == "repl":
        from ppl.terminal.repl import Repl

        return Repl(options).run()
    layout = getattr(parsed, "format", None) or "table"
    host = TerminalHost(sys.stdout if layout == "table" else sys.stderr, bool(options.plot))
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
        else:
            sys.stdout.write(_exported(job, layout))
    finally:
        job.save()  # Even if whoever was reading the output has gone.
    return INTERRUPTED if job.interrupted else UNRELIABLE if job.is_unreliable() else 0


def _exported(job: Job, layout: str) -> str:
    from ppl.files import export
    from ppl.interpreter.values import NULL

    if layout == "csv":
        return export.marginals_csv(job.posterior) if job.posterior else export.value_csv(job.value)
    if job.posterior is None:
        return export.json_text({"value": NULL if job.value is None else job.value})
    return export.json_text(export.document(job.posterior, job.seed, job.session.warnings))
