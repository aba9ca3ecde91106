"""The machinery behind `autograd.Function`."""
