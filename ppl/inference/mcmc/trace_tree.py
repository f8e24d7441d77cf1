"""The executions that have been seen, as a tree of their discrete choices.

A proposal that stays within the tree needs no run of the program. It uses the same random
numbers as that run would, so the tree changes nothing but the time.
"""

from __future__ import annotations

from typing import Any

from ppl.inference.mcmc.trace import Choice, TooLong, Trace, Tracer

CAPACITY = 1_500_000  # Choices, summed over the traces held.
LONGEST = 200


class Tree:
    def __init__(self) -> None:
        self.first: Choice | None = None
        self.size = 0

    def vary(self, tracer: Tracer, old: Trace, site: int, new: Choice, loose: range) -> Trace:
        """What `tracer.trace` gives for the old choices before `site`, and then the new one."""
        given, log_ratio = old.choices[:site], 0.0
        siblings = old.choices[site].siblings
        choice = siblings.get(new.value) if siblings else None
        if choice is None or tracer.effects & _UNREPEATABLE:
            given.append(new)
            return self.add(tracer, tracer.trace(given, old, loose))
        places, random = old.places or old.index(), tracer.random
        while choice is not None:
            given.append(choice)
            point = choice.next
            if type(point) is Trace:
                tracer.log_ratio = log_ratio
                return point
            if len(given) >= tracer.most_choices:
                raise TooLong
            earlier = places.get(point.address)
            if (
                earlier is None
                or type((kept := old.choices[earlier]).distribution) is not type(point.distribution)
                or (loose and (len(given) in loose or earlier in loose))
            ):
                value = point.distribution.draw(random)
                if (choice := point.siblings.get(value)) is None:
                    score = point.distribution.log_density(value)
                    given.append(Choice(point.address, point.distribution, value, score, None))
            elif (choice := point.siblings.get(kept.value)) is not None:
                log_ratio += choice.score - kept.score
        return self.add(tracer, tracer.trace(given, old, loose, log_ratio))

    def add(self, tracer: Tracer, trace: Trace) -> Trace:
        """Hold the trace if it is made of discrete numbers alone; give the one to use."""
        choices = trace.choices
        if self.size > CAPACITY or not 0 < len(choices) <= LONGEST:
            return trace
        start = len(choices)
        while start and (choice := choices[start - 1]).siblings is None:
            family = choice.distribution
            if family.is_continuous or not family.is_scalar or choice.extra:
                return trace
            start -= 1
        if tracer.effects & _UNREPEATABLE:
            return trace
        self.size += len(choices)
        before = choices[start - 1] if start else None
        for place in range(start, len(choices)):
            choice = choices[place]
            point: Any = before.next if before else self.first
            if point is None:
                choice.siblings = {choice.value: choice}
                if before:
                    before.next = choice
                else:
                    self.first = choice
            else:
                choices[place] = choice = point.siblings.setdefault(choice.value, choice)
                choice.siblings = point.siblings
            before = choice
        choices[-1].next = trace
        return trace


_UNREPEATABLE = frozenset(["output", "mutation", "noise"])
