"""`scan`, `while_loop` and `cond`, and the loop primitive that they become when they are staged."""

from wengert._control_flow.api import cond as cond, scan as scan, while_loop as while_loop

_CALLS_OPS_AS_A_USER = True  # so `explain` shows each of this package's calls as a step

for _function in (cond, scan, while_loop):
    _function.__module__ = "wengert"  # which pickles then name
