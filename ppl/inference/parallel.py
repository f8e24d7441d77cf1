"""Running independent samplers on several cores, with the results that one core would give."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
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

    After `spread`, forked processes take all but the first few tasks. Whatever goes wrong in one
    (an error, an effect, a result that cannot be sent), this process then repeats its work, so
    the user sees just what one core would have shown.
    """

    def __init__(self, problem: Problem, tasks: Sequence[Callable[..., T]]) -> None:
        self.problem = problem
        self.tasks = tasks
        self.kept = len(tasks)
        self.workers: list[tuple[Any, Any]] = []  # Each process, and the pipe to it.
        self.rounds: list[tuple[Any, ...]] = []  # The arguments since the fork.
        self.shared: dict[int, Any] = {}
        self.may_fork = len(tasks) > 1 and hasattr(os, "fork") and not problem.is_nested

    def __enter__(self) -> Crew[T]:
        return self

    def __exit__(self, *_: object) -> None:
        self.dismiss()

    def spread(self, work: float) -> None:
        """Start other processes, if that much work remains to be done."""
        jobs = min(self.problem.session.settings.jobs, len(self.tasks))
        if self.may_fork and jobs > 1 and work > WORTH_FORKING:
            self.may_fork = False
            if not self.problem.effects & _UNSHAREABLE:
                self.fork([len(self.tasks) * job // jobs for job in range(1, jobs + 1)])

    def fork(self, ends: list[int]) -> None:
        import multiprocessing
        import warnings
        from itertools import pairwise

        if multiprocessing.current_process().daemon:
            return
        context, problem = multiprocessing.get_context("fork"), self.problem
        # A result may hold values that were made before the fork, whose identity must survive.
        self.shared = held_by([problem.model, problem.parent.store, problem.session.names])
        self.kept = ends[0]
        try:
            for start, stop in pairwise(ends):
                near, far = context.Pipe()
                process = context.Process(target=self.serve, args=(near, far, start, stop))
                with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    process.start()  # The only other thread is waiting for this one.
                far.close()
                self.workers.append((process, near))
        except OSError:
            self.dismiss()

    def serve(self, near: Any, pipe: Any, start: int, stop: int) -> None:
        import io
        import pickle
        import signal

        class Pickler(pickle.Pickler):
            def persistent_id(self, value: object) -> int | None:
                return id(value) if id(value) in shared else None

        shared, session = self.shared, self.problem.session
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            session.host = Host()
            for other in (near, *[end for _, end in self.workers]):
                other.close()
            while True:
                arguments = pipe.recv()
                results = [task(*arguments) for task in self.tasks[start:stop]]
                if self.problem.effects & _UNSHAREABLE:
                    break
                Pickler(message := io.BytesIO()).dump((results, session.warnings, session.missing))
                pipe.send_bytes(message.getbuffer())
        finally:
            os._exit(0)

    def each(self, *arguments: Any) -> list[T]:
        if not self.workers:
            return [task(*arguments) for task in self.tasks]
        self.rounds.append(arguments)
        try:
            for _, pipe in self.workers:
                pipe.send(arguments)
        except OSError:
            pass  # The worker is gone, as receiving will show.
        results = [task(*arguments) for task in self.tasks[: self.kept]]
        try:
            if "mutation" not in self.problem.effects:
                return results + [each for _, pipe in self.workers for each in self.receive(pipe)]
        except (EOFError, OSError):
            pass
        rest = self.tasks[self.kept :]
        self.dismiss()
        return results + [[task(*earlier) for earlier in self.rounds][-1] for task in rest]

    def receive(self, pipe: Any) -> list[T]:
        import io
        import pickle

        class Unpickler(pickle.Unpickler):
            persistent_load = staticmethod(self.shared.__getitem__)

        results, warnings, missing = Unpickler(io.BytesIO(pipe.recv_bytes())).load()
        self.problem.session.missing |= missing
        for warning in warnings:
            self.problem.session.warn(warning)
        return results  # type: ignore[no-any-return]

    def dismiss(self) -> None:
        for process, pipe in self.workers:
            pipe.close()
            process.kill()
            process.join()
        self.workers, self.kept = [], len(self.tasks)
