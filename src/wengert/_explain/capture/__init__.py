"""Copying the engine's graph, with the values, calls and names that belong to it."""
