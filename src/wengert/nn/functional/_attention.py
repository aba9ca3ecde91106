"""Attention."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.tensor import Tensor, from_python
from wengert._ops import cat, constant_pad_nd, where, zeros_like
from wengert._ops.support.half import are_half, in_float32
from wengert._ops.support.registry import checked
from wengert.autograd._fused import fused
from wengert.nn.functional._dropout import dropout
from wengert.nn.functional._linear import linear


def causal_mask(queries: int, keys: int, dtype: dtypes.dtype) -> Tensor:
    """0 where a query may see a key, and -inf where the key comes later."""
    return from_python(np.where(np.tri(queries, keys, dtype=bool), 0, -np.inf).astype(dtype._numpy))


def _additive(mask: Tensor, dtype: dtypes.dtype, hidden_by: bool) -> Tensor:
    if mask.dtype is dtypes.bool:
        return zeros_like(mask, dtype=dtype).masked_fill(mask if hidden_by else ~mask, -math.inf)
    if not mask.is_floating_point():
        raise RuntimeError(f"only bool and floating types of masks are supported, not {mask.dtype}")
    return mask.to(dtype)


def _shared_heads(x: Tensor, heads: int) -> Tensor:
    if heads % x.size(-3):
        raise RuntimeError(
            f"Number of heads in key and value ({x.size(-3)}) must divide that in query ({heads})"
        )
    return x.repeat_interleave(heads // x.size(-3), -3)


@checked
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(query @ key.mT * scale + mask) @ value`. `scale` defaults to 1/sqrt(features).

    A bool mask is True where a query may look, and a float mask is added. `is_causal` hides later
    keys. A query that may look nowhere gives zeros. With `enable_gqa`, heads share keys and values.
    """
    if min(query.ndim, key.ndim, value.ndim) < 2:
        raise RuntimeError("Expected query, key, and value to all be at least 2 dimensional")
    if query.dtype is dtypes.float16 and are_half(query, key, value):
        attend = partial(scaled_dot_product_attention, scale=scale, enable_gqa=enable_gqa)
        return in_float32(attend, query, key, value, attn_mask, dropout_p, is_causal)
    if enable_gqa:
        key, value = (_shared_heads(each, query.size(-3)) for each in (key, value))
    factor = 1 / math.sqrt(max(query.size(-1), 1)) if scale is None else scale
    if key.ndim != 4 and query.requires_grad:
        key = key.clone()  # here PyTorch saves a copy, so the caller's may be overwritten
    operands, name = (query, key, value, attn_mask), "ScaledDotProductFlashAttentionForCpuBackward0"
    return fused(_attention, name, operands, (), factor, is_causal, dropout_p)[0]


def _attention(tensors: list[Any], factor: float, is_causal: bool, rate: float) -> list[Tensor]:
    query, key, value, attn_mask = tensors
    scores, blind = (query * factor) @ key.mT, None
    mask = causal_mask(query.size(-2), key.size(-2), scores.dtype) if is_causal else None
    if attn_mask is not None:
        given = _additive(attn_mask, scores.dtype, hidden_by=False)
        mask = given if mask is None else given + mask
        blind = (mask == -math.inf).all(-1, keepdim=True)
        mask = where(blind, 0, mask)
    if mask is not None:
        shape, scores = scores._shape, scores + mask
        if scores._shape != shape:
            raise RuntimeError(
                f"a mask of {list(mask._shape)} does not fit scores of {list(shape)}"
            )
    mixed = dropout(scores.softmax(-1), rate) @ value
    return [mixed if blind is None else where(blind, 0, mixed)]


def _check_inputs(query: Tensor, key: Tensor, value: Tensor, width: int, heads: int) -> None:
    shapes = f"query {list(query._shape)}, key {list(key._shape)} and value {list(value._shape)}"
    if query.ndim not in (2, 3) or not query.ndim == key.ndim == value.ndim:
        raise AssertionError(f"expected three unbatched 2D or batched 3D tensors, but got {shapes}")
    if query.size(-1) != width or width % heads:
        raise AssertionError(
            f"was expecting embedding dimension of {width}, divisible by {heads} heads: {shapes}"
        )
    if key._shape[:-1] != value._shape[:-1]:
        raise AssertionError(f"key's sequence and batch dims do not match value's: {shapes}")
    if key._shape[1:-1] != query._shape[1:-1]:
        raise RuntimeError(f"the batch sizes of query and key differ: {shapes}")


