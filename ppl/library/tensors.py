"""Making and reshaping tensors, and the functions of `T` that work entry by entry."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate, pairwise, repeat
from math import inf, prod
from typing import Any

from ppl import limits
from ppl.distributions.tensor import Tensor, as_tensor, nested, squeezed
from ppl.errors import Error
from ppl.interpreter import members, operators
from ppl.interpreter.builtins import F, builtin
from ppl.interpreter.convert import show
from ppl.interpreter.operators import as_term
from ppl.interpreter.values import Value, is_array
from ppl.library import lists
from ppl.library.arguments import array, expected, items, natural
from ppl.library.mathematics import BINARY, UNARY
from ppl.numeric import ops


def operation(name: str) -> Callable[[F], F]:
    """Defines `T.name`, which is also `ad.tensor.name` and a method of tensors."""
    return builtin(f"T.{name}", f"ad.tensor.{name}", f"tensor#{name}", staging="numeric")


def tensor(value: Value) -> Tensor:
    found = as_tensor(value) or (as_tensor(operators.plus(value)) if is_array(value) else None)
    if found is None:
        raise expected("a tensor or a rectangular array", value)
    return found


def in_kind_of(original: Value, result: Tensor) -> Value:
    """The result as a plain array, if that is what was given."""
    return nested(squeezed(result.dims), result.data) if is_array(original) else result


def _sizes(dims: Value) -> list[int]:
    if not array(dims):
        raise expected("at least one size", dims)
    return [natural(size) for size in dims]


def _filled(dims: Value, number: float) -> Tensor:
    sizes = _sizes(dims)
    limits.ARRAY.check(max([prod(sizes), *sizes]), "this tensor")
    return Tensor(sizes, [number] * prod(sizes))


def _flat(data: list[Any]) -> Tensor:
    return Tensor([len(data)], data)


@builtin("zeros")
def _zeros(dims: Value) -> Tensor:
    """A tensor of zeros, such as `zeros([3, 1])`."""
    return _filled(dims, 0.0)


@builtin("ones")
def _ones(dims: Value) -> Tensor:
    """A tensor of ones, such as `ones([3, 1])`."""
    return _filled(dims, 1.0)


@builtin("Vector", staging="numeric")
def _vector(numbers: Value) -> Tensor:
    """The column of these numbers, with dims `[n, 1]`."""
    data = tensor(numbers).data
    return Tensor((len(data), 1), data)


@builtin("Matrix", staging="numeric")
def _matrix(rows: Value) -> Tensor:
    """The matrix with this array of rows."""
    return tensor(rows)


@builtin("Tensor", staging="numeric")
def _tensor(dims: Value, numbers: Value) -> Tensor:
    """The tensor with these dims, and this flat array of numbers in row-major order."""
    return _reshape(numbers, dims)


@builtin("idMatrix", "util.idMatrix")
def _identity(n: Value) -> Tensor:
    """The `n` by `n` identity matrix."""
    return diagonal(_ones([n, 1.0]))


@builtin("oneHot", "util.oneHot")
def _one_hot(k: Value, n: Value) -> Tensor:
    """The vector of `n` zeros, but for a one at position `k`."""
    result = _zeros([n, 1.0])
    if natural(k) >= n:
        raise Error(f"a vector of length {show(n)} has no position {show(k)}")
    result.data[int(k)] = 1.0
    return result


@builtin("dims", staging="numeric")
def _dims(x: Value) -> Value:
    """The sizes of a tensor, as an array."""
    return tensor(x).member("dims")


@builtin("concat", staging="numeric")
def _concat_vectors(vectors: Value) -> Tensor:
    """An array of vectors, joined into one."""
    return _vector(_concat(array(vectors)))


@operation("diagonal")
def diagonal(x: Value) -> Tensor:
    """The square matrix with this vector on its diagonal."""
    if len(squeezed(tensor(x).dims)) != 1:
        raise expected("a vector", x)
    data = tensor(x).data
    result = _zeros([float(len(data))] * 2)
    result.data[:: len(data) + 1] = data
    return result


@operation("reshape")
def _reshape(x: Value, dims: Value) -> Tensor:
    """The same numbers, with other dims."""
    data, sizes = tensor(x).data, _sizes(dims)
    if prod(sizes) != len(data):
        raise Error(f"{len(data)} numbers do not fill a tensor with dims {show(dims)}")
    return Tensor(sizes, data)


def _given(arguments: Sequence[Value]) -> Sequence[Value]:
    """The arguments of a function that takes either several or one array of them."""
    return arguments[0] if len(arguments) == 1 and is_array(arguments[0]) else arguments


@operation("fromScalars")
def _from_scalars(*numbers: Value) -> Tensor:
    """The numbers, with dims `[n]`."""
    return _flat([as_term(number) for number in _given(numbers)])


@operation("concat")
def _concat(*tensors: Value) -> Tensor:
    """The numbers of all the tensors, with dims `[n]`."""
    parts = [tensor(each).data for each in _given(tensors)]
    limits.ARRAY.check(sum(map(len, parts)), "this tensor")
    return _flat([number for part in parts for number in part])


@operation("toScalars")
def _to_scalars(x: Value) -> list[Value]:
    """The numbers, as a flat array."""
    return list(tensor(x).data)


@builtin("T.get", "ad.tensor.get", staging="numeric")
def _get(x: Value, index: Value) -> Value:
    """The number at this position in row-major order."""
    return members.get(tensor(x).data, index)


@operation("range")
def _range(x: Value, start: Value, stop: Value) -> Tensor:
    """The numbers from position `start` up to `stop`, with dims `[stop - start]`."""
    data = tensor(x).data
    if not natural(start) <= natural(stop) <= len(data):
        raise Error(f"{show(start)} to {show(stop)} is not within {len(data)} numbers")
    return _flat(data[int(start) : int(stop)])


@operation("split")
def _split(x: Value, lengths: Value) -> list[Tensor]:
    """An array of consecutive ranges with these lengths."""
    ends = accumulate(map(natural, array(lengths)), initial=0)
    return [_range(x, float(start), float(stop)) for start, stop in pairwise(ends)]


builtin("tensor#toFlatArray", staging="numeric")(_to_scalars)
builtin("tensor#toArray", staging="numeric")(lambda x: nested(x.dims, x.data))
builtin("tensor#get", staging="numeric")(
    lambda x, at: reduce(members.get, array(at), nested(x.dims, x.data))
)
builtin("ad.lift", "ad.value", "ad.valueRec", "tensor#clone", staging="numeric")(lambda x: x)
builtin("util.isTensor")(lambda x: type(x) is Tensor)
builtin("util.isMatrix")(lambda x: type(x) is Tensor and len(x.dims) == 2)
builtin("util.isVector")(lambda x: type(x) is Tensor and x.dims[1:] == (1,))


# Entry by entry.


def _mapped(function: Callable[[Any], Any], x: Value) -> Tensor:
    x = tensor(x)
    return Tensor(x.dims, list(map(function, x.data)))


def _paired(function: Callable[[Any, Any], Any], x: Value, y: Value) -> Tensor:
    """Either of the two may be one number."""
    x, y = (tensor(z) if type(z) is Tensor or is_array(z) else as_term(z) for z in (x, y))
    shape = tensor(y if type(y) is Tensor and type(x) is not Tensor else x)
    if type(y) is Tensor and len(y.data) != len(shape.data):
        raise Error(f"tensors with dims {show(_dims(x))} and {show(_dims(y))} do not match")
    columns = (z.data if type(z) is Tensor else repeat(z) for z in (x, y))
    return Tensor(shape.dims, list(map(function, *columns)))


def _define_unary(name: str, function: Callable[[Any], Any]) -> None:
    operation(name)(lambda x: _mapped(function, x))


def _define_binary(name: str, function: Callable[[Any, Any], Any]) -> None:
    operation(name)(lambda x, y: _paired(function, x, y))


def _define_activation(name: str, function: Callable[[Any], Any], doc: str) -> None:
    def activate(x: Value) -> Value:
        return _mapped(function, x) if type(x) is Tensor else operators.elementwise(function, x)

    activate.__doc__ = f"{doc}, of a number or of each entry of an array or tensor."
    builtin(name, staging="numeric")(activate)


for _name, _of_one in UNARY.items():
    _define_unary(_name, _of_one)
for _name, _of_two in {**BINARY, "min": ops.minimum, "max": ops.maximum}.items():
    _define_binary(_name, _of_two)
_define_unary("isNaN", lambda x: ops.where(ops.is_nan(x), 1.0, 0.0))
_define_unary("isFinite", lambda x: ops.where(ops.less(abs(x), inf), 1.0, 0.0))
_define_activation("sigmoid", ops.sigmoid, "`1 / (1 + exp(-x))`")
_define_activation("tanh", ops.tanh, "The hyperbolic tangent")
_define_activation("softplus", ops.softplus, "`log(1 + exp(x))`")
_define_activation("relu", lambda x: ops.maximum(x, 0.0), "`max(x, 0)`")


# Reductions.

operation("sumreduce")(lambda x: lists.total(tensor(x).data))
operation("minreduce")(lambda x: reduce(ops.minimum, tensor(x).data, inf))
operation("maxreduce")(lambda x: reduce(ops.maximum, tensor(x).data, -inf))
builtin("T.allreduce", "ad.tensor.allreduce", "tensor#allreduce")(lambda x: all(tensor(x).data))
builtin("T.anyreduce", "ad.tensor.anyreduce", "tensor#anyreduce")(lambda x: any(tensor(x).data))


@builtin("util.logsumexp", staging="numeric")
def _logsumexp(xs: Value) -> Value:
    """The log of the sum of the exponentials of an array's items, without overflow."""
    return ops.logsumexp([as_term(x) for x in items(xs)] or [-inf])


@operation("softmax")
def _softmax(x: Value) -> Tensor:
    data = tensor(x).data
    top = ops.stop_gradient(reduce(ops.maximum, data, -inf))
    weights = _mapped(lambda number: ops.exp(number - top), x)
    return _paired(ops.divide, weights, lists.total(weights.data))


@builtin("softmax", staging="numeric")
def _softmax_in_kind(x: Value) -> Value:
    """The exponentials of the entries of an array or tensor, divided by their sum."""
    return in_kind_of(x, _softmax(x))


@builtin("squishToProbSimplex", staging="numeric")
def _squish(x: Value) -> Value:
    """The `softmax` of a vector followed by a zero."""
    return in_kind_of(x, _softmax([*tensor(x).data, 0.0]))
