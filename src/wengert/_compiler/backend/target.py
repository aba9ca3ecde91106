"""The CPU that code is made for."""

from __future__ import annotations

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
    from llvmlite import binding as llvm  # the passes must work without it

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
