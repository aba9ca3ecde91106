"""What a step can learn of how a tensor came to be, which no guard on its layout covers."""

from collections.abc import Callable
from operator import attrgetter

from wengert._core import node
from wengert._core.tensor import Tensor


def _name_of_grad_fn(tensor: Tensor) -> str | None:
    return None if tensor.grad_fn is None else tensor.grad_fn.name()


# By the member of Tensor that tells it.
FACTS: dict[str, Callable[[Tensor], object]] = {
    "_base": attrgetter("_base"),
    "_version": attrgetter("_version"),
    "grad_fn": _name_of_grad_fn,
    "is_inference": Tensor.is_inference,
    "retains_grad": attrgetter("retains_grad"),
}

_MEMBERS = [vars(Tensor)[name] for name in FACTS]
_MEMBERS += [member for name, member in vars(node.Node).items() if callable(member)]
_MEMBERS += [vars(node.Node)["next_functions"], node._shown_attribute]
# The ids of the code that the user reads such things with.
READERS = frozenset(id(getattr(member, "fget", member).__code__) for member in _MEMBERS)
