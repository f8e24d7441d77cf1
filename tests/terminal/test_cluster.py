"""A real Dask cluster on this machine's loopback gives the draws of a local run."""

import csv
import socket
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import ppl
from ppl.inference import cluster, parallel

LINE = """a ~ Normal(0, 1)
s ~ HalfNormal(1)
observe(Normal(a * [1, 2, 3], s), [0.9, 2.3, 2.8])
"""
COUNT = "n ~ Poisson(3); a ~ Normal(n, 1); observe(Normal(a, 1), 2); return {n, a}"
RECURSION = """const items = [{k: 1}, {k: 2}], p = mem((item) => uniform(0.2, 0.8));
    const count = (item) => flip(p(item)) ? 0 : 1 + count(item);
    const item = uniformDraw(items), n = count(item);
    observe(Normal(n + item.k, 1), 3); return {n, p: p(items[0])}"""


@pytest.fixture(scope="module")
def client():
    address = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    quiet = {"scheduler_kwargs": {"dashboard": False}, "silence_logs": 50}
    local = LocalCluster(n_workers=2, threads_per_worker=1, **address, **quiet)
    with local, Client(local, set_as_default=False) as client:
        yield client


@pytest.fixture
def replies(monkeypatch):
    """Counts what comes back from the cluster. Small jobs go there too, in many rounds."""
    replies, result = [], cluster.Cluster.result

    def counted(self, future):
        replies.append(result(self, future))
        return replies[-1]

    monkeypatch.setattr(cluster.Cluster, "result", counted)
    monkeypatch.setattr(parallel, "WORTH_FORKING", 0)
    return replies


def same_draws(text, client, **options):
    far = ppl.infer(text, cluster=client.scheduler.address, seed=3, **options)
    near = ppl.infer(text, jobs=1, seed=3, **options)
    return far.to_pandas().equals(near.to_pandas()) and far.warnings == near.warnings


def test_one_seed_gives_the_same_draws_everywhere(command, client, replies, monkeypatch):
    def saved(options):
        assert command(f"run model.ppl --seed 7 --out a.csv {options}", model).status == 0
        return [float(row["a"]) for row in csv.DictReader(Path("a.csv").read_text().splitlines())]

    model = LINE + "return {a, s}"
    draws = saved("")
    assert ppl.infer(model, seed=7).draws["a"].ravel().tolist() == draws
    assert saved(f"--cluster {client.scheduler.address}") == draws and replies
    shown = []
    monkeypatch.setattr(
        "ppl.terminal.host.TerminalHost.show", lambda *given: shown.append(given[2])
    )
    command("--seed 7", LINE + "({a, s})\n")
    assert shown[-1].answer.table.columns["a"].tolist() == draws


@pytest.mark.parametrize(
    ("text", "method"), [(COUNT, "gibbs"), (RECURSION, "mh"), (RECURSION, "importance")]
)
def test_each_kind_of_work(client, replies, text, method):
    assert same_draws(text, client, method=method, samples=2000, lag=5)
    assert replies and all(replies)


@pytest.mark.parametrize(("text", "method"), [(COUNT, "gibbs"), (RECURSION, "mh")])
def test_a_worker_is_killed_in_the_middle(client, replies, monkeypatch, text, method):
    result, killed = cluster.Cluster.result, []

    def after_a_kill(self, future):
        if len(replies) >= 4 and not killed:
            killed.append(None)
            future.result()
            (holder, *_), *_ = client.who_has([future]).values()
            nannies = client.cluster.workers.values()
            next(n for n in nannies if n.worker_address == holder).process.process._process.kill()
            killed[0] = len(replies)
        return result(self, future)

    client.wait_for_workers(2)
    monkeypatch.setattr(cluster.Cluster, "result", after_a_kill)
    monkeypatch.setattr("ppl.inference.mcmc.trace_chains.ROUND", 4_000)
    monkeypatch.setattr("ppl.inference.mcmc.chains._SLICE", 3e5)
    assert same_draws(text, client, method=method, samples=2000, lag=5)
    assert len(replies) > killed[0] + 4 and all(replies)


def test_an_error_on_a_worker_is_the_programs_own(client, replies):
    text = "const x = uniform(0, 1); if (x > 0.9997) { error('rare') } return x"
    options = {"method": "forward", "samples": 50_000, "engine": "interpreter", "seed": 1}
    with pytest.raises(ppl.Error, match="rare"):
        ppl.infer(text, cluster=client.scheduler.address, **options)


def test_no_scheduler(command, monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = command(f"run model.ppl --cluster 127.0.0.1:{deaf.getsockname()[1]}", "1")
    assert done.status == 1 and "no Dask scheduler" in done.err
