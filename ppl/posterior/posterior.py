"""What every inference method returns: an answer, and how far to trust it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ppl.posterior.answers import Answer

if TYPE_CHECKING:
    from ppl.posterior.summary import Summary


class Posterior:
    """`problems` are the diagnostics that failed, as sentences; any makes the answer unreliable.

    `notes` are facts about the run, such as "3 divergences". `statistics` holds a flat array of
    one number for every draw under each of ArviZ's names (`diverging`, `energy`, ...).
    """

    def __init__(
        self,
        method: str,
        answer: Answer,
        *,
        exact: bool = False,
        log_evidence: Any = None,
        problems: Sequence[str] = (),
        notes: Sequence[str] = (),
        acceptance_rate: float | None = None,
        statistics: dict[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.answer = answer
        self.exact = exact
        self.log_evidence = log_evidence
        self.problems = problems
        self.notes = notes
        self.acceptance_rate = acceptance_rate
        self.statistics = statistics

    @cached_property
    def marginals(self) -> dict[str, Summary]:
        from ppl.posterior.summary import summarise

        return summarise(self.answer)
