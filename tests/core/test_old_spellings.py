"""Storages, and other names that older programs use."""

import pickle
import sys
import warnings

import pytest

import wengert


@pytest.fixture
def quiet():
    with warnings.catch_warnings(action="ignore"):  # PyTorch deprecates most of these
        yield


def test_a_storage_holds_the_elements_of_the_base(t, quiet):
    base = t.tensor([[1.0, 2.0], [3.0, 4.0]])
    storage = base[1].storage()
    storage[0] = 9
    assert (list(storage), storage[3], storage.dtype) == ([9, 2, 3, 4], 4, t.float32)
    assert (storage.size(), storage.nbytes(), storage.element_size()) == (4, 16, 4)
    assert storage.data_ptr() == storage.untyped().data_ptr() == base.data_ptr()
    assert storage.clone().data_ptr() != base.data_ptr()
    assert t.empty(0).set_(storage, 1, (2,), (2,)).tolist() == [2, 4]
    assert t.is_storage(storage)
    title = f"{t.__name__}.storage.TypedStorage(dtype={t.int64}, device=cpu)"
    assert repr(t.TypedStorage([1, 2], dtype=t.int64)) == f" 1\n 2\n[{title} of size 2]"


def test_the_size_of_a_storage_counts_its_bytes(t):
    small, large = (sys.getsizeof(t.zeros(n).untyped_storage()) for n in (1, 101))
    assert large - small == 400


def test_a_file_is_mapped(t, tmp_path):
    path = tmp_path / "bytes"
    path.write_bytes(bytes(range(8)))
    for shared in (False, True):
        storage = t.UntypedStorage.from_file(str(path), shared=shared, nbytes=6)
        part = t.asarray(storage[2:6], dtype=t.uint8).view(dtype=t.int8)
        assert part.tolist() == [2, 3, 4, 5]
        part[0] = 99
        assert path.read_bytes()[2] == (99 if shared else 2)
    with pytest.raises(RuntimeError):
        t.UntypedStorage.from_file(str(path), nbytes=9)


def test_a_storage_from_version_0_1_unpickles():
    stored = b"cwengert._ops.storage\nUntypedStorage\n)\x81N}V_bytes\n"
    stored += pickle.dumps(wengert.arange(2).byte().numpy(), 0)[:-1] + b"s\x86b."
    assert pickle.loads(stored).tolist() == [0, 1]


def test_in_place_functions(t):
    x = t.tensor([0.0, -1.5])
    assert t.clamp_(t.exp_(x), max=0.5) is x
    assert x.tolist() == pytest.approx([0.5, 0.2231302])
    assert t.fix_(x - 2).tolist() == t.fix(x - 2).tolist() == [-1, -1]


def test_deprecated_names_warn(t):
    x = t.zeros(2, 3)
    with pytest.warns(UserWarning, match="volatile was removed"):
        x.volatile = True
    with pytest.warns(UserWarning, match="volatile was removed"):
        assert x.volatile is False
    with pytest.warns(UserWarning, match="resize"):
        assert x.resize_as(x.T).shape == x.resize(3, 2).shape == (3, 2)
    with pytest.warns(UserWarning, match="range is deprecated"):
        assert t.range(1, 2, 0.5).tolist() == [1, 1.5, 2]


def test_a_star_import_leaves_pythons_range():
    assert wengert.range is not range
    exec("from wengert import *", namespace := {})
    assert "range" not in namespace


def test_where_takes_a_mask_of_bytes(t, quiet):
    assert t.where(t.tensor([2, 0], dtype=t.uint8), 1, 5).tolist() == [1, 5]


def test_typename(t):
    names = [t.typename(each) for each in (t.ones(1), 3, pytest.approx)]
    assert names == [f"{t.__name__}.FloatTensor", "int", f"{pytest.approx.__module__}.approx"]


def test_pinning_changes_nothing():
    x = wengert.ones(1)
    assert x.pin_memory() is x


def test_cudnn_flags_hold_for_a_block():
    cudnn = wengert.backends.cudnn
    with cudnn.flags(enabled=False, benchmark=True):
        assert (cudnn.enabled, cudnn.benchmark) == (False, True)
    assert (cudnn.enabled, cudnn.benchmark) == (True, False)


def test_a_function_may_be_marked_for_autocast(t):
    class Double(t.autograd.Function):
        @staticmethod
        @t.amp.custom_fwd(device_type="cuda", cast_inputs=t.float32)
        def forward(ctx, x):
            return x * 2

        @staticmethod
        @t.amp.custom_bwd(device_type="cuda")
        def backward(ctx, v):
            return v * 2

    x = t.ones((), dtype=t.float64, requires_grad=True)
    assert t.autograd.grad(Double.apply(x), x)[0].item() == 2
    assert not wengert.amp.is_autocast_available("cpu")
