"""Blocks that the program names, with `sample(dist, {block: 'name'})`."""

from __future__ import annotations

from ppl import limits
from ppl.errors import Error
from ppl.graph.model import Choice
from ppl.inference.mcmc.target import Target
from ppl.interpreter.convert import show
from ppl.numeric.node import Unstageable


def named_blocks(target: Target, swept: range) -> list[list[int]]:
    """The places of each block's coordinates, among those swept. All are finite, or all real."""
    blocks: dict[str, dict[int, Choice]] = {}
    for place in swept:
        choice = target.owners[target.coordinates[place]]
        if (name := (choice.options or {}).get("block")) is not None:
            if type(name) is not str:
                raise Unstageable("the name of a block is random")
            blocks.setdefault(name, {})[place] = choice
    for name, members in blocks.items():
        _check(f"the block {show(name)}", list(members.values()))
    return [list(members) for members in blocks.values() if len(members) > 1]


def _check(block: str, members: list[Choice]) -> None:
    settings = 1
    for choice in members:
        if _kind(choice) == "a count":
            raise Error(
                f"a count cannot be in {block}",
                at=choice.span,
                label="this has too many values to list, and is not continuous",
                help="leave out `block` here: a count is updated by steps of its own",
            )
        if _kind(choice) != _kind(members[0]):
            raise Error(
                f"{block} has both finite and continuous choices",
                at=choice.span,
                label=f"this is {_kind(choice)}, and the first is {_kind(members[0])}",
                help="give each kind a block of its own, or use `--method mcmc`",
            )
        settings *= choice.variables[0].size or 1
        if settings > limits.BLOCK.value:
            error = limits.BLOCK.error(f"{block} is too large")
            error.at = choice.span
            raise error


def _kind(choice: Choice) -> str:
    if choice.distribution is None:
        return "finite"
    return "continuous" if choice.distribution.is_continuous else "a count"
