"""What each command does."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from ppl import limits
from ppl.errors import Error, Source
from ppl.files.access import source_at
from ppl.job import Job
from ppl.terminal.arguments import options_of, parse
from ppl.terminal.host import TerminalHost
from ppl.terminal.main import INTERRUPTED, UNRELIABLE


def dispatch(arguments: Sequence[str]) -> int:
    parsed = parse(arguments)
    options = options_of(parsed)
    layout = getattr(parsed, "format", None) or "table"
    host = TerminalHost(sys.stdout if layout == "table" else sys.stderr, bool(options.plot))
    job = Job(_source(parsed.file), options, host)
    return _run(job, host, layout)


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
