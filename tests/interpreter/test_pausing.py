"""Executions can be paused and copied, and a model's opening runs once."""

import math

import pytest

from ppl import runtime
from ppl.errors import Source
from ppl.interpreter.execution import ROOT, Execution, Uncopyable
from ppl.interpreter.session import Host, Session, Settings
from ppl.interpreter.translate import maker_of
from ppl.interpreter.walk import Walker


def model_of(text):
    session = Session(Settings(), Host(), {})
    main = runtime.load(Source("test.ppl", text), session).main
    return maker_of(main, session)(), runtime.root_execution(session)


class Stop(Exception):
    pass


class Pausing(Execution):
    def sample(self, address, distribution, options):
        raise Stop(self.walker.fork(), distribution)

    def factor(self, address, score):
        self.log_weight += score


def breadth_first(text):
    """Every result with its log-weight. All copies are alive at once, so sharing would show."""
    model, root = model_of(text)
    execution = Pausing(root.session, root.random, root)
    walker = execution.walker = Walker(execution)
    pending, results = [lambda: walker.start(model, ROOT)], []
    for go in pending:
        try:
            results.append((go(), execution.log_weight))
        except Stop as stop:
            paused, distribution = stop.args
            pending += [
                lambda p=paused, v=v: walker.resume(p, v) for v, _ in distribution.outcomes()
            ]
    return results


def test_copies_have_their_own_variables_store_and_weight():
    results = breadth_first("""
        let total = 0;
        globalStore.heads = '';
        for (let i = 1; i <= 2; i++) {
          const bits = map(scale => flip() ? scale * i : 0, [1, 10]);
          total += sum(bits);
          globalStore.heads += bits[0];
          factor(-bits[0]);
        }
        return [total, globalStore.heads];""")
    expected = [
        ([a + 10 * b + 2 * c + 20 * d, f"{a}{2 * c}"], -a - 2 * c)
        for a in (1, 0)
        for b in (1, 0)
        for c in (1, 0)
        for d in (1, 0)
    ]
    assert results == expected


def test_a_mutation_after_a_copy_is_refused():
    with pytest.raises(Uncopyable):
        breadth_first("const xs = [], same = xs; const x = flip(); same.push(x); return xs;")


class Noting(Execution):
    def sample(self, address, distribution, options):
        self.addresses.append(address)
        return True


def test_both_engines_give_each_choice_the_same_distinct_address():
    model, root = model_of("""
        const tree = n => n ? [tree(n - 1), tree(n - 1)] : flip();
        let i = 0;
        while (i < 2) { tree(1); i++; }
        for (const x of [1, 1]) flip();
        return [tree(2), repeat(3, flip)];""")
    seen = []
    for run in (lambda x: model(x, ROOT), lambda x: Walker(x).start(model, ROOT)):
        execution = Noting(root.session, root.random, root)
        execution.addresses = []
        run(execution)
        seen.append(execution.addresses)
    assert seen[0] == seen[1]
    assert len(set(seen[0])) == 13


def test_the_opening_of_a_model_prints_once(printed):
    assert printed("print('start'); const x = flip(); return x;") == ["start"]


@pytest.mark.parametrize("engine", ["auto", "interpreter"])
def test_each_execution_gets_its_own_copy_of_what_it_mutates(evaluate, engine):
    text = "const xs = [0], same = xs; if (flip(0.25)) same.push(1); return xs.length;"
    assert math.exp(evaluate(text, engine=engine).score(2.0)) == pytest.approx(0.25)


@pytest.mark.parametrize("engine", ["auto", "interpreter"])
def test_a_function_sees_this_executions_value_of_a_later_name(evaluate, engine):
    text = "const get = () => x; const pair = [get]; const x = flip(0.25); return pair[0]();"
    assert math.exp(evaluate(text, engine=engine).score(True)) == pytest.approx(0.25)
