"""Whatever is saved loads equal, or `save` warns and names a way to load it that works."""

import argparse
import array
import collections
import datetime
import decimal
import enum
import fractions
import functools
import io
import pathlib
import pickle
import random
import re
import types
import uuid
import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from hypothesis.extra import numpy as st_numpy

import wengert
from wengert import nn, serialization

from support import checkpoint_classes as own

PROTOCOLS = range(1, pickle.HIGHEST_PROTOCOL + 1)


def described(value):
    """A form in which `==` tells types, dtypes and the bits of floats apart."""
    kind = type(value)
    if isinstance(value, wengert.Tensor):
        parts = [value.numpy(force=True), value.requires_grad, vars(value).get("note")]
    elif isinstance(value, np.dtype):
        parts = [repr(value), dict(value.metadata or {})]
    elif kind in (np.ndarray, np.recarray, np.void, np.record):
        dtype = value.dtype.newbyteorder("=") if value.dtype.kind != "T" else value.dtype
        value = np.asarray(value).astype(dtype)  # NumPy's pickles do not keep the byte order
        parts = [dtype, value.shape, value.tolist()]
    elif isinstance(value, (float, complex, np.generic, decimal.Decimal, re.Pattern)):
        return kind, repr(value)
    elif kind in (set, frozenset):
        return kind, sorted(map(repr, map(described, value)))
    elif kind in (list, tuple):
        parts = value
    elif kind is dict:
        parts = value.items()
    elif isinstance(value, (type, enum.Enum, np.ufunc)) or kind in (
        type(None),
        bool,
        int,
        str,
        bytes,
    ):
        return kind, value
    elif kind is types.FunctionType or isinstance(reduced := value.__reduce_ex__(4), str):
        return value
    else:
        parts = [list(it) if isinstance(it, collections.abc.Iterator) else it for it in reduced]
    return kind, [described(part) for part in parts]


def saved(value, library=wengert, **options):
    """The file, and the warnings."""
    stream = io.BytesIO()
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        library.save(value, stream, **options)
    return stream.getvalue(), [str(each.message) for each in warned]


def loaded(content, allowed=()):
    with serialization.safe_globals(allowed):
        return wengert.load(io.BytesIO(content))


def loaded_as_told(content, messages):
    with serialization.safe_globals([]):
        for message in messages:
            exec(message.splitlines()[-1].strip(), {"wengert": wengert})
        return wengert.load(io.BytesIO(content))


def object_array(items):
    return np.fromiter(items, object, len(items))


def noted(tensor):
    tensor.note = np.array(["kept"])
    return tensor


