"""Programs that have no graph, on a bytecode machine that runs as native code."""
