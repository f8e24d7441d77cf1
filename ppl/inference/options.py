"""Reading the arguments of `Infer`."""

from __future__ import annotations

from math import inf

from ppl import limits
from ppl.errors import Error, did_you_mean
from ppl.inference.exact.agenda import STRATEGIES
from ppl.inference.methods import METHODS
from ppl.inference.problem import Request, caller_of
from ppl.interpreter.convert import show
from ppl.interpreter.execution import Execution
from ppl.interpreter.values import NULL, Procedure, Value, is_function, own_keys

# WebPPL's methods that go by another name here, or that one of ours serves.
ALIASES = {
    "defaultInfer": "auto",
    "incrementalMH": "mcmc",
    "PMCMC": "smc",
    "asyncPF": "smc",
    "AIS": "smc",
}
_BY_LOWER_CASE = {name.lower(): ALIASES.get(name, name) for name in (*METHODS, *ALIASES)}
_KERNELS = {"MH": "mh", "HMC": "nuts", "HMConly": "nuts"}
_IMPORTANCE = ("default", "ignoreGuide", "autoGuide")

DEFAULT_SAMPLES, AUTO_SAMPLES = 100, 1000
_MOST_SWEEPS = 20  # Those of PMCMC become one filter with that many times the particles.

# The options that count something, with the least that each may be.
_COUNTS = {
    **dict.fromkeys(("samples", "particles", "chains", "sweeps", "maxExecutions"), 1),
    **dict.fromkeys(("burn", "lag", "rejuvSteps", "steps"), 0),
}
_OTHERS = """method model strategy maxScore incremental kernel rejuvKernel finalRejuv importance
    guide onlyMAP verbose callbacks throwOnError saveTraces bufferSize minSampleRate maxRuntimeInMS
    maxEnumTreeSize dontAdapt debuglevel doFullRerun cacheMinHitRate cacheFuseLength verboseLag
    cacheIterFuseLength optMethod estimator weightDecay clip checkGradients showGradNorm onFinish
    logProgress logProgressFilename logProgressThrottle checkpointParams checkpointParamsFilename
    checkpointParamsThrottle onStep family $fixed"""
KNOWN = frozenset([*_COUNTS, *_OTHERS.split()])

_BARE = {"auto": Request("auto", AUTO_SAMPLES, options={})}
_BARE["enumerate"] = Request("enumerate", options={})


def read_call(execution: Execution, first: Value, second: Value) -> tuple[Procedure, Request]:
    """The model and the request of `Infer(first, second)`, as the command line may amend them."""
    given = first if isinstance(first, dict) else {}
    model: Value = first if is_function(first) else second or given.get("model")
    if not is_function(model):
        raise Error(
            "`Infer` needs a model, which is a function of no arguments",
            label=None if model is None else f"the model given is {show(model)}",
            help="write `Infer(f)`, `Infer(options, f)` or `Infer({model: f, ...})`",
        )
    name, settings = given.get("method") or "auto", execution.session.settings
    is_bare = len(given) == ("method" in given) + ("model" in given)
    request = _BARE.get(name) if is_bare and type(name) is str else None
    request = request or _request(execution, name, given)
    amends = settings.method or settings.samples or settings.chains
    amends = amends or settings.burn is not None or settings.lag is not None
    if amends and "$fixed" not in given and caller_of(execution).parent is None:
        request = _amended(request, execution)
    return model, request


def _request(execution: Execution, name: Value, given: dict[str, Value]) -> Request:
    options = {
        key: given[key]
        for key in own_keys(given)
        if key not in ("method", "model") and given[key] is not None and given[key] is not NULL
    }
    for key in options:
        if key not in KNOWN:
            nearest = did_you_mean(key, KNOWN)
            warning = f"`Infer` has no option `{key}`"
            execution.session.warn(f"{warning}; {nearest}" if nearest else warning)
    options = {key: _checked(key, value) for key, value in options.items() if key in KNOWN}
    method = _BY_LOWER_CASE.get(name.lower()) if type(name) is str else None
    if method is None:
        raise _not_among("method", name, (*METHODS, *ALIASES))
    if method == "mcmc" and "kernel" in options:
        method = _KERNELS[options["kernel"]]
    samples = options.get("particles", options.get("samples"))
    if name == "AIS":
        samples = max(AUTO_SAMPLES, samples or 0)
    elif name == "PMCMC":
        samples = (samples or DEFAULT_SAMPLES) * min(options.get("sweeps", 1), _MOST_SWEEPS)
    samples = samples or (AUTO_SAMPLES if method in ("auto", "vi") else DEFAULT_SAMPLES)
    limits.ARRAY.check(samples, "the number of samples")
    options["method"] = name
    burn, lag, chains = map(options.get, ("burn", "lag", "chains"))
    return Request(method, samples, burn, lag, chains, options)


def _checked(key: str, value: Value) -> Value:
    if key in _COUNTS:
        if key == "maxExecutions" and value == inf:
            return value
        if type(value) is not float or not _COUNTS[key] <= value < inf:
            wanted = f"a number, at least {_COUNTS[key]}"
            raise Error(f"`{key}` must be {wanted}", label=f"it is {show(value)}", argument=0)
        return -int(-value // 1)
    if key == "maxScore" and not (type(value) is float and abs(value) < inf):
        raise Error("`maxScore` must be a finite number", label=f"it is {show(value)}", argument=0)
    if key in ("kernel", "rejuvKernel") and isinstance(value, dict) and len(value) == 1:
        (value,) = value
    choices = _CHOICES.get(key)
    if choices and value not in choices:
        raise _not_among(key, value, choices)
    return value


_CHOICES = {
    "strategy": tuple(STRATEGIES),
    "importance": _IMPORTANCE,
    "family": ("meanField", "fullRank"),
    "kernel": tuple(_KERNELS),
    "rejuvKernel": tuple(_KERNELS),
}


def _not_among(key: str, value: Value, choices: tuple[str, ...]) -> Error:
    nearest = did_you_mean(value, choices) if type(value) is str else None
    advice = nearest or f"choose from {', '.join(choices)}"
    return Error(f"`Infer` has no {key} {show(value)}", help=advice, argument=0)


def _amended(request: Request, execution: Execution) -> Request:
    settings, options = execution.session.settings, request.options or {}
    if settings.method and settings.method != request.method:
        is_counted = "samples" in options or "particles" in options
        kept = {key: value for key, value in options.items() if key != "maxExecutions"}
        samples = request.samples if is_counted else None
        request = request._replace(method=settings.method, samples=samples, options=kept)
    counts = {name: getattr(settings, name) for name in ("samples", "burn", "lag", "chains")}
    return request._replace(**{name: n for name, n in counts.items() if n is not None})
