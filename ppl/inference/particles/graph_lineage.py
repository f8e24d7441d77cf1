"""The arrays of a population that is resampled, each brought up to date only when it is read.

So a value that only the result needs costs next to nothing meanwhile. Old resamplings are merged
into one, as the digits of a binary counter are, which keeps their number logarithmic.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppl.graph.evaluate import Array
from ppl.inference.batches import Batch
from ppl.numeric.node import Node

Indices = NDArray[np.intp]


class _Era(NamedTuple):
    """Arrays that were made for one generation, and the parents in it of the next."""

    arrays: Batch
    parents: Indices
    resamplings: int


class Lineage:
    def __init__(self) -> None:
        self.arrays: Batch = {}  # Those of the present generation.
        self._eras: list[_Era] = []

    @property
    def parents(self) -> list[Indices]:
        return [era.parents for era in self._eras]

    def read(self, node: Node) -> Array:
        if node not in self.arrays:
            first = next(
                k for k in reversed(range(len(self._eras))) if node in self._eras[k].arrays
            )
            array = self._eras[first].arrays.pop(node)
            for era in self._eras[first:]:
                array = array[era.parents]
            self.arrays[node] = array
        return self.arrays[node]

    def forget_arrays(self) -> None:
        for arrays in (self.arrays, *(era.arrays for era in self._eras)):
            arrays.clear()

    def descend(self, parents: Indices) -> None:
        """Begin a generation, whose members are copies of these."""
        eras = self._eras
        eras.append(_Era(self.arrays, parents, 1))
        self.arrays = {}
        place = len(eras) - 3
        while place >= 0 and eras[place].resamplings == eras[place + 2].resamplings:
            old, new, following = eras[place : place + 3]
            following.arrays.update({x: array[new.parents] for x, array in new.arrays.items()})
            merged = _Era(old.arrays, old.parents[new.parents], 2 * old.resamplings)
            eras[place : place + 2] = [merged]
            place -= 2
