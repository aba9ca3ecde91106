"""Solving ordinary differential equations, with derivatives of the solution."""

from wengert._support import exports as _exports
from wengert.integrate._odeint import odeint

__all__ = ["odeint"]
_CALLS_OPS_AS_A_USER = True  # so `explain` shows each of this package's calls as a step

_exports.publish(__name__)
