"""Native kernels for eager mode. `_core/eager_kernels.py` keeps them, and says when they run."""
