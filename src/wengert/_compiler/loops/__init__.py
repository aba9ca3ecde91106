"""Compiling the training loops of code that does not call `compile` itself.

`rewrite` gives each loop a `Loop`, and a second copy of its body as a function. `training` tells
the loops which of them train. A `Loop` then chooses whether to hand that function to a `Step`.
"""
