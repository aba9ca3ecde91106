"""What a tensor says about itself, and its storage, dtype and device."""

import copy
import pickle

import numpy as np
import pytest

import wengert

from support.expressions import assert_as_in_pytorch, each_expression

ATTRIBUTES = """
    x.is_cpu, x.is_cuda, x.is_meta, x.is_mps, x.is_xla, x.is_xpu, x.get_device(), x.cpu() is x
    x.is_mkldnn, x.is_nested, x.is_quantized, x.is_sparse, x.is_sparse_csr, x.layout is T.strided
    x.is_conj(), x.is_neg(), x.is_pinned(), x.is_shared(), x.to_dense(), x.resolve_neg()
    cube.dim(), cube.nbytes, a.nbytes; cube.dim_order(), cube.permute(2, 0, 1).dim_order()
    x.is_signed(), a.is_signed(); x.is_same_size(y), x.is_same_size(x.T)
    j[0, 0].is_nonzero(), (j[0, 0] * 0).is_nonzero(); (x * 9).short()
    x.is_set_to(x.view(3, 4)), x.is_set_to(x.view(4, 3)), x.is_set_to(y)
    i.new([[1, 2]]), x.new([1, 2]), x.new(2, 3).shape, x.new().shape
    x.new_empty_strided((2, 3), (1, 2)).stride(), i.new_empty_strided((2,), (3,)).dtype is i.dtype
    [d.is_signed for d in (T.bool, T.uint8, T.int8, T.float16, T.complex64)]
    [(d.type, d.index) for d in (T.device("cpu"), T.device("cuda:1"), T.device("cuda", 0))]
    T.device("cuda:1") == T.device("cuda", 1), T.device("cuda:1") == T.device("cuda")
    len({T.device("cpu"), x.device, T.get_default_device(), T.device("cuda")})
"""


@each_expression(ATTRIBUTES)
def test_an_attribute_matches_pytorch(torch, text):
    assert_as_in_pytorch(torch, text)


@pytest.mark.parametrize("name", ["Bool", "Byte", "Char", "Short", "Int", "Long", "Half", "Double"])
def test_a_legacy_type_makes_and_recognizes_its_tensors(torch, name):
    kind = f"T.{name}Tensor"
    text = f"[(t, isinstance(t, {kind})) for t in ({kind}([1, 0]), x, i)]"
    assert_as_in_pytorch(torch, text)


def test_the_default_tensor_type_sets_the_default_dtype():
    wengert.set_default_tensor_type(wengert.DoubleTensor)
    assert wengert.ones(1).dtype is wengert.float64
    wengert.set_default_tensor_type("torch.FloatTensor")
    assert wengert.ones(1).dtype is wengert.float32


def test_dtypes_and_devices_survive_pickling(t):
    dtype, device = pickle.loads(pickle.dumps((t.int16, t.device("cuda:1"))))
    assert (dtype is t.int16, str(device)) == (True, "cuda:1")


def test_bfloat16_is_refused():
    with pytest.raises(NotImplementedError, match="bfloat16 is not supported"):
        wengert.ones(1).bfloat16()


def test_the_parts_of_a_complex_tensor_can_be_assigned(t):
    z = t.zeros(2, dtype=t.complex64)
    z.real, z.imag = t.tensor([1.0, 2.0]), 3
    assert z.tolist() == [1 + 3j, 2 + 3j]


def test_the_gradient_can_be_deleted_but_an_element_cannot(t):
    x = t.ones(2, requires_grad=True)
    x.sum().backward()
    del x.grad
    assert x.grad is None
    with pytest.raises(TypeError, match="does not support deleting items"):
        del x[0]


def test_a_shallow_copy_is_a_leaf_on_the_same_memory(t):
    x = t.ones(2, requires_grad=True)
    x.note = "kept"
    twin = copy.copy(x)
    x.detach().add_(1)
    assert twin is not x
    assert (twin.tolist(), twin.requires_grad, twin.is_leaf, twin.note) == (
        [2, 2],
        True,
        True,
        "kept",
    )


def test_as_subclass_shares_memory_and_passes_gradients(t):
    class Image(t.Tensor):
        pass

    x = t.tensor([1.0, 2.0], requires_grad=True)
    image = x.as_subclass(Image)
    (image * image).sum().backward()
    assert (type(image), image.data_ptr(), x.grad.tolist()) == (Image, x.data_ptr(), [2, 4])


def test_numpy_can_wrap_its_result_as_a_tensor(t):
    wrapped = t.ones(1).__array_wrap__(np.array([1, 2], np.int16))
    assert (wrapped.tolist(), wrapped.dtype) == ([1, 2], t.int16)


def test_a_views_storage_is_all_of_its_bases_bytes(t):
    base = t.tensor([1, 258], dtype=t.int16)
    storage, wanted = base[1:].untyped_storage(), list(np.array([1, 258], np.int16).tobytes())
    assert (storage.tolist(), list(storage), storage[2]) == (wanted, wanted, wanted[2])
    assert (len(storage), storage.nbytes(), storage.element_size()) == (4, 4, 1)
    assert storage.data_ptr() == base.data_ptr()
    assert (t.is_storage(storage), t.is_storage(base)) == (True, False)
    assert "UntypedStorage" in repr(storage)
    assert "of size 4" in repr(storage)


def test_set_points_a_tensor_at_other_memory(t):
    source, x = t.arange(6, dtype=t.uint8), t.empty(0, dtype=t.uint8)
    assert x.set_(source.untyped_storage(), 1, (2, 2), (1, 2)) is x
    source.add_(10)
    assert x.tolist() == [[11, 13], [12, 14]]
    assert x.set_(source).is_set_to(source)
    assert x.set_(t.UntypedStorage([7, 8, 9])).tolist() == [7, 8, 9]
    assert x.set_().shape == (0,)
