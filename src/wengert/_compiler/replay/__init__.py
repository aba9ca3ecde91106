"""Generating the Python function that repeats a recording."""
