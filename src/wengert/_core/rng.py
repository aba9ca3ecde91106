"""Random numbers that equal those of PyTorch's CPU generator after the same seed.

Both draw 32-bit words from MT19937. What this file fixes is how many words a value takes and how
they turn into it. Integers and uniform values are exact; normal values agree up to the rounding
of `log`, `sin` and `cos`.
"""

from __future__ import annotations

import ctypes
import math
import operator
import os
import struct
import threading
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from wengert._core.devices import CPU, check_device
from wengert._core.engine_ops import engine_ops
from wengert._core.recorder import cannot_replay
from wengert._core.shapes import Array, Shape

if TYPE_CHECKING:
    from wengert._core.tensor import Tensor

_SEED_OF_A_NEW_GENERATOR = 67280421310721
_STATE_WORDS = 624
_STATE_VERSION = 1
# Version, seed, position in the key, whether a normal value is spare, that value, the key.
_STATE_LAYOUT = struct.Struct(f"<IQI?d{4 * _STATE_WORDS}s")
_NORMAL_BLOCK = 16
_MANY_WORDS = 8192  # for native code
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


class Generator:
    """A stream of random numbers, to pass as `generator=` to the functions that sample."""

    device = CPU

    def __init__(self, device: object = "cpu") -> None:
        check_device(str(device))
        self._lock = threading.RLock()
        self._seed = _SEED_OF_A_NEW_GENERATOR
        self._twister: np.random.MT19937 | None = None  # numpy.random is slow to import
        self._spare_normal: float | None = None

    def manual_seed(self, seed: int) -> Self:
        """Restart the stream from `seed`, and return this generator."""
        if isinstance(seed, bool) or not hasattr(seed, "__index__"):
            raise RuntimeError(f"manual_seed expected a long, but got {type(seed).__name__}")
        seed = operator.index(seed)
        if not -(2**63) <= seed < 2**64:
            raise ValueError(f"Overflow: a seed must fit in 64 bits, but got {seed}")
        cannot_replay("it seeds a random generator")
        with self._lock:
            self._seed, self._twister, self._spare_normal = seed % 2**64, None, None
        return self

    def seed(self) -> int:
        """Restart the stream from a seed that the operating system picks, and return that seed."""
        seed = int.from_bytes(os.urandom(8))
        self.manual_seed(seed)
        return seed

    def initial_seed(self) -> int:
        """Return the seed that the stream started from."""
        cannot_replay("it reads a random generator's seed")
        return self._seed

    if TYPE_CHECKING:  # wengert._ops attaches these, since they deal in tensors

        def get_state(self) -> Tensor:
            """Return the position in the stream, as a tensor of bytes."""

        def set_state(self, new_state: Tensor) -> Generator:
            """Go back to a position that `get_state` returned."""

    def __reduce__(self) -> tuple[type[Self], tuple[()], bytes]:
        return type(self), (), self._snapshot()

    def __setstate__(self, state: bytes) -> None:
        self._restore(state)

    def _snapshot(self) -> bytes:
        cannot_replay("it reads a random generator's state")
        with self._lock:
            # The key and then the position. The `state` property takes a hundred times as long.
            raw = ctypes.string_at(self._started().ctypes.state_address, 4 * _STATE_WORDS + 4)
            words, spare = np.frombuffer(raw, np.uint32), self._spare_normal
            key = words[:-1].astype("<u4").tobytes()
            return _STATE_LAYOUT.pack(
                _STATE_VERSION, self._seed, words[-1], spare is not None, spare or 0.0, key
            )

    def _restore(self, state: bytes) -> None:
        cannot_replay("it sets a random generator's state")
        cure = "Pass a state that wengert's get_state() or get_rng_state() returned."
        if len(state) != _STATE_LAYOUT.size:
            raise RuntimeError(
                f"Expected a generator state of {_STATE_LAYOUT.size} bytes, "
                f"but got {len(state)}. {cure}"
            )
        version, seed, position, has_spare, spare, key_bytes = _STATE_LAYOUT.unpack(state)
        if version != _STATE_VERSION:
            raise RuntimeError(f"Generator state has unknown format version {version}. {cure}")
        key = np.frombuffer(key_bytes, "<u4").astype(np.uint32)
        if position > _STATE_WORDS or not math.isfinite(spare) or not key.any():
            raise RuntimeError(f"Invalid mt19937 state. {cure}")
        with self._lock:
            self._started().state = {
                "bit_generator": "MT19937",
                "state": {"key": key, "pos": position},
            }
            self._seed, self._spare_normal = seed, spare if has_spare else None

    def _started(self) -> np.random.MT19937:
        """The bit generator, made on first use. The caller holds the lock."""
        if self._twister is None:
            self._twister = np.random.MT19937(0)
            # Only RandomState seeds it the way that the algorithm's authors, and PyTorch, do.
            np.random.RandomState(self._twister).seed(self._seed % 2**32)
        return self._twister

    def _words(self, count: int, wide: bool = False) -> Array:
        """Draw `count` values of 32 bits, or of 64 if `wide`, as uint64."""
        words = self._next_words(2 * count if wide else count)
        words = words.astype(np.uint64, copy=False)
        return (words[::2] << 32) | words[1::2] if wide else words

    def _next_words(self, count: int) -> Array:
        """They are uint32 if they come from native code, and else uint64."""
        with self._lock:
            if count >= _MANY_WORDS and engine_ops.twister is not None:
                return engine_ops.twister.words(self._started(), count)  # type: ignore[no-any-return]
            return self._started().random_raw(count)


