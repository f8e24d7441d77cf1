import pytest

from ppl import runtime
from ppl.errors import Source
from ppl.inference.machine.finishing import finish_steps
from ppl.inference.machine.scripts import Script, Start
from ppl.interpreter.session import Host, Session, Settings
from ppl.interpreter.values import is_array
from ppl.interpreter.walk import read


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
def on_machine():
    """A script's last value, if the machine runs all of it. If not, this raises Declined."""

    def run(text, data=None, seed=0):
        session = Session(Settings(seed=seed), Host(), {} if data is None else {"data": data})
        root = runtime.root_execution(session)
        script = Script(runtime.load(Source("test.ppl", text), session).main.body, root)
        if steps := script.block.steps:
            start = Start(0, {}, 0, root.random.generator.getstate(), 0)
            finish_steps(script, start, len(steps) - 1, work=1e7, largest=0)
        return plain(read(script.block.results, script.bindings)[0])

    return lambda *given, **named: runtime.guarded(lambda: run(*given, **named))


@pytest.fixture(scope="session")
def printed():
    def run(text, **settings):
        host = Recorder()
        runtime.run(Source("test.ppl", text), Session(Settings(**settings), host, {}))
        return host.lines

    return run
