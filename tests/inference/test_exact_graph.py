"""Programs with far too many executions to visit, and the methods `bp` and `map`."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from ppl.errors import Error

COINS = "const coins = mapN((i) => flip(i % 2 ? 0.2 : 0.7), 40);"


def chance(answer, value):
    return math.exp(answer.score(value))


def test_a_long_chain_is_smoothed(evaluate):
    move, high = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([0.2, 0.6])
    seen = [t % 3 == 0 for t in range(300)]
    forward, backward = [np.array([0.5, 0.5])], [np.ones(2)]
    for early, late in zip(seen, seen[::-1], strict=True):
        forward.append((forward[-1] @ move) * (high if early else 1 - high))
        backward.append(move @ (backward[-1] * (high if late else 1 - high)))
    posterior = evaluate("""
        let states = [randomInteger(2)];
        for (const t of _.range(300)) {
          states = states.concat([discrete([[0.9, 0.1], [0.3, 0.7]][last(states)])]);
          observe(Bernoulli([0.2, 0.6][last(states)]), t % 3 == 0);
        }
        return states""").posterior
    total = forward[-1].sum()
    assert posterior.exact
    assert posterior.log_evidence == pytest.approx(math.log(total), abs=1e-9)
    for t in (0, 150, 300):
        expected = forward[t][1] * backward[300 - t][1] / total
        assert chance(posterior.answer.marginals[f"[{t}]"], 1.0) == pytest.approx(expected)


def test_a_fold_is_a_chain_of_small_tables(evaluate):
    answer = evaluate("return filter((x) => x, repeat(200, () => flip(0.3))).length").answer
    for heads in (0, 60, 200):
        assert answer.score(float(heads)) == pytest.approx(stats.binom.logpmf(heads, 200, 0.3))


@pytest.mark.parametrize("coupling", ["0.4", "0.4 + Math.sin(i) / 9"])
def test_a_factor_of_a_long_sum_is_taken_apart(evaluate, coupling):
    posterior = evaluate(f"""
        const s = repeat(200, () => uniformDraw([-1, 1]));
        factor(sum(mapN((i) => s[i] * s[i + 1] * ({coupling}), 199))); return s""").posterior
    couplings = 0.4 + np.sin(np.arange(199)) / 9 * ("sin" in coupling)
    assert posterior.log_evidence == pytest.approx(np.log(np.cosh(couplings)).sum(), abs=1e-9)


def test_a_change_point_with_two_unknown_rates(evaluate):
    posterior = evaluate("""
        const at = randomInteger(120), [a, b] = repeat(2, () => 1 + randomInteger(9));
        mapN((t) => observe(Poisson(t < at ? a : b), t < 70 ? t % 5 : t % 9), 120);
        return at""").posterior
    times = np.arange(120)
    scores = stats.poisson.logpmf(np.where(times < 70, times % 5, times % 9), np.c_[1:10])
    before = scores.cumsum(1) - scores
    weights = logsumexp(before, 0) + logsumexp(scores.sum(1, keepdims=True) - before, 0)
    assert posterior.answer.score(70.0) == pytest.approx(weights[70] - logsumexp(weights))


def test_a_probability_below_the_smallest_float_keeps_its_score(evaluate):
    answer = evaluate("return all((x) => x, repeat(400, () => flip(0.01)))").answer
    assert answer.score(True) == pytest.approx(400 * math.log(0.01))


def test_a_joint_too_large_to_list_still_scores_draws_and_has_a_mode(evaluate):
    score, wrong, mode, draws = evaluate(f"""
        const d = Infer(() => {{
          {COINS} condition(coins[0] != coins[1]); return {{coins, n: 1}}; }});
        const coins = mapN((i) => i % 2 == 0, 40);
        [d.score({{coins, n: 1}}), d.score({{coins, n: 2}}), MAP(d),
         repeat(200, () => sample(d))]""")
    expected = 20 * math.log(0.7 * 0.8) - math.log(0.7 * 0.8 + 0.3 * 0.2)
    assert (score, wrong) == (pytest.approx(expected), -math.inf)
    assert mode["val"] == {"coins": [i % 2 == 0 for i in range(40)], "n": 1}
    assert mode["score"] == pytest.approx(expected)
    assert all(draw["coins"][0] != draw["coins"][1] for draw in draws)
    assert abs(sum(draw["coins"][2] for draw in draws) - 140) < 5 * math.sqrt(200 * 0.21)


def test_few_solutions_are_listed_however_many_assignments_there_are(evaluate):
    answer = evaluate(
        """
        const rows = repeat(6, () => randomInteger(6)), spare = repeat(30, flip);
        for (const i of _.range(6)) for (const j of _.range(i))
          condition(rows[i] != rows[j] && Math.abs(rows[i] - rows[j]) != i - j);
        return rows""",
        method="enumerate",
    ).answer
    queens = [[1, 3, 5, 0, 2, 4], [2, 5, 1, 4, 0, 3], [3, 0, 4, 1, 5, 2], [4, 2, 0, 5, 3, 1]]
    assert sorted(value for value, _ in answer.listed().pairs) == queens


def test_an_error_counts_only_if_the_evidence_before_it_allows_it(evaluate):
    wrong, guard = "if (coins[3] && coins[30]) { error('both'); }", "condition(!coins[30]);"
    assert evaluate(f"{COINS} {guard} {wrong} return coins").posterior.exact
    with pytest.raises(Error, match="both"):
        evaluate(f"{COINS} {wrong} {guard} return coins", method="bp")


def test_impossible_evidence_names_the_statement_that_left_nothing(evaluate):
    lines = ["coins[0] == coins[1]", "coins[1] == coins[2]", "coins[0] != coins[2]", "coins[5]"]
    text = "\n".join([COINS, *(f"condition({line});" for line in lines), "return coins"])
    with pytest.raises(Error, match="impossible") as raised:
        evaluate(text, method="enumerate")
    assert raised.value.at.line == 4


def test_map_weighs_every_choice_that_is_made_and_no_other(evaluate):
    text = "const x = flip(0.6); if (x) { flip(); } else { flip(%s); } return x"
    assert evaluate(text % 0.9, method="map").answer.values == [False]
    assert evaluate(text % 0.7, method="map").answer.values == [True]
    assert evaluate("const x = flip(0.4); if (!x) { flip(); } return x", method="map").mode()[0]


def test_bp_is_exact_only_without_loops(evaluate):
    text = """const [a, b, c] = repeat(3, () => flip(0.7));
        factor(a == b ? 0.3 : 0); factor(b == c ? 0.3 : 0); %s return {a, b}"""
    chain = evaluate(text % "", method="bp").posterior
    assert chain.exact
    assert chain.log_evidence == pytest.approx(evaluate(text % "").posterior.log_evidence)
    loop = text % "factor(a == c ? 0.3 : 0);"
    found, exact = evaluate(loop, method="bp").posterior, evaluate(loop).answer
    assert not found.exact
    assert not found.problems
    expected = sum(chance(exact, {"a": True, "b": b}) for b in (False, True))
    assert chance(found.answer.marginals["a"], True) == pytest.approx(expected, abs=0.005)
    with pytest.raises(Error, match="only marginals"):
        found.answer.mode()


def test_bp_that_does_not_converge_is_unreliable(evaluate):
    posterior = evaluate(
        """const s = repeat(12, () => uniformDraw([-1, 1]));
        for (const i of _.range(12)) for (const j of _.range(i))
          factor(0.1 * s[i] - 2 * s[i] * s[j]);
        return s""",
        method="bp",
    ).posterior
    assert "did not converge" in posterior.problems[0]


FLIPS = "const xs = repeat(60, () => flip(0.3) ? 1 : 0);"
DICE = "const dice = repeat(30, () => 1 + randomInteger(6));"
SEEN = [int(i % 3 == 0) for i in range(60)]
WORD, WORD_CHANCE = "".join(map(str, SEEN)), 0.3**20 * 0.7**40

# A program, and the mean of its result.
FOLDS = {
    "const n = randomInteger(31); return sum(repeat(n, () => 1 + randomInteger(6)))": 15 * 3.5,
    "return repeat(randomInteger(31), flip).filter((x) => x).length": 7.5,
    f"{DICE} return sum(filter((x) => x > 4, dice))": 30 * 11 / 6,
    f"{DICE} return sum(dice.filter((x) => x > 4).map((x) => x * x))": 30 * 61 / 6,
    f"{DICE} return _.sumBy(_.filter(dice, (x) => x < 3), (x) => 2 * x)": 30,
    f"{DICE} return dice.filter((x) => x > 2).filter(isEven).length": 10,
    f"{DICE} return dice.includes(6)": 1 - (5 / 6) ** 30,
    f"{DICE} return dice.indexOf(6) == 2": 25 / 216,
    f"{FLIPS} return xs.join('') == '{WORD}'": WORD_CHANCE,
    f"{FLIPS} return JSON.stringify(xs) === JSON.stringify({SEEN})": WORD_CHANCE,
    f"{FLIPS} let s = ''; for (const x of xs) s += x; return s == '{WORD}'": WORD_CHANCE,
    f"{FLIPS} return map((x) => x ? 'yes' : 'no', xs).join(' ').length": 60 * 2.3 + 59,
    f"{FLIPS} const k = randomInteger(6); return k == 2 ? sum([k, xs[0]]) : 0": 2.3 / 6,
    "return sum(repeat(60, flip).map(Number))": 30,
}


@pytest.mark.parametrize("text", FOLDS, ids=lambda text: text.partition("return")[2][:40])
def test_a_fold_builds_no_giant_table(evaluate, text):
    assert evaluate(text, method="enumerate").mean() == pytest.approx(FOLDS[text], rel=1e-9, abs=0)
