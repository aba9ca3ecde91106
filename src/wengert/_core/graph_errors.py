"""The errors of a graph that can no longer be swept, each with the user's lines that caused it."""

from __future__ import annotations

from collections.abc import Sequence

from wengert._core.node import Node
from wengert._core.source_location import Site, assigned_name, cite, source_text
from wengert._core.tensor import Tensor, Version


def overwritten(node: Node, position: int, value: Tensor, version: Version) -> RuntimeError:
    assert node.saved is not None
    is_output = position == len(node.saved) - 1
    role = "its output" if is_output else node.op.saved_role(position)
    writer = version.first_writer_after(node.time + is_output)
    lines = [
        "one of the variables needed for gradient computation has been modified by an inplace "
        f"operation: {node.op.node_name} needs {role}, of shape {list(value._shape)}, which is "
        f"now at version {version.count}.",
        cite("It was saved at", node.site),
    ]
    if writer is not None:
        lines.append(cite("It was overwritten at", writer))
    return RuntimeError("\n".join([*lines, _cure_for_overwriting(value, writer)]))


def _cure_for_overwriting(value: Tensor, writer: Site | None) -> str:
    base = value if value._view is None else value._view.base
    if (base._requires_grad and base._node is None) or (writer and ".step(" in source_text(writer)):
        return (
            "A parameter was updated between this forward pass and its backward pass. Call "
            "backward() before the update, or run the forward pass again after it; detach() what "
            "is left over from an earlier step."
        )
    return "Use the out-of-place form there (`y = y + 1` for `y += 1`), or write to a clone()."


def freed(node: Node, nodes: Sequence[Node]) -> RuntimeError:
    """`nodes` are those of the sweep that found `node` freed, the newest first."""
    if isinstance(node.freed_by, str):
        return RuntimeError(node.freed_by)
    first_site, first_time = node.freed_by
    lines = [
        "Trying to backward through the graph a second time, but the first backward pass freed "
        f"the values that {node.op.node_name} saved.",
        cite("They were saved at", node.site),
        cite("The first backward pass was at", first_site),
    ]
    link = _link_to_the_past(node, nodes, first_time)
    if link is None:
        lines.append(
            "Pass retain_graph=True to the first call, or add the losses and call backward() once."
        )
        return RuntimeError("\n".join(lines))

    old, user = link
    name = assigned_name(old.site)
    value, variable = ("A value", "x") if name is None else (f"`{name}`", name)
    if any(each.site == old.site and each.time > first_time for each in nodes):
        what = "is carried over from an earlier iteration"
        cure = f"Cut its history between iterations, with `{variable} = {variable}.detach()`."
    else:
        what = "was computed before that pass and is used again after it"
        cure = (
            f"Compute it anew each time, or use `{variable}.detach()` if no gradient should flow "
            "through it again, or pass retain_graph=True to the first call."
        )
    lines.append(cite(f"{value} {what}. It comes from", old.site))
    return RuntimeError("\n".join([*lines, cite("It is used again at", user.site), cure]))


def _link_to_the_past(spent: Node, nodes: Sequence[Node], time: int) -> tuple[Node, Node] | None:
    """A node from before `time` that leads to `spent`, and the first later node that uses it."""
    leading = {spent}
    for node in reversed(nodes):
        for edge in node.edges:
            if isinstance(edge, Node) and edge in leading:
                if node.time > time:
                    return edge, node
                leading.add(node)
    return None
