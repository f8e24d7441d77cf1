"""Built-ins against the answers of WebPPL, Node and lodash, recorded in `peers/`."""

import json
import re
from contextlib import suppress
from pathlib import Path

import pytest

from ppl.errors import Error
from ppl.inference.machine.gate import Declined
from ppl.interpreter import values
from ppl.interpreter.values import NULL, entries

CASES = [
    pytest.param(*case.splitlines(), id=f"{path.stem}-{number}")
    for path in sorted(Path(__file__).with_name("peers").glob("*.txt"))
    for number, case in enumerate(path.read_text(encoding="utf-8").split("\n\n")[1:], 1)
]


def written(value):
    """The value in the notation of the recorded answers, with every number as Python writes it."""
    if isinstance(value, list):
        return "[" + ", ".join(map(written, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{written(k)}: {written(v)}" for k, v in entries(value)) + "}"
    if value is None or value is NULL:
        return "undefined" if value is None else "null"
    assert type(value) in (float, str, bool)
    return json.dumps(value + 0.0 if type(value) is float else value, ensure_ascii=False)


def with_python_numbers(answer):
    token = r'"(?:\\.|[^"\\])*"|(\d[\d.e+-]*)'
    return re.sub(token, lambda found: repr(float(found[1])) if found[1] else found[0], answer)


@pytest.mark.parametrize("shared_from", [0, values.SHARED_FROM])
@pytest.mark.parametrize(("program", "answer"), CASES)
def test_the_answer_is_the_peers(evaluate, monkeypatch, program, answer, shared_from):
    monkeypatch.setattr(values, "SHARED_FROM", shared_from)
    if answer == "error":
        with pytest.raises(Error) as caught:
            evaluate(program)
        assert "cannot be done" not in caught.value.message
    else:
        assert written(evaluate(program)) == with_python_numbers(answer)


def test_the_machine_gives_the_same_answers_or_declines(on_machine):
    answered = 0
    for program, answer in (case.values for case in CASES):
        with suppress(Declined):
            assert written(on_machine(program)) == with_python_numbers(answer), program
            answered += 1
    assert answered > 0.7 * len(CASES)
