import gc
import os

import pytest

import wengert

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
