import io
import sys
from typing import NamedTuple

import pytest

from ppl.terminal.main import run_command


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `ppl ARGUMENTS` in an empty folder, with `text` in model.ppl and on standard input."""
    monkeypatch.chdir(tmp_path)

    def run(arguments, text=""):
        (tmp_path / "model.ppl").write_text(text, encoding="utf-8")
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return Finished(run_command(arguments.split()), *capsys.readouterr())

    return run