default_generator = Generator()
default_generator.seed()


def uniform(
    generator: Generator, shape: Shape, dtype: np.dtype[Any], low: float, high: float
) -> Array:
    """Sample evenly from [low, high)."""
    count = _count(shape)
    _require_float("uniform_", dtype)
    largest = float(np.finfo(dtype).max)
    for name, bound in (("from", low), ("to", high)):
        if not abs(bound) <= largest:
            raise RuntimeError(f"{name} is out of bounds for {dtype}: got {bound}")
    if low > high:
        raise RuntimeError(
            f"uniform_ expects to return a [from, to) range, but found from={low} > to={high}"
        )
    if high - low > largest:
        raise RuntimeError(f"uniform_ expects to - from to fit in {dtype}, but got {high - low}")

    working = _FLOAT64 if dtype == _FLOAT64 else _FLOAT32
    values = _unit_interval(generator, count, working)
    if (low, high) == (0, 1) and dtype == working:
        return _shaped(values, shape)
    with np.errstate(all="ignore"):
        start, stop = working.type(low), working.type(high)
        values = _multiply_add(values, float(stop - start), float(start))
        values = values.astype(dtype, copy=False)
        values[values == dtype.type(stop)] = start  # rounding can reach the excluded end
    return _shaped(values, shape)


def normal(
    generator: Generator,
    shape: Shape,
    dtype: np.dtype[Any],
    mean: float,
    std: float,
    contiguous: bool = True,
) -> Array:
    """Sample a normal distribution. `contiguous` describes the tensor that is to be filled."""
    count = _count(shape)
    _require_float("normal_", dtype)
    if not std >= 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std}")
    with generator._lock, np.errstate(all="ignore"):
        if contiguous and count >= _NORMAL_BLOCK:
            values = _normal_in_blocks(generator, count, dtype)
        else:
            values = _normal_in_pairs(generator, count)
        if (mean, std) != (0, 1):
            values = values * float(std) + float(mean)
        return _shaped(values.astype(dtype, copy=False), shape)


def integers(
    generator: Generator, shape: Shape, dtype: np.dtype[Any], low: int, high: int
) -> Array:
    """Sample whole numbers from [low, high)."""
    count = _count(shape)
    low, high = operator.index(low), operator.index(high)
    if low >= high:
        raise RuntimeError(
            f"random_ expects 'from' to be less than 'to', but got from={low} >= to={high}"
        )
    least, most = whole_numbers_of(dtype)
    for name, bound in (("from", low), ("to - 1", high - 1)):
        if not least <= bound <= most:
            raise RuntimeError(
                f"{name} is out of bounds for {dtype}, which holds every whole number "
                f"from {least} to {most}: got {bound}"
            )
    span = high - low
    words = generator._words(count, wide=span >= 2**28)
    if span < 2**64:
        words %= np.uint64(span)
    words += np.uint64(low % 2**64)  # wraps around to two's complement
    return _shaped(words.view(np.int64).astype(dtype, copy=False), shape)


def naturals(generator: Generator, shape: Shape, dtype: np.dtype[Any]) -> Array:
    """Sample whole numbers from 0 to the last of the unbroken run that `dtype` can hold."""
    span = whole_numbers_of(dtype)[1] + 1
    words = generator._words(_count(shape), wide=dtype.itemsize == 8)
    return _shaped((words % np.uint64(span) if span < 2**64 else words).astype(dtype), shape)


def permutation(generator: Generator, n: int) -> Array:
    """Return 0, ..., n - 1 in random order, as int64."""
    n = _count((operator.index(n),))
    if n >= (2**32 - 1) // 20:  # from here on PyTorch shuffles in another way
        raise NotImplementedError(f"randperm of {n} elements is not supported")
    # Fisher-Yates from the front: step i swaps position i with partners[i] >= i.
    partners = np.arange(n, dtype=np.int64)
    partners[:-1] += generator._words(max(n - 1, 0)).view(np.int64) % (n - partners[:-1])
    return _after_swaps(partners)


def _after_swaps(partners: Array) -> Array:
    """Apply the swaps (i, partners[i]) to 0, ..., n - 1 in order, with no loop over them."""
    n = len(partners)
    targets, steps = np.divmod(np.sort(partners * n + np.arange(n)), max(n, 1))
    repeated = targets[1:] == targets[:-1]

    # Step i gives away what the last step aimed at position i left there; follow those links
    # back to an untouched position. A step aimed at itself gives nothing to a later one.
    given = np.arange(n, dtype=np.int64)
    is_last = np.append(~repeated, True)[:n]
    given[targets[is_last]] = steps[is_last]
    while not np.array_equal(further := given[given], given):
        given = further

    # A step takes what the previous step with its target gave, or else the target's own value.
    taken = partners.copy()
    taken[steps[1:][repeated]] = given[steps[:-1][repeated]]
    return taken


