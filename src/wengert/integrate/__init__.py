"""Solving ordinary differential equations, with derivatives of the solution."""

from wengert._support import exports as _exports
from wengert.integrate._odeint import odeint

__all__ = ["odeint"]

_exports.publish(__name__)
