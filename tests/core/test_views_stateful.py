"""Hypothesis takes views and writes in step on wengert and PyTorch, and compares them."""

import numpy as np
import pytest
from hypothesis import settings, strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, invariant, rule

import wengert

torch = pytest.importorskip("torch")

VIEWS = [
    "x[0]", "x[-1]", "x[1:]", "x[::2]", "x[..., :2]", "x[..., 1]", "x[None]", "x.transpose(0, -1)",
    "x.view(-1)", "x.reshape(-1)", "x.diagonal()", "x.squeeze()", "x.narrow(-1, 1, 1)",
    "x.unflatten(0, (1, -1))", "x.contiguous()", "x.unfold(-1, 2, 2)",
]  # fmt: skip
# Values grow slowly, or the sine of a huge number would turn rounding into a difference.
VALUES = ["x + 1", "x.sin()", "x.sigmoid()", "x * y.mean().tanh()", "x.clone()", "x.flip(0)"]
WRITES = [
    "x.add_(y.mean())", "x.mul_(y.mean().tanh())", "x.zero_()", "x.sin_()", "x.tanh_()", "x.neg_()",
    "x.copy_(y.sum().tanh())", "x.fill_(0.5)", "x[0] = y.mean()", "x[..., 1:] *= 2",
    "x += x.flip(0)", "x[x > 0.6] = 0.25", "x[[0]] += 1", "x.clamp_(max=0.8)",
    "x.masked_fill_(x < 0.5, 1.0)",
]  # fmt: skip


def attempt(action, *arguments):
    try:
        return action(*arguments), None
    except (RuntimeError, IndexError, ValueError) as error:
        return None, error


class ViewsAndWrites(RuleBasedStateMachine):
    places = Bundle("places")

    @initialize(target=places, shape=st.sampled_from([(4,), (2, 3), (3, 3), (2, 2, 2)]))
    def start(self, shape):
        values = np.random.RandomState(0).uniform(0.2, 1, shape)
        self.leaves = [t.tensor(values, requires_grad=True) for t in (wengert, torch)]
        self.pairs = [[leaf + 0 for leaf in self.leaves]]
        return 0

    def on_both(self, run, text, first, second):
        outcomes = [
            attempt(run, text, {"x": x, "y": y})
            for x, y in zip(self.pairs[first], self.pairs[second], strict=True)
        ]
        (ours, our_error), (theirs, their_error) = outcomes
        assert (our_error is None) == (their_error is None), (our_error, their_error)
        return None if our_error else [ours, theirs]

    @rule(target=places, text=st.sampled_from(VIEWS + VALUES), first=places, second=places)
    def derive(self, text, first, second):
        pair = self.on_both(eval, text, first, second)
        if pair is None:
            return first
        self.pairs.append(pair)
        return len(self.pairs) - 1

    @rule(text=st.sampled_from(WRITES), first=places, second=places)
    def write(self, text, first, second):
        self.on_both(exec, text, first, second)

    @rule(place=places)
    def differentiate(self, place):
        def gradient(t, y, leaf):
            seed = t.arange(1.0, y.numel() + 1, dtype=y.dtype).view(y.shape)
            return t.autograd.grad(y, leaf, seed, retain_graph=True, materialize_grads=True)[0]

        (ours, our_error), (theirs, their_error) = [
            attempt(gradient, *each)
            for each in zip((wengert, torch), self.pairs[place], self.leaves, strict=True)
        ]
        if their_error is None:
            assert our_error is None
            np.testing.assert_allclose(ours.numpy(), theirs.numpy(), 1e-9, 1e-12)
        elif our_error is not None:  # wengert may not need what PyTorch saved, and then answers
            assert "modified by an inplace operation" in str(our_error)

    @invariant()
    def values_and_aliases_agree(self):
        for ours, theirs in self.pairs:
            assert ours.shape == theirs.shape
            assert (ours._base is None) == (theirs._base is None)
            np.testing.assert_allclose(
                ours.numpy(force=True), theirs.numpy(force=True), 1e-9, 1e-12
            )


TestViewsAndWrites = pytest.mark.slow(ViewsAndWrites.TestCase)
TestViewsAndWrites.settings = settings(
    max_examples=300, stateful_step_count=25, deadline=None, derandomize=True, database=None
)
