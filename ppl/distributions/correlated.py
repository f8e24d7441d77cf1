"""Families whose numbers are correlated through a Cholesky factor."""

from collections.abc import Iterable, Sequence
from math import log, nan
from typing import Annotated, Any

from ppl.distributions.base import cached, total
from ppl.distributions.domains import REAL, every
from ppl.distributions.family import Condition
from ppl.distributions.parameters import FINITE, Count, Numbers, Positive, numbers_of, tensor_of
from ppl.distributions.real import LOG_ROOT_TAU
from ppl.distributions.shapes import TOLERANCE, Block, CorrelationFactors
from ppl.distributions.special import draw_log_gamma, log_beta
from ppl.distributions.tensor import nested
from ppl.distributions.vectors import Multivariate, RealVector, sizes
from ppl.interpreter.values import is_array
from ppl.numeric import ops

Rows = list[list[Any]]

# From this size, NumPy factors a matrix of floats sooner than Python does.
_LARGE = 24


class MultivariateGaussian(Multivariate):
    """A vector of Gaussians with the means `mu` and the covariance matrix `cov`."""

    mu: RealVector
    cov: Annotated[Any, Numbers("a matrix of finite numbers", FINITE, rank=2)]

    @cached
    def support(self) -> Block:
        return Block(tensor_of(self.mu).dims, REAL, is_array(self.mu))

    @cached
    def rows(self) -> Any:
        matrix = tensor_of(self.cov)
        return nested(matrix.dims, matrix.data)

    @cached
    def factor(self) -> Rows:
        return cholesky(self.rows)

    def conditions(self) -> Iterable[Condition]:
        size, rows = self.support.count, self.rows
        square = len(rows) == size == len(rows[0])
        yield square, f"`cov` to be {size} by {size}, as `mu` has {size} numbers"
        mirrored = (
            abs(rows[i][j] - rows[j][i]) <= TOLERANCE * ops.sqrt(abs(rows[i][i] * rows[j][j]))
            for i in range(size)
            for j in range(i)
            if rows[i][j] is not rows[j][i]
        )
        yield every(mirrored), "`cov` to be symmetric"
        yield every(row[-1] > 0.0 for row in self.factor), "`cov` to be positive definite"

    def draw_numbers(self, random: Any) -> Sequence[Any]:
        noise = [random.normal() for _ in self.factor]
        pairs = zip(numbers_of(self.mu), self.factor, strict=True)
        return [mean + _dot(row, noise) for mean, row in pairs]

    def log_joint(self, xs: Sequence[Any]) -> Any:
        noise: list[Any] = []
        for x, mean, row in zip(xs, numbers_of(self.mu), self.factor, strict=True):
            noise.append(ops.divide(x - mean - _dot(row, noise), row[-1]))
        log_volume = total([ops.log(row[-1]) for row in self.factor])
        return -0.5 * _dot(noise, noise) - (log_volume + len(xs) * LOG_ROOT_TAU)


class LKJCholesky(Multivariate):
    """The Cholesky factor, as an array of rows, of an `n` by `n` correlation matrix.

    With `eta` 1 all such matrices are equally likely; a greater one favours weak correlations.
    """

    n: Count
    eta: Positive

    @cached
    def support(self) -> CorrelationFactors:
        return CorrelationFactors(sizes(self.n, self.n)[0])

    def shape_in(self, column: int) -> Any:
        """A partial correlation in this column is a symmetric Beta, stretched from -1 to 1."""
        return self.eta + (self.n - 2.0 - column) / 2.0

    def draw_numbers(self, random: Any) -> Any:
        shapes = [self.shape_in(j) for i in range(self.support.size) for j in range(i)]
        free = [(draw_log_gamma(random, a) - draw_log_gamma(random, a)) / 2.0 for a in shapes]
        # With a tiny `eta` a diagonal number would round to 0, where the density is not finite.
        reach = 700.0 / self.n
        return self.support.constrain([ops.maximum(ops.minimum(y, reach), -reach) for y in free])[0]

    def log_joint(self, xs: Sequence[Any]) -> Any:
        size, terms = self.support.size, []
        for i in range(1, size):
            shape = self.shape_in(i - 1)
            terms.append(ops.xlogy(2.0 * shape - 2.0, xs[i * size + i]))
            terms.append((i - self.n) * ((2.0 * shape - 1.0) * log(2.0) + log_beta(shape, shape)))
        return total(terms)


def cholesky(matrix: Rows) -> Rows:
    """The rows of the lower factor, each up to its diagonal. It has NaNs if there is none."""
    if len(matrix) >= _LARGE and all({float}.issuperset(map(type, row)) for row in matrix):
        import numpy as np

        try:
            rows = np.linalg.cholesky(np.array(matrix)).tolist()
        except np.linalg.LinAlgError:
            rows = [[nan] * len(matrix)] * len(matrix)
        return [row[: i + 1] for i, row in enumerate(rows)]
    factor: Rows = []
    for i, entries in enumerate(matrix):
        row: list[Any] = []
        for j in range(i):
            row.append(ops.divide(entries[j] - _dot(row, factor[j]), factor[j][j]))
        factor.append([*row, ops.sqrt(entries[i] - _dot(row, row))])
    return factor


def _dot(xs: Sequence[Any], ys: Sequence[Any]) -> Any:
    """Over as many numbers as the shorter has."""
    return total([x * y for x, y in zip(xs, ys, strict=False)])
