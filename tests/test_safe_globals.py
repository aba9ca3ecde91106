"""What `load` may build, and that a file gets no further than that."""

import argparse
import collections
import copyreg
import functools
import io
import pathlib
import pickle
import warnings

import numpy as np
import pytest

import wengert
from wengert import serialization


class Options:
    pass


def test_clearing_the_list_refuses_a_class_again():
    stored = io.BytesIO()
    serialization.add_safe_globals([Options])
    try:
        wengert.save(Options(), stored)
        assert Options in serialization.get_safe_globals()
        assert type(wengert.load(io.BytesIO(stored.getvalue()))) is Options
    finally:
        serialization.clear_safe_globals()
    assert serialization.get_safe_globals() == []
    with pytest.raises(pickle.UnpicklingError, match="Options"):
        wengert.load(io.BytesIO(stored.getvalue()))


class Call:
    """Is pickled as a call of `function`, whose result is then given `state`."""

    def __init__(self, function, *arguments, state=None):
        self.reduced = function, arguments, state

    def __call__(self):
        """Pickle asks that what is called be callable."""

    def __reduce__(self):
        return self.reduced


def crossed(value, allowed=()):
    stored = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        wengert.save(value, stored)
    with serialization.safe_globals(allowed):
        return wengert.load(io.BytesIO(stored.getvalue()))


def dtype(code, fields=None, size=-1, flags=0):
    return Call(
        np.dtype, code, state=(3, "|", None, fields and tuple(fields), fields, size, 1, flags)
    )


def array(shape, kind, content):
    reconstruct, arguments, _ = np.empty(0).__reduce__()
    return Call(reconstruct, *arguments, state=(1, shape, kind, False, content))


OBJECT, NUMBER, ADDRESS = np.dtype("O"), np.dtype("i8"), b"\x01" * 8
FROM_BUFFER, SCALAR = np.ones(1).__reduce_ex__(5)[0], np.int8(0).__reduce__()[0]
POINTER = argparse.Namespace(
    __array_interface__={"version": 3, "shape": (), "typestr": "<i8", "data": (1, False)}
)


@pytest.mark.parametrize(
    "value",
    [
        array((1,), OBJECT, ADDRESS),
        array((1,), dtype("O8", flags=0), ADDRESS),
        array((1,), dtype("V8", {"a": (OBJECT, 0)}, 8, flags=0), ADDRESS),
        array((1000,), OBJECT, [1]),
        array((2**40,), NUMBER, b""),
        array((-1, -1), OBJECT, [1]),
        array((1,), np.dtype([("a", "O"), ("b", "i8")]), [(None, POINTER)]),
        array((1,), np.dtype([("a", "O"), ("b", "i8", 2)]), [(None, [POINTER] * 2)]),
        array((1,), np.dtype("T"), ADDRESS * 2),
        dtype("V8", {"a": (OBJECT, 0), "b": (NUMBER, 0)}, 8),
        dtype("V8", {"a": (NUMBER, 4096)}, 8),
        dtype("i8", {"a": (OBJECT, 0)}),
        dtype("O8", {"a": (NUMBER, 0)}),
        dtype("V16", {"a": (np.dtype("T"), 0)}, 16),
        Call(np.dtype, "(1000000000,)O"),
        Call(FROM_BUFFER, ADDRESS, OBJECT, (1,), "C"),
        Call(FROM_BUFFER, ADDRESS, NUMBER, (1,), "C", state=(1, (1,), NUMBER, False, ADDRESS)),
        Call(SCALAR, OBJECT, ADDRESS),
        Call(SCALAR, NUMBER, b""),
        Call(np.ndarray, (1,), OBJECT, ADDRESS),
        Call(Call(functools.partial, np.ndarray), (1,), OBJECT, ADDRESS),
    ],
)
def test_numpy_is_given_no_pointer_from_the_file(value):
    with pytest.raises(pickle.UnpicklingError):
        crossed(value, [argparse.Namespace, functools.partial])


def test_a_file_cannot_change_a_dtype_that_is_in_use():
    numbers = np.ones(1, [("a", "i8")])
    objects = (3, "|", None, ("a",), {"a": (OBJECT, 0)}, 8, 1, 27)
    found, changed = crossed([numbers, Call(same, numbers.dtype, state=objects)], [same])
    assert (found.dtype, changed) == (numbers.dtype, np.dtype([("a", "O")]))


def same(value):
    return value


def test_allowing_a_class_allows_none_of_its_methods(tmp_path):
    kind, path = type(tmp_path), tmp_path / "made"
    for value in (Call(Call(getattr, path, "touch")), Call(Call(getattr, kind, "touch"), path)):
        with pytest.raises(pickle.UnpicklingError, match=r"GLOBAL pathlib\.\S*Path\.touch"):
            crossed(value, [kind])
    assert not path.exists()


@pytest.mark.parametrize(
    "value",
    [
        Call(getattr, same, "__globals__"),
        Call(getattr, Call(same, same), "__globals__"),
        Call(getattr, [], "__class__"),
        Call(type, "Made", (), {}),
        Call(type, 1),
        Call(same, same, state={"changed": True}),
        Call(same, Options, state={"changed": True}),
        Call(copyreg._reconstructor, pathlib.PurePath, object, None),
        Call(copyreg._reconstructor, np.ndarray, np.ndarray, 1),
        Call(Call(getattr, object, "__new__"), pathlib.PurePath),
        Call(Call(getattr, np.ndarray, "__new__"), np.ndarray, 1),
        Call(set, wengert.ones(1).expand(2**60)),
        collections.defaultdict(print),
        np.array([print]),
    ],
)
def test_the_helpers_of_pickle_lead_nowhere_else(value):
    with pytest.raises(pickle.UnpicklingError):
        crossed(value, [same, Options, collections.defaultdict])
    assert not hasattr(same, "changed")
    assert not hasattr(Options, "changed")


def test_a_file_sets_no_protocol_or_method_on_a_tensor_or_a_state_dict():
    for value in (wengert.ones(1), collections.OrderedDict()):
        vars(value).update(vars(POINTER), __class__=list, note=1)
        assert vars(crossed(value)) == {"note": 1}


def test_nothing_allowed_runs_before_a_refusal(capsys):
    with pytest.raises(pickle.UnpicklingError, match="Options"):
        crossed([Call(print, "ran"), Options()], [print])
    assert capsys.readouterr().out == ""
