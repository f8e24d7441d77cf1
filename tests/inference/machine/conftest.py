import pytest

from ppl.inference.machine import gate
from ppl.inference.machine.machine import Machine


@pytest.fixture(autouse=True)
def frequent_collections(monkeypatch):
    """So that even a small program has its cells moved, many times."""
    monkeypatch.setattr("ppl.inference.machine.memory.NURSERY", 0)


@pytest.fixture
def entered(monkeypatch):
    """Small jobs go to the machine. This lists the entries that it finished, and its refusals."""
    monkeypatch.setattr(gate, "LOADING_WORK", 50)
    monkeypatch.setattr(gate, "STARTING_WORK", 50)
    monkeypatch.setattr(gate, "_WORK_TIME", 10**7)
    monkeypatch.setattr("ppl.inference.methods._graph_allowance", lambda problem: 0)
    names, enter = [], Machine.enter

    def noted(self, entry, *arguments):
        names.append("declined")
        count = enter(self, entry, *arguments)
        names[-1] = entry.__name__
        return count

    monkeypatch.setattr(Machine, "enter", noted)
    return names
