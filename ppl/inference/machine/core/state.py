"""The machine's registers, and how it turns to Python or gives up."""

from __future__ import annotations

from typing import NoReturn

from ppl.inference.machine.core.twister import Twister
from ppl.inference.machine.core.words import Word
from ppl.native.subset.primitives import Words, call, long_jump

# What choices and factors mean, outside any call of `Infer`.
PLAIN, SCRIPT, FORWARD, WEIGHING, FILTERING, TRACING = range(6)

# What the machine can request of Python.
WRITE_CODE, WRITE_PLAN, PRINT, BREATHE = range(4)

# Why it can give up.
UNUSUAL, TOO_LARGE, TOO_SLOW, REFUSED = range(1, 5)

# The first words of a frame. The parameters follow, then the rest of them, then what was captured.
RETURN_TO, CALLER, ADDRESS, DEPTH, ITSELF, FIRST = range(6)

# The functions of Python's that the machine asks about of its own accord: see `helpers.py`.
(
    ASK_GET,
    ASK_TEXT,
    ASK_METHOD,
    ASK_DRAW,
    ASK_SCORE,
    ASK_LIKELIHOOD,
    ASK_OUTCOMES,
    ASK_EXACT_OUTCOMES,
    ASK_ELEMENTS,
    ASK_OPTIONS,
    ASK_UNCONSTRAINED,
    ASK_CONSTRAINED,
    ASK_MEMOISED,
    ASK_CACHED,
    ASK_STORED,
    ASK_REQUEST,
) = range(16)

SLACK = 2**12  # Bytes beyond a frame's arguments, which a primitive may write to.
_MOST_NESTING = 20_000
SAVED_BY_A_CALL = 300  # Nanoseconds, against the interpreter.


class Machine:
    """Every Word here, and in the records up to `pinned_end`, keeps its cell alive."""

    random: Twister
    python: int  # A C function of a request.
    argument: int
    helpers: Words
    escape: Words
    reason: int
    credit: int  # The nanoseconds that it may still lose to the interpreter.
    fuel: int  # The calls until Python next gets a breath.
    most_depth: int
    most_turns: int
    most_items: int

    # Cells are made from `free` on. Those that Python made are old: they never move or die.
    free: int
    end: int
    space: int
    other_space: int
    space_size: int
    collect_at: int
    nursery: int  # The least that it makes between two collections.
    may_collect: bool
    old: int
    old_free: int
    old_end: int
    pinned_end: int
    serial: int
    frozen: int  # A cell up to this serial may be shared with a copy of the execution.

    stack: Words
    stack_mark: int  # No word from here on has been written.
    stack_end: int
    largest_frame: int
    nesting: int  # Of the machine's own recursion over a value.
    halt: Words
    # Where a primitive was called. One that gives SWITCHED has set them to where to go on.
    pc: Words
    frame: Words
    top: Words
    value: Word

    # The description of some values: see `describing.py`.
    key: Words
    key_length: int
    visited: Words
    visited_count: int
    slots: Words
    slot_count: int
    stamp: int
    arguments: Words

    buckets: Words
    plans: int
    plans_free: int
    plans_end: int
    methods: Word

    # The execution.
    mode: int
    follows_guides: bool
    log_weight: float
    factors: int
    last_factor: int
    has_evidence: bool
    store: Word
    memo: Word
    inference: Word  # The innermost call of `Infer`.
    tracer: int
    outputs: int

    # How many steps of a script it has finished, and how the latest of them left things.
    passed: int
    horizon: int  # A serial.
    saved: int  # The credit.
    saved_store: Word
    saved_memo: Word
    saved_outputs: int
    saved_generator: Words

    # What calls have depended on, so that those of `cache` and `Infer` can be remembered.
    effects: int  # Choices and factors.
    noises: int  # Calls of `Infer` that sample.
    watches: int  # Cached calls in progress.
    store_uses: int
    reach: int  # The least serial of a `mem` table that was read.
    cached: Word
    remembered: Word
    remembered_count: int
    recollections: int
    most_work: int  # Of the outermost enumeration.

    results: Word
    distinct: Word
    particles: Word
    earlier_particles: Word


def decline(m: Machine, reason: int) -> NoReturn:
    """Leave the whole job to the interpreter, which also words any error."""
    m.reason = reason
    long_jump(m.escape)


def require(m: Machine, truth: bool) -> None:
    if not truth:
        decline(m, UNUSUAL)


def descend(m: Machine) -> None:
    """The caller takes one from `nesting` on its way back."""
    m.nesting += 1
    require(m, m.nesting < _MOST_NESTING)


def request(m: Machine, what: int, argument: int) -> int:
    m.argument = argument
    answer = int(call(m.python, what))
    if answer <= 0:
        decline(m, REFUSED)
    if m.credit < 0:
        decline(m, TOO_SLOW)
    return answer
