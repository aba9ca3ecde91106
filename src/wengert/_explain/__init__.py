"""Showing a differentiation: values, local derivatives, both sweeps, paths and the Jacobian."""

from wengert._explain.entry import explain, record

__all__ = ["explain", "record"]
explain.__module__ = record.__module__ = "wengert"  # which loads this package on their first use
_CALLS_OPS_AS_A_USER = True  # so `explain` shows each of this package's calls as a step
