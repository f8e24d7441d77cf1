"""The machine's memory, as Python sees it. Regions are reserved whole, and cost as they fill."""

from __future__ import annotations

import ctypes
import mmap
import resource
from array import array
from collections.abc import Sequence
from typing import Any

from ppl import limits
from ppl.inference.machine.core import state
from ppl.inference.machine.core.asking import BUCKETS
from ppl.inference.machine.core.describing import LONGEST_KEY
from ppl.inference.machine.core.tracing import MOST_CHOICES, Tracer
from ppl.inference.machine.core.twister import SIZE, Twister
from ppl.inference.machine.core.words import UNDEFINED
from ppl.inference.machine.gate import Declined
from ppl.native.subset.kinds import structure_of
from ppl.numeric.random import ScalarRandom

NURSERY = 2**21  # Bytes.
# Under `ulimit -v` even what is only reserved counts, and Python must be left some.
_IS_CAPPED = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
_SPACE = 2**24 if _IS_CAPPED else 2**27  # Words, in each of the three spaces for cells.
_STACK = _SPACE // 2
_PLANS = 2**23  # They are forgotten past this; one more may be as long as its key allows.
_PINNED = 2**16


class Region:
    def __init__(self, count: int) -> None:
        try:
            self.bytes = mmap.mmap(-1, 8 * count, access=mmap.ACCESS_COPY)
        except OSError:
            raise Declined("there is too little memory") from None
        self.start = ctypes.addressof(ctypes.c_char.from_buffer(self.bytes))
        self.end = self.start + 8 * count
        self.words, self.numbers = (memoryview(self.bytes).cast(code) for code in "qd")  # type: ignore[call-overload]

    def write(self, address: int, words: Sequence[int]) -> int:
        """Gives the address after them."""
        place = (address - self.start) >> 3
        self.words[place : place + len(words)] = array("q", words)
        return address + 8 * len(words)


class Memory:
    """`registers` is the `state.Machine`, and `address` is where it is."""

    def __init__(self) -> None:
        self._regions: list[Region] = []
        self.old, self.key = self.region(_SPACE), self.region(LONGEST_KEY)
        self.plans, self.pinned = self.region(_PLANS + 2 * LONGEST_KEY), self.region(_PINNED)
        self.generator = self.region(SIZE + 1)
        self.address = self.pinned.start
        self.registers = m = structure_of(state.Machine).from_address(self.address)
        m.pinned_end = self.address + ctypes.sizeof(m)
        m.space, m.other_space, m.space_size = self.room(_SPACE), self.room(_SPACE), 8 * _SPACE
        m.free, m.end, m.collect_at = m.space, m.space + m.space_size, m.space + NURSERY
        m.nursery = NURSERY
        m.old, m.old_free, m.old_end = self.old.start, self.old.start, self.old.end
        m.stack = m.stack_mark = self.room(_STACK)
        m.stack_end = m.stack + 4 * _STACK  # A frame may be as large again.
        m.key, m.slots, m.visited = self.key.start, self.room(LONGEST_KEY), self.room(LONGEST_KEY)
        m.arguments, m.escape, m.buckets = self.room(4), self.room(64), self.room(BUCKETS)
        m.plans, m.plans_free, m.plans_end = (self.plans.start + 8 * n for n in (0, 0, _PLANS))
        m.methods = m.memo = m.inference = m.cached = m.remembered = UNDEFINED
        m.most_depth, m.most_turns = limits.DEPTH.value, limits.ITERATIONS.value
        m.most_items = min(limits.ARRAY.value, _SPACE)
        m.saved_generator = self.room(SIZE + 1)
        m.random = self.pin(Twister, state=self.generator.start)
        choices, places = self.room(MOST_CHOICES), self.room(4 * MOST_CHOICES)
        m.tracer = self.pin(Tracer, choices=choices, places=places, script=UNDEFINED)

    def region(self, count: int) -> Region:
        self._regions.append(Region(count))
        return self._regions[-1]

    def room(self, count: int) -> int:
        return self.region(count).start

    def close(self) -> None:
        for region in self._regions:
            region.words.release()
            region.numbers.release()
            region.bytes.close()

    def pin(self, record: Any, **fields: int) -> int:
        """The address of a new record, whose words keep their cells alive."""
        address = self.registers.pinned_end
        self.registers.pinned_end += ctypes.sizeof(structure_of(record))
        if self.registers.pinned_end > self.pinned.end:
            raise Declined("there are too many chains")
        for name, value in fields.items():
            setattr(structure_of(record).from_address(address), name, value)
        return int(address)

    def reserve_old(self, count: int) -> int:
        address: int = self.registers.old_free
        if address + 8 * count > self.old.end:
            raise Declined("the program's values are too large")
        self.registers.old_free = address + 8 * count
        return address

    def add_old(self, words: Sequence[int]) -> int:
        self.old.write(address := self.reserve_old(len(words)), words)
        return address

    def take_generator(self, generator_state: tuple[Any, ...]) -> None:
        self.generator.write(self.generator.start, generator_state[1])

    def return_generator(self, random: ScalarRandom) -> None:
        version, _, spare = random.generator.getstate()
        random.generator.setstate((version, tuple(self.generator.words), spare))