def _unit_interval(generator: Generator, count: int, dtype: np.dtype[Any]) -> Array:
    """Values in [0, 1) with as many random bits as float32 or float64 holds."""
    bits = 53 if dtype == _FLOAT64 else 24
    if bits > 32 and 2 * count >= _MANY_WORDS and engine_ops.twister is not None:
        return engine_ops.twister.units(generator._next_words(2 * count))  # type: ignore[no-any-return]
    words = generator._words(count, wide=True) if bits > 32 else generator._next_words(count)
    words &= 2**bits - 1
    values = words.view(f"i{words.itemsize}").astype(dtype)
    values *= 2.0**-bits
    return values


def _multiply_add(values: Array, scale: float, offset: float) -> Array:
    """`values * scale + offset` without rounding the product, as a fused instruction does it."""
    if offset == 0:
        return values * scale
    if values.dtype == _FLOAT32:
        return (values.astype(np.float64) * scale + offset).astype(np.float32)
    # Recover both rounding errors (Dekker's product, Knuth's sum) and add them back.
    fraction, exponent = math.frexp(scale)  # splitting a huge scale would overflow
    (a, b), (c, d) = _halves(values), _halves(fraction)
    product_error = np.ldexp(a * c - values * fraction + a * d + b * c + b * d, exponent)
    product = values * scale
    total = product + offset
    offset_kept = total - product
    sum_error = (product - (total - offset_kept)) + (offset - offset_kept)
    corrected: Array = total + (sum_error + product_error)
    return corrected


def _halves(value: Any) -> tuple[Any, Any]:
    """Split float64 into two parts of 26 bits, whose products are exact."""
    spread = value * (2.0**27 + 1)
    upper = spread - (spread - value)
    return upper, value - upper


def _normal_in_pairs(generator: Generator, count: int) -> Array:
    """Box-Muller in float64, keeping the unused half of the last pair for the next call."""
    if count == 0:
        return np.empty(0)
    spare = [] if generator._spare_normal is None else [generator._spare_normal]
    units = _unit_interval(generator, (count - len(spare) + 1) // 2 * 2, _FLOAT64)
    angle, radius = 2 * math.pi * units[::2], np.sqrt(-2 * np.log1p(-units[1::2]))
    units[::2], units[1::2] = radius * np.cos(angle), radius * np.sin(angle)
    values = np.concatenate([spare, units])
    generator._spare_normal = float(values[count]) if len(values) > count else None
    return values[:count]


def _normal_in_blocks(generator: Generator, count: int, dtype: np.dtype[Any]) -> Array:
    """Box-Muller on blocks of 8 radii and 8 angles. One more block overlaps a ragged end."""
    working = _FLOAT64 if dtype == _FLOAT64 else _FLOAT32
    ragged = count % _NORMAL_BLOCK
    units = _unit_interval(generator, count - ragged, working)
    if ragged:
        unused = ragged if dtype == working else 0  # float16 draws whole blocks only
        extra = _unit_interval(generator, unused + _NORMAL_BLOCK, working)
        units = np.concatenate([units, extra[unused:]])
    blocks = units.reshape(-1, 2, _NORMAL_BLOCK // 2)
    radius, angle = np.sqrt(-2 * np.log(1 - blocks[:, 0])), 2 * math.pi * blocks[:, 1]
    blocks[:, 0], blocks[:, 1] = radius * np.cos(angle), radius * np.sin(angle)
    units[count - _NORMAL_BLOCK : count] = units[-_NORMAL_BLOCK:]
    return units[:count]


def _shaped(values: Array, shape: Shape) -> Array:
    """`values` in `shape`, owning their memory: a view would look like an alias of something."""
    if values.base is None and values.shape == shape:
        return values
    return values.reshape(shape).copy()


def _count(shape: Shape) -> int:
    if shape and min(shape) < 0:
        raise RuntimeError(
            f"Trying to create tensor with negative dimension {min(shape)}: {list(shape)}"
        )
    return math.prod(shape)


def _require_float(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind != "f":
        raise NotImplementedError(f"{name} is not implemented for {dtype}: use a floating dtype")


def whole_numbers_of(dtype: np.dtype[Any]) -> tuple[int, int]:
    """The ends of the unbroken run of whole numbers that `dtype` can hold."""
    if dtype.kind == "b":
        return 0, 1
    if dtype.kind == "f":
        limit = 2 ** (int(np.finfo(dtype).nmant) + 1)
        return -limit, limit
    if dtype.kind in "iu":
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    raise NotImplementedError(f"random_ is not implemented for {dtype}")
