"""Why a file was not loaded."""

import pickle


class Unreadable(RuntimeError, pickle.UnpicklingError):
    """PyTorch raises either of the two, so programs catch either."""
