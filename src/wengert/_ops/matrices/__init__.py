"""The part of `wengert.linalg` that the top-level functions and methods in `aliases` build on."""
