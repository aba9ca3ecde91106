"""Primitives that work along dimensions: reductions, scans, sorting and distances."""
