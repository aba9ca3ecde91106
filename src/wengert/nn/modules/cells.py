"""One time step of each recurrent network."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from wengert._core.tensor import Tensor
from wengert._ops import empty
from wengert._ops.support.tensor_arguments import require_tensor
from wengert.nn import functional as F, init
from wengert.nn.modules.module import Module
from wengert.nn.parameter import Parameter

__all__ = ["GRUCell", "LSTMCell", "RNNCell", "RNNCellBase"]

# The hidden state, and for an LSTM the cell state.
State = tuple[Tensor, ...]
# From the input's and the hidden state's projections, and the state, to the next state.
Rule = Callable[[Tensor, Tensor, State], State]


def _lstm(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    gates = from_input + from_hidden
    admit, retain, _, reveal = gates.sigmoid().chunk(4, -1)
    size = admit.size(-1)
    cell = retain * state[1] + admit * gates[..., 2 * size : 3 * size].tanh()
    return reveal * cell.tanh(), cell


def _gru(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    split = 2 * state[0].size(-1)
    reset, retain = (from_input[..., :split] + from_hidden[..., :split]).sigmoid().chunk(2, -1)
    proposal = (from_input[..., split:] + reset * from_hidden[..., split:]).tanh()
    return (proposal + retain * (state[0] - proposal),)


# For each mode, its number of gates and its rule.
MODES: dict[str, tuple[int, Rule]] = {
    "RNN_TANH": (1, lambda from_input, from_hidden, state: ((from_input + from_hidden).tanh(),)),
    "RNN_RELU": (1, lambda from_input, from_hidden, state: ((from_input + from_hidden).relu(),)),
    "GRU": (3, _gru),
    "LSTM": (4, _lstm),
}


def plain_mode(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"Unknown nonlinearity {nonlinearity!r}. Select from 'tanh' or 'relu'.")
    return f"RNN_{nonlinearity.upper()}"


def draw_by_hidden_size(module: Module) -> None:
    limit = 1 / math.sqrt(module.hidden_size) if module.hidden_size else 0.0
    for parameter in module.parameters():
        init.uniform_(parameter, -limit, limit)


def initial_state(given: Any, shapes: list[tuple[int, ...]], input: Tensor) -> State:
    if given is None:
        return tuple([input.new_zeros(shape) for shape in shapes])
    state: tuple[Any, ...] = (given,) if isinstance(given, (Tensor, np.ndarray)) else tuple(given)
    for part in state[:1]:  # an LSTM's cell state is only an operand, which may be a NumPy array
        require_tensor(part, "forward", "hx")
    if [getattr(each, "shape", None) for each in state] != shapes:
        for part in state:
            require_tensor(part, "forward", "hx")
        raise RuntimeError(
            f"Expected hidden size {' and '.join(map(str, shapes))}, got "
            + " and ".join(str(list(each.shape)) for each in state)
        )
    return state


def check_features(input: Tensor, size: int) -> None:
    if input.size(-1) != size:
        raise RuntimeError(
            f"input.size(-1) must be equal to input_size. Expected {size}, got {input.size(-1)}"
        )


class RNNCellBase(Module):
    """The weights of one step. A cell maps ([batch,] input_size) and a state to the next state."""

    _mode: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.bias = bias
        rows = MODES[self._mode][0] * hidden_size
        self.weight_ih = Parameter(empty(rows, input_size, device=device, dtype=dtype))
        self.weight_hh = Parameter(self.weight_ih.new_empty(rows, hidden_size))
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(
                name, Parameter(self.weight_ih.new_empty(rows)) if bias else None
            )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw all parameters uniformly from ±1/sqrt(hidden_size)."""
        draw_by_hidden_size(self)

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        if input.ndim not in (1, 2):
            raise ValueError(f"Expected input to be 1D or 2D, got {input.ndim}D instead")
        check_features(input, self.input_size)
        shape, is_lstm = (*input.shape[:-1], self.hidden_size), self._mode == "LSTM"
        state = initial_state(hx, [shape] * (1 + is_lstm), input)
        from_input = F.linear(input, self.weight_ih, self.bias_ih)
        from_hidden = F.linear(state[0], self.weight_hh, self.bias_hh)
        state = MODES[self._mode][1](from_input, from_hidden, state)
        return state if is_lstm else state[0]

    def extra_repr(self) -> str:
        unusual = ", bias=False" * (not self.bias) + ", nonlinearity=relu" * ("RELU" in self._mode)
        return f"{self.input_size}, {self.hidden_size}{unusual}"


class RNNCell(RNNCellBase):
    """One step of an Elman network, with tanh or ReLU."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self._mode = plain_mode(nonlinearity)
        super().__init__(input_size, hidden_size, bias, device, dtype)
        self.nonlinearity = nonlinearity


class GRUCell(RNNCellBase):
    """One step of a gated recurrent unit."""

    _mode = "GRU"


class LSTMCell(RNNCellBase):
    """One step of an LSTM. Its state is the pair (hidden, cell)."""

    _mode = "LSTM"
