"""The inner loops of MCMC, written as Python that Numba compiles once."""
