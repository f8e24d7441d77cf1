"""One run of one file, from its options to its saved outputs."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from ppl.distributions.base import Distribution
from ppl.errors import Error, Source
from ppl.files.access import check_destination, require_extra, source_at, suffix, write_text
from ppl.interpreter.session import Host, Session
from ppl.interpreter.values import Value
from ppl.interrupts import Interrupts, WatchedHost
from ppl.options import OptionError, Options
from ppl.syntax.core import Global, Program, Step

if TYPE_CHECKING:
    from ppl.posterior.answers import Draws
    from ppl.posterior.chart import Chart
    from ppl.posterior.posterior import Posterior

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
    def __init__(self, source: Source, options: Options, host: Recorder) -> None:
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
        self.value: Value = None
        self.posterior: Posterior | None = None  # Unless the value is no distribution.
        self.interrupted = False

    def program(self) -> Program:
        from ppl import runtime

        return runtime.guarded(
            lambda: runtime.load(self.source, self.session, self.required, self.constants)
        )

    def run(self) -> None:
        session = self.session
        with closing(self.host), Interrupts(session, self.options.timeout) as interrupts:
            self.value = self._network_answer() if self.is_network else self._program_value()
            self.posterior = conclude(self.value, session)
        self.interrupted = interrupts.interrupted

    def _program_value(self) -> Value:
        from ppl.runtime import run

        return run(self.source, self.session, required=self.required, constants=self.constants)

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
        return draws_of(self.posterior.answer, self.seed, self.options.samples)

    def save(self) -> None:
        """Write the files that the options ask for."""
        if self.options.out:
            from ppl.files.draws import save_draws

            statistics = self.posterior.statistics if self.posterior else None
            save_draws(os.fspath(self.options.out), self.draws().table, statistics)
        if self.options.plot:
            self.save_plot(os.fspath(self.options.plot))

    def save_plot(self, path: str) -> None:
        from ppl.files import figures, report

        if suffix(path) == ".html":
            shown, warnings = self.host.shown, self.session.warnings
            write_text(path, report.page(self.source, self.posterior, shown, self.seed, warnings))
        else:
            figures.save(path, figures.overview(self.posterior, self.host.shown))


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
