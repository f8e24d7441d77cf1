"""The gallery and the manual's transcripts, through the real command line.

Run this file as a script to refresh their expected output. The true values below come from SciPy
and arithmetic alone, so a refresh cannot make a wrong answer pass.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

ROOT = Path(__file__).parents[1]
GALLERY = ROOT / "programs"
PROGRAMS = {
    path.relative_to(GALLERY).with_suffix("").as_posix(): path
    for path in sorted(GALLERY.glob("*/*.*ppl"))
}
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TRANSCRIPT = re.compile(r"(?ms)(?<=^```console\n).*?(?=^```$)")
STANDARD_ERRORS = 5


def ppl(arguments, folder):
    environment = {**os.environ, "COLUMNS": "80", "PYTHONUTF8": "1"}
    environment.pop("FORCE_COLOR", None)
    command = [sys.executable, "-m", "ppl", *arguments]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", timeout=300
    )


def output_of(path, *more):
    """What a program prints, given the options on its `// run:` line."""
    options = " ".join(re.findall(r"(?m)^// run: (.*)", path.read_text("utf-8"))).split()
    finished = ppl(["run", path.name, *options, "--seed", "1", *more], path.parent)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def replayed(page):
    """The page, with what each `$ ppl` of its `console` blocks prints today."""
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(GALLERY, Path(scratch, "programs"))
        folder = Path(scratch)

        def replay(entry):
            nonlocal folder
            program, *arguments = shlex.split(entry[1], comments=True)
            if program == "cd":
                folder /= arguments[0]
            if program != "ppl":
                return entry[0]
            finished = ppl(arguments, folder)
            messages = re.sub(r"(?m)^compiling .*\n", "", finished.stderr)
            return f"$ {entry[1]}\n{messages}{finished.stdout}"

        entries = re.compile(r"(?m)^\$ (.*)\n(?:(?!\$ ).*\n)*")
        return TRANSCRIPT.sub(lambda block: entries.sub(replay, block[0]), page.read_text("utf-8"))


def comparable(output):
    """Exact output as it is. Of sampled output, the words of each row and the method's name.

    Its digits, bars, order of joint rows and closing notes depend on how the processor rounds.
    """
    layout, is_sampled = re.subn(r"(?m)^(\w+), [\d,]+ draws.*\n(?:(?!\$ ).+\n)*", r"\1\n", output)
    if not is_sampled:
        return output
    layout = re.sub(r"(?<!\S)-?\d[\d.,e+-]*", "#", re.sub("[─▀-▟]", "", layout))
    return sorted(line.split() for line in layout.splitlines())


class Truth:
    """A posterior as weighted points: every state, a grid for quadrature, or many draws."""

    def __init__(self, weights, **leaves):
        self.weights, *columns = (
            each.ravel() for each in np.broadcast_arrays(weights, *leaves.values())
        )
        self.leaves = dict(zip(leaves, columns, strict=True))
        self.evidence = self.weights.sum()

    def mean(self, values):
        return self.weights @ values / self.evidence


def states(*sizes):
    return np.indices(sizes)


def grid(*axes):
    """The midpoints of each (low, high, count), as arrays that broadcast, and a cell's volume."""
    points = [low + (high - low) * (np.arange(count) + 0.5) / count for low, high, count in axes]
    return *np.ix_(*points), np.prod([(high - low) / count for low, high, count in axes])


def table(name):
    return np.genfromtxt(GALLERY / name, delimiter=",", names=True, dtype=None, encoding="utf-8")


