"""Pictures of a graph: SVG, PNG, DOT and an interactive page.

`boxes` nests the nodes, `views` chooses the boxes to open, `scene` words the cards, `layout` places
them, and `diagram`, `chart` and `poster` draw them as `shapes`, which `svg` and `png` write out.
Every number comes from the graph and its sweeps, or on the page from the rules that `live` exports.
"""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING, Any

from wengert._explain.render import dot, graphviz, live, png, reads, svg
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
    if isinstance(seed, Mapping):
        seed = {graph[key].name: weights for key, weights in seed.items()}
    # The picture has a graph of its own, which knows these by name alone.
    wrt, output = (None if key is None else graph[key].name for key in (wrt, output))
    shown = reads.merged(graph)
    model = live.model_of(shown) if suffix == ".html" else None
    if seed is None and output is None and mode != "forward":
        seed = _default_seed(graph, is_editable=model is not None)
    offer_choice = suffix == ".html" and model is None
    sweeps = choose_sweeps(shown, mode, wrt, seed, output, offer_choice=offer_choice)
    scene = Scene(shown, sweeps, depth, is_seeded=seed is not None)
    if suffix == ".html":
        return page(scene, model).encode()
    if suffix == ".dot":
        return dot.source(scene).encode()
    if suffix == ".png":
        return png.image(poster(scene))
    return svg.document(poster(scene), graph.title).encode()


def _default_seed(graph: Graph, is_editable: bool) -> dict[str, Any] | None:
    """That of a recorded `backward`; or ones at all of a formula's outputs, to be edited."""
    if any((weights != 1).any() for weights in graph._swept_with.values()):
        return graph._swept_with
    is_formula = all(node.kind == "input" for node in graph.inputs)
    is_few = len(graph.outputs) > 1 and live.size(graph.outputs) <= live.MAX_SEED
    ones = {node.name: node._filled(1) for node in graph.outputs}
    return ones if is_editable and is_formula and is_few else None


def notebook_html(graph: Graph) -> str:
    """The page in a frame of its own, so that it shares no style, script or key with others.

    A notebook that is not trusted drops the frame and the style, and so shows the still picture.
    """
    if not graph.nodes:
        return "<p>The graph has no nodes.</p>"
    title, shown = svg.as_text(graph.title), reads.merged(graph)
    sweeps = choose_sweeps(shown, None, None, _default_seed(graph, False), None, offer_choice=False)
    still = svg.document(poster(Scene(shown, sweeps, None, is_seeded=False)), graph.title)
    return (
        "<style>iframe.wengert + img { display: none !important }</style>"
        f'<iframe class="wengert" title="{title}" sandbox="allow-scripts" '
        'style="width:100%;height:680px;border:1px solid #8886;border-radius:8px;'
        f'box-sizing:border-box" srcdoc="{escape(render(graph, ".html").decode())}"></iframe>'
        f'<img alt="{title}" src="data:image/svg+xml;base64,{b64encode(still.encode()).decode()}">'
    )
