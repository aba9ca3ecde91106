"""The functions and constants that a formula may name."""

import math

CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e}

_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_OTHERS = "exp expm1 log log1p log2 log10 sqrt abs sign sigmoid relu softplus erf erfc lgamma"

# wengert's name for each function, and how many arguments it takes.
ARITY = {
    **dict.fromkeys(_TRIGONOMETRIC, 1),
    **{f"a{name}": 1 for name in _TRIGONOMETRIC},
    **dict.fromkeys(_OTHERS.split(), 1),
    **dict.fromkeys(("maximum", "minimum", "pow", "atan2", "hypot"), 2),
}

_OTHER_NAMES = {
    **{f"arc{name}": f"a{name}" for name in _TRIGONOMETRIC},
    "ln": "log",
    "log_2": "log2",
    "log_10": "log10",
    "max": "maximum",
    "min": "minimum",
    "sgn": "sign",
    "σ": "sigmoid",
    "arctan2": "atan2",
}
SPELLINGS = (*ARITY, *_OTHER_NAMES)


def function_named(name: str) -> str | None:
    """wengert's name for the function that someone wrote as `name`, if there is one."""
    name = _OTHER_NAMES.get(name, name)
    if name.isascii():
        name = _OTHER_NAMES.get(name.lower(), name.lower())
    return name if name in ARITY else None