def linear(design, y, prior_mean, prior_sd, noise, weights=1.0):
    """The closed form for `y ~ Normal(design @ w, noise)`, with independent normal priors on w.

    `prior_sd`, `noise` and `weights` may have a row for each point of a grid over one scale. Gives
    the points' weights, and a function from c to the points of c @ w, plus noise if asked.
    """
    design, noise = np.array(design, float), np.reshape(noise, (-1, 1, 1))
    prior = np.atleast_2d(prior_sd)[:, None] ** 2.0 * np.eye(design.shape[1])
    spread = design @ prior @ design.T + noise**2 * np.eye(len(y))
    gain = prior @ design.T @ np.linalg.inv(spread)
    mean, covariance = prior_mean + gain @ (y - design @ prior_mean), prior - gain @ design @ prior
    likelihood = [stats.multivariate_normal(design @ prior_mean, each).pdf(y) for each in spread]
    z, dz = grid((-8, 8, 1000))

    def points(*c, is_noisy=False):
        variance = c @ covariance @ c + is_noisy * noise.ravel() ** 2
        return (mean @ c)[:, None] + np.sqrt(variance)[:, None] * z

    return (weights * np.array(likelihood))[:, None] * stats.norm.pdf(z) * dz, points


def coins():
    """Brute force over two coins."""
    x, y = states(2, 2)
    prior = stats.bernoulli(0.7).pmf(x) * stats.bernoulli(0.7).pmf(y)
    yield "independent", Truth(prior, X=x, Y=y)
    yield "negation", Truth(prior, X=x, Y=1 - x)
    yield "condition", Truth(prior * (x == y), value=y)
    yield "factor", Truth(prior * np.exp(x - 1), X=x, Y=y)


def factor_graphs():
    """Brute force; for the dice, the coefficients of a polynomial."""
    x1, x2, x3, x4, x5, x6, x7, x8 = states(*[2] * 8)
    product = (
        np.array([[[1, 2], [3, 1]], [[2, 5], [1, 4]]])[x1, x2, x4]
        * np.array([[4, 1], [2, 3]])[x3, x4]
        * np.array([[5, 1], [2, 3]])[x4, x5]
        * np.array([[[1, 3], [2, 1]], [[4, 1], [1, 6]]])[x5, x6, x7]
        * np.array([[3, 1], [1, 2]])[x6, x8]
        * np.array([[1, 4], [2, 1]])[x7, x8]
    )
    yield "tables", Truth(product, x4=x4, x5=x5)
    yield "tables --set known=1", Truth(product * x4, x4=x4, x5=x5)

    a, b, c, d, e = states(*[2] * 5) == 1
    yield "counting", Truth(1.0 * ((a | ~b) & (b | c | ~d) & (~c | e) & (d | ~e | ~a)), A=a, D=d)

    first, rest = np.arange(1, 7), np.polynomial.polynomial.polypow([0] + [1 / 6] * 6, 29)
    yield "dice", Truth(rest[130 - first] / 6, first=first)


def hidden_markov():
    """Brute force; for the casino, the forward algorithm with three states held fixed."""
    moves, high = np.array([[2, 1, 0], [1, 1, 1], [0, 1, 2]]) / 3, np.array([1 / 3, 1 / 2, 2 / 3])
    a, b, c = states(3, 3, 3)
    walk = Truth(high[a] / 3 * moves[a, b] * high[b] * moves[b, c] * (1 - high[c]), X2=b + 1)
    yield "smoothing", walk
    yield "smoothing --method bp", walk

    def forward(held):
        belief = np.array([1.0, 0.0])
        for time, face in enumerate("3152416253663661665662643152413524132546", 1):
            belief = belief @ [[0.95, 0.05], [0.1, 0.9]] * [1 / 6, 0.5 if face == "6" else 0.1]
            belief *= np.eye(2)[held[time]] if time in held else 1
        return belief.sum()

    a, b, c = states(2, 2, 2).reshape(3, -1)
    weights = [forward({5: i, 15: j, 35: k}) for i, j, k in zip(a, b, c, strict=True)]
    yield "casino", Truth(weights, throw5=a, throw15=b, throw35=c)


def integration():
    """Quadrature."""
    x, dx = grid((-1, 1, 2000))
    f, q = (20 + 30 * x**2) * np.exp(-(((x - 0.3) / 0.1) ** 2)), stats.norm(0.3, 0.09).pdf(x)
    yield "uniform", Truth(dx / 2, area=2 * f)
    yield "importance", Truth(q * dx, area=f / q)
    yield "guide", Truth(f * dx, x=x)
    x, dx = grid((-6, 6, 2000))
    yield "self-normalised", Truth(np.exp(x - x**4 / 4) * dx, x=x)


