"""Stopping a run on Ctrl-C or at a deadline: first by asking, then by force."""

from __future__ import annotations

import signal
from _thread import interrupt_main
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
        self._before: Any = None
        self._timer: Any = None
        self._is_due = False  # Whether the next signal is the timer's, and not the user's.

    def __enter__(self) -> Interrupts:
        self.session.stopping = False
        with suppress(ValueError):  # Only the main thread has signals.
            self._before = signal.signal(signal.SIGINT, self._stop)
        if self.timeout is not None:
            if self._before is None:
                raise Error("a timeout works only on the main thread")
            self._stop_after(self.timeout)
        return self

    def _stop_after(self, seconds: float) -> None:
        from threading import Timer

        def ring() -> None:
            self._is_due = True
            interrupt_main()

        if self._timer:
            self._timer.cancel()
        self._timer = Timer(seconds, ring)
        self._timer.start()

    def _stop(self, _number: int, _frame: object) -> None:
        self.interrupted, self._is_due = self.interrupted or not self._is_due, False
        if self.session.stopping:
            self._stop_after(_PATIENCE)
            raise KeyboardInterrupt
        self.session.stopping = True
        sampled = isinstance(self.session.host, WatchedHost) and self.session.host.sampled
        self._stop_after(_PATIENCE_WITH_SAMPLERS if sampled else _PATIENCE)

    def __exit__(self, _kind: object, problem: BaseException | None, _traceback: object) -> None:
        if self._before is not None:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # The timer may be ringing just now.
            if self._timer:
                self._timer.cancel()
                self._timer.join()
            signal.signal(signal.SIGINT, self._before)
        if not self.session.stopping:
            return
        cause = "interrupted" if self.interrupted else f"stopped after {self.timeout:g} s"
        if problem is None:
            self.session.warn(f"{cause}: this is from what had been sampled by then")
        elif self.interrupted:
            raise KeyboardInterrupt
        elif isinstance(problem, KeyboardInterrupt):
            raise Error(f"{cause} with no answer", help="give it a longer `--timeout`") from None
