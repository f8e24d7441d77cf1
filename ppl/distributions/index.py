"""Where each family is declared, so that a program loads only the families that it uses."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ppl.distributions.family import Family

MODULES = {
    "compound": "KDE Mixture Ordered",
    "correlated": "LKJCholesky MultivariateGaussian",
    "counts": "BetaBinomial Binomial Geometric NegativeBinomial Poisson",
    "finite": "Bernoulli BernoulliLogit Categorical Delta Discrete RandomInteger",
    "positive": """Beta Exponential Gamma HalfCauchy HalfNormal InverseGamma IspNormal LogitNormal
        LogNormal Weibull""",
    "real": "Cauchy Flat Gaussian Laplace Logistic StudentT Uniform",
    "truncated": "Truncated",
    "vectors": """DiagCovGaussian Dirichlet LogisticNormal Multinomial MultivariateBernoulli
        TensorGaussian TensorLaplace""",
}

ALIASES = {"Normal": "Gaussian", "ImproperUniform": "Flat"}

_HOMES = {name: module for module, names in MODULES.items() for name in names.split()}

NAMES = [*_HOMES, *ALIASES]


def family_named(name: str) -> type[Family]:
    name = ALIASES.get(name, name)
    family: type[Family] = getattr(import_module(f"ppl.distributions.{_HOMES[name]}"), name)
    return family


def sampler_names(name: str) -> list[str]:
    """The first letter in lower case; and if the name starts with initials, all of those too."""
    lowered = name[0].lower() + name[1:]
    # Not so for KDE, because WebPPL's `kde` is a function of a marginal.
    return ["lkjCholesky", lowered] if name == "LKJCholesky" else [lowered]
