"""Ops that work along dimensions: reductions, scans, sorting and statistics."""
