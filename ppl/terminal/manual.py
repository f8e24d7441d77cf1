"""What `:help` says of a built-in."""

from __future__ import annotations

from inspect import getdoc

from ppl.distributions.index import ALIASES, NAMES, family_named, sampler_names
from ppl.errors import Error, did_you_mean
from ppl.interpreter.builtins import all_names
from ppl.library.manual import entry_of


def entry(name: str) -> str:
    """How the name is called, and what it is for."""
    for family_name in NAMES:
        if name in (family_name, *sampler_names(family_name)):
            family = family_named(ALIASES.get(family_name, family_name))
            parameters = ", ".join(family.parameters)
            draws = "" if name == family_name else f"A draw from `{family_name}`. "
            return f"{name}({parameters})\n{draws}{getdoc(family)}"
    known = all_names()
    if name not in known:
        methods = [each for each in known if each.endswith("#" + name.lstrip("."))]
        if not methods:
            raise Error(f"there is no built-in `{name}`", help=did_you_mean(name, known))
        return "\n\n".join(map(entry, methods))
    members = [each.removeprefix(name) for each in known if each.startswith(name + ".")]
    source, parameters, doc = entry_of(name)
    call = f"{name}({parameters})" if source else name
    return "\n".join(filter(None, [call, doc, " ".join(members)]))
