"""The built-in `param`, and the table of parameters that lasts for a session."""

from __future__ import annotations

from collections.abc import Callable
from math import inf, prod
from zlib import crc32

from ppl.distributions.tensor import Tensor, as_tensor
from ppl.distributions.vectors import sizes
from ppl.errors import Error, did_you_mean
from ppl.inference.particles.guides import UNNAMED
from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import show, to_string
from ppl.interpreter.execution import ABSENT, UNADDRESSED, Execution, recall
from ppl.interpreter.session import Session
from ppl.interpreter.values import Value, entries, is_array, is_function
from ppl.library.arguments import fields
from ppl.numeric.random import ScalarRandom, derive_seed

_OPTIONS = ("name", "dims", "init", "mu", "sigma")
_SCALAR = (1,)


class Parameters(dict[str, Value]):
    """One set of tensors by name. `sets` has all those of the session, by id."""

    def __init__(self, identity: str, sets: dict[str, Parameters]) -> None:
        super().__init__()
        self.identity, self.sets = identity, sets
        sets[identity] = self


def table_of(session: Session) -> Parameters:
    if not isinstance(session.parameters, Parameters):
        session.parameters = Parameters("run-0", {})
    return session.parameters


def stored(
    session: Session, name: str, dims: tuple[int, ...], initial: Callable[[], list[Value]]
) -> Tensor:
    """The parameter of that name, which is made if it is new. It is replaced, never changed."""
    table = table_of(session)
    if name not in table:
        table[name] = Tensor(dims, initial())
    tensor: Tensor = table[name]
    if tensor.dims != dims:
        raise Error(f"the parameter {show(name)} has dims {list(tensor.dims)}, not {list(dims)}")
    return tensor


@builtin("param", effectful=True)
def param(execution: Execution, address: int, options: Value = None) -> Value:
    """A number for `Optimize` to tune or, given `dims`, a tensor. It is known by its `name`, or
    else by where it is called, and starts as `init(dims)` or a draw from `Gaussian(mu, sigma)`."""
    return shaped(declare(execution, address, options)[1], options)


def shaped(tensor: Tensor, options: Value) -> Value:
    is_scalar = options is None or options.get("dims") is None
    return tensor.data[0] if is_scalar else Tensor(tensor.dims, list(tensor.data))


def declare(execution: Execution, address: int, options: Value) -> tuple[str, Tensor]:
    """The name and the present value of the parameter that a call of `param` means."""
    execution.effect("state")
    options = {} if options is None else fields(options)
    for key in options:
        if key not in _OPTIONS:
            raise Error(f"`param` has no option {show(key)}", help=did_you_mean(key, _OPTIONS))
    dims = _SCALAR if options.get("dims") is None else _dims(options["dims"])
    if options.get("name") is not None:
        name = to_string(options["name"])
    else:
        name = f"${address or _next_in_order(execution, dims):x}"
    session = execution.session
    return name, stored(session, name, dims, lambda: _initial(session, name, dims, options))


def _dims(dims: Value) -> tuple[int, ...]:
    if not is_array(dims) or not all(type(n) is float and n >= 1 and n.is_integer() for n in dims):
        raise Error("`dims` must be an array of whole numbers", label=f"it is {show(dims)}")
    return tuple(sizes(*dims))


def _next_in_order(execution: Execution, dims: tuple[int, ...]) -> int:
    """What stands for an address where there are none."""
    execution.effect("noise")  # Equal calls of `Infer` have different parameters.
    found = recall(execution.memo, UNNAMED)
    anchor, count = (0, 0) if found is ABSENT else found
    execution.memo[UNNAMED] = anchor, count + 1
    return hash((anchor, count, dims))


def _initial(session: Session, name: str, dims: tuple[int, ...], options: Value) -> list[Value]:
    """Seeded by the name, so that it does not matter which execution or process comes first."""
    label = ascii((table_of(session).identity, name)).encode()
    random = ScalarRandom(derive_seed(session.settings.seed, crc32(label)))
    init = options.get("init")
    if init is None:
        mu, sigma = options.get("mu", 0.0), options.get("sigma", 0.1)
        if not (type(mu) is type(sigma) is float and abs(mu) < inf and 0 <= sigma < inf):
            raise Error("`mu` and `sigma` of `param` must be finite, and `sigma` not negative")
        return [mu + sigma * random.normal() for _ in range(prod(dims))]
    if not is_function(init):
        raise Error("`init` must be a function", label=f"it is {show(init)}")
    made = init(Execution(session, random), UNADDRESSED, list(map(float, dims)))
    tensor = as_tensor(made)
    if tensor is None or tensor.dims not in (dims, (*dims, 1)):
        raise Error(f"`init` must give a tensor with dims {list(dims)}, not {show(made)}")
    return list(tensor.data)


@builtin("getParams", effectful=True)
def get_all(execution: Execution, address: int) -> Value:
    """An object with each parameter, as a tensor, under its name."""
    execution.effect("state")
    return dict(execution.session.parameters)


@builtin("setParams", effectful=True)
def set_all(execution: Execution, address: int, parameters: Value) -> None:
    """Replaces all the parameters by those in an object of tensors."""
    execution.effect("mutation")
    given = dict(entries(fields(parameters)))
    for name, tensor in given.items():
        if type(tensor) is not Tensor:
            raise Error(f"the parameter {show(name)} must be a tensor, not {show(tensor)}")
    table = table_of(execution.session)
    table.clear()
    table.update(given)


@builtin("getParamsId", effectful=True)
def get_identity(execution: Execution, address: int) -> str:
    """The id of the set of parameters that is in use."""
    execution.effect("state")
    return table_of(execution.session).identity


@builtin("setParamsId", "setFreshParamsId", effectful=True)
def set_identity(execution: Execution, address: int, identity: Value = None) -> str:
    """Changes to the set of parameters with that id or, given none, to a new set. Gives its id."""
    execution.effect("mutation")
    sets = table_of(execution.session).sets
    name = f"run-{len(sets)}" if identity is None else to_string(identity)
    execution.session.parameters = sets[name] if name in sets else Parameters(name, sets)
    return name
