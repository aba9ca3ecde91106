"""Guards: the checks that a call's Python state is still that of a recording."""
