"""The CPU that code is made for, and the systems where none can be made."""

from __future__ import annotations

import platform
import sys
import sysconfig
from functools import cache
from typing import NamedTuple

from wengert._support.locks import fork_safe_lock

# Held for every use of LLVM, whose own lock a fork could leave taken for good.
llvm_lock = fork_safe_lock()


class Target(NamedTuple):
    cpu: str
    features: str
    vector_bytes: int
    vector_registers: int


# What every CPU of the host's architecture has.
GENERIC = Target("", "", 16, 16)


@cache
def host() -> Target:
    from llvmlite import binding as llvm  # the rest of this module must work without it

    with llvm_lock:
        try:
            features = llvm.get_host_cpu_features()
        except RuntimeError:
            return GENERIC
        # The system may withhold features that the CPU's name implies, so they are listed in full.
        name, listed = llvm.get_host_cpu_name(), features.flatten()
        is_arm = llvm.get_process_triple().startswith(("aarch64", "arm64"))
    if features.get("avx512f"):
        return Target(name, listed, 64, 32)
    if features.get("avx"):
        return Target(name, listed, 32, 16)
    return Target(name, listed, 16, 32 if is_arm else 16)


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
