"""Recurrent networks over whole sequences."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from wengert._control_flow.api import is_staging, scan
from wengert._core.tensor import Tensor
from wengert._ops import cat, empty, stack
from wengert._ops.support.tensor_arguments import require_tensor
from wengert.autograd._fused import can_fuse, fused
from wengert.nn import functional as F
from wengert.nn.functional._dropout import check_probability
from wengert.nn.modules import cells
from wengert.nn.modules.cells import State
from wengert.nn.modules.module import Module
from wengert.nn.parameter import Parameter
from wengert.nn.utils.rnn import PackedSequence

__all__ = ["GRU", "LSTM", "RNN", "RNNBase"]

_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")


def _counts(steps: Tensor, batch: int) -> list[int]:
    """For a scan one count stands for all, as a recording that reads the length serves no other."""
    return [batch] if is_staging() and steps[:1].numel() else [batch] * len(steps)


def _advance(
    mode: str, bias: Any, weight: Tensor, projection: Any, state: State, from_input: Tensor
) -> tuple[State, Tensor]:
    state = cells.MODES[mode][1](from_input, F.linear(state[0], weight, bias), state)
    if projection is not None:
        state = F.linear(state[0], projection), state[1]
    return state, state[0]


def _recurrence(tensors: list[Any], mode: str, reverse: bool) -> list[Tensor]:
    """Every step's output, and the parts of the final state."""
    steps, *start, bias, weight, projection = tensors

    def advance(state: State, from_input: Tensor) -> tuple[State, Tensor]:
        return _advance(mode, bias, weight, projection, state, from_input)

    state, stacked = scan(advance, tuple(start), steps, reverse=reverse)
    return [stacked, *state]


