"""A probabilistic programming language. `run` takes a path, and `infer` the text of a program."""

from typing import TYPE_CHECKING, Any

from ppl.errors import Error

if TYPE_CHECKING:
    from ppl.api import Model, Result, compare, infer, load_ipython_extension, run

__all__ = ["Error", "Model", "Result", "compare", "infer", "load_ipython_extension", "run"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """The interface loads on first use, since the command line has no need of it."""
    if name not in __all__:
        raise AttributeError(f"module 'ppl' has no attribute {name!r}")
    from ppl import api

    return getattr(api, name)
