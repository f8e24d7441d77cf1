"""Text to a tree with spans, and name resolution."""
