"""ppl from Python."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from ppl.errors import Source, did_you_mean
from ppl.files.access import require_extra, source_at
from ppl.files.export import plain
from ppl.job import Job, check_outputs
from ppl.options import Options, Path
from ppl.posterior.summary import Summary, Support, joint_of
from ppl.terminal.host import QuietHost

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

    from ppl.comparison import Comparison
    from ppl.posterior.columns import Table
    from ppl.posterior.predictive import Predictive
    from ppl.syntax.core import Program


class Keywords(TypedDict, total=False):
    """The options of `ppl run`. `data` is a path, a dict, an array or a data frame."""

    method: str | None
    samples: int | None
    burn: int | None
    lag: int | None
    chains: int | None
    seed: int | None
    data: Any
    set: Mapping[str, Any]
    require: Sequence[Path]
    allow_write: Path | None
    given: Mapping[str, str]
    query: Sequence[str]
    engine: str
    jobs: int | None
    timeout: float | None
    cluster: str | None
    predictive: Literal["posterior", "prior"] | None
    log_likelihood: bool
    out: Path | None
    plot: Path | None


def run(path: Path, **options: Unpack[Keywords]) -> Result:
    """Run the model, script or network in a file. A wrong one raises `ppl.Error`."""
    return _carry_out(source_at(os.fspath(path)), options)


def infer(text: str, **options: Unpack[Keywords]) -> Result:
    """Run the text of a model or script. A wrong one raises `ppl.Error`."""
    return _carry_out(Source("<string>", text), options)


class Model:
    """A program to run many times. `Model(text)` or `Model(path=...)`, with options for all runs.

    It is parsed and translated once. Its machine code holds no data, and so is reused too.
    """

    def __init__(
        self, text: str = "", *, path: Path | None = None, **options: Unpack[Keywords]
    ) -> None:
        self._source = Source("<string>", text) if path is None else source_at(os.fspath(path))
        self._options = options
        self._programs: dict[str, Program] = {}
        job = Job(self._source, _checked(options), QuietHost(sys.stdout), self._programs)
        if not job.is_network:
            job.program()

    def run(self, **options: Unpack[Keywords]) -> Result:
        return _carry_out(self._source, {**self._options, **options}, self._programs)


def compare(*paths: Path, **options: Unpack[Keywords]) -> Comparison:
    """Rank models of the same data, as `ppl compare` does."""
    from ppl.comparison import Comparison

    sources = [source_at(os.fspath(path)) for path in paths]
    comparison = Comparison(sources, _checked(options), QuietHost(sys.stdout))
    for message in comparison.warnings:
        warnings.warn(message, stacklevel=2)
    return comparison


def _checked(keywords: Mapping[str, Any]) -> Options:
    for name in keywords.keys() - Options._fields:
        raise TypeError(f"there is no option `{name}`. {did_you_mean(name, Options._fields) or ''}")
    return Options(**keywords)


def _carry_out(
    source: Source, keywords: Mapping[str, Any], programs: dict[str, Program] | None = None
) -> Result:
    job = Job(source, _checked(keywords), QuietHost(sys.stdout, keeps_lines=True), programs)
    job.run()
    if job.interrupted:
        raise KeyboardInterrupt
    job.save()
    for message in job.session.warnings:
        warnings.warn(message, stacklevel=3)
    return Result(job)


class Result:
    """A posterior. For a script whose last value is no distribution, there is only `value`."""

    def __init__(self, job: Job) -> None:
        self._job = job
        posterior = job.posterior
        self.value: Any = None if posterior else plain(job.value)
        self.method: str | None = posterior.method if posterior else None
        self.exact: bool = bool(posterior and posterior.exact)
        self.reliable: bool = not (posterior and posterior.problems)
        self.log_evidence: float | None = posterior.log_evidence if posterior else None
        self.acceptance_rate: float | None = posterior.acceptance_rate if posterior else None
        self.seed: int = job.seed
        self.warnings: list[str] = job.session.warnings

    @cached_property
    def marginals(self) -> dict[str, Summary]:
        """Each leaf's `mean`, `sd`, `quantiles`, `support`, `mcse`, `ess` and `rhat`."""
        found = self._job.posterior.marginals if self._job.posterior else {}
        return {name: each._replace(support=_plain(each.support)) for name, each in found.items()}

    @cached_property
    def joint(self) -> Support | None:
        """Each whole result with its probability, if they are discrete and at most 10,000."""
        return _plain(joint_of(self._job.posterior)) if self._job.posterior else None

    @property
    def predictive(self) -> Predictive | None:
        """The `checks` of replicated data, and the `predictions`, if the run asked for them."""
        return self._job.predictive

    @cached_property
    def _table(self) -> Table:
        return self._job.draws().table

    @cached_property
    def draws(self) -> dict[str, NDArray[Any]]:
        """Each leaf's draws, of equal weight, with shape (chain, draw)."""
        from ppl.files.draws import arrays

        return arrays(self._table)

    def to_pandas(self) -> Any:
        """A data frame with a row for each draw, and the columns of `--out draws.csv`."""
        from ppl.files.draws import to_pandas

        return to_pandas(self._table)

    def to_arviz(self) -> Any:
        """An `InferenceData` with all that `--out draws.nc` would hold."""
        return self._job.to_arviz()

    def plot(self, path: Path | None = None) -> Figure:
        """The figure that `--plot` draws. With a path, it is saved too, or the report is."""
        require_extra("matplotlib", "plot")
        from ppl.files.figures import overview

        if path is not None:
            check_outputs(Options(plot=path))
            self._job.save_plot(os.fspath(path))
        return overview(self._job.posterior, self.predictive, self._job.host.shown)

    def __repr__(self) -> str:
        from io import StringIO

        from ppl.terminal.charts import draw, draw_posterior

        if self._job.posterior is None:
            return f"Result(value={self.value!r})"
        checks = draw(self.predictive.sheets() if self.predictive else [], StringIO())
        return f"{draw_posterior(self._job.posterior, self.seed, StringIO())}\n{checks}".rstrip()

    def _repr_html_(self) -> str | None:
        from ppl.files.report import summary, table

        posterior = self._job.posterior
        checks = "".join(map(table, self.predictive.sheets() if self.predictive else []))
        return summary(posterior, self.seed, self.warnings) + checks if posterior else None


def _plain(support: Support | None) -> Support | None:
    return None if support is None else [(plain(value), prob) for value, prob in support]


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext ppl` defines `%%ppl OPTIONS`, in which `--data` may name a Python variable."""
    import shlex

    from ppl.errors import Error
    from ppl.terminal.arguments import options_of, parse
    from ppl.terminal.errors import report

    def magic(line: str, cell: str) -> Result | None:
        options = options_of(parse(["run", "-", *shlex.split(line)]))
        options = options._replace(data=shell.user_ns.get(options.data, options.data))
        try:
            return _carry_out(Source("<cell>", cell), options._asdict())
        except Error as error:
            report(error)
            return None

    shell.register_magic_function(magic, "cell", "ppl")