def _joint_mask(
    attn_mask: Tensor | None, key_padding_mask: Tensor | None, q: Tensor, keys: int
) -> Tensor | None:
    """One additive mask, for scores of (batch, heads, queries, keys)."""
    (batch, heads, queries, _), mask = q._shape, None
    if attn_mask is not None:
        if attn_mask._shape not in ((queries, keys), (batch * heads, queries, keys)):
            raise RuntimeError(
                f"The shape of the attn_mask is {tuple(attn_mask._shape)}, but should be "
                f"{(queries, keys)} or {(batch * heads, queries, keys)}."
            )
        mask = _additive(attn_mask, q.dtype, hidden_by=True)
        mask = mask.unflatten(0, (batch, heads)) if mask.ndim == 3 else mask
    if key_padding_mask is None:
        return mask
    if key_padding_mask._shape != (batch, keys):
        raise AssertionError(
            f"Expected key_padding_mask of shape {(batch, keys)}, not {key_padding_mask._shape}"
        )
    padding = _additive(key_padding_mask, q.dtype, hidden_by=True)[:, None, None]
    return padding if mask is None else mask + padding


def _weights(q: Tensor, k: Tensor, mask: Tensor | None) -> Tensor:
    scores = (q / math.sqrt(q.size(-1))) @ k.mT
    return (scores if mask is None else scores + mask).softmax(-1)


@checked
def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """What `nn.MultiheadAttention` computes, on inputs of (length, [batch,] features)."""
    _check_inputs(query, key, value, embed_dim_to_check, num_heads)
    if is_causal and attn_mask is None:
        raise RuntimeError("Need attn_mask if specifying the is_causal hint.")
    batched, rate = query.ndim == 3, dropout_p if training else 0.0
    if not batched and key_padding_mask is not None:
        key_padding_mask = key_padding_mask[None]

    def in_heads(x: Tensor) -> Tensor:
        x = x if x.ndim == 3 else x[:, None]
        return x.unflatten(2, (num_heads, embed_dim_to_check // num_heads)).permute(1, 2, 0, 3)

    packed = None if use_separate_proj_weight else in_proj_weight
    if packed is not None and query is key is value:
        q, k, v = map(in_heads, linear(query, packed, in_proj_bias).chunk(3, -1))
    else:
        own = q_proj_weight, k_proj_weight, v_proj_weight
        biases = [None] * 3 if in_proj_bias is None else in_proj_bias.chunk(3)
        weights: Any = own if packed is None else packed.chunk(3)
        q, k, v = map(in_heads, map(linear, (query, key, value), weights, biases))
    k = k if static_k is None else static_k.unflatten(0, q._shape[:2])
    v = v if static_v is None else static_v.unflatten(0, q._shape[:2])

    mask, given_keys = _joint_mask(attn_mask, key_padding_mask, q, k.size(2)), k.size(2)
    if bias_k is not None and bias_v is not None:
        k = cat([k, in_heads(bias_k).expand(len(q), -1, -1, -1)], 2)
        v = cat([v, in_heads(bias_v).expand(len(q), -1, -1, -1)], 2)
    if add_zero_attn:
        k, v = constant_pad_nd(k, (0, 0, 0, 1)), constant_pad_nd(v, (0, 0, 0, 1))
    if mask is not None and k.size(2) > given_keys:
        mask = constant_pad_nd(mask, (0, k.size(2) - given_keys))

    attention = None
    if need_weights:
        shares = (
            in_float32(_weights, q, k, mask) if q.dtype is dtypes.float16 else _weights(q, k, mask)
        )
        attention = dropout(shares, rate)
        mixed = attention @ v
        attention = attention.mean(1) if average_attn_weights else attention
    else:
        mixed = scaled_dot_product_attention(q, k, v, mask, rate)
    output = linear(mixed.permute(2, 0, 1, 3).flatten(2), out_proj_weight, out_proj_bias)
    if batched:
        return output, attention
    return output[:, 0], None if attention is None else attention[0]
