"""The list of classes that `load` may build."""

import io
import pickle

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