def robot():
    """Quadrature; for tracking, a plain filter with 40 times the particles."""
    x, y, heading, volume = grid((-2.5, 2.5, 80), (-2.5, 2.5, 80), (-np.pi, np.pi, 80))
    reading = stats.norm(np.hypot(x + 0.3 * np.cos(heading), y + 0.3 * np.sin(heading)), 0.2)
    prior = stats.norm(1).pdf(x) * stats.norm(1).pdf(y) / (2 * np.pi)
    yield "pose", Truth(prior * reading.pdf(0.8) * volume, x=x, y=y, heading=heading)

    random, count, evidence = np.random.default_rng(0), 200_000, 1.0
    pose = random.normal(0, [0.3, 0.3, 0.1], (count, 3)).T
    for speed, turn, east, west in table("robot/journey.csv"):
        move = [speed * np.cos(pose[2]), speed * np.sin(pose[2]), np.full(count, turn)]
        x, y, _ = pose = random.normal(pose + move, [[0.1], [0.1], [0.05]])
        errors = [np.hypot(x - 7, y + 4) - east, np.hypot(x + 5, y - 3) - west]
        weights = stats.norm(0, 0.3).pdf(errors).prod(0)
        evidence *= weights.mean()
        pose = pose.repeat(random.multinomial(count, weights / weights.sum()), axis=1)
    yield "tracking", Truth(evidence / count, x=pose[0], y=pose[1], heading=pose[2])


def mcmc():
    """Quadrature, the normal's closed form, and brute force over the spins."""
    x, y, _ = grid((-1, 1, 200), (-1, 1, 200))
    near, far = (x - 0.6) ** 2 + (y - 0.3) ** 2, (x + 0.3) ** 2 + (y + 0.2) ** 2
    yield "metropolis", Truth(np.exp(-near / 0.16) + 0.6 * np.exp(-far / 0.3), x=x, y=y)

    x, y, _ = grid((0, 2, 200), (0, 2, 200))
    upper, lower = (x > 1.2) & (y > 1.2), (x < 1.2) & (y < 0.32)
    yield "gibbs-failure", Truth(1.0 * (upper | lower), x=x, upper=upper)

    weights, at = linear([[0.8, 1]], [2], [0, 0], [1, 0.6], 1)
    yield "gibbs-pair", Truth(weights, x=at(1, 0), y=at(0.8, 1), gap=at(0.2, -1))

    s = 2 * states(*[2] * 6) - 1
    edges = [(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5)]
    weights = np.exp(0.4 * sum(s[i] * s[j] for i, j in edges) + 0.7 * s[0])
    yield "gibbs-spins", Truth(weights, corner=s[0], opposite=s[5], aligned=s[1] == s[4])


def regression():
    """The closed form, with quadrature over an unknown noise."""
    y = [3.4, 4.1, 7.9, 8.2, 11.8, 12.1, 15.9, 16.3, 20.1, 20.4, 22.2, 25.9]
    design, (noise, _) = np.vander(np.arange(1, 13), 2), grid((0.1, 8, 200))
    weights, at = linear(design, y, [0, 0], [10, 10], noise, stats.halfnorm(0, 2).pdf(noise))
    line = Truth(weights, slope=at(1, 0), intercept=at(0, 1), noise=noise[:, None])
    yield "line", line
    yield "line --method mcmc", line

    y = [7.3, 13.6, 21.8, 27.4, 35.9, 41.2, 49.5, 56.7, 62.1, 70.4]
    weights, at = linear(design[:10], y, [6, 1], [10, 5], 1)
    yield "textbook", Truth(weights, w=at(1, 0), b=at(0, 1))

    weights, at = linear(np.vander(range(4), 2), [0, 1, 4, 6], [0, 0], [2, 2], 1)
    yield "script", Truth(weights, slope=at(1, 0), intercept=at(0, 1), next=at(4, 1))


