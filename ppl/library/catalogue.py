"""Which module defines which built-ins, so that a program loads only those that it uses."""

from __future__ import annotations

from functools import partial
from importlib import import_module

from ppl.interpreter.builtins import defer
from ppl.library import written

# Each module, and what it defines: global names, namespaces (`Math`) or methods (`string#`).
MODULES: dict[str, str] = {
    "ppl.interpreter.intrinsics": "apply",
}

for module, names in MODULES.items():
    for name in names.split():
        defer(name, partial(import_module, module))
written.install()
