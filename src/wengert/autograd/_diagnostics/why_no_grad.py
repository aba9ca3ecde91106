"""Saying why a tensor has no gradient."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from wengert._core.levels import current
from wengert._core.node import Edge, Node, edge_of, edges_behind, oldest_first
from wengert._core.source_location import cite
from wengert._core.tensor import Tensor
from wengert._ops.support.registry import require_tensor
from wengert.autograd._diagnostics.detached import Cut, latest_cut_finder

_MOST_CUTS_SHOWN = 3


class Diagnosis(str):
    """The answer of `why_no_grad`, as text.

    `reason` is "no requires_grad", "non-leaf", "cut", "not reached", "zero" or "reached".
    """

    reason: str

    def __repr__(self) -> str:
        return str(self)


def _diagnosis(reason: str, *lines: str) -> Diagnosis:
    diagnosis = Diagnosis("\n".join(lines))
    diagnosis.reason = reason
    return diagnosis


def why_no_grad(loss: Tensor, x: Tensor) -> Diagnosis:
    """Say why `loss.backward()` leaves `x.grad` None or zero, and what to do. It changes nothing.

    If `loss` was computed inside `wengert.record()`, the answer names the line that cut the path.
    """
    require_tensor(loss, "why_no_grad", "loss")
    require_tensor(x, "why_no_grad", "x")
    loss, x = current(loss, strict=False), current(x, strict=False)
    target, root = edge_of(x), edge_of(loss)
    if target is None:
        cure = "Make it with requires_grad=True, or call x.requires_grad_(), before computing."
        if not x.dtype._differentiable:
            cure = f"It is {x.dtype}, and only floating point has gradients. {cure}"
        return _diagnosis("no requires_grad", "x does not require grad.", cure)
    if root is None or target not in _behind([root]):
        return _not_reached(loss, x, target)
    if isinstance(target, Node) and not x.retains_grad:
        return _diagnosis("non-leaf", *_non_leaf(target))

    def is_step(node: Node) -> bool:
        return node.op.is_step

    if target not in (smooth := _behind([root], is_step)):
        steps = [edge for edge in smooth if isinstance(edge, Node) and is_step(edge)]
        step = next(step for step in steps if target in _behind([step]))
        return _diagnosis(
            "zero",
            "The gradient reaches x but is always zero: every path goes through a step function.",
            cite(f"`{step.op.name}` is at", step.site),
            "To round and still learn, use x + (x.round() - x).detach().",
        )
    return _diagnosis("reached", f"The loss depends on x, and nothing is cut. {_state_of(x)}")


def _state_of(x: Tensor) -> str:
    if x._grad is None:
        return "x.grad is None because backward() has not run, or zero_grad() has run since."
    if x._grad._memory().any():
        return "x.grad is there."
    return (
        "x.grad is zero at these values (a saturated relu, clamp or sigmoid, or a factor of 0), or "
        "has been zeroed. wengert.explain shows each local derivative."
    )


def _non_leaf(node: Node) -> list[str]:
    return [
        f"x is a non-leaf tensor, the result of {node.op.node_name}, and backward() fills .grad "
        "of leaves only.",
        cite("It was computed at", node.site),
        "Call x.retain_grad() before backward(). To optimize x, make it a leaf, as in "
        "(randn(3) * 0.1).requires_grad_().",
    ]


def _not_reached(loss: Tensor, x: Tensor, target: Edge) -> Diagnosis:
    cuts = latest_cut_finder()
    if cuts is not None:
        suspects = ("is", cuts.behind(loss)), ("is probably", cuts.escapes)
        for verb, candidates in suspects:
            if found := _cuts_of(target, candidates):
                places = [cite(f"{cut.how[0].upper()}{cut.how[1:]}, at", cut.site) for cut in found]
                cures = dict.fromkeys(cut.cure for cut in found)
                head = f"x is not reached: the path from x to the loss {verb} cut."
                return _diagnosis("cut", head, *places, *cures)

    lines = ["x is not reached: the graph has no path from x to the loss."]
    if not loss.requires_grad:
        lines.append("The loss has no history at all.")
    if isinstance(target, Node):
        lines.append(cite("x got its present value, perhaps after it was used, at", target.site))
    if cuts is not None and cuts.has_seen(loss):
        lines.append("Nothing in record() cut a path: the loss was not computed from this tensor.")
    else:
        lines.append(
            "Either the loss does not use x, or the path was cut by detach(), .data, item(), "
            "numpy(), no_grad() or an integer cast. Compute the loss inside "
            "`with wengert.record():` and ask again there, to learn the line."
        )
    return _diagnosis("not reached", *lines)


def _cuts_of(target: Edge, cuts: list[Cut]) -> list[Cut]:
    """Those that ended a history with `target` in it, one for each line."""
    dependent = {target}
    for node in oldest_first(_behind(edge for cut in cuts for edge in cut.edges)):
        if not dependent.isdisjoint(node.edges):
            dependent.add(node)
    by_site = {cut.site: cut for cut in cuts if not dependent.isdisjoint(cut.edges)}
    return list(by_site.values())[:_MOST_CUTS_SHOWN]


def _behind(roots: Iterable[Edge], stops_at: Callable[[Node], bool] = lambda _: False) -> set[Edge]:
    return set(edges_behind(roots, stops_at))
