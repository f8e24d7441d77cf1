"""A model as a graph: staging, gradients and evaluation with NumPy."""
