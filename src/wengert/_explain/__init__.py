"""Showing a differentiation: values, local derivatives, both sweeps, paths and the Jacobian."""

from wengert._explain.entry import explain, record

__all__ = ["explain", "record"]
