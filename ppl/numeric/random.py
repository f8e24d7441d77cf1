"""The primitive random operations, of which every draw is made: one at a time, or in batches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import cos, exp, floor, log, log1p, sqrt, tau
from random import Random
from typing import Any

_MASK = 2**64 - 1

# A count with a smaller mean is drawn by adding up probabilities.
_SMALL_MEAN = 30.0

# NumPy draws counts as 64-bit integers.
_LARGEST_COUNT = 1e18


def derive_seed(seed: int, *path: int) -> int:
    """The seed of an independent stream, such as one chain's. It mixes as SplitMix64 does."""
    state = 0
    for number in (seed, *path):
        state = (state + number + 0x9E3779B97F4A7C15) & _MASK
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & _MASK
        state = (state ^ state >> 27) * 0x94D049BB133111EB & _MASK
        state ^= state >> 31
    return state >> 1


class ScalarRandom:
    """Gives floats, whole numbers included, and needs only the standard library."""

    __slots__ = ("generator", "uniform")

    def __init__(self, seed: int) -> None:
        self.generator = Random(derive_seed(seed))
        self.uniform: Callable[[], float] = self.generator.random

    def spawn_seed(self) -> int:
        return self.generator.getrandbits(63)

    def normal(self) -> float:
        uniform = self.uniform
        return sqrt(-2.0 * log(1.0 - uniform())) * cos(tau * uniform())

    def integer(self, count: float) -> float:
        """One of 0 to `count - 1`."""
        return self.uniform() * count // 1.0

    def categorical(self, weights: Sequence[float]) -> float:
        """A position, with a probability in proportion to its weight."""
        rest, position = self.uniform() * sum(weights), 0.0
        for weight in weights:
            rest -= weight
            if rest < 0.0:
                return position
            position += 1.0
        return self.categorical(weights)  # Rounding left a sliver past the end.

    def gamma(self, shape: float) -> float:
        """With scale 1, by the method of Marsaglia and Tsang (2000)."""
        if shape < 1.0:
            return self.gamma(shape + 1.0) * exp(log(1.0 - self.uniform()) / shape)
        centre = shape - 1 / 3
        spread = 1.0 / sqrt(9.0 * centre)
        while True:
            z = self.normal()
            root = 1.0 + spread * z
            if root > 0.0:
                cube, u = root * root * root, 1.0 - self.uniform()
                if u < 1.0 - 0.0331 * z**4 or log(u) < z * z / 2 + centre * (1 - cube + log(cube)):
                    return centre * cube

    def poisson(self, mean: float) -> float:
        """A large mean is cut down by drawing the time of a late arrival (Knuth, 3.4.1)."""
        count = 0.0
        while mean > _SMALL_MEAN:
            arrivals = mean // 1.0
            if arrivals != arrivals:
                return mean
            time = self.gamma(arrivals)
            if time > mean:
                return count + self.binomial(arrivals - 1.0, mean / time)
            count, mean = count + arrivals, mean - time
        return count + self._search(exp(-mean), mean, 0.0)

    def binomial(self, trials: float, p: float) -> float:
        """Many trials are cut down by drawing the order statistic of uniforms that is near `p`."""
        if p > 0.5:
            return trials - self.binomial(trials, 1.0 - p)
        if trials * p <= _SMALL_MEAN:
            odds = p / (1.0 - p)
            return self._search(exp(trials * log1p(-p)), trials * odds, odds)
        rank = float(floor(trials * p))
        below = self.gamma(rank)
        cut = below / (below + self.gamma(trials + 1.0 - rank))
        if cut > p:
            return self.binomial(rank - 1.0, p / cut)
        return rank + self.binomial(trials - rank, (p - cut) / (1.0 - cut))

    def _search(self, first: float, start: float, decline: float) -> float:
        """A count with P(0) = first and P(k + 1) = P(k) * (start - k * decline) / (k + 1)."""
        while True:
            rest, count, mass = self.uniform(), 0.0, first
            while mass > 0.0:
                rest -= mass
                if rest < 0.0:
                    return count
                mass *= (start - count * decline) / (count + 1.0)
                count += 1.0


class ArrayRandom:
    """Gives float arrays of length `size`. Where a parameter is invalid the draw is arbitrary."""

    __slots__ = ("generator", "size")

    def __init__(self, seed: int, size: int) -> None:
        import numpy as np

        self.generator = np.random.default_rng(derive_seed(seed))
        self.size = size

    def spawn_seed(self) -> int:
        return int(self.generator.integers(2**63))

    def uniform(self) -> Any:
        return self.generator.random(self.size)

    def normal(self) -> Any:
        return self.generator.standard_normal(self.size)

    def integer(self, count: Any) -> Any:
        import numpy as np

        return np.floor(self.uniform() * count)

    def categorical(self, weights: Sequence[Any]) -> Any:
        import numpy as np

        ends = np.cumsum(np.broadcast_arrays(*weights), axis=0)
        point = self.uniform() * ends[-1]
        if ends.ndim == 1:
            return np.searchsorted(ends[:-1], point, side="right").astype(float)
        return (ends[:-1] <= point).sum(axis=0, dtype=float)

    def gamma(self, shape: Any) -> Any:
        return self.generator.standard_gamma(_within(shape, float("inf")), self.size)

    def poisson(self, mean: Any) -> Any:
        held = _within(mean, _LARGEST_COUNT)
        return self._widened(self.generator.poisson(held, self.size), held, mean, mean)

    def binomial(self, trials: Any, p: Any) -> Any:
        held = _within(trials, _LARGEST_COUNT)
        counts = self.generator.binomial(held.astype(int), _within(p, 1.0), self.size)
        return self._widened(counts, held, trials * p, trials * p * (1.0 - p))

    def _widened(self, counts: Any, held: Any, mean: Any, variance: Any) -> Any:
        """Counts past NumPy's range are Gaussian to within rounding, unless their mean is small."""
        import numpy as np

        beyond = held == _LARGEST_COUNT
        if not beyond.any():
            return counts.astype(float)
        small = self.generator.poisson(_within(mean, 1e15), self.size)
        large = np.rint(mean + np.sqrt(variance) * self.normal())
        return np.where(beyond, np.where(mean < 1e15, small, large), counts)


def _within(numbers: Any, high: float) -> Any:
    """Moved into 0 to `high`, where NaN becomes 0."""
    import numpy as np

    return np.fmin(np.fmax(numbers, 0.0), high)
