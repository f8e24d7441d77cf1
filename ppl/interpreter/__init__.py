"""Values, operators, evaluation, and the execution with its log-weight."""
