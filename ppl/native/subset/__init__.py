"""A compiler from a small, statically typed subset of Python to machine code.

The subset has `int` (64 bits, wrapping), `float`, `bool`, tuples, bare arrays, and records: objects
whose class annotates its fields. It has functions and methods, `if`, `while`, `for` over a `range`,
the `math` module and `primitives.py`. It allocates nothing and has no exceptions.
"""
