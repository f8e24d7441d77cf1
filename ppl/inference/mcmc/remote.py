"""A call of the kernels on a cluster. A chain's whole state goes there, and comes back."""

from __future__ import annotations

import pickle
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ppl.inference.cluster import Cluster, Lost
from ppl.native.compile import Compiled
from ppl.native.kernels.loading import load_advance
from ppl.native.kernels.record import Record

if TYPE_CHECKING:
    from ppl.inference.mcmc.chains import Runner

_ADDRESSES = ("function", "workspace", "functions", "workspaces")  # Each process has its own.


class Remote:
    """Stands in for `load_advance()` in one chain."""

    def __init__(self, cluster: Cluster, runner: Runner) -> None:
        self.cluster = cluster
        sampler = runner.sampler
        factors = sampler.factors.list if runner.sweep.factors else []
        codes = [each.code if isinstance(each.code, Compiled) else None for each in factors]
        self.code = pickle.dumps((sampler.density if runner.nuts.size else None, codes))
        self.sent: Any = None

    def __call__(self, *records: Record) -> None:
        with suppress(Lost):
            self.sent = self.sent or self.cluster.submit(bytes, self.code)
            future = self.cluster.submit(_advance, self.sent, pickle.dumps(records))
            for record, later in zip(records, self.cluster.result(future), strict=True):
                record.copy_from(pickle.loads(later), but=_ADDRESSES)
            return
        load_advance(self.cluster.session.host.notice)(*records)


_compiled = lru_cache(maxsize=2)(pickle.loads)


def _advance(code: bytes, state: bytes) -> list[bytes]:
    density, codes = _compiled(code)
    _, nuts, sweep, *_ = records = pickle.loads(state)
    memory = {each: each.workspace() for each in {density, *codes} if each}
    if density:
        nuts.function, nuts.workspace = density.address, memory[density].ctypes.data
    sweep.functions = [each.address if each else 0 for each in codes]
    sweep.workspaces = [memory[each].ctypes.data if each else 0 for each in codes]
    load_advance(lambda _: None)(*records)
    return list(map(pickle.dumps, records))
