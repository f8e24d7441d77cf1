"""The command line's grammar."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, HelpFormatter, Namespace
from collections.abc import Sequence
from functools import partial
from typing import Any

from ppl import __version__
from ppl.options import METHODS, PREDICTIVES, Options

_LAYOUT = partial(HelpFormatter, width=80)  # Asking the terminal would slow every run.
_COMMANDS = {
    "run": "run a model, a script or a .bif network",
    "repl": "build a model a line at a time (the default)",
    "explain": "say what would run, and why",
    "compare": "rank models of the same data",
    "check": "check syntax and names, without running",
}


def parse(arguments: Sequence[str]) -> Namespace:
    arguments = list(arguments)
    if not arguments or (arguments[0][:2] == "--" and arguments[0] not in ("--help", "--version")):
        arguments.insert(0, "repl")
    for place, word in enumerate(arguments[1:]):
        if arguments[place] == "--predictive" and word.endswith(("ppl", "-")):
            arguments[place] += "=posterior"  # The word is the program, and no value.
    parser = ArgumentParser(
        "ppl", description="A probabilistic programming language.", formatter_class=_LAYOUT
    )
    parser.add_argument("--version", action="version", version=f"ppl {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    if arguments[0].endswith((".ppl", ".wppl", ".bif")):
        parser.error(f"to run a file, say `ppl run {arguments[0]}`")
    # Only the command that was named is described, which saves a millisecond or two.
    for name in arguments[:1] if arguments[0] in _COMMANDS else _COMMANDS:
        purpose = _COMMANDS[name]
        _describe(
            commands.add_parser(name, help=purpose, description=purpose, formatter_class=_LAYOUT),
            name,
        )
    return parser.parse_args(arguments)


def options_of(parsed: Namespace) -> Options:
    given = {k: v for k, v in vars(parsed).items() if k in Options._fields and v is not None}
    given["set"] = {name: _constant(text) for name, text in given.get("set", ())}
    given["given"] = dict(given.get("given", ()))
    return Options(**given)


def _describe(parser: ArgumentParser, command: str) -> None:
    def add(name: str, metavar: str, purpose: str, **details: Any) -> None:
        parser.add_argument(name, metavar=metavar, help=purpose, **details)

    if command == "compare":
        add("files", "FILE", "a model", nargs="+")
    elif command != "repl":
        add("file", "FILE", "a .ppl, .wppl or .bif file, or - for standard input")
    if command != "repl":
        add("--set", "NAME=VALUE", "replace a top-level constant", action="append", type=_pair)
    add("--data", "FILE", "bind `data` to a JSON, CSV or TSV file")
    add("--require", "FILE", "run a file of definitions first", action="append")
    if command == "check":
        return
    add("--method", "M", ", ".join(METHODS))
    add("--samples", "N", "draws in all (default: until the diagnostics pass)", type=int)
    add("--burn", "N", "warm-up steps of each chain", type=int)
    add("--lag", "N", "steps skipped between draws", type=int)
    add("--chains", "N", "Markov chains (default: 4)", type=int)
    add("--seed", "S", "the same seed gives the same output", type=int)
    add("--engine", "E", "auto, or interpreter, which compiles nothing")
    add("--jobs", "N", "cores to use (default: all)", type=int)
    add("--cluster", "ADDRESS", "a Dask scheduler, whose workers take the place of cores")
    add("--timeout", "SECONDS", "stop then, and report what there is", type=float)
    add("--allow-write", "DIR", "let json.write and csv.write write there")
    if command == "repl":
        return
    if command != "explain":
        add("--format", "F", "table (default), json or csv", choices=("table", "json", "csv"))
    if command == "compare":
        return
    add("--given", "VAR=STATE", "evidence, for a network", action="append", type=_pair)
    add("--query", "VAR", "a variable to report, for a network (default: all)", action="append")
    if command == "explain":
        parser.add_argument("--steps", action="store_true", help="the states after each statement")
        add("--plot", "FILE", "save the factor graph as .png, .svg or .pdf")
        return
    purpose = "replicate the data from the posterior (default) or the prior"
    add("--predictive", "FROM", purpose, nargs="?", const="posterior", choices=PREDICTIVES)
    purpose = "save each observation's in the .nc file"
    parser.add_argument("--log-likelihood", action="store_true", help=purpose)
    add("--out", "FILE", "save the draws as .csv or .nc")
    add("--plot", "FILE", "save a .png, .svg or .pdf picture, or an .html report")


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise ArgumentTypeError(f"`{text}` needs a name, then `=`, then a value")
    return name.strip(), value.strip()


def _constant(text: str) -> Any:
    """JSON, a number such as `.5`, or else a string."""
    import json
    import re

    try:
        return json.loads(text)
    except ValueError:
        if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
            return float(text)
        return text[1:-1] if re.fullmatch("'[^']*'", text) else text
