"""Imports point one way."""

import ast
from pathlib import Path

import pytest

import ppl

LAYERS = [
    "errors",
    "limits",
    "cache",
    "numeric",
    "syntax",
    "interpreter",
    "distributions",
    "posterior",
    "files",
    "library",
    "graph",
    "native",
    "inference",
    "runtime",
    "options",
    "interrupts",
    "job",
    "comparison",
    "terminal",
    "api",
]
PACKAGE = Path(ppl.__file__).parent


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_every_module_is_in_a_layer():
    names = {
        path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")
    }
    assert names - {"__init__", "__main__"} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_none_above_it(layer):
    above = tuple(f"ppl.{name}." for name in LAYERS[LAYERS.index(layer) + 1 :])
    paths = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    upward = [(p.name, name) for p in paths for name in imported(p) if f"{name}.".startswith(above)]
    assert not upward
