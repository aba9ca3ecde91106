"""The systems where no native code can be made."""

from __future__ import annotations

import platform
import sys
import sysconfig


def cure_for_missing_backend() -> str:
    """What a user can do when no native code could be made: a sentence without its full stop."""
    if _llvmlite_has_wheel():
        return "Install llvmlite, or update it"
    if sysconfig.get_platform().startswith(("emscripten", "wasi")):
        return "WebAssembly cannot run native code, so leave out compile() here"
    return (
        "llvmlite has no wheel for this system, so get it from conda-forge or your package "
        "manager, or leave out compile()"
    )


def _llvmlite_has_wheel() -> bool:
    """As in the markers of pyproject.toml, but for what those cannot tell, such as musl."""
    if sys.implementation.name != "cpython" or sys.maxsize < 2**32:
        return False
    system = sysconfig.get_platform()
    if system == "win-arm64":
        return sys.version_info >= (3, 12) and not sysconfig.get_config_var("Py_GIL_DISABLED")
    if system.startswith("macosx"):
        return platform.machine() == "arm64"  # one Python may be built for both processors
    if system in ("linux-x86_64", "linux-aarch64"):
        return platform.libc_ver()[0] == "glibc"
    return system == "win-amd64"
