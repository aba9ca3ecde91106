import gc
import os

import pytest

import wengert
from wengert._core import override_wrappers

from support import no_skips
from support.reach import ReachCheck


def pytest_configure(config):
    if os.environ.get("WENGERT_TEST_CI"):  # the whole suite runs, with everything installed
        config.pluginmanager.register(no_skips)
        config.pluginmanager.register(ReachCheck(wengert))


def pytest_collection_finish():
    gc.freeze()  # else every full collection walks all the collected tests again


@pytest.fixture(params=["wengert", "torch"])
def t(request):
    """Each library in turn. The run on PyTorch checks the test's expectations themselves."""
    return pytest.importorskip(request.param)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(autouse=True, scope="session")
def own_disk_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WENGERT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def default_modes():
    yield
    wengert.set_default_dtype(wengert.float32)
    wengert.set_grad_enabled(True)


@pytest.fixture(autouse=True)
def without_override_wrappers():
    """Each test starts as a program does, before any `__torch_function__` has appeared."""
    yield
    for function, original in override_wrappers.ORIGINALS.items():
        function.__code__, function.__kwdefaults__ = original.__code__, original.__kwdefaults__
        function.__dict__ = vars(original).copy()
    override_wrappers.ORIGINALS.clear()
    override_wrappers.install.cache_clear()
