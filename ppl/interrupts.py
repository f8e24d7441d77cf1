"""Stopping a run on Ctrl-C or at a deadline: first by asking, then by force."""

from __future__ import annotations

import signal
from contextlib import suppress
from typing import Any

from ppl.errors import Error
from ppl.interpreter.session import Host, Session

# Seconds to wait after asking. A sampler needs longer, to gather and check the draws that it has.
_PATIENCE, _PATIENCE_WITH_SAMPLERS = 1.0, 10.0


class WatchedHost(Host):
    """A host that knows whether a sampler has run, because samplers report their progress."""

    sampled = False

    def progress(self, task: str, done: int, total: int | None) -> None:
        self.sampled = True


class Interrupts:
    """Around a run. KeyboardInterrupt escapes only if the run had nothing to give."""

    def __init__(self, session: Session, timeout: float | None = None) -> None:
        self.session = session
        self.timeout = timeout
        self.interrupted = False
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Interrupts:
        self.session.stopping = False
        with suppress(ValueError):  # Only the main thread has signals.
            self._before = {
                n: signal.signal(n, self._stop) for n in (signal.SIGINT, signal.SIGALRM)
            }
        if self.timeout is not None:
            if not self._before:
                raise Error("a timeout works only on the main thread")
            signal.setitimer(signal.ITIMER_REAL, self.timeout)
        return self

    def _stop(self, number: int, _frame: object) -> None:
        self.interrupted |= number == signal.SIGINT
        if self.session.stopping:
            signal.setitimer(signal.ITIMER_REAL, _PATIENCE)
            raise KeyboardInterrupt
        self.session.stopping = True
        sampled = isinstance(self.session.host, WatchedHost) and self.session.host.sampled
        signal.setitimer(signal.ITIMER_REAL, _PATIENCE_WITH_SAMPLERS if sampled else _PATIENCE)

    def __exit__(self, _kind: object, problem: BaseException | None, _traceback: object) -> None:
        if self.timeout is not None or self.session.stopping:
            signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in self._before.items():
            signal.signal(number, handler)
        if not self.session.stopping:
            return
        cause = "interrupted" if self.interrupted else f"stopped after {self.timeout:g} s"
        if problem is None:
            self.session.warn(f"{cause}: this is from what had been sampled by then")
        elif self.interrupted:
            raise KeyboardInterrupt
        elif isinstance(problem, KeyboardInterrupt):
            raise Error(f"{cause} with no answer", help="give it a longer `--timeout`") from None
