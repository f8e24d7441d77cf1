"""The options of a run, as the command line, the REPL and Python all give them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ppl.errors import Error, did_you_mean
from ppl.interpreter.session import Settings

Path = str | os.PathLike[str]

METHODS = (
    *("auto", "enumerate", "bp", "forward", "rejection", "importance", "smc"),
    *("mcmc", "mh", "gibbs", "nuts", "vi", "map"),
)
ENGINES = ("auto", "interpreter")
PREDICTIVES = ("posterior", "prior")
_LEAST = {"samples": 1, "burn": 0, "lag": 0, "chains": 1, "jobs": 1, "seed": 0}


class OptionError(Error):
    """An option is wrong, rather than the program."""


class Options(NamedTuple):
    method: str | None = None
    samples: int | None = None
    burn: int | None = None
    lag: int | None = None
    chains: int | None = None
    seed: int | None = None
    data: Any = None  # A path, or the data itself.
    set: Mapping[str, Any] = {}
    require: Sequence[Path] = ()
    allow_write: Path | None = None
    given: Mapping[str, str] = {}
    query: Sequence[str] = ()
    engine: str = "auto"
    jobs: int | None = None
    timeout: float | None = None
    cluster: str | None = None
    predictive: str | None = None
    log_likelihood: bool = False
    out: Path | None = None
    plot: Path | None = None

    def settings(self, folder: str) -> Settings:
        """The options, checked, for a program in that folder. A missing seed is drawn."""
        counts = {name: _count(name, getattr(self, name)) for name in _LEAST}
        if self.timeout is not None and not 0 < self.timeout < 1e9:
            raise OptionError("the timeout must be a positive number of seconds")
        if self.allow_write is not None and not os.path.isdir(self.allow_write):
            raise OptionError(f"there is no folder {self.allow_write} to write in")
        if self.predictive not in (None, *PREDICTIVES):
            raise OptionError('`predictive` must be "posterior" or "prior"')
        if self.log_likelihood and self.predictive == "prior":
            raise OptionError("log-likelihoods are of the posterior, so they need no prior check")
        if counts["seed"] is None:
            counts["seed"] = int.from_bytes(os.urandom(3))
        counts["jobs"] = counts["jobs"] or _cores()
        return Settings(
            method=None if self.method is None else _one_of(METHODS, self.method, "method"),
            engine=_one_of(ENGINES, self.engine, "engine"),
            folder=folder or os.curdir,
            allow_write=None if self.allow_write is None else os.fspath(self.allow_write),
            **counts,
        )


def _count(name: str, value: Any) -> Any:
    if value is not None and not (hasattr(value, "__index__") and value >= _LEAST[name]):
        raise OptionError(f"`{name}` must be a whole number, {_LEAST[name]} or more")
    return None if value is None else int(value)


def _one_of(known: Sequence[str], word: str, what: str) -> str:
    if word.lower() not in known:
        advice = did_you_mean(word, known) or f"the {what}s are {', '.join(known)}"
        raise OptionError(f"there is no {what} `{word}`", help=advice)
    return word.lower()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
