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
Advance = Callable[[Any, Any], Any]
LEARNING_RATE = EPSILON = 1e-3
TOLERANCES = {"rtol": 1e-8, "atol": 1e-11}


class TorchLike:
    """PyTorch, or wengert."""

    pixel_dims = (2, 3)

    def __init__(self, name: str) -> None:
        t = self.t = self.xp = importlib.import_module(name)
        f = self.functional = t.nn.functional
        self.exp, self.sin, self.tanh, self.sigmoid = t.exp, t.sin, t.tanh, t.sigmoid
        self.relu, self.gelu, self.softplus, self.linear = t.relu, f.gelu, f.softplus, f.linear
        self.log_softmax, self.logsumexp = t.log_softmax, t.logsumexp
        self.concatenate, self.split, self.zeros = t.cat, t.chunk, t.zeros
        self.cross_entropy = f.cross_entropy
        self.attend = functools.partial(f.scaled_dot_product_attention, is_causal=True)
        self.log, self.lgamma, self.small_product = t.log, t.lgamma, t.matmul
        self.func, self.cholesky = t.func, t.linalg.cholesky
        self.substitute = functools.partial(t.linalg.solve_triangular, upper=False)
        self.pad = functools.partial(f.pad, pad=(1, 1, 1, 1))
        self._lstm = t.nn.LSTM(32, 128, 2)
        self._lstm_names = [name for name, _ in self._lstm.named_parameters()]

    def invert_2_by_2(self, matrix: Any) -> tuple[Any, Any]:
        """The inverse, and the logarithm of the determinant."""
        return self.t.linalg.inv(matrix), self.t.logdet(matrix)

    def add_by_index(self, rows: Any, places: Any, count: int) -> Any:
        return rows.new_zeros(count, rows.shape[1]).index_add(0, places, rows)

    def sort(self, x: Any) -> Any:
        return x.sort().values

    def lstm(self, sequence: Any, weights: list[Any]) -> Any:
        named = dict(zip(self._lstm_names, weights, strict=True))
        return self.func.functional_call(self._lstm, named, (sequence,))[0]

    def in_own_layout(self, images: Any) -> Any:
        return images

    def convolve_and_normalize(self, x: Any, filters: Any, scale: Any, shift: Any) -> Any:
        x = self.functional.conv2d(x, filters, padding=1)
        return self.functional.batch_norm(x, None, None, scale, shift, training=True)

    def scan(self, advance: Advance, state: Any, sequence: Any, checkpoint: bool = False) -> Any:
        return self.t.scan(lambda s, x: (advance(s, x), x), state, sequence, checkpoint=checkpoint)[
            0
        ]

    def solve(self, slope: Advance, start: Any, times: Any, is_stiff: bool) -> Any:
        method = "stiff" if is_stiff else "dopri5"
        return self.t.integrate.odeint(slope, start, times, method=method, **TOLERANCES)

    def embed(self, table: Any, tokens: Any) -> Any:
        return self.functional.embedding(tokens, table)

    def normalize(self, x: Any) -> Any:
        return self.functional.layer_norm(x, x.shape[-1:])

    def fold(self, advance: Advance, state: Any, sequence: Any, recomputes: bool = True) -> Any:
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
        tracked = not workload.differentiates_itself
        parameters = [t.tensor(each, requires_grad=tracked) for each in workload.parameters]
        optimizer = t.optim.Adam(parameters, LEARNING_RATE, eps=EPSILON)

        def differentiate(*data: Any) -> Any:
            value = loss(self, parameters, *data)
            return (value.detach(), t.autograd.grad(value, parameters)) if tracked else value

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
    """With `jit`, a `scan` that recomputes where that helps, channels last, and donated state."""

    pixel_dims = (1, 2)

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
        self.log, self.lgamma, self.func = xp.log, jax.lax.lgamma, jax
        self.cholesky = functools.partial(xp.linalg.cholesky, symmetrize_input=False)
        self.substitute = functools.partial(
            jax.lax.linalg.triangular_solve, left_side=True, lower=True
        )
        self.pad = functools.partial(xp.pad, pad_width=1)
        self.add_by_index = jax.ops.segment_sum
        self.sort = functools.partial(xp.sort, stable=False)

    def small_product(self, a: Any, b: Any) -> Any:
        """XLA fuses a sum of products, but not a tiny `@`."""
        return (a[:, :, None] * b).sum(1) if b.ndim == 2 else (a * b).sum(1)

    def invert_2_by_2(self, matrix: Any) -> tuple[Any, Any]:
        """This keeps LAPACK out of a loop."""
        determinant = self.xp.linalg.det(matrix)
        return (matrix.trace() * self.xp.eye(2) - matrix) / determinant, self.log(determinant)

    def lstm(self, sequence: Any, weights: list[Any]) -> Any:
        from_input, from_state, *biases = weights[:4]

        def advance(state: Any, gates: Any) -> Any:
            admit, retain, content, reveal = self.split(gates + state[0] @ from_state.T, 4, 1)
            cell = self.sigmoid(retain) * state[1] + self.sigmoid(admit) * self.tanh(content)
            shown = self.sigmoid(reveal) * self.tanh(cell)
            return (shown, cell), shown

        start = (self.zeros(sequence.shape[1], from_state.shape[1]),) * 2
        states = self.jax.lax.scan(advance, start, self.linear(sequence, from_input, sum(biases)))[
            1
        ]
        return self.lstm(states, weights[4:]) if weights[4:] else states

    def in_own_layout(self, images: Any) -> Any:
        return self.xp.moveaxis(images, 1, 3)

    def _convolve(self, x: Any, filters: Any, padding: str) -> Any:
        filters, orders = filters.transpose(2, 3, 1, 0), ("NHWC", "HWIO", "NHWC")
        return self.jax.lax.conv_general_dilated(x, filters, (1, 1), padding, None, None, orders)

    def convolve_and_normalize(self, x: Any, filters: Any, scale: Any, shift: Any) -> Any:
        return self.normalize(self._convolve(x, filters, "SAME"), (0, 1, 2)) * scale + shift

    def scan(self, advance: Advance, state: Any, sequence: Any, checkpoint: bool = False) -> Any:
        plain = functools.partial(self.fold, advance, recomputes=False)
        return (
            self.fold(plain, state, sequence.reshape(100, -1))
            if checkpoint
            else plain(state, sequence)
        )

    def solve(self, slope: Advance, start: Any, times: Any, is_stiff: bool) -> Any:
        diffrax = importlib.import_module("diffrax")
        term = diffrax.ODETerm(lambda t, y, _: slope(t, y))
        method = diffrax.Kvaerno5() if is_stiff else diffrax.Dopri5()
        options = {"saveat": diffrax.SaveAt(ts=times)}
        options["stepsize_controller"] = diffrax.PIDController(**TOLERANCES)
        return diffrax.diffeqsolve(term, method, times[0], times[-1], None, start, **options).ys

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

    def fold(self, advance: Advance, state: Any, sequence: Any, recomputes: bool = True) -> Any:
        def body(state: Any, item: Any) -> Any:
            return advance(state, item), None

        return self.jax.lax.scan(
            self.jax.checkpoint(body) if recomputes else body, state, sequence
        )[0]

    def second_derivative(self, function: Callable[[Any], Any], x: Any) -> Any:
        def derivative(of: Callable[[Any], Any]) -> Any:
            return self.jax.grad(lambda x: of(x).sum())

        return derivative(derivative(function))(x)

    def convolve_and_pool(self, x: Any, layers: list[Any]) -> Any:
        x = self.in_own_layout(x)
        for weight, bias in layers:
            x = self._convolve(x, weight, "VALID")
            count, height, width, channels = x.shape
            x = self.relu(x + bias).reshape(count, height // 2, 2, width // 2, 2, channels)
            x = x.max((2, 4))
        return self.xp.moveaxis(x, 3, 1)

    def step(self, workload: Workload, compiled: bool) -> Step:
        jax, xp = self.jax, self.xp
        loss = functools.partial(workload.loss, self)
        differentiate = loss if workload.differentiates_itself else jax.value_and_grad(loss)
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