class RNNBase(Module):
    """What RNN, GRU and LSTM share. A call gives every step's output, and the final state.

    The input is (length, [batch,] input_size), or with `batch_first` (batch, length, input_size),
    or a `PackedSequence`. A state is (layers * directions, [batch,] hidden_size).
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        check_probability(dropout)
        if not isinstance(hidden_size, int):
            raise TypeError(f"hidden_size should be of type int, got: {type(hidden_size).__name__}")
        if min(input_size, hidden_size, num_layers) < 1:
            raise ValueError("input_size, hidden_size and num_layers must be greater than zero")
        if not 0 <= proj_size < hidden_size or (proj_size and mode != "LSTM"):
            raise ValueError("proj_size is for an LSTM only, and has to be less than hidden_size")
        self.mode = mode
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.bias = bias
        self.batch_first = batch_first
        self.dropout = float(dropout)
        self.bidirectional = bidirectional
        self.proj_size = proj_size
        rows, width = cells.MODES[mode][0] * hidden_size, proj_size or hidden_size
        for layer in range(num_layers):
            inputs = width * (1 + bidirectional) if layer else input_size
            shapes = (rows, inputs), (rows, width), (rows,), (rows,), (proj_size, hidden_size)
            wanted = True, True, bias, bias, proj_size
            for suffix in self._suffixes(layer):
                for name, shape, present in zip(_WEIGHTS, shapes, wanted, strict=True):
                    if present:
                        values = empty(shape, device=device, dtype=dtype)
                        self.register_parameter(name + suffix, Parameter(values))
        self.reset_parameters()

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"][: 1 + self.bidirectional]

    def _weights(self, suffix: str) -> list[Any]:
        return [getattr(self, name + suffix, None) for name in _WEIGHTS]

    @property
    def all_weights(self) -> list[list[Parameter]]:
        """The parameters of each layer and direction."""
        suffixes = [each for layer in range(self.num_layers) for each in self._suffixes(layer)]
        return [[w for w in self._weights(suffix) if w is not None] for suffix in suffixes]

    def reset_parameters(self) -> None:
        """Draw all parameters uniformly from ±1/sqrt(hidden_size)."""
        cells.draw_by_hidden_size(self)

    def flatten_parameters(self) -> None:
        """Does nothing, as in PyTorch on a CPU."""

    def _sweep(
        self, rows: Tensor, counts: Sequence[int], state: State, suffix: str
    ) -> tuple[Tensor, State]:
        """One layer in one direction. At each step, only the first of `counts` sequences go on."""
        w_input, w_hidden, b_input, b_hidden, w_project = self._weights(suffix)
        order = -1 if suffix.endswith("reverse") else 1
        from_inputs, outputs = F.linear(rows, w_input, b_input), []
        if counts[0] == counts[-1] > 0 and (is_staging() or can_fuse([from_inputs, *state])):
            operands = from_inputs.unflatten(0, (-1, counts[0])), *state, b_hidden
            stacked, *final = fused(
                _recurrence, "RnnBackward0", operands, (w_hidden, w_project), self.mode, order < 0
            )
            return stacked.flatten(0, 1), tuple(final)
        advance = partial(_advance, self.mode, b_hidden, w_hidden, w_project)
        for from_input in from_inputs.split(list(counts))[::order]:
            count = len(from_input)
            is_whole = count == counts[0]
            active = state if is_whole else tuple([part[:count] for part in state])
            active, output = advance(active, from_input)
            outputs.append(output)
            pairs = zip(active, state, strict=True)
            state = active if is_whole else tuple([cat([new, old[count:]]) for new, old in pairs])
        return cat(outputs[::order]), state

    def _run(self, rows: Tensor, counts: Sequence[int], state: State) -> tuple[Tensor, State]:
        """`rows` holds the steps one after the other, as a `PackedSequence` does."""
        cells.check_features(rows, self.input_size)
        if not counts:
            raise RuntimeError("Expected sequence length to be larger than 0 in RNN")
        starts, finals = zip(*state, strict=True), []
        for layer in range(self.num_layers):
            rows = F.dropout(rows, self.dropout, self.training) if layer else rows
            swept = [self._sweep(rows, counts, next(starts), s) for s in self._suffixes(layer)]
            rows = cat([output for output, _ in swept], 1) if self.bidirectional else swept[0][0]
            finals += [final for _, final in swept]
        return rows, tuple(map(stack, zip(*finals, strict=True)))

    def _start(self, hx: Any, batch: Sequence[int], input: Tensor) -> State:
        widths = [self.proj_size or self.hidden_size, self.hidden_size][: 1 + (self.mode == "LSTM")]
        count = self.num_layers * (1 + self.bidirectional)
        return cells.initial_state(hx, [(count, *batch, width) for width in widths], input)

    def _on_packed(self, input: PackedSequence, hx: Any) -> tuple[PackedSequence, State]:
        def reordered(state: State, order: Tensor | None) -> State:
            if order is None:
                return state
            require_tensor(state[-1], "forward", "hx")
            return tuple([part.index_select(1, order) for part in state])

        counts = input.batch_sizes.tolist()
        state = reordered(self._start(hx, counts[:1], input.data), input.sorted_indices)
        rows, state = self._run(input.data, counts, state)
        return input._replace(data=rows), reordered(state, input.unsorted_indices)

    def _on_padded(self, input: Tensor, hx: Any) -> tuple[Tensor, State]:
        if input.ndim not in (2, 3):
            raise ValueError(
                f"{self.mode}: Expected input to be 2D or 3D, got {input.ndim}D instead"
            )
        if input.ndim == 2:
            state = tuple([part[:, None] for part in self._start(hx, (), input)])
            rows, state = self._run(input, _counts(input, 1), state)
            return rows, tuple([part[:, 0] for part in state])
        steps = input.transpose(0, 1) if self.batch_first else input
        batch = steps.size(1)
        rows, state = self._run(
            steps.flatten(0, 1), _counts(steps, batch), self._start(hx, [batch], input)
        )
        steps = rows.unflatten(0, (-1 if batch else len(steps), batch))
        return steps.transpose(0, 1) if self.batch_first else steps, state

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        output, state = (
            self._on_packed(input, hx)
            if isinstance(input, PackedSequence)
            else self._on_padded(input, hx)
        )
        return output, state if self.mode == "LSTM" else state[0]

    def extra_repr(self) -> str:
        usual = {"proj_size": 0, "num_layers": 1, "bias": True, "batch_first": False}
        usual |= {"dropout": 0, "bidirectional": False}
        unusual = [f", {n}={getattr(self, n)}" for n, it in usual.items() if getattr(self, n) != it]
        return f"{self.input_size}, {self.hidden_size}{''.join(unusual)}"


class RNN(RNNBase):
    """An Elman network, with tanh or ReLU. Further arguments are those of `RNNBase`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        mode = cells.plain_mode(nonlinearity)
        super().__init__(mode, input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity = nonlinearity


class GRU(RNNBase):
    """Gated recurrent units. The arguments are those of `RNNBase`, after its mode."""

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", input_size, hidden_size, *args, **kwargs)


class LSTM(RNNBase):
    """Long short-term memory, whose state is (hidden, cell). The arguments are as for `GRU`."""

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", input_size, hidden_size, *args, **kwargs)
