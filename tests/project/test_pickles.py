"""What a release pickled still opens, and what is pickled now names nothing that may move."""

import io
import lzma
import pickle
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import wengert
from wengert import distributions, nn

from support import picklable

STORED = Path(__file__).parents[1] / "stored"
RELEASED = lzma.decompress((STORED / "0.1-everything.pickle.xz").read_bytes())


@pytest.fixture(scope="module")
def released():
    return pickle.loads(RELEASED)


@pytest.fixture(scope="module")
def current():
    with wengert.random.fork_rng():
        return {"names": picklable.public_names(), "instances": picklable.instances()}


def globals_in(stored):
    """The module and the name of each function and class that a pickle refers to."""
    found = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            found.add((module, name))
            return super().find_class(module, name)

    Noting(io.BytesIO(stored)).load()
    return {(module, name) for module, name in found if module.startswith("wengert")}


def open_in_a_new_process(stored):
    code = "import pickle, sys; pickle.load(sys.stdin.buffer)"
    done = subprocess.run([sys.executable, "-c", code], input=stored, capture_output=True)
    return done.returncode, done.stderr.decode()


def test_released_names_lead_to_the_public_objects(released):
    names = released["names"]
    assert len(names) > 1500
    others = [path for path, value in names.items() if pkgutil.resolve_name(path) is not value]
    # It was stored as the method of `_ConvNd`, which takes PyTorch's arguments for that class.
    assert others == ["wengert.nn:Conv1d.__init__"]


def test_released_instances_are_like_new_ones(released, current):
    assert len(released["instances"]) > 250
    for name, old in released["instances"].items():
        new = current["instances"][name]
        assert type(old) is type(new), name
        if isinstance(old, (nn.Module, distributions.Distribution)):
            assert repr(old) == repr(new)


def test_released_instances_work(released):
    stored, x = released["instances"], wengert.tensor([0.0, 1.0])
    assert stored["holder"].act(x[None, None]).tolist() == [[[0, 0, 1, 1]]]
    wengert.testing.assert_close(stored["compiled function"](x), x.sin())
    wengert.testing.assert_close(stored["jacobian"](x), x.cos().diag())
    assert stored["fit"].x.tolist() == pytest.approx([1, 1], abs=1e-4)
    assert isinstance(stored["holder"](x), slice)  # what its hook returns
    stored["hook"].remove()
    assert stored["holder"](x).shape == (2,)


def test_new_pickles_name_no_private_module(released, current):
    names = globals_in(pickle.dumps([released, current]))
    assert len(names) > 1500
    assert sorted((module, name) for module, name in names if "._" in module) == []


def test_old_and_new_pickles_open_in_a_new_process(current):
    assert open_in_a_new_process(RELEASED) == (0, "")
    assert open_in_a_new_process(pickle.dumps(current["instances"])) == (0, "")


def test_load_matches_an_allowed_name_by_its_released_one():
    # Written by version 0.1: save({"law": Normal(1.0, 2.0), "act": wengert.tanh}, path)
    path = STORED / "0.1-objects.pt"
    with wengert.serialization.safe_globals([distributions.Normal, wengert.tanh]):
        stored = wengert.load(path)
    assert (stored["law"].variance.item(), stored["act"]) == (4, wengert.tanh)
    with (
        wengert.serialization.safe_globals([distributions.Normal, wengert.sin]),
        pytest.raises(pickle.UnpicklingError, match=r"GLOBAL wengert\._ops\.analytic\.tanh"),
    ):
        wengert.load(path)


def test_a_class_prints_with_its_public_path():
    assert repr(distributions.Normal) == "<class 'wengert.distributions.Normal'>"
    assert wengert.Tensor.view.__qualname__ == "Tensor.view"


def test_only_the_released_modules_are_supplied():
    with pytest.raises(ModuleNotFoundError):
        __import__("wengert._ops.never_existed")
    with pytest.raises(AttributeError):
        pickle.loads(b"cwengert._ops.elementary\nnever_existed\n.")


def test_import_leaves_the_old_names_unloaded():
    code = "import sys, wengert.nn; print('wengert._support.old_names' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
