"""Each library's own best way to the operations that the workloads use, and to a whole step."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from workloads import Workload

# A step takes no arguments, and gives the loss first.
Step = Callable[[], Any]
LEARNING_RATE = EPSILON = 1e-3


class TorchLike:
    """PyTorch, or wengert."""

    def __init__(self, name: str) -> None:
        t = self.t = importlib.import_module(name)
        f = self.functional = t.nn.functional
        self.exp, self.sin, self.tanh, self.sigmoid = t.exp, t.sin, t.tanh, t.sigmoid
        self.relu, self.gelu, self.softplus, self.linear = t.relu, f.gelu, f.softplus, f.linear
        self.log_softmax, self.logsumexp = t.log_softmax, t.logsumexp
        self.concatenate, self.split, self.zeros = t.cat, t.chunk, t.zeros
        self.cross_entropy = f.cross_entropy
        self.attend = functools.partial(f.scaled_dot_product_attention, is_causal=True)

    def embed(self, table: Any, tokens: Any) -> Any:
        return self.functional.embedding(tokens, table)

    def normalize(self, x: Any) -> Any:
        return self.functional.layer_norm(x, x.shape[-1:])

    def fold(self, advance: Callable[[Any, Any], Any], state: Any, sequence: Any) -> Any:
        return functools.reduce(advance, sequence, state)

    def second_derivative(self, function: Callable[[Any], Any], x: Any) -> Any:
        x = x.detach().requires_grad_()
        y = function(x)
        for _ in range(2):
            y = self.t.autograd.grad(y.sum(), x, create_graph=True)[0]
        return y

    def convolve_and_pool(self, x: Any, layers: list[Any]) -> Any:
        for layer in layers:
            x = self.functional.max_pool2d(self.functional.conv2d(x, *layer).relu(), 2)
        return x

    def step(self, workload: Workload, compiled: bool) -> Step:
        t, loss = self.t, workload.loss
        parameters = [t.tensor(each, requires_grad=True) for each in workload.parameters]
        optimizer = t.optim.Adam(parameters, LEARNING_RATE, eps=EPSILON)

        def differentiate(*data: Any) -> Any:
            value = loss(self, parameters, *data)
            return value.detach(), t.autograd.grad(value, parameters)

        def train(*data: Any) -> Any:
            optimizer.zero_grad()
            value = loss(self, parameters, *data)
            value.backward()
            optimizer.step()
            return (value.detach(),)

        step = train if workload.trains else differentiate
        if compiled:
            step = t.compile(step, fullgraph=t.__name__ == "wengert")
        return functools.partial(step, *map(t.tensor, workload.data))


class Jax:
    """With `jit`, a rematerialized `scan`, channels last, and donated state."""

    def __init__(self) -> None:
        jax = self.jax = importlib.import_module("jax")
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_cpu_enable_async_dispatch", False)  # each result is read at once
        xp, nn = self.xp, self.nn = jax.numpy, jax.nn
        self.exp, self.sin, self.tanh, self.sigmoid = xp.exp, xp.sin, xp.tanh, nn.sigmoid
        self.relu, self.softplus = nn.relu, nn.softplus
        self.log_softmax, self.logsumexp = nn.log_softmax, nn.logsumexp
        self.concatenate, self.split = xp.concatenate, xp.split
        self.gelu = functools.partial(nn.gelu, approximate=False)
        self.normalize = functools.partial(nn.standardize, epsilon=1e-5)

    def zeros(self, *shape: int) -> Any:
        return self.xp.zeros(shape, "f4")

    def linear(self, x: Any, weight: Any, bias: Any) -> Any:
        return x @ weight.T + bias

    def embed(self, table: Any, tokens: Any) -> Any:
        return table[tokens]

    def cross_entropy(self, scores: Any, labels: Any) -> Any:
        return -self.xp.take_along_axis(self.log_softmax(scores), labels[:, None], 1).mean()

    def attend(self, query: Any, key: Any, value: Any) -> Any:
        length, width = query.shape[-2:]
        scores = query @ key.mT * width**-0.5
        return self.nn.softmax(self.xp.where(np.tri(length) > 0, scores, -np.inf)) @ value

    def fold(self, advance: Callable[[Any, Any], Any], state: Any, sequence: Any) -> Any:
        body = self.jax.checkpoint(lambda state, item: (advance(state, item), None))
        return self.jax.lax.scan(body, state, sequence)[0]

    def second_derivative(self, function: Callable[[Any], Any], x: Any) -> Any:
        def derivative(of: Callable[[Any], Any]) -> Any:
            return self.jax.grad(lambda x: of(x).sum())

        return derivative(derivative(function))(x)

    def convolve_and_pool(self, x: Any, layers: list[Any]) -> Any:
        x, orders = self.xp.moveaxis(x, 1, 3), ("NHWC", "HWIO", "NHWC")
        for weight, bias in layers:
            filters = weight.transpose(2, 3, 1, 0)
            x = self.jax.lax.conv_general_dilated(x, filters, (1, 1), "VALID", None, None, orders)
            count, height, width, channels = x.shape
            x = self.relu(x + bias).reshape(count, height // 2, 2, width // 2, 2, channels)
            x = x.max((2, 4))
        return self.xp.moveaxis(x, 3, 1)

    def step(self, workload: Workload, compiled: bool) -> Step:
        jax, xp = self.jax, self.xp
        differentiate = jax.value_and_grad(functools.partial(workload.loss, self))
        parameters, data = jax.tree.map(xp.array, (workload.parameters, workload.data))
        if not workload.trains:
            return functools.partial(jax.jit(differentiate), parameters, *data)

        @functools.partial(jax.jit, donate_argnums=(0, 1))
        def train(count: Any, tables: Any, *data: Any) -> Any:
            value, gradients = differentiate([row[0] for row in tables], *data)
            count, updated = count + 1, []
            for (parameter, mean, square), gradient in zip(tables, gradients, strict=True):
                mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
                spread = xp.sqrt(square) * (1 - 0.999**count) ** -0.5 + EPSILON
                parameter -= LEARNING_RATE / (1 - 0.9**count) * mean / spread
                updated.append((parameter, mean, square))
            return value, count, updated

        state = [xp.float32(0), [(p, xp.zeros_like(p), xp.zeros_like(p)) for p in parameters]]

        def step() -> Any:
            value, *state[:] = train(*state, *data)
            return (value,)

        return step
