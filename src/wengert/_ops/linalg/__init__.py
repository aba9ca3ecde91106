"""Products, norms, and the part of `wengert.linalg` that top-level functions build on."""
