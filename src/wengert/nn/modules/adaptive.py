"""The adaptive softmax (Grave et al., 2017), for very many classes of which most are rare."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from wengert._core.tensor import Tensor
from wengert._ops import cat, where
from wengert.nn.modules.container import ModuleList, Sequential
from wengert.nn.modules.linear import Linear
from wengert.nn.modules.module import Module

__all__ = ["AdaptiveLogSoftmaxWithLoss"]


class _ASMoutput(NamedTuple):
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """A linear layer and a softmax that spend less on rare classes, which must come last.

    `head` scores the classes below the first of `cutoffs`, and each later cluster of classes as a
    whole. Within a cluster, a layer of `tail` scores them from `div_value` times fewer features.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        ends = [*cutoffs, n_classes]
        if len(ends) < 2 or any(a >= b or int(b) != b for a, b in pairwise([0, *ends])):
            raise ValueError(
                "cutoffs should be a sequence of unique, positive integers sorted in an increasing "
                f"order, each between 1 and n_classes-1, but got {list(cutoffs)}"
            )
        self.in_features = in_features
        self.n_classes = n_classes
        self.cutoffs = ends
        self.div_value = div_value
        self.head_bias = head_bias
        self.shortlist_size = ends[0]
        self.n_clusters = len(ends) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for number, (start, stop) in enumerate(pairwise(ends), 1):
            sizes = in_features, int(in_features // div_value**number), stop - start
            layers = [Linear(*pair, False, device, dtype) for pair in pairwise(sizes)]
            self.tail.append(Sequential(*layers))

    def reset_parameters(self) -> None:
        """Draw all weights anew."""
        for module in self.modules():
            if isinstance(module, Linear):
                module.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _ASMoutput:
        """Return the log-probability of each target as `output`, and minus their mean as `loss`."""
        if target_.ndim > 1 or input_.shape[:-1] != target_.shape or not input_.ndim:
            raise RuntimeError(
                "expected an input of shape (N, in_features) with N targets, or one of each, but "
                f"got {list(input_.shape)} and {list(target_.shape)}"
            )
        rows, targets = input_.reshape(-1, input_.size(-1)), target_.reshape(-1)
        if ((targets < 0) | (targets >= self.n_classes)).any():
            raise RuntimeError(f"Target values should be in [0, {self.n_classes - 1}]")
        in_head, in_tail = targets, rows.new_zeros(len(rows))
        for number, (start, stop) in enumerate(pairwise(self.cutoffs)):
            is_member = (targets >= start) & (targets < stop)
            in_head = where(is_member, self.shortlist_size + number, in_head)
            if len(members := is_member.nonzero()[:, 0]):
                scores = self.tail[number](rows[members]).log_softmax(1)
                chosen = scores.gather(1, targets[members, None] - start)
                in_tail = in_tail.index_copy(0, members, chosen[:, 0])
        output = self.head(rows).log_softmax(1).gather(1, in_head[:, None])[:, 0] + in_tail
        return _ASMoutput(output.view(target_.shape), -output.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probabilities of all classes."""
        common, clusters = self.head(input).log_softmax(-1).tensor_split([self.shortlist_size], -1)
        rare = [
            layers(input).log_softmax(-1) + clusters[..., number, None]
            for number, layers in enumerate(self.tail)
        ]
        return cat([common, *rare], -1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class for each row."""
        best: Tensor = self.head(input).argmax(1)
        # No class is likelier than its cluster, so only rows that favour one need the tail.
        in_tail = best >= self.shortlist_size
        return best.masked_scatter(in_tail, self.log_prob(input[in_tail]).argmax(1))
