"""Running the opening of a model once: all that comes before its first choice or evidence."""

from __future__ import annotations

from typing import Any, NoReturn

from ppl.interpreter.execution import Effect, Execution
from ppl.interpreter.frames import Bindings
from ppl.interpreter.translate import maker_of
from ppl.interpreter.values import Procedure
from ppl.interpreter.walk import Effectful, ScriptWalker, read
from ppl.syntax import core
from ppl.syntax.core import Block, Step


class _Opening(Execution):
    """Stops at whatever must be done anew in each execution."""

    muted = has_output = False

    def sample(self, *_: Any, **__: Any) -> NoReturn:
        raise Effectful

    factor = observe = sample

    def effect(self, kind: Effect) -> bool:
        if kind == "mutation":
            raise Effectful
        self.has_output |= kind == "output"
        return not self.muted


def hoist(main: core.Function, root: Execution) -> tuple[Procedure, bool]:
    """Run the opening in `root`. Gives the rest of the model, and whether there is any."""
    opening = _Opening(root.session, root.random)
    walker = ScriptWalker(opening)
    bindings: Bindings = {}
    steps, empty_boxes = main.body.steps, set()

    def attempt(step: Step, muted: bool) -> None:
        opening.store, opening.memo, opening.muted = {**root.store}, {**root.memo}, muted
        results = walker.evaluate(Block((step,), step.targets), bindings)
        bindings.update(zip(step.targets, results, strict=True))

    settled = 0, root.store, root.memo
    for index, step in enumerate(steps, 1):
        opening.has_output = False
        try:
            # Output waits until the step is known to belong to the opening.
            attempt(step, muted=True)
            if opening.has_output:
                attempt(step, muted=False)
        except Effectful:
            break
        root.store, root.memo = opening.store, opening.memo
        if type(step.expression) is core.NewBox:
            empty_boxes.add(step.targets[0])
        elif type(step.expression) is core.FillBox:
            empty_boxes.discard(step.expression.box)
        # A box that the rest fills must be new in each execution, as must all that holds it.
        if not empty_boxes or index == len(steps):
            settled = index, root.store, root.memo
    done, root.store, root.memo = settled
    rest = Block(steps[done:], main.body.results)
    captured = core.free_variables(rest)
    function = core.Function(main.name, (), None, captured, None, rest, main.span)
    return maker_of(function, root.session)(*read(captured, bindings)), bool(rest.steps)
