"""Runs Graphviz: the one in pygraphviz's wheel, or else the `dot` program."""

from __future__ import annotations

import importlib.util
import shutil
import subprocess

HOW_TO_INSTALL = (
    "install it with `pip install pygraphviz` (wengert's `viz` extra), "
    "or put Graphviz's `dot` on PATH"
)


def available() -> bool:
    return _has_library() or shutil.which("dot") is not None


def require(suffix: str) -> None:
    if not available():
        raise ImportError(
            f"a {suffix} picture needs Graphviz: {HOW_TO_INSTALL}. "
            "Saving as .html or .dot works without it"
        )


def run(source: str, output_format: str, placed: bool = False) -> bytes:
    """Draw the graph that `source` describes in DOT, laying it out unless it is `placed`."""
    engine = "nop2" if placed else "dot"
    if _has_library():
        import pygraphviz

        graph = pygraphviz.AGraph(string=source)
        try:
            return bytes(graph.draw(format=output_format, prog=engine))
        finally:
            graph.close()
    result = subprocess.run(
        [shutil.which("dot") or "dot", f"-K{engine}", f"-T{output_format}"],
        input=source.encode(),
        capture_output=True,
    )
    if result.returncode:
        complaint = result.stderr.decode(errors="replace").strip()
        raise RuntimeError(f"Graphviz's `dot` failed: {complaint}")
    return result.stdout


def _has_library() -> bool:
    return importlib.util.find_spec("pygraphviz") is not None
