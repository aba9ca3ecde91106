"""MT19937 in vectors. It advances NumPy's own state, and gives the words that NumPy would."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np

from wengert._compiler.backend.codegen.builder import Code, FunctionBody, Term
from wengert._compiler.backend.runtime import cpython_abi, jit
from wengert._compiler.backend.target import host
from wengert._core.shapes import Array

# The algorithm's constants, from Matsumoto and Nishimura (1998).
_WORDS, _MIDDLE, _MATRIX = 624, 397, 0x9908B0DF
_TEMPERING = (("lshr", 11, 0xFFFFFFFF), ("shl", 7, 0x9D2C5680), ("shl", 15, 0xEFC60000))
_LAST_SHIFT = 18
_LANES = 16


def _twist(state: Term, out: Term, first: int, stop: int, after: int, far: int) -> None:
    """Renews these words of the state, each from those so many places on, and tempers them."""
    code = state.code

    def renew(place: Term | int, lanes: int) -> None:
        start = code.advance(state, place, 4)
        own, following, distant = (
            code.load(code.advance(start, step, 4), "i32", lanes) for step in (0, after, far)
        )
        mixed = (own & 0x80000000) | (following & 0x7FFFFFFF)
        word = distant ^ mixed.binary("lshr", 1) ^ (-(mixed & 1) & _MATRIX)
        code.store(start, word)
        for shift, count, mask in _TEMPERING:
            word ^= word.binary(shift, count) & mask
        code.store(code.advance(out, place, 4), word ^ word.binary("lshr", _LAST_SHIFT))

    vectors, rest = divmod(stop - first, _LANES)
    if vectors:
        with code.loop(vectors) as vector:
            renew(vector * _LANES + first, _LANES)
    if rest:
        renew(stop - rest, rest)


def _blocks() -> FunctionBody:
    """Its words are the state, the result, and how many times to renew the whole state."""
    code = Code()
    state, turn = code.word(0, "ptr"), _WORDS - _MIDDLE
    with code.loop(code.word(2)) as block:
        out = code.advance(code.word(1, "ptr"), block, 4 * _WORDS)
        _twist(state, out, 0, turn, 1, _MIDDLE)
        _twist(state, out, turn, _WORDS - 1, 1, -turn)
        _twist(state, out, _WORDS - 1, _WORDS, 1 - _WORDS, -turn)
    return code.finish()


def _units() -> FunctionBody:
    """Its words are pairs of random words, the result, and a count of at least one vector."""
    code, lanes = Code(), _LANES // 2
    with code.tiles(code.word(2), lanes) as place:
        words = code.load(code.advance(code.word(0, "ptr"), place, 8), "i32", _LANES)
        high, low = (words.shuffle(range(side, _LANES, 2)) for side in (0, 1))
        whole = (high & 2**21 - 1).convert("uitofp", "double") * 2.0**-21
        value = low.convert("uitofp", "double").multiply_add(2.0**-53, whole)
        code.store(code.advance(code.word(1, "ptr"), place, 8), value)
    return code.finish()


@cache
def _functions() -> list[Callable[..., int]]:
    kernels = jit.load([_blocks(), _units()], host(), careful=True)
    cpython_abi.keep_forever(kernels)
    prototype = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_int64 * 3)
    return [prototype(each.address) for each in kernels]


def _run(function: int, source: int, result: Array, count: int) -> None:
    _functions()[function]((ctypes.c_int64 * 3)(source, result.ctypes.data, count))


def words(twister: np.random.MT19937, count: int) -> Array:
    """As `twister.random_raw(count)`, but uint32. The count is more than two whole states."""
    state = twister.ctypes.state_address
    left = _WORDS - ctypes.c_int.from_address(state + 4 * _WORDS).value
    blocks, rest = divmod(count - left, _WORDS)
    result = np.empty(count, np.uint32)
    result[:left] = twister.random_raw(left)
    _run(0, state, result[left:], blocks)
    result[count - rest :] = twister.random_raw(rest)
    return result


def units(pairs: Array) -> Array:
    """The float64 in [0, 1) of the low 53 bits of each two words, of which the first is high."""
    result = np.empty(len(pairs) // 2)
    _run(1, pairs.ctypes.data, result, len(result))
    return result
