"""Arithmetic that works alike on floats, NumPy arrays and graph nodes."""
