"""A probabilistic programming language."""
