"""Formulas as people type them: source -> tokens -> statements -> expressions -> program."""
