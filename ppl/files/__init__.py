"""Data in, draws out, and Bayesian networks."""
