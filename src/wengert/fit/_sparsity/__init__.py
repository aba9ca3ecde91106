"""Finding a Jacobian's sparsity pattern, and the fewest sweeps that fill it."""
