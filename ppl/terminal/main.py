"""The `ppl` command: from its arguments to its exit status."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from io import TextIOWrapper
from typing import NoReturn

WRONG_PROGRAM, WRONG_COMMAND, UNRELIABLE, INTERRUPTED, PIPE_CLOSED = 1, 2, 3, 130, 141


def main() -> NoReturn:
    # Chains have the cores; starting more threads for NumPy would only cost time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(5_000, 1_000, 100)  # Look at new objects while they are in the cache.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # The shell closed it, as with `>&-`.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    status = run_command(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)  # Freeing every object in turn can take longer than the run did.


def run_command(arguments: Sequence[str]) -> int:
    try:
        from ppl.terminal.commands import dispatch

        status = dispatch(arguments)
        sys.stdout.flush()
    except SystemExit as leaving:
        return leaving.code if isinstance(leaving.code, int) else WRONG_COMMAND
    except BrokenPipeError:
        return PIPE_CLOSED
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
    except Exception as problem:
        from ppl.options import OptionError
        from ppl.terminal.errors import report

        report(problem)
        return WRONG_COMMAND if isinstance(problem, OptionError) else WRONG_PROGRAM
    return status
