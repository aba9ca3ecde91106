"""A graph's steps and rules as expressions on single numbers, for the page's script and SymPy."""
