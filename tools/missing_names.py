"""Write the list of PyTorch's names that wengert lacks into docs/compatibility.md.

Run `python tools/missing_names.py`, with PyTorch installed, after adding a public name.
"""

from __future__ import annotations

import inspect
import pkgutil
import re
import warnings
from pathlib import Path
from typing import Any

from wengert.sparse._tensor import SparseTensor

PAGE = Path(__file__).parents[1] / "docs" / "compatibility.md"
START, END = "<!-- missing names: start -->\n", "<!-- missing names: end -->\n"

OWNERS = """
    torch torch.Tensor torch.autograd torch.autograd.functional torch.autograd.graph
    torch.distributions torch.fft torch.func torch.hub torch.linalg torch.nn torch.nn.Module
    torch.nn.functional torch.nn.init torch.nn.utils torch.optim torch.optim.lr_scheduler
    torch.overrides torch.profiler torch.sparse torch.special torch.testing torch.utils.data
"""


def _is_documented(value: Any) -> bool:
    """PyTorch exports many helpers by accident. They have no docstring, or only a signature."""
    is_code = callable(value) or inspect.isdatadescriptor(value)
    module = getattr(value, "__module__", None) or "torch"
    text = value.__doc__.strip() if isinstance(value.__doc__, str) else ""
    is_generated = text.startswith(("Members:", "Overloaded function")) or " " not in text
    is_binding = re.fullmatch(r"\w+\(.*\) -> .*", text) is not None
    return is_code and module.startswith("torch") and not (is_generated or is_binding)


def missing_in(path: str) -> list[str]:
    theirs = pkgutil.resolve_name(path)
    ours = pkgutil.resolve_name(path.replace("torch", "wengert", 1))
    names = [name for name in getattr(theirs, "__all__", dir(theirs)) if name[0] != "_"]
    with warnings.catch_warnings(action="ignore"):  # of deprecations
        owners = (ours, SparseTensor) if path == "torch.Tensor" else (ours,)
        lacking = {name for name in names if not any(hasattr(each, name) for each in owners)}
        return sorted(name for name in lacking if _is_documented(getattr(theirs, name, None)))


def table() -> str:
    rows = ["| In | Missing |", "|---|---|"]
    for path in OWNERS.split():
        names = missing_in(path)
        rows.append(f"| `{path}` | {', '.join(f'`{name}`' for name in names) or 'None'} |")
    return "\n".join(rows) + "\n"


def updated_page() -> str:
    before, _, rest = PAGE.read_text("utf-8").partition(START)
    return before + START + table() + END + rest.partition(END)[2]


if __name__ == "__main__":
    PAGE.write_text(updated_page(), "utf-8")
