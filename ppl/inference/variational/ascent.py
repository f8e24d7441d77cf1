"""L-BFGS. Unlike SciPy's, it steps back from where a function is not finite, and loads at once."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from math import inf

from ppl.graph.evaluate import Array

Objective = Callable[[Array], tuple[float, Array]]

_MEMORY, _TRIALS = 10, 30


def maximise(objective: Objective, x: Array, iterations: int, flat: float) -> Array:
    """A better point: one where no slope is above `flat`, if the iterations suffice."""
    value, gradient = objective(x)
    history: deque[tuple[Array, Array]] = deque(maxlen=_MEMORY)
    for _ in range(iterations):
        if not abs(gradient).max() > flat:
            break
        found = _line_search(objective, x, value, gradient, _direction(gradient, history))
        if found is None:
            break
        step, new_value, new_gradient = found
        if new_value - value < flat**2 / 1000:  # It has stalled, as against a wall.
            return x + step
        if step @ (gradient - new_gradient) > 0:
            history.append((step, gradient - new_gradient))
        x, value, gradient = x + step, new_value, new_gradient
    return x


def _direction(gradient: Array, history: deque[tuple[Array, Array]]) -> Array:
    if not history:
        return gradient / max(1.0, abs(gradient).max())
    direction, shares = gradient, []
    for step, fall in reversed(history):
        shares.append(step @ direction / (step @ fall))
        direction = direction - shares[-1] * fall
    step, fall = history[-1]
    direction = direction * (step @ fall / (fall @ fall))
    for step, fall in history:
        direction += (shares.pop() - fall @ direction / (step @ fall)) * step
    return direction


def _line_search(
    objective: Objective, x: Array, value: float, gradient: Array, direction: Array
) -> tuple[Array, float, Array] | None:
    """A step that gains, with the value and gradient after it, by the weak Wolfe conditions."""
    slope, low, high, length, found = gradient @ direction, 0.0, inf, 1.0, None
    for _ in range(_TRIALS):
        new_value, new_gradient = objective(x + length * direction)
        new_slope = new_gradient @ direction
        if not (value + 1e-4 * length * slope <= new_value < inf and abs(new_slope) < inf):
            high = length
        else:
            low, found = length, (length * direction, new_value, new_gradient)
            if new_slope <= 0.9 * slope or high < inf:
                break
        length = 2 * low if high == inf else (low + high) / 2
    return found
