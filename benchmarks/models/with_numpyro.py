"""The raced models in NumPyro. Arguments: MODEL DATA METRIC SEED DRAWS_FILE."""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import deterministic, factor, sample
from numpyro import distributions as dist
from numpyro.distributions import constraints
from numpyro.infer import MCMC, NUTS


def flat(name, shape=(), support=constraints.real, event=()):
    return sample(name, dist.ImproperUniform(support, shape, event))


def normal(name, mu, sigma, *shape):
    return sample(name, dist.Normal(mu, sigma).expand(shape))


def arK(K, T, y):
    past = np.stack([y[K - k : T - k] for k in range(1, K + 1)], axis=1)
    mean = normal("alpha", 0, 10) + past @ normal("beta", 0, 10, K)
    sample("y", dist.Normal(mean, sample("sigma", dist.HalfCauchy(2.5))), obs=y[K:])


def eight_schools_noncentered(J, y, sigma):
    mu, tau = normal("mu", 0, 5), sample("tau", dist.HalfCauchy(5))
    theta = deterministic("theta", mu + tau * normal("_z", 0, 1, J))
    sample("y", dist.Normal(theta, sigma), obs=y)


def garch11(T, y, sigma1):
    mu, alpha0 = flat("mu"), flat("alpha0", support=constraints.positive)
    alpha1 = sample("alpha1", dist.Beta(1, 2))
    beta1 = deterministic("beta1", (1 - alpha1) * sample("_share", dist.Uniform(0, 1)))
    shocks = alpha0 + alpha1 * (y - mu) ** 2
    _, variance = jax.lax.scan(lambda v, shock: (shock + beta1 * v, v), sigma1**2, shocks)
    sample("y", dist.Normal(mu, jnp.sqrt(variance)), obs=y)


def gp_regr(N, x, y, **_):
    rho = sample("rho", dist.Gamma(25, 4))
    alpha, sigma = sample("alpha", dist.HalfNormal(2)), sample("sigma", dist.HalfNormal(1))
    cov = alpha**2 * jnp.exp(-0.5 * (x[:, None] - x) ** 2 / rho**2) + sigma * np.eye(N)
    sample("y", dist.MultivariateNormal(np.zeros(N), cov), obs=y)


def hmm_example(y, **_):
    theta = sample("theta", dist.Dirichlet(np.ones((2, 2))))
    mu = flat("mu", support=constraints.positive_ordered_vector, event=(2,))
    factor("prior", dist.Normal(np.array([3, 10]), 1).log_prob(mu).sum())
    emissions = dist.Normal(mu, 1).log_prob(y[:, None])

    def step(belief, emission):
        return jax.nn.logsumexp(belief[:, None] + jnp.log(theta), axis=0) + emission, None

    factor("y", jax.nn.logsumexp(jax.lax.scan(step, emissions[0], emissions[1:])[0]))


def kidscore_momiq(kid_score, mom_iq, **_):
    beta, sigma = flat("beta", (2,)), sample("sigma", dist.HalfCauchy(2.5))
    sample("y", dist.Normal(beta[0] + beta[1] * mom_iq, sigma), obs=kid_score)


def low_dim_gauss_mix(N, y):
    mu = flat("mu", support=constraints.ordered_vector, event=(2,))
    factor("prior", dist.Normal(0, 2).log_prob(mu).sum())
    sigma, theta = sample("sigma", dist.HalfNormal(np.full(2, 2))), sample("theta", dist.Beta(5, 5))
    first, second = (dist.Normal(mu[k], sigma[k]).log_prob(y) for k in range(2))
    factor("y", jnp.logaddexp(jnp.log(theta) + first, jnp.log1p(-theta) + second).sum())


def radon(J, county_idx, floor_measure, log_radon, **_):
    spread = sample("sigma_alpha", dist.HalfNormal(1))
    alpha = deterministic("alpha", normal("mu_alpha", 0, 10) + spread * normal("_z", 0, 1, J))
    mean = alpha[county_idx - 1] + normal("beta", 0, 10) * floor_measure
    sample("y", dist.Normal(mean, sample("sigma_y", dist.HalfNormal(1))), obs=log_radon)


def wells(switched, arsenic, **data):
    x = np.stack([data["dist"] / 100, arsenic], axis=1)
    sample("y", dist.BernoulliLogits(flat("alpha") + x @ flat("beta", (2,))), obs=switched)


def irt(y, **_):
    items, people = y.shape
    sigma = sample("sigma", dist.HalfCauchy(np.full(3, 2)))
    theta = normal("theta", 0, sigma[0], people)
    a = deterministic("a", jnp.exp(sigma[1] * normal("_z", 0, 1, items)))
    b = normal("b", normal("mu_b", 0, 5), sigma[2], items)
    sample("y", dist.BernoulliLogits(a[:, None] * (theta - b[:, None])), obs=y)


def crossed(subject, item, y, **data):
    sigma = sample("sigma", dist.HalfNormal(np.ones(3)))
    mean = normal("mu", 0, 5) + normal("subject", 0, sigma[0], data["S"])[subject - 1]
    mean += normal("item", 0, sigma[1], data["I"])[item - 1]
    sample("y", dist.Normal(mean, sigma[2]), obs=y)


def logistic(N, K, x, y):
    sample("y", dist.BernoulliLogits(normal("alpha", 0, 5) + x @ normal("beta", 0, 2, K)), obs=y)


def main(model, data_file, metric, seed, draws_file):
    numpyro.set_host_device_count(4)
    numpyro.enable_x64()
    with open(data_file) as file:
        data = {k: np.array(x) if isinstance(x, list) else x for k, x in json.load(file).items()}

    def chain(key):
        kernel = NUTS(globals()[model], dense_mass=metric == "dense")
        mcmc = MCMC(kernel, num_warmup=1000, num_samples=1000, progress_bar=False)
        mcmc.run(key, **data)
        return mcmc.get_samples()

    keys = jax.random.split(jax.random.PRNGKey(int(seed)), 4)
    compiled = jax.pmap(chain).lower(keys).compile()
    start = time.perf_counter()
    draws = jax.block_until_ready(compiled(keys))
    print(time.perf_counter() - start)
    np.savez(draws_file, **{name: x for name, x in draws.items() if not name.startswith("_")})


if __name__ == "__main__":
    main(*sys.argv[1:])
