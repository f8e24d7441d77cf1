"""The machine itself, in the Python that `native/subset` compiles. None of it runs as Python."""
