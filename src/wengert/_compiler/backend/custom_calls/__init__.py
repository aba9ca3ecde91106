"""The code generators of structured primitives."""
