"""The limits past which a run is refused. `PPL_MAX_<NAME>` in the environment changes one."""

import os

from ppl.errors import Error


class Limit:
    """An upper bound on some count, with the words that explain a refusal."""

    def __init__(self, name: str, default: int, counts: str) -> None:
        self.variable = f"PPL_MAX_{name}"
        setting = os.environ.get(self.variable, "")
        self.value = int(setting) if setting.isdecimal() else default
        self.counts = counts

    def error(self, problem: str) -> Error:
        return Error(
            f"{problem}: the limit is {self.value:,} {self.counts}",
            help=f"if this is intended, raise the limit with the variable {self.variable}",
        )

    def check(self, count: float, what: str) -> None:
        if count > self.value:
            raise self.error(f"{what} is too large")


SOURCE = Limit("SOURCE", 50_000_000, "characters in a program")
NESTING = Limit("NESTING", 2_000, "levels of nesting")
DEPTH = Limit("DEPTH", 2_000_000, "calls in progress")
ITERATIONS = Limit("ITERATIONS", 200_000_000, "iterations of one loop")
ARRAY = Limit("ARRAY", 50_000_000, "elements in an array or tensor")
STRING = Limit("STRING", 200_000_000, "characters in a string")
TABLE = Limit("TABLE", 100_000_000, "cells in the tables of exact inference")
EXECUTIONS = Limit("EXECUTIONS", 20_000_000, "executions in one enumeration")
ATTEMPTS = Limit("ATTEMPTS", 1_000_000, "attempts at an execution that meets the conditions")
BRANCHINGS = Limit("BRANCHINGS", 2_000, "choices without evidence in one enumerated execution")
BLOCK = Limit("BLOCK", 20_000, "combinations of values in a named block")
DRAWS = Limit("DRAWS", 250_000_000, "numbers in the draws of one run")
