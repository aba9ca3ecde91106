"""Pictures of a graph: SVG, PNG, DOT and an interactive page.

`boxes` nests the nodes, `views` chooses the boxes to open, `scene` words the cards, `layout` places
them, and `diagram`, `chart` and `poster` draw them as `shapes`, which `svg` and `png` write out.
Every number comes from the graph and its sweeps.
"""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING, Any

from wengert._explain.render import dot, graphviz, png, svg
from wengert._explain.render.page import page
from wengert._explain.render.poster import poster
from wengert._explain.render.scene import Scene
from wengert._explain.render.sweeps import choose_sweeps

if TYPE_CHECKING:
    from wengert._explain.graph import Graph

__all__ = ["SUFFIXES", "notebook_html", "render"]

SUFFIXES = (".svg", ".png", ".dot", ".html")


def render(
    graph: Graph,
    suffix: str,
    *,
    mode: str | None = None,
    wrt: Any = None,
    seed: Any = None,
    output: Any = None,
    depth: int | None = None,
) -> bytes:
    """The contents of a picture file of the kind that `suffix` names.

    `mode` is "forward", "reverse" or "both"; by default a graph with parameters shows the reverse
    sweep, and any other both. `wrt` is the forward sweep's input, and `seed` and `output` are
    those of `graph.reverse`. `depth` is how many levels of boxes to open; by default, as many as
    stay readable.
    """
    if suffix not in SUFFIXES:
        raise ValueError(f"a picture's suffix is one of {', '.join(SUFFIXES)}, not {suffix!r}")
    if depth is not None and (type(depth) is not int or depth < 0):
        raise ValueError(f"depth must be a whole number, 0 or more, not {depth!r}")
    if not graph.nodes:
        raise ValueError("there is nothing to draw: the graph has no nodes")
    if suffix in (".svg", ".png"):
        graphviz.require(suffix)
    sweeps = choose_sweeps(graph, mode, wrt, seed, output, offer_choice=suffix == ".html")
    scene = Scene(graph, sweeps, depth)
    if suffix == ".html":
        return page(scene).encode()
    if suffix == ".dot":
        return dot.source(scene).encode()
    if suffix == ".png":
        return png.image(poster(scene))
    return svg.document(poster(scene), graph.title).encode()


def notebook_html(graph: Graph) -> str:
    """The page in a frame of its own, so that it shares no style, script or key with others."""
    if not graph.nodes:
        return "<p>The graph has no nodes.</p>"
    return (
        f'<iframe title="{svg.as_text(graph.title)}" sandbox="allow-scripts" '
        'style="width:100%;height:640px;border:1px solid #8886;border-radius:8px;'
        f'box-sizing:border-box" srcdoc="{escape(render(graph, ".html").decode())}"></iframe>'
    )