def trueskill():
    """Quadrature over the skills, with the performances integrated out."""
    ann, bob, cy, _ = grid(*[(40, 160, 40)] * 3)
    skill, wins = stats.norm(100, 10).pdf, stats.norm(0, 15 * 2**0.5).cdf
    weights = skill(ann) * skill(bob) * skill(cy) * wins(ann - bob) * wins(bob - cy)
    yield "league", Truth(weights * wins(ann - cy), ann=ann, bob=bob, cy=cy)


def everyday():
    """Brute force, and quadrature over the conjugate posteriors."""
    flu, pneumonia = states(2, 2)
    prior = stats.bernoulli(0.05).pmf(flu) * stats.bernoulli(0.01).pmf(pneumonia)
    ill = prior * (1 - 0.4**flu * 0.1**pneumonia * 0.9) * (1 - 0.2**flu * 0.3**pneumonia * 0.99)
    yield "diagnosis", Truth(ill * np.where(flu, 0.9, 0.05), flu=flu, pneumonia=pneumonia)
    yield "diagnosis --set tested=false", Truth(ill, flu=flu, pneumonia=pneumonia)

    a, b, _ = grid((0, 0.12, 500), (0, 0.12, 701))
    weights = stats.beta(43, 959).pdf(a) * stats.beta(59, 943).pdf(b)
    yield "ab-test", Truth(weights, a=a, b=b, gain=b - a, bIsBetter=b > a)


def groups():
    """The closed form with quadrature over the spread; quadrature with the labels summed out."""
    pupils, (spread, _) = table("groups/scores.csv"), grid((0, 50, 200))
    design = np.c_[np.ones(len(pupils)), pupils["school"][:, None] == np.unique(pupils["school"])]
    sds, prior = [[20] + [each] * 6 for each in spread], stats.halfnorm(0, 10).pdf(spread)
    weights, at = linear(design, pupils["score"], [60] + [0] * 6, sds, 8, prior)
    overall, ash, elm = at(1, 0, 0, 0, 0, 0, 0), at(1, 1, 0, 0, 0, 0, 0), at(1, 0, 0, 0, 1, 0, 0)
    yield "hierarchy", Truth(weights, overall=overall, spread=spread[:, None], ash=ash, elm=elm)

    young, adult, share, label, _ = grid((5, 22, 60), (17, 30, 60), (0, 1, 50), (-0.5, 1.5, 2))
    first, *rest = (
        (share * stats.norm(adult, 3).pdf(cm), (1 - share) * stats.norm(young, 3).pdf(cm))
        for cm in table("groups/fish.csv")["cm"]
    )
    weights = stats.norm(20, 10).pdf(young) * stats.norm(20, 10).pdf(adult) * (young < adult)
    weights = weights * stats.beta(2, 2).pdf(share) * np.where(label, *first)
    weights = weights * np.prod([sum(either) for either in rest], axis=0)
    yield "mixture", Truth(weights, young=young, adult=adult, share=share, firstIsAdult=label)


def language():
    """By hand."""
    # Of three apples, the speaker weighs "some" at 1/3 against "all" at 1.
    yield "speaker-listener", Truth(np.array([1, 1, 1 / 4]) / 4, apples=[1, 2, 3])
    parses = [
        "[she] saw [the man] with [the telescope]",
        "[she] saw [the man with [the telescope]]",
    ]
    shared = 0.3 * 0.5 * 0.5 * 0.5  # she, man, and the telescope
    yield "grammar", Truth([shared * 0.3 * 0.5, shared * 0.7 * 0.2], value=parses)


