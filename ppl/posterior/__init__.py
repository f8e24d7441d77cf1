"""The one result type: marginals, summaries and diagnostics."""
