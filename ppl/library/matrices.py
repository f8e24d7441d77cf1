"""Linear algebra on matrices whose entries may be symbolic."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from itertools import chain
from typing import Any

from ppl import limits
from ppl.distributions.tensor import Tensor, nested, squeezed
from ppl.errors import Error
from ppl.interpreter.builtins import builtin
from ppl.interpreter.values import Value, is_array
from ppl.library.tensors import diagonal, in_kind_of, operation, tensor
from ppl.numeric import ops

Rows = list[list[Any]]

# From this many multiplications on, it pays to import NumPy.
_NUMPY_FROM = 200_000


def _shape(x: Tensor) -> str:
    return str(list(x.dims))


def _rows(x: Value, square: bool = False) -> Rows:
    x = tensor(x)
    if len(x.dims) != 2 or (square and x.dims[0] != x.dims[1]):
        raise Error(f"expected a {'square ' * square}matrix, but this has dims {_shape(x)}")
    return nested(x.dims, x.data)  # type: ignore[no-any-return]


def _from_rows(rows: Sequence[Sequence[Any]]) -> Tensor:
    return Tensor((len(rows), len(rows[0]) if rows else 0), list(chain(*rows)))


def _suits_numpy(work: int, *tables: Rows) -> bool:
    return work >= _NUMPY_FROM and set(map(type, chain(*chain(*tables)))) == {float}


def _inner(xs: Sequence[Any], ys: Sequence[Any]) -> Any:
    return reduce(operator.add, map(operator.mul, xs, ys), 0.0)


@operation("transpose")
def _transpose(x: Value) -> Tensor:
    return _from_rows(list(zip(*_rows(x), strict=True)))


@operation("dot")
def _product(a: Value, b: Value) -> Tensor:
    """The matrix product. Both must be matrices, and a vector is a column."""
    a, b = tensor(a), tensor(b)
    left, right = _rows(a), _rows(b)
    if a.dims[1] != b.dims[0]:
        raise Error(f"matrices with dims {_shape(a)} and {_shape(b)} cannot be multiplied")
    height, width = a.dims[0], b.dims[1]
    limits.ARRAY.check(height * width, "this product")
    if min(height, width) > 1 and _suits_numpy(len(a.data) * width, left, right):
        import numpy as np

        with np.errstate(all="ignore"):
            return _from_rows(np.matmul(left, right).tolist())
    columns = [b.data[column::width] for column in range(width)]
    return Tensor((height, width), [_inner(row, column) for row in left for column in columns])


@builtin("dot", staging="numeric")
def _dot(a: Value, b: Value) -> Value:
    """The product of vectors or matrices, as arrays or tensors. Two vectors give a number."""
    left, right = tensor(a), tensor(b)
    is_row, is_column = _is_vector(a, left), _is_vector(b, right)
    if is_row and is_column and len(left.data) != len(right.data):
        raise Error(f"these vectors have different lengths, {len(left.data)} and {len(right.data)}")
    product = _product(
        Tensor((1, len(left.data)), left.data) if is_row else left,
        Tensor((len(right.data), 1), right.data) if is_column else right,
    )
    if is_row and is_column:
        return product.data[0]
    if is_row or is_column:
        return in_kind_of(a, Tensor((len(product.data), 1), product.data))
    return _rows(product) if is_array(a) else product


def _is_vector(given: Value, x: Tensor) -> bool:
    """A column that is written as an array of rows is a matrix."""
    return len(squeezed(x.dims)) == 1 and not (is_array(given) and given and is_array(given[0]))


def _eliminate(rows: Rows) -> Any:
    """Gauss-Jordan elimination in place. Gives the determinant of the leading square."""
    determinant: Any = 1.0
    for k in range(len(rows)):
        for i in range(k + 1, len(rows)):
            # Pivots without a branch, so that symbolic entries are as stable as numbers.
            swap = ops.less(abs(rows[k][k]), abs(rows[i][k]))
            pairs = list(zip(rows[k], rows[i], strict=True))
            rows[k] = [ops.where(swap, y, x) for x, y in pairs]
            rows[i] = [ops.where(swap, x, y) for x, y in pairs]
            determinant = ops.where(swap, -determinant, determinant)
        pivot = rows[k][k]
        determinant = ops.weigh(determinant, pivot)
        scaled = [ops.divide(x, pivot) for x in rows[k]]
        rows[:] = [[x - y * row[k] for x, y in zip(row, scaled, strict=True)] for row in rows]
        rows[k] = scaled
    return determinant


@operation("determinant")
def _determinant(x: Value) -> Value:
    rows = _rows(x, square=True)
    if _suits_numpy(len(rows) ** 3, rows):
        import numpy as np

        with np.errstate(all="ignore"):
            return float(np.linalg.det(rows))
    return _eliminate(rows)


@operation("inverse")
def _inverse(x: Value) -> Tensor:
    rows = _rows(x, square=True)
    if _suits_numpy(len(rows) ** 3, rows):
        import numpy as np

        try:
            return _from_rows(np.linalg.inv(rows).tolist())
        except np.linalg.LinAlgError:
            raise Error("this matrix has no inverse") from None
    identity = _rows(diagonal([1.0] * len(rows)))
    rows = [row + unit for row, unit in zip(rows, identity, strict=True)]
    _eliminate(rows)
    return _from_rows([row[len(rows) :] for row in rows])


@operation("cholesky")
def _cholesky(x: Value) -> Tensor:
    """The lower triangular `L` for which `L Lᵀ` is this matrix."""
    from ppl.distributions.correlated import cholesky

    rows = _rows(x, square=True)
    return _from_rows([[*row, *[0.0] * (len(rows) - len(row))] for row in cholesky(rows)])
