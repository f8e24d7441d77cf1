"""What lasts for a whole run: its options, its global names, and its ties to the outside."""

from __future__ import annotations

from typing import Any, NamedTuple

from ppl.interpreter.values import Value


class Settings(NamedTuple):
    """The options of the command line. None leaves the choice to the program or the method."""

    seed: int = 0
    method: str | None = None
    samples: int | None = None
    burn: int | None = None
    lag: int | None = None
    chains: int | None = None
    engine: str = "auto"
    jobs: int = 1
    folder: str = "."  # The program's own; its relative paths start here.
    allow_write: str | None = None


class Host:
    """Where a run's output goes. This one discards it."""

    def print(self, line: str) -> None:
        """A line that the program printed."""

    def chart(self, chart: Any) -> None:
        """A `posterior.chart.Chart` that the program asked to see."""

    def warn(self, message: str) -> None:
        """Something that the user should know about the answer."""

    def notice(self, message: str) -> None:
        """Something about the run itself, such as a wait for compilation."""

    def progress(self, task: str, done: int, total: int | None) -> None:
        """How far a long task has come."""


class Session:
    def __init__(self, settings: Settings, host: Host, names: dict[str, Value]) -> None:
        self.settings = settings
        self.host = host
        self.names = names  # Such as `data` and the REPL's definitions; they hide built-ins.
        self.store: dict[str, Value] = {}  # A script's `globalStore`, which the REPL keeps.
        self.warnings: list[str] = []
        self.missing: set[Any] = set()  # Identifies each observation that had no value.
        self.remembered: dict[Any, Any] = {}  # Results of nested inference; a mutation clears it.
        self.parameters: dict[str, Value] = {}  # What `param` made and `Optimize` tunes.
        self.practice: Any = None  # What enumeration has learnt about the program's functions.
        self.races: list[Any] = []  # Each a `machine.racing.Race`; a mutation ends them all.
        self.outputs = self.outputs_shown = 0  # The loser of a race repeats what the winner showed.
        self.work_done = 0.0  # By jobs that the machine might have taken.
        self.declined: set[int] = set()  # The code of each model that it could not sample.
        self.cluster: Any = None  # An `inference.cluster.Cluster`, which takes the place of cores.
        self.polished = 0  # How many calls of `Infer` have sampled more than they asked for.
        self.stopping = False  # Set by Ctrl-C or a timeout: a sampler gives what it has.

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self.host.warn(message)
