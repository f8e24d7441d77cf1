"""Where a run's lines, charts, warnings and progress go in a terminal."""

from __future__ import annotations

import os
import sys
from _thread import allocate_lock
from time import monotonic
from typing import TYPE_CHECKING, TextIO

from ppl.interpreter.values import Value
from ppl.job import Recorder
from ppl.posterior.text import inert
from ppl.terminal.colour import paint

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from ppl.posterior.chart import Chart
    from ppl.posterior.posterior import Posterior

# Seconds: a quick run shows no progress at all.
_QUIET, _BETWEEN_REDRAWS = 0.7, 0.1


class TerminalHost(Recorder):
    def __init__(self, output: TextIO, keeps_lines: bool = False) -> None:
        super().__init__(keeps_lines)
        self.output = output
        self._watched = sys.stderr.isatty()
        self._process = os.getpid()
        self._drawing = allocate_lock()
        self._next_redraw: float | None = None
        self._counts: dict[str, tuple[int, int | None]] = {}
        self._bars: Progress | None = None
        self._tasks: dict[str, TaskID] = {}

    def print(self, line: str) -> None:
        super().print(line)
        self.close()
        self.output.write(inert(line) + "\n")

    def chart(self, chart: Chart) -> None:
        from ppl.terminal.charts import draw

        super().chart(chart)
        self.close()
        self.output.write(draw([chart], self.output))

    def warn(self, message: str) -> None:
        self._aside(f"{paint('warning:', 'warning', sys.stderr)} {inert(message)}")

    def notice(self, message: str) -> None:
        self._aside(inert(message))

    def show(self, value: Value, posterior: Posterior | None, seed: int) -> None:
        """The outcome of a run: a posterior's tables, or any other value as a line."""
        if posterior is not None:
            from ppl.terminal.charts import draw_posterior

            self.output.write(draw_posterior(posterior, seed, self.output))
        elif value is not None:
            from ppl.library.console import inspect

            self.print(inspect(value))

    def _aside(self, line: str) -> None:
        self.close()
        self.output.flush()
        print(line, file=sys.stderr, flush=True)

    def progress(self, task: str, done: int, total: int | None) -> None:
        super().progress(task, done, total)
        if not self._watched or os.getpid() != self._process:
            return
        with self._drawing:
            self._counts[task] = done, total
            if self._next_redraw is None:
                self._next_redraw = monotonic() + _QUIET
            elif monotonic() >= self._next_redraw:
                self._next_redraw = monotonic() + _BETWEEN_REDRAWS
                self._redraw()

    def _redraw(self) -> None:
        if self._bars is None:
            from rich.console import Console
            from rich.progress import Progress

            self._bars = Progress(
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._bars.start()
        for task, (done, total) in self._counts.items():
            if task not in self._tasks:
                self._tasks[task] = self._bars.add_task(task, total=total)
            self._bars.update(self._tasks[task], completed=done, total=total)
        self._bars.refresh()

    def close(self) -> None:
        if self._next_redraw is not None:
            with self._drawing:
                if self._bars is not None:
                    self._bars.stop()
                self._next_redraw, self._bars, self._counts, self._tasks = None, None, {}, {}


class QuietHost(TerminalHost):
    def warn(self, message: str) -> None:
        """The caller shows the warnings once the run is over."""
