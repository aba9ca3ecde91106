"""Sparse tensors, as far as graph networks need them. docs/sparse.md lists what they support."""

from wengert._core import dtypes as _dtypes
from wengert._support import exports as _exports
from wengert.sparse import _autograd  # noqa: F401
from wengert.sparse._conversion import _from_parts as _from_parts
from wengert.sparse._creation import (
    sparse_coo_tensor as sparse_coo_tensor,
    sparse_csc_tensor as sparse_csc_tensor,
    sparse_csr_tensor as sparse_csr_tensor,
    sparse_type as _sparse_type,
)
from wengert.sparse._functions import (
    _segment_reduce as _segment_reduce,
    addmm as addmm,
    dsmm as dsmm,
    log_softmax as log_softmax,
    mm as mm,
    softmax as softmax,
    spmm as spmm,
    sum as sum,
)
from wengert.sparse._layouts import (
    _convert_indices_from_coo_to_csr as _convert_indices_from_coo_to_csr,
)

_CALLS_OPS_AS_A_USER = True  # so that `explain` meets the dense parts only

ByteTensor = _sparse_type(_dtypes.uint8)
CharTensor = _sparse_type(_dtypes.int8)
ShortTensor = _sparse_type(_dtypes.int16)
IntTensor = _sparse_type(_dtypes.int32)
LongTensor = _sparse_type(_dtypes.int64)
HalfTensor = _sparse_type(_dtypes.float16)
FloatTensor = _sparse_type(_dtypes.float32)
DoubleTensor = _sparse_type(_dtypes.float64)

__all__ = _exports.define_all(__name__)
_exports.publish(__name__)
_from_parts.__module__ = __name__
