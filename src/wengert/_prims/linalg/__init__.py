"""The primitives of linear algebra. Inputs are matrices whose leading dims broadcast.

A primitive has one result, so a factorization stacks its factors by rows. `_ops.linalg` takes
them apart.
"""
