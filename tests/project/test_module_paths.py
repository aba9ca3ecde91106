"""Whatever wengert has of PyTorch's is also in the module in which PyTorch defines it."""

import importlib
import pkgutil

import missing_names
import pytest

PACKAGES = "nn nn.utils nn.parallel optim distributions autograd utils.data amp cuda.amp"


@pytest.mark.slow
def test_each_name_is_where_pytorch_defines_it(torch):
    paths = []
    for package in PACKAGES.split():
        theirs, ours = (importlib.import_module(f"{x}.{package}") for x in ("torch", "wengert"))
        for name in getattr(theirs, "__all__", dir(theirs)):
            home = getattr(getattr(theirs, name), "__module__", "")
            is_code = callable(getattr(ours, name, None))
            if is_code and home.startswith(f"torch.{package}.") and "._" not in home + "." + name:
                paths.append((home.replace("torch", "wengert", 1), name, getattr(ours, name)))
    assert len(paths) > 250
    for home, name, value in paths:
        assert pkgutil.resolve_name(f"{home}:{name}") is value


def test_such_a_module_imports_in_each_way():
    import wengert.distributions.gamma
    from wengert.distributions.normal import Normal
    from wengert.functional import einsum

    assert (Normal, einsum) == (wengert.distributions.Normal, wengert.einsum)
    assert wengert.distributions.gamma.Gamma is wengert.distributions.Gamma
    assert importlib.util.find_spec("wengert.nn.modules.fold")
    assert callable(wengert.multiprocessing.spawn)
    assert importlib.import_module("wengert.multiprocessing.spawn").ProcessContext


@pytest.mark.slow
def test_the_list_of_missing_names_is_current(torch):
    assert missing_names.updated_page() == missing_names.PAGE.read_text("utf-8")
