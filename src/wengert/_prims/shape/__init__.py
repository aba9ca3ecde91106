"""Primitives that view, copy or rearrange arrays."""
