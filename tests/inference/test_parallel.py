import pytest

from ppl.errors import Error
from ppl.inference import parallel


@pytest.fixture(autouse=True)
def forks(monkeypatch):
    """Makes every job worth forking, and counts the forks."""
    calls, fork = [], parallel.Crew.fork
    monkeypatch.setattr(parallel, "WORTH_FORKING", 0)
    monkeypatch.setattr(parallel.Crew, "fork", lambda *given: calls.append(fork(*given)))
    return calls


@pytest.mark.parametrize("options", ["method: 'MCMC', chains: 3, lag: 0", "method: 'rejection'"])
@pytest.mark.parametrize(
    ("result", "reading"),
    [
        ("[x, poisson(2)]", "value"),
        ("uniformDraw(items)", "items.indexOf(value)"),
        ("() => x", "value()"),  # A closure cannot be sent.
        ("{ if (x > 0.995) { print(x) } return x }", "value"),
    ],
)
def test_the_number_of_jobs_changes_nothing(printed, forks, options, result, reading):
    text = f"""const items = [{{}}, {{}}], result = (x) => {result};
               const d = Infer({{{options}, samples: 900}}, () => {{
                 const x = uniform(0, 1); condition(x > 0.3); return result(x);
               }});
               print(JSON.stringify(map(({{value}}) => {reading}, d.samples)))"""
    assert printed(text, jobs=3, engine="interpreter") == printed(text, engine="interpreter")
    assert forks or "print" in result


def test_an_error_in_another_process_is_reported(evaluate, forks):
    text = "const x = uniform(0, 1); if (x > 0.9997) { error('rare: ' + x) } return x"
    messages = []
    for jobs in (1, 4):
        with pytest.raises(Error, match="rare") as caught:
            evaluate(text, method="forward", samples=50_000, jobs=jobs, engine="interpreter")
        messages.append(str(caught.value))
    assert forks
    assert messages[0] == messages[1]
