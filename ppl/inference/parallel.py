"""Running independent samplers on several cores or a cluster, with the results of one core."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Generic, TypeVar

from ppl.inference.problem import Problem
from ppl.inference.remember import held_by
from ppl.interpreter.session import Host

T = TypeVar("T")

WORTH_FORKING = 150_000  # Choices and factors.
ROUND = 400_000  # The work between two looks at the progress, and at whether to stop.

_UNSHAREABLE = frozenset(["output", "mutation"])


class Crew(Generic[T]):
    """Calls each of some stateful tasks with the same arguments, round after round.

    After `spread`, forked processes take all but the first few tasks, or a cluster takes them all.
    Whatever goes wrong there (an error, an effect, a result that cannot be sent), this process
    then repeats the work, so the user sees just what one core would have shown.
    """

    def __init__(self, problem: Problem, tasks: Sequence[Callable[..., T]]) -> None:
        self.problem = problem
        self.tasks = tasks
        self.kept = len(tasks)
        self.workers: list[Any] = []  # Each a `_Process`, or a `cluster.Member`.
        self.rounds: list[tuple[Any, ...]] = []  # The arguments since they started.
        self.shared: list[Any] = []
        self.may_spread = len(tasks) > 1 and not problem.is_nested

    def __enter__(self) -> Crew[T]:
        return self

    def __exit__(self, *_: object) -> None:
        self.dismiss()

    def spread(self, work: float) -> None:
        """Start other processes, if that much work remains to be done."""
        problem, session = self.problem, self.problem.session
        jobs = min(session.settings.jobs, len(self.tasks)) if hasattr(os, "fork") else 1
        if work > WORTH_FORKING:
            session.races = []  # What one process counts would depend on how many there are.
        if not (self.may_spread and (jobs > 1 or session.cluster) and work > WORTH_FORKING):
            return
        self.may_spread = False
        if problem.effects & _UNSHAREABLE:
            return
        # A result may hold values that were made before now, whose identity must survive.
        self.shared = [*held_by([problem.model, problem.parent.store, session.names]).values()]
        if session.cluster:
            from ppl.inference.cluster import members

            self.workers = members(self)
            self.kept -= len(self.workers)
        else:
            self.fork([len(self.tasks) * job // jobs for job in range(1, jobs + 1)])

    def fork(self, ends: list[int]) -> None:
        import multiprocessing
        from itertools import pairwise

        if multiprocessing.current_process().daemon:
            return
        self.kept = ends[0]
        try:
            for start, stop in pairwise(ends):
                self.workers.append(_Process(self, start, stop))
        except OSError:
            self.dismiss()

    @cached_property
    def places(self) -> dict[int, int]:
        """Where each value is in `shared`, by its `id` in a worker."""
        return {id(value): place for place, value in enumerate(self.shared)}

    def work(self, start: int, stop: int, arguments: tuple[Any, ...]) -> bytes:
        """A worker's round, as a message. It is empty if the round must be repeated at home."""
        import io
        import pickle

        class Pickler(pickle.Pickler):
            def persistent_id(self, value: object) -> int | None:
                return places.get(id(value))

        places, session = self.places, self.problem.session
        try:
            results = [task(*arguments) for task in self.tasks[start:stop]]
            Pickler(message := io.BytesIO()).dump((results, session.warnings, session.missing))
        except Exception:
            return b""
        return b"" if self.problem.effects & _UNSHAREABLE else message.getvalue()

    def each(self, *arguments: Any) -> list[T]:
        if not self.workers:
            return [task(*arguments) for task in self.tasks]
        self.rounds.append(arguments)
        is_sent = False
        with suppress(OSError):
            for worker in self.workers:
                worker.send(arguments)
            is_sent = True
        results = [task(*arguments) for task in self.tasks[: self.kept]]
        with suppress(EOFError, OSError):
            if is_sent and "mutation" not in self.problem.effects:
                return results + [x for each in self.workers for x in self.read(each.receive())]
        rest = self.tasks[self.kept :]
        self.dismiss()
        return results + [[task(*earlier) for earlier in self.rounds][-1] for task in rest]

    def read(self, message: bytes) -> list[T]:
        import io
        import pickle

        class Unpickler(pickle.Unpickler):
            persistent_load = staticmethod(self.shared.__getitem__)

        results, warnings, missing = Unpickler(io.BytesIO(message)).load()
        self.problem.session.missing |= missing
        for warning in warnings:
            self.problem.session.warn(warning)
        return results  # type: ignore[no-any-return]

    def dismiss(self) -> None:
        for worker in self.workers:
            worker.close()
        self.workers, self.kept = [], len(self.tasks)


class _Process:
    """A forked copy of a crew, which carries out its tasks from `start` up to `stop`."""

    def __init__(self, crew: Crew[Any], start: int, stop: int) -> None:
        import multiprocessing
        import warnings

        context = multiprocessing.get_context("fork")
        self.pipe, far = context.Pipe()
        self.send, self.receive = self.pipe.send, self.pipe.recv_bytes
        self.process = context.Process(target=self.serve, args=(crew, far, start, stop))
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self.process.start()  # The other threads are only waiting.
        far.close()

    def serve(self, crew: Crew[Any], pipe: Any, start: int, stop: int) -> None:
        import signal

        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            crew.problem.session.host = Host()
            for other in (self, *crew.workers):
                other.pipe.close()
            while True:
                pipe.send_bytes(crew.work(start, stop, pipe.recv()))
        finally:
            os._exit(0)

    def close(self) -> None:
        self.pipe.close()
        self.process.kill()
        self.process.join()
