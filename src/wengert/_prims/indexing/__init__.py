"""Primitives that read or write elements chosen by indices."""
