"""The package as a whole: its import, its stub, its CI command, and what users stored with it."""

import inspect
import pickle
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import write_method_stub

import wengert

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"


def test_import_loads_numpy_and_nothing_else_outside_the_standard_library():
    code = "import sys; old = {*sys.modules}; import wengert; print(*{*sys.modules} - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    packages = {name.partition(".")[0] for name in loaded}
    assert packages - sys.stdlib_module_names == {"numpy", "wengert"}


def test_the_method_stub_is_in_step():
    assert write_method_stub.STUB.read_text("utf-8") == write_method_stub.stub_text()


def test_every_public_function_and_method_has_a_docstring():
    owners = [wengert, wengert.Tensor, wengert.autograd, wengert.autograd.forward_ad, wengert.func]
    owners += [wengert.nn, wengert.nn.functional, wengert.nn.init, wengert.optim]
    members = {
        f"{owner.__name__}.{name}": getattr(owner, name)
        for owner in owners
        for name in getattr(owner, "__all__", dir(owner))
        if not name.startswith("_")
    }
    documented = {n for n, m in members.items() if inspect.getdoc(m) or not callable(m)}
    assert len(members) > 400
    assert documented == set(members)


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*$", README.read_text("utf-8"), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text("utf-8").splitlines()


def test_the_install_command_for_musl_has_every_dependency_but_llvmlite():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    names = [line.partition(">=")[0] for line in project["dependencies"]]
    names.remove("llvmlite")
    assert f"pip install {' '.join(names)}\n" in (ROOT / "docs" / "backend.md").read_text("utf-8")


def test_a_pickle_from_version_0_1_opens():
    stored = pickle.loads((ROOT / "tests" / "stored" / "0.1.pickle").read_bytes())
    assert (stored["dtype"], stored["size"], stored["device"]) == (
        wengert.int8,
        (2,),
        wengert.device(),
    )
    assert stored["tensor"].tolist() == [[0, 2], [1, 3]]
    assert stored["maximum"].indices.tolist() == [1, 1]
    net, optimizer = stored["net"], stored["optimizer"]
    net(wengert.ones(1, 2)).sum().backward()
    optimizer.step()
    assert net[0].weight.tolist() == [pytest.approx([0.8, 0.8])]  # two Adam steps of 0.1 from 1
    wengert.set_rng_state(stored["rng_state"])
    wanted = pytest.approx([0.4963, 0.7682], abs=1e-4)  # PyTorch's first two after seed 0
    assert wengert.rand(2).tolist() == wanted
    assert wengert.rand(2, generator=stored["generator"]).tolist() == wanted
