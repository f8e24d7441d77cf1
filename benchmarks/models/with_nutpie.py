"""The raced models in PyMC, sampled by nutpie. Arguments: MODEL DATA METRIC SEED DRAWS_FILE."""

import json
import sys
import time

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt

ORDERED = pm.distributions.transforms.ordered


def arK(K, T, y):
    past = np.stack([y[K - k : T - k] for k in range(1, K + 1)], axis=1)
    mean = pm.Normal("alpha", 0, 10) + past @ pm.Normal("beta", 0, 10, shape=K)
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=y[K:])


def eight_schools_noncentered(J, y, sigma):
    theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("raw", shape=J)
    pm.Normal("y", pm.Deterministic("theta", theta), sigma, observed=y)


def garch11(T, y, sigma1):
    mu, alpha0, alpha1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Beta("alpha1", 1, 2)
    beta1 = pm.Deterministic("beta1", (1 - alpha1) * pm.Uniform("raw"))
    first = pt.as_tensor(np.float64(sigma1**2))
    later, _ = pytensor.scan(
        lambda shock, variance, beta1: shock + beta1 * variance,
        sequences=alpha0 + alpha1 * (y[:-1] - mu) ** 2,
        outputs_info=first,
        non_sequences=beta1,
    )
    pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], later])), observed=y)


def gp_regr(N, x, y, **_):
    rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
    cov = alpha**2 * pt.exp(-0.5 * (x[:, None] - x) ** 2 / rho**2)
    pm.MvNormal("y", np.zeros(N), cov + pm.HalfNormal("sigma", 1) * np.eye(N), observed=y)


def hmm_example(y, **_):
    theta = pm.Dirichlet("theta", np.ones((2, 2)))
    mu = pm.Deterministic("mu", pt.cumsum(pm.HalfFlat("raw", shape=2, initval=[3, 7])))
    pm.Potential("prior", -0.5 * ((mu - np.array([3, 10])) ** 2).sum())
    emissions = -0.5 * (y[:, None] - mu) ** 2
    beliefs, _ = pytensor.scan(
        lambda emission, belief, moves: pt.logsumexp(belief[:, None] + moves, axis=0) + emission,
        sequences=emissions[1:],
        outputs_info=emissions[0],
        non_sequences=pt.log(theta),
    )
    pm.Potential("y", pt.logsumexp(beliefs[-1]))


def kidscore_momiq(kid_score, mom_iq, **_):
    beta = pm.Flat("beta", shape=2)
    pm.Normal("y", beta[0] + beta[1] * mom_iq, pm.HalfCauchy("sigma", 2.5), observed=kid_score)


def low_dim_gauss_mix(N, y):
    mu = pm.Normal("mu", 0, 2, shape=2, transform=ORDERED, initval=[-1, 1])
    sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
    pm.NormalMixture("y", pt.stack([theta, 1 - theta]), mu, sigma, observed=y)


def radon(J, county_idx, floor_measure, log_radon, **_):
    offsets = pm.HalfNormal("sigma_alpha", 1) * pm.Normal("raw", shape=J)
    alpha = pm.Deterministic("alpha", pm.Normal("mu_alpha", 0, 10) + offsets)
    mean = alpha[county_idx - 1] + pm.Normal("beta", 0, 10) * floor_measure
    pm.Normal("y", mean, pm.HalfNormal("sigma_y", 1), observed=log_radon)


def wells(switched, dist, arsenic, **_):
    beta = pm.Flat("beta", shape=2)
    logit = pm.Flat("alpha") + beta[0] * (dist / 100) + beta[1] * arsenic
    pm.Bernoulli("y", logit_p=logit, observed=switched)


def irt(y, **_):
    items, people = y.shape
    sigma = pm.HalfCauchy("sigma", 2, shape=3)
    theta = pm.Normal("theta", 0, sigma[0], shape=people)
    a = pm.Deterministic("a", pt.exp(sigma[1] * pm.Normal("raw", shape=items)))
    b = pm.Normal("b", pm.Normal("mu_b", 0, 5), sigma[2], shape=items)
    pm.Bernoulli("y", logit_p=a[:, None] * (theta - b[:, None]), observed=y)


def crossed(subject, item, y, **data):
    sigma = pm.HalfNormal("sigma", 1, shape=3)
    mean = pm.Normal("mu", 0, 5) + pm.Normal("subject", 0, sigma[0], shape=data["S"])[subject - 1]
    mean += pm.Normal("item", 0, sigma[1], shape=data["I"])[item - 1]
    pm.Normal("y", mean, sigma[2], observed=y)


def logistic(N, K, x, y):
    logit = pm.Normal("alpha", 0, 5) + x @ pm.Normal("beta", 0, 2, shape=K)
    pm.Bernoulli("y", logit_p=logit, observed=y)


def main(model, data_file, metric, seed, draws_file):
    with open(data_file) as file:
        data = {k: np.array(x) if isinstance(x, list) else x for k, x in json.load(file).items()}
    with pm.Model() as built:
        globals()[model](**data)
    compiled = nutpie.compile_pymc_model(built)
    low_rank = metric != "diagonal"
    start = time.perf_counter()
    draws = nutpie.sample(
        compiled,
        chains=4,
        draws=1000,
        seed=int(seed),
        low_rank_modified_mass_matrix=low_rank,
        progress_bar=False,
    ).posterior
    print(time.perf_counter() - start)
    kept = [name for name in draws if not name.startswith("raw") and not name.endswith("__")]
    np.savez(draws_file, **{name: draws[name].values for name in kept})


if __name__ == "__main__":
    main(*sys.argv[1:])
