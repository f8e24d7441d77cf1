"""Variational inference: fitting a family of distributions to a posterior."""
