import platform
import subprocess
import sys
import sysconfig

import pytest

from wengert._compiler.backend.platforms import cure_for_missing_backend


@pytest.mark.parametrize(
    ("system", "machine", "libc", "advice"),
    [
        ("linux-x86_64", "x86_64", "glibc", "Install llvmlite"),
        ("linux-aarch64", "aarch64", "glibc", "Install llvmlite"),
        ("win-amd64", "AMD64", "", "Install llvmlite"),
        ("macosx-10.13-universal2", "arm64", "", "Install llvmlite"),
        ("macosx-10.13-universal2", "x86_64", "", "llvmlite has no wheel"),
        ("linux-x86_64", "x86_64", "musl", "llvmlite has no wheel"),
        ("linux-ppc64le", "ppc64le", "glibc", "llvmlite has no wheel"),
        ("emscripten-4.0.9-wasm32", "wasm32", "emscripten", "WebAssembly cannot"),
    ],
)
def test_the_cure_fits_the_system(monkeypatch, system, machine, libc, advice):
    monkeypatch.setattr(sysconfig, "get_platform", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(platform, "libc_ver", lambda: (libc, ""))
    assert cure_for_missing_backend().startswith(advice)


def test_the_cure_needs_no_llvmlite():
    code = (
        "import sys; sys.modules['llvmlite'] = None;"
        "from wengert._compiler.backend.platforms import cure_for_missing_backend as cure;"
        "print(cure())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == cure_for_missing_backend() + "\n"
