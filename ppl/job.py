"""One run of one file, from its options to its saved outputs."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ppl.distributions.base import Distribution
from ppl.errors import Error, Source
from ppl.files.access import (
    check_destination,
    require_extra,
    source_at,
    suffix,
    whole_file,
    write_text,
)
from ppl.interpreter.session import Host, Session
from ppl.interpreter.values import Value
from ppl.interrupts import Interrupts, WatchedHost
from ppl.options import OptionError, Options
from ppl.syntax.core import Global, Program, Step

if TYPE_CHECKING:
    from ppl.inference.watching import Watcher
    from ppl.posterior.answers import Draws
    from ppl.posterior.chart import Chart
    from ppl.posterior.posterior import Posterior
    from ppl.posterior.predictive import Observations, Predictive

# WebPPL's packages whose functions are built in, so that `--require` of them has nothing to do.
_BUILT_IN = ("webppl-csv", "webppl-dp", "webppl-json", "webppl-viz")
_PICTURES = (".png", ".svg", ".pdf", ".html")


class Recorder(WatchedHost):
    """A host that keeps what the program showed, for a picture or a report."""

    def __init__(self, keeps_lines: bool) -> None:
        self.keeps_lines = keeps_lines
        self.shown: list[str | Chart] = []

    def print(self, line: str) -> None:
        if self.keeps_lines:
            self.shown.append(line)

    def chart(self, chart: Chart) -> None:
        self.shown.append(chart)

    def close(self) -> None:
        """Clear away any display of progress."""


def open_session(options: Options, host: Host, folder: str) -> Session:
    session = Session(options.settings(folder), host, {})
    if options.data is not None:
        from ppl.files.data import from_python, read_data

        if isinstance(options.data, str | os.PathLike):
            session.names["data"] = read_data(os.fspath(options.data), session.warn)
        else:
            session.names["data"] = from_python(options.data, "the data")
    return session


@contextmanager
def running(session: Session, options: Options) -> Iterator[Interrupts]:
    """Around any inference: the cluster, if there is one, and the means to stop."""
    if options.cluster is not None:
        require_extra("distributed", "cluster")
        from ppl.inference.cluster import Cluster

        session.cluster = Cluster(options.cluster, session)
    try:
        with Interrupts(session, options.timeout) as interrupts:
            yield interrupts
    finally:
        if session.cluster:
            session.cluster.close()
            session.cluster = None


def required_sources(options: Options) -> list[Source]:
    paths = [os.fspath(path) for path in options.require if path not in _BUILT_IN]
    for path in paths:
        if suffix(path) == ".js" or os.path.isdir(path) or path.startswith("webppl-"):
            raise Error(
                f"cannot require {path}: JavaScript and WebPPL packages are not supported",
                help="`--require` takes a .ppl or .wppl file of definitions",
            )
    return [source_at(path) for path in paths]


class Job:
    """Jobs of one source that share `programs` parse and translate it only once."""

    def __init__(
        self,
        source: Source,
        options: Options,
        host: Recorder,
        programs: dict[str, Program] | None = None,
    ) -> None:
        check_outputs(options)
        self.is_network = suffix(source.name) == ".bif"
        if (options.given or options.query) and not self.is_network:
            raise OptionError("`--given` and `--query` are for a network in a .bif file")
        self.source = source
        self.options = options
        self.host = host
        self.session = open_session(options, host, os.path.dirname(source.name))
        self.seed = self.session.settings.seed
        self.required = required_sources(options)
        self.constants: dict[str, Value] = {}
        if options.set:
            from ppl.files.data import from_python

            self.constants = dict(from_python(options.set, "the constants"))
        self.programs = {} if programs is None else programs
        self.watcher: Watcher | None = None
        if options.predictive or options.log_likelihood:
            from ppl.inference import watching

            self.watcher = watching.Watcher(self.session, options.predictive == "prior")
        self.value: Value = None
        self.posterior: Posterior | None = None  # Unless the value is no distribution.
        self.interrupted = False

    def program(self) -> Program:
        from ppl import runtime

        return runtime.guarded(self._program)

    def _program(self) -> Program:
        from ppl.runtime import load

        # Translated code depends on which names the session has, but not on their values.
        key = repr((list(self.session.names), self.constants, [s.text for s in self.required]))
        if key not in self.programs:
            self.programs[key] = load(self.source, self.session, self.required, self.constants)
        return self.programs[key]

    def require_model(self, purpose: str) -> None:
        from ppl.runtime import is_model

        if self.is_network or not is_model(self.program(), self.session):
            raise Error(
                f"{purpose} needs a model, and {self.source.name} is not one",
                help="a model has `observe` and `return` at its top level",
            )

    def run(self) -> None:
        session = self.session
        if self.watcher:
            self.require_model("following the observations")
        with closing(self.host), running(session, self.options) as interrupts:
            self.value = self._network_answer() if self.is_network else self._program_value()
            self.posterior = conclude(self.value, session)
        self.interrupted = interrupts.interrupted

    def _program_value(self) -> Value:
        from ppl.runtime import evaluate, guarded

        solver = self.watcher.solve if self.watcher else None
        return guarded(lambda: evaluate(self._program(), self.session, solver))

    def _network_answer(self) -> Value:
        """A network needs neither the parser nor the library, and is quicker without them."""
        from ppl.inference.network import Question
        from ppl.interpreter.stack import with_deep_stack
        from ppl.posterior.marginal import Marginal

        question = Question(self.source, self.options.given, self.options.query)
        return Marginal(with_deep_stack(lambda: question.infer(self.session)))

    def is_unreliable(self) -> bool:
        """Whether this is a model whose diagnostics failed. A script only warns."""
        if self.posterior is None or not self.posterior.problems:
            return False
        from ppl.runtime import is_model

        return self.is_network or is_model(self.program(), self.session)

    def draws(self) -> Draws:
        from ppl.posterior.sampled import draws_of

        if self.posterior is None:
            raise Error("there are no draws to save: the script's last value is no distribution")
        watched = self.watcher.draws if self.watcher else None
        return draws_of(watched or self.posterior.answer, self.seed, self.options.samples)

    def observations(self, may_thin: bool = True) -> Observations:
        """What the model observed, in draws of equal weight."""
        from ppl.inference.replicate import replicate
        from ppl.runtime import guarded

        watcher, picks = self.watcher, self.draws().table.even_picks().ravel().tolist()
        if not watcher or not watcher.notes:
            raise Error("this model observes nothing", help="give its data with `observe`")
        return guarded(lambda: replicate(watcher, picks, self.seed, may_thin))

    @cached_property
    def predictive(self) -> Predictive | None:
        if not self.options.predictive:
            return None
        from ppl.posterior.predictive import Predictive

        return Predictive(self.options.predictive, self.observations())

    def to_arviz(self) -> Any:
        from ppl.files.draws import observation_groups, to_arviz

        table, options, groups = self.draws().table, self.options, {}
        if self.watcher:
            seen = self.observations(may_thin=False)
            groups = observation_groups(seen, table, options.predictive, options.log_likelihood)
        statistics = self.posterior.statistics if self.posterior else None
        return to_arviz(table, statistics, options.predictive == "prior", groups)

    def save(self) -> None:
        """Write the files that the options ask for."""
        if (out := self.options.out) and suffix(out) == ".nc":
            with whole_file(os.fspath(out)) as draft:
                self.to_arviz().to_netcdf(draft)
        elif out:
            from ppl.files.draws import to_csv

            write_text(os.fspath(out), to_csv(self.draws().table))
        if self.options.plot:
            self.save_plot(os.fspath(self.options.plot))

    def save_plot(self, path: str) -> None:
        from ppl.files import figures, report

        outcome = self.posterior, self.predictive, self.host.shown
        if suffix(path) == ".html":
            write_text(path, report.page(self.source, *outcome, self.seed, self.session.warnings))
        else:
            figures.save(path, figures.overview(*outcome))


def conclude(value: Value, session: Session) -> Posterior | None:
    """The posterior that a run's value stands for, if any, after warning of its faults."""
    if count := len(session.missing):
        were = "observation was" if count == 1 else "observations were"
        session.warn(f"{count:,} {were} missing, and drawn instead")
    if not isinstance(value, Distribution):
        return None
    from ppl.posterior.sampled import posterior_of

    posterior = posterior_of(value, session.settings.seed, session.settings.samples)
    for problem in posterior.problems:
        if not any(problem in warning for warning in session.warnings):
            session.warn(problem)
    return posterior


def undefined_names(program: Program, session: Session, known: Container[str]) -> Iterator[Error]:
    """An error for each name that nothing defines, whether or not a run would reach it."""
    from ppl.interpreter.builtins import lookup
    from ppl.interpreter.names import Undefined

    for name, span in program.globals.items():
        is_defined = name in known or name in session.names or name in ("globalStore", "arguments")
        if not is_defined and lookup(name) is NotImplemented:
            error = Undefined(name, Step((), Global(name), span), session)
            error.at = span
            yield error


def check_outputs(options: Options) -> None:
    """Refuse before the run what could not be saved after it."""
    for path, kinds in ((options.out, (".csv", ".nc")), (options.plot, _PICTURES)):
        if path is None:
            continue
        if suffix(path) not in kinds:
            raise OptionError(f"cannot write {path}: its name must end in {' or '.join(kinds)}")
        try:
            check_destination(os.fspath(path))
        except Error as error:
            raise OptionError(error.message) from None
        if suffix(path) == ".nc":
            require_extra("arviz", "arviz")
        elif suffix(path) in _PICTURES:
            require_extra("matplotlib", "plot")
