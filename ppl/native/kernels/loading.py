"""The kernels as machine code."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable

from ppl.native.kernels.advance import advance
from ppl.native.kernels.record import Record
from ppl.native.subset import library

_LIBERTIES = "reassoc contract"  # Sums may be vectorised; NaN and infinity keep working.


def load_advance(notice: Callable[[str], None]) -> Callable[..., None]:
    """`advance.advance`, which releases the GIL. `notice` is told of a wait for compilation."""
    function = library.load((advance,), (os.path.dirname(__file__),), notice, _LIBERTIES)[advance]

    def run(*records: Record) -> None:
        function(*[ctypes.addressof(record.structure) for record in records])

    return run
