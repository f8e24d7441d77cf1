"""A probabilistic programming language. `run` takes a path, and `infer` the text of a program."""

__version__ = "0.1.0"
