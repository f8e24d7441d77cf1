"""Work on a Dask cluster. It is the work of a local run, so it gives the same draws.

Every task is a function of its arguments alone, so Dask can repeat whatever a lost worker held.
What the cluster cannot do at all, the caller does itself.
"""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable
from io import BytesIO
from threading import Lock
from types import FunctionType, TracebackType
from typing import Any

from ppl.errors import Error
from ppl.interpreter.builtins import loaded, lookup
from ppl.interpreter.closures import Translation, closure_parts
from ppl.interpreter.members import bind
from ppl.interpreter.session import Host, Session, Settings
from ppl.interpreter.stack import with_deep_stack
from ppl.interpreter.translate import maker_of
from ppl.interpreter.values import Value
from ppl.library import catalogue  # noqa: F401 (importing it defines a worker's built-ins)
from ppl.syntax.core import Function

_PATIENCE = 10  # Seconds, for a scheduler or for any worker.
_POLL = 0.25
_INTERPRETER = Lock()  # A worker's threads share the library's loading and the recursion limit.


class Lost(OSError):
    """The cluster will not give this result."""


class Cluster:
    def __init__(self, address: str, session: Session) -> None:
        from distributed import Client

        self.session = session
        self.is_lost = False
        try:
            self.client: Any = Client(address, timeout=_PATIENCE, set_as_default=False)
        except (OSError, ValueError):
            advice = "start one with `dask scheduler`, and give the address that it prints"
            raise Error(f"there is no Dask scheduler at {address}", help=advice) from None

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A future. Among the arguments, one stands for its result."""
        if not self.is_lost:
            try:
                return self.client.submit(function, *arguments, pure=False)
            except Exception as problem:
                self.give_up(problem)
        raise Lost

    def result(self, future: Any) -> Any:
        idle = 0.0
        try:
            while idle < _PATIENCE and not self.is_lost:
                try:
                    return future.result(_POLL)
                except TimeoutError:
                    idle = 0.0 if self.client.nthreads() else idle + _POLL
            self.give_up("it has no workers")
        except Exception as problem:
            self.give_up(problem)
        raise Lost

    def give_up(self, cause: object) -> None:
        if not self.is_lost:
            self.is_lost = True
            self.session.warn(f"the run went on without the cluster: {cause}")

    def close(self) -> None:
        self.client.close()


class Member:
    """Stands where a Crew has a forked process, for its task number `place`."""

    def __init__(self, cluster: Cluster, snapshot: Any, place: int) -> None:
        self.cluster = cluster
        self.copy = cluster.submit(_Copy, snapshot, place)
        self.rounds = 0

    def send(self, arguments: tuple[Any, ...]) -> None:
        self.copy = self.cluster.submit(_advance, self.copy, self.rounds, pickle.dumps(arguments))
        self.reply = self.cluster.submit(_reply, self.copy, self.rounds)
        self.rounds += 1

    def receive(self) -> bytes:
        return self.cluster.result(self.reply)  # type: ignore[no-any-return]

    def close(self) -> None:
        self.copy = self.reply = None  # Dask frees what has no future.


class _Copy:
    """A crew on a worker. It moves to another as its history, which is then played again."""

    def __init__(self, snapshot: bytes, place: int, rounds: list[bytes] | None = None) -> None:
        self.snapshot, self.place, self.rounds = snapshot, place, rounds or []
        self.crew: Any = None
        self.done = 0
        self.reply = b""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Copy, (self.snapshot, self.place, self.rounds)

    def catch_up(self, count: int) -> bytes:
        if self.crew is None or self.done > count:
            self.crew, self.done = pickle.loads(self.snapshot), 0
        for arguments in self.rounds[self.done : count]:
            self.reply = self.crew.work(self.place, self.place + 1, pickle.loads(arguments))
            self.done += 1
        return self.reply


def _advance(copy: _Copy, number: int, arguments: bytes) -> _Copy:
    copy.rounds[number : number + 1] = [arguments]
    _reply(copy, number)
    return copy


def _reply(copy: _Copy, number: int) -> bytes:
    with _INTERPRETER:
        return with_deep_stack(lambda: copy.catch_up(number + 1))


def members(crew: Any) -> list[Member]:
    """One for each of the crew's tasks, as they stand; none if they cannot be sent."""
    session = crew.problem.session
    cluster: Cluster = session.cluster
    try:
        _Pickler(message := BytesIO(), session).dump(crew)
        snapshot = cluster.submit(bytes, message.getvalue())
        return [Member(cluster, snapshot, place) for place in range(len(crew.tasks))]
    except (pickle.PicklingError, AttributeError, TypeError):
        session.warn("a model ran here, since it holds a value that cannot be sent to the cluster")
    except Lost:
        pass
    return []


class _Pickler(pickle.Pickler):
    """Sends closures as their trees, and built-ins and the package's own constants by name."""

    def __init__(self, file: BytesIO, session: Session) -> None:
        super().__init__(file)
        self.names = list(session.names)
        self.named: dict[int, tuple[Any, ...]] = {
            id(value): (_constant, (module, name))
            for module in list(sys.modules)
            if module.startswith("ppl.")
            for name, value in vars(sys.modules[module]).items()
            if type(value) is object or type(value).__module__.startswith("ppl.")
        }
        self.named |= {id(value): (lookup, (name,)) for name, value in loaded().items()}

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self.named:
            return self.named[id(value)]
        if type(value) is FunctionType and (parts := closure_parts(value)):
            return _closure, (self.names, *parts)
        if type(value) is FunctionType and "binding" in vars(value):
            return bind, vars(value)["binding"]
        if isinstance(value, Session):
            return Session, (value.settings, Host(), {}), _lasting(value)
        if isinstance(value, Translation | TracebackType):
            return type(None), ()
        return NotImplemented


def _constant(module: str, name: str) -> Any:
    return getattr(__import__(module, fromlist=[name]), name)


def _closure(names: list[str], function: Function, captured: list[Value]) -> Value:
    return maker_of(function, Session(Settings(), Host(), dict.fromkeys(names)))(*captured)


def _lasting(session: Session) -> dict[str, Any]:
    return {name: getattr(session, name) for name in ("names", "store", "parameters")}
