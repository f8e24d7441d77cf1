"""The value of `Infer`: a posterior that a program can use as any other distribution."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ppl.distributions.base import Distribution
from ppl.interpreter.convert import number_text, show
from ppl.interpreter.values import Value
from ppl.numeric import ops
from ppl.posterior.answers import Draws, Factored, Outcomes
from ppl.posterior.posterior import Posterior


class Marginal(Distribution):
    name = "Marginal"

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior
        self.answer = posterior.answer

    def draw(self, random: Any) -> Value:
        return self.answer.draw(random)

    def score(self, value: Value) -> Any:
        return self.answer.score(value)

    def batch(self, value: Value) -> Sequence[Value] | None:
        if isinstance(self.answer, Factored) and "[0]" in {n[:3] for n in self.answer.marginals}:
            return None  # Its values are arrays, and may be too many to list.
        return super().batch(value)

    def outcomes(self) -> list[tuple[Value, Any]]:
        return self.answer.listed().pairs

    def mean(self) -> Any:
        mean = self.answer.mean()
        return super().mean() if mean is None else mean

    def mode(self) -> tuple[Value, float]:
        return self.answer.mode()

    def member(self, name: str) -> Value:
        if name == "normalizationConstant":
            return self.posterior.log_evidence
        if name == "samples":
            return self._samples
        return super().member(name)

    @cached_property
    def _samples(self) -> list[Value] | None:
        draws = self.answer
        if not isinstance(draws, Draws):
            return None
        if draws.scores is None:
            return [{"value": value} for value in draws.each(draws.values)]
        scores = draws.scores() if callable(draws.scores) else draws.scores
        scored = draws.each(zip(draws.values, scores, strict=True))
        return [{"value": value, "score": float(score)} for value, score in scored]

    def parts(self) -> Sequence[Value]:
        """Only listed outcomes are compared by structure: the others may be huge."""
        if isinstance(self.answer, Outcomes):
            return (list(self.answer.values), list(self.answer.log_probs))
        return (self.answer,)

    def with_parts(self, parts: Sequence[Value]) -> Value:
        if not isinstance(self.answer, Outcomes):
            return self
        return Marginal(Posterior(self.posterior.method, Outcomes(*parts), exact=True))

    def to_text(self) -> str:
        ranked = sorted(self.outcomes(), key=lambda pair: -float(pair[1]))
        rows = [f"    {show(v, 200)} : {number_text(ops.exp(score))}" for v, score in ranked]
        return "\n".join(["Marginal:", *rows])
