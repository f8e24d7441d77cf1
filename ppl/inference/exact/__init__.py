"""Exact inference: by visiting executions, or by eliminating variables from factors."""