def tutorial():
    """The closed form, with quadrature over the noise."""
    text = (GALLERY / "tutorial/seedlings.csv").read_text().replace(",", ".")
    light, fed, y = np.array(re.findall(r";([\d.]+);(\w+);([\d.]+)", text)).T
    design, y = np.c_[np.ones(len(y)), light.astype(float), fed == "TRUE"], y.astype(float)
    noise, step = grid((0.2, 10, 200))
    prior, column = stats.halfnorm(0, 5).pdf(noise) * step, noise[:, None]

    weights, at = linear(design[:, :2], y, [0, 0], [10, 5], noise, prior)
    plain = Truth(weights, base=at(1, 0), perHour=at(0, 1), noise=column)
    yield "light", plain
    yield "light --method smc", plain

    weights, at = linear(design, y, [0, 0, 0], [10, 5, 5], noise, prior)
    gain, plant = at(0, 0, 1), at(1, 10, 1, is_noisy=True)
    fuller = Truth(weights, perHour=at(0, 1, 0), gain=gain, noise=column, next=plant, pays=gain > 2)
    yield "feed", fuller
    yield "feed --method smc", fuller


def check_exact(answer, truth):
    for name, values in truth.leaves.items():
        found = {row["value"]: row["prob"] for row in answer["marginals"][name]["support"]}
        expected = {value: truth.mean(values == value) for value in values[truth.weights > 0]}
        assert found == pytest.approx(expected, rel=1e-9), name
    if answer["method"] != "bp":
        assert answer["log_evidence"] == pytest.approx(np.log(truth.evidence), abs=1e-9)


def check_sampled(answer, truth):
    for name, values in truth.leaves.items():
        found, mean = answer["marginals"][name], truth.mean(values)
        assert abs(found["mean"] - mean) < STANDARD_ERRORS * found["mcse"], name
        if found["support"] is None:
            # The ESS is that of the mean. NUTS has about a third as much for squares.
            squares = (values - mean) ** 2
            variance = truth.mean(squares)
            error = np.sqrt(truth.mean((squares - variance) ** 2) / (found["ess"] / 3))
            assert abs(found["sd"] ** 2 - variance) < STANDARD_ERRORS * error, name
    if answer["method"] in ("importance", "smc"):
        # One round of weighting adds at most 1 / ESS to the variance, and a filter has about ten.
        rounds = 10 if answer["method"] == "smc" else 1
        error = np.sqrt(rounds / min(each["ess"] for each in answer["marginals"].values()))
        assert abs(answer["log_evidence"] - np.log(truth.evidence)) < STANDARD_ERRORS * error


@pytest.mark.parametrize("topic", sorted({path.parent.name for path in PROGRAMS.values()}))
def test_answers_are_true(topic):
    checked = set()
    for command, truth in globals()[topic.replace("-", "_")]():
        print(command)
        name, *options = command.split()
        path = PROGRAMS[f"{topic}/{name}"]
        answer = json.loads(output_of(path, *options, "--format", "json"))
        assert answer["reliable"]
        assert answer["marginals"].keys() == truth.leaves.keys()
        (check_exact if answer["exact"] else check_sampled)(answer, truth)
        checked.add(path)
    assert checked == set((GALLERY / topic).glob("*.*ppl"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_output_is_the_golden_file(name):
    golden = PROGRAMS[name].with_suffix(".out").read_text("utf-8")
    assert comparable(output_of(PROGRAMS[name])) == comparable(golden)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_transcripts_are_current(page):
    found, shown = (TRANSCRIPT.findall(text) for text in (replayed(page), page.read_text("utf-8")))
    assert [*map(comparable, found)] == [*map(comparable, shown)]


def test_the_index_lists_every_program():
    linked = re.findall(r"\]\((\S+ppl)\)", (GALLERY / "README.md").read_text("utf-8"))
    assert sorted(GALLERY / each for each in linked) == sorted(PROGRAMS.values())


if __name__ == "__main__":
    for program in PROGRAMS.values():
        program.with_suffix(".out").write_text(output_of(program), "utf-8")
    for page in filter(lambda page: "```console" in page.read_text("utf-8"), PAGES):
        page.write_text(replayed(page), "utf-8")
