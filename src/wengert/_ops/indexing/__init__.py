"""Ops that read or write elements chosen by keys, indices or masks."""
