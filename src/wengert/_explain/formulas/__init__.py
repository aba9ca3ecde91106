"""The formula of a local derivative: traced from the engine's rule, simplified and written out."""
