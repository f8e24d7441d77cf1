import pytest

from ppl import runtime
from ppl.errors import Source
from ppl.interpreter.session import Host, Session, Settings
from ppl.interpreter.values import is_array


class Recorder(Host):
    def __init__(self):
        self.lines = []

    def print(self, line):
        self.lines.append(line)


def plain(value):
    if is_array(value):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value


@pytest.fixture(scope="session")
def evaluate():
    """A script's last value, or a model's Marginal. Keywords are settings; `data` is bound."""

    def run(text, data=None, **settings):
        session = Session(Settings(**settings), Host(), {} if data is None else {"data": data})
        return plain(runtime.run(Source("test.ppl", text), session))

    return run


@pytest.fixture(scope="session")
def printed():
    def run(text, **settings):
        host = Recorder()
        runtime.run(Source("test.ppl", text), Session(Settings(**settings), host, {}))
        return host.lines

    return run
