"""The inner loops of MCMC on a graph, in the Python that `subset/` compiles."""