RECORDS = np.array([("cat", (1, 2), [3])], [("name", "U3"), ("box", "f4", (2,)), ("rest", "O")])
ALIGNED = np.dtype([(("title", "a"), "u1"), ("b", [("c", ">f8"), ("d", "M8[s]")])], align=True)
DATA = {
    "strings": [np.array(["cat", "dög"]), np.array([b"a", b""]), np.array([], "U1")],
    "string scalars": [*np.unique(["cat", ""]), np.bytes_(b"a\0"), np.bytes_(), np.str_("a\0")],
    "StringDType": [
        np.array(["cat", "a long string, which lies on the heap"], "T"),
        np.array([None, "a"], np.dtypes.StringDType(na_object=None)),
    ],
    "objects": [np.array([[1], [np.ones(2), "a"], None], object), np.empty((2, 0), object)],
    "times": [np.array(["2020-02-29", "NaT"], "M8[3D]"), np.datetime64(5, "ns"), np.timedelta64(2)],
    "records": [RECORDS, RECORDS[0], np.ones(2, ALIGNED), np.ones(1, ALIGNED)[0], np.void(b"ab")],
    "layouts": [np.arange(24).reshape(2, 3, 4).transpose(it) for it in [(1, 0, 2), (2, 1, 0)]],
    "empty": [np.ones(0), {b"": np.ones(0, "U1")}],
    "dtypes": [np.dtype("f4"), ALIGNED, np.dtype("O", metadata={"vlen": str})],
    "types": [np.float32, np.ndarray, int, set, collections.OrderedDict, type(None), ...],
    "random states": [
        np.random.RandomState(0).get_state(),
        np.random.default_rng(0).bit_generator.state,
        random.Random(0).getstate()[1][:9],
    ],
    "containers": [collections.Counter("aab"), {frozenset([1]): {2}}, bytearray(b"a"), slice(1)],
    "long key": {tuple(range(2000)): 1},
    "tensors": [noted(wengert.ones(1)), nn.Buffer(wengert.ones(1)), nn.UninitializedParameter()],
}
# Each is loaded by allowing its own class alone.
INSTANCES = [
    argparse.Namespace(lr=0.1, classes=np.array(["a"])),
    types.SimpleNamespace(lr=0.1),
    pathlib.Path("runs/a"),
    pathlib.PureWindowsPath("C:/a"),
    collections.deque([0.5], 100),
    collections.defaultdict(list, a=[1]),
    collections.defaultdict(set, a={1}),
    collections.UserDict(a=1),
    collections.ChainMap({"a": 1}, {}),
    range(1, 9, 2),
    datetime.datetime(2020, 2, 29, 1, 2, 3, 4),
    datetime.timedelta(1, 2),
    decimal.Decimal("0.10"),
    fractions.Fraction(1, 3),
    uuid.UUID(int=7),
    array.array("d", [0.5]),
    re.compile("a+", re.I),
    random.Random(0),
    ValueError("diverged"),
    np.random.RandomState(0),
    np.random.default_rng(0),
    np.random.Philox(0),
    np.random.SeedSequence(0),
    np.ma.array([1, 2], mask=[0, 1], fill_value=7),
    np.rec.fromarrays([[1], ["a"]]),
    np.eye(2).view(np.matrix),
    wengert.Generator().manual_seed(1),
    wengert.ones(2).max(0),
    noted(wengert.ones(2).as_subclass(own.Image)),
    noted(own.Quantized(wengert.ones(2))),
    own.Colour.RED,
    own.Permission.READ | own.Permission.WRITE,
    own.Point(1, 2),
    own.Frozen(0.1),
    own.Config(0.1),
    own.Config.Nested(),
    own.History([1, 2]),
    own.Settings(lr=0.1),
    own.Tags({"a"}),
    own.Name("a"),
    own.Length(2.0, unit="m"),
    own.Slotted(1),
]
MIXED = {
    "zone": datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC),
    "dated records": np.zeros(1, [("when", "M8[D]"), ("what", "O")]),
    "objects": np.array([decimal.Decimal(1), own.Point(1, 2)], object),
    "functions": [len, np.exp, str.lower, getattr, type, nn.functional.gelu, nn.ReLU],
    "partial": functools.partial(nn.LayerNorm, eps=0.1),
    "methods": [own.Config(0.1).scaled, own.Config.default, own.Config.scaled],
    "outer and nested": [own.Config.Nested(), own.Config],
    "helpers": [own.Rebuilt(own.rebuild), own.Rebuilt(own.Rebuilt.again), own.Rebuilt(int)],
}


@pytest.mark.parametrize("name", DATA)
def test_data_loads_without_a_warning(name):
    for protocol in PROTOCOLS:
        content, messages = saved(DATA[name], pickle_protocol=protocol)
        assert (messages, described(loaded(content))) == ([], described(DATA[name])), protocol


@pytest.mark.parametrize("name", [name for name in DATA if name != "tensors"])
def test_data_crosses_with_pytorch(torch, name):
    wanted = described(DATA[name])
    assert described(loaded(saved(DATA[name], torch)[0])) == wanted
    assert described(torch.load(io.BytesIO(saved(DATA[name])[0]), weights_only=False)) == wanted


@pytest.mark.parametrize("value", INSTANCES, ids=lambda value: type(value).__name__)
def test_an_instance_warns_and_loads_once_its_class_is_allowed(value):
    for protocol in PROTOCOLS[type(value) is own.Slotted :]:  # `pickle` has slots from protocol 2
        content, [message] = saved({"it": value}, pickle_protocol=protocol)
        assert described(loaded(content, [type(value)])["it"]) == described(value), protocol
        assert described(loaded_as_told(content, [message])["it"]) == described(value), protocol
        with serialization.safe_globals([type(value)]):
            assert saved(value, pickle_protocol=protocol)[1] == []


@pytest.mark.parametrize("name", MIXED)
@pytest.mark.parametrize("is_zip", [True, False])
def test_the_warning_and_the_refusal_name_all_that_is_needed(name, is_zip):
    for protocol in PROTOCOLS:
        options = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": is_zip}
        content, [message] = saved(MIXED[name], **options)
        with pytest.raises(pickle.UnpicklingError) as refused:
            loaded(content)
        assert str(refused.value).splitlines()[-1] == message.splitlines()[-1]
        names = serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(content))
        assert message.startswith(f"the checkpoint holds {', '.join(names)}, which")
        wanted = pickle.loads(pickle.dumps(MIXED[name]))
        assert described(loaded_as_told(content, [message])) == described(wanted), protocol


