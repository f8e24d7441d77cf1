"""Python's own generator, so that the machine can go on from where the interpreter stopped.

Matsumoto and Nishimura (1998), "Mersenne twister".
"""

from __future__ import annotations

from ppl.native.subset.primitives import Words
from ppl.numeric.random import ScalarRandom

SIZE = 624
_MIDDLE = 397


class Twister(ScalarRandom):
    state: Words  # As `random.getstate` has it: SIZE numbers, and the place of the next.

    def uniform(self) -> float:
        high = self.next_bits() >> 5
        return (high << 26 | self.next_bits() >> 6) / 2.0**53

    def next_bits(self) -> int:
        state = self.state
        if state[SIZE] == SIZE:
            self.refill()
        bits = state[state[SIZE]]
        state[SIZE] += 1
        bits ^= bits >> 11
        bits ^= bits << 7 & 0x9D2C5680
        bits ^= bits << 15 & 0xEFC60000
        return bits ^ bits >> 18

    def refill(self) -> None:
        state = self.state
        for k in range(SIZE):
            bits = state[k] & 0x80000000 | state[k + 1 if k + 1 < SIZE else 0] & 0x7FFFFFFF
            far = state[k + _MIDDLE if k + _MIDDLE < SIZE else k + _MIDDLE - SIZE]
            state[k] = far ^ bits >> 1 ^ (bits & 1) * 0x9908B0DF
        state[SIZE] = 0
