"""The words, formulas and tables of an explanation."""