def test_a_subclass_that_is_not_allowed_keeps_its_values(t):
    content, _ = saved([wengert.ones(2).as_subclass(own.Image), own.Quantized(wengert.ones(1))])
    found = [(type(each), each.tolist()) for each in t.load(io.BytesIO(content))]
    assert found == [(t.Tensor, [1, 1]), (t.nn.Parameter, [1])]


def test_shared_and_cyclic_objects_stay_so():
    ring, labels = np.empty(1, object), np.array(["a"])
    ring[0] = [ring, labels, labels]
    found = loaded(saved(ring)[0])
    assert found[0][0] is found
    assert found[0][1] is found[0][2]


def test_a_tensors_attribute_may_hide_a_method_unless_it_is_one():
    tensor = wengert.ones(1)
    tensor.std, tensor.sum = 0.02, list
    content, [message] = saved(tensor)
    assert "the attribute 'sum' of a Tensor, which load() leaves out" in message
    assert vars(loaded(content)) == {"std": 0.02}


def nested(depth):
    return object_array([nested(depth - 1)]) if depth else None


def each_within_the_other():
    outer = nested(2)
    outer[0][0] = outer
    return outer


@pytest.mark.parametrize(
    "value",
    [
        {((0,) * 400,) * 400: 1},
        np.zeros(1, [("a", "O"), ("b", "S70000")]),
        nested(65),
        each_within_the_other(),
    ],
)
def test_what_is_past_a_limit_warns(value):
    content, [message] = saved(value)
    reason = message.partition(", for ")[2]
    assert "more than" in reason
    with pytest.raises(pickle.UnpicklingError, match=reason):
        loaded(content)


def test_a_compiled_function_loads_as_its_warning_says():
    assert loaded_as_told(*saved(wengert.compile(wengert.cos)))(wengert.zeros(1)).item() == 1


def test_a_class_that_fails_is_blamed_and_the_file_is_not(monkeypatch):
    content, _ = saved(own.Config(0.1))
    monkeypatch.setattr(own.Config, "__setstate__", lambda _, state: state["new"], raising=False)
    with pytest.raises(pickle.UnpicklingError, match=r"Config'> failed .*KeyError: 'new'"):
        loaded(content, [own.Config])


def test_pytorchs_version_loads_as_text(torch):
    assert loaded(saved(torch.__version__, torch)[0]) == str(torch.__version__)


def test_a_name_is_allowed_by_any_of_its_paths():
    content, _ = saved(np.ma.array([1]))
    assert loaded(content, ["numpy.ma.core.MaskedArray"]).tolist() == [1]
    with pytest.raises(TypeError, match="takes a list"):
        serialization.add_safe_globals("argparse.Namespace")


SHAPES = st_numpy.array_shapes(min_dims=0, min_side=0, max_side=2)
ARRAYS = st_numpy.arrays(st_numpy.nested_dtypes(max_leaves=3, max_itemsize=64), SHAPES)
TENSORS = st_numpy.arrays(st.sampled_from(["?", "u1", "u2", "i8", "f2", "f4", "c16"]), SHAPES)
KEYS = st.none() | st.integers() | st.text() | st.binary() | st.tuples(st.booleans(), st.text())
LEAVES = st.one_of(
    KEYS | st.floats() | st.complex_numbers(),
    ARRAYS,
    st_numpy.scalar_dtypes().flatmap(st_numpy.from_dtype),
    st_numpy.nested_dtypes(max_leaves=3),
    TENSORS.map(wengert.from_numpy),
    st.sampled_from([*INSTANCES, *DATA.values()]),
)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        *[st.lists(inner).map(it) for it in (list, tuple, object_array, collections.deque)],
        *[st.dictionaries(KEYS, inner).map(it) for it in (dict, collections.OrderedDict, set)],
        inner.map(own.Config),
    ),
    max_leaves=6,
)


@settings(
    max_examples=100, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
@given(VALUES, st.sampled_from(PROTOCOLS[1:]), st.booleans())
def test_what_is_saved_loads_equal_at_once_or_as_its_warning_says(value, protocol, is_zip):
    content, messages = saved(
        value, pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip
    )
    assert described(loaded_as_told(content, messages)) == described(value)
