"""A thread's floating-point control register, on x86-64, where subnormal numbers can be slow."""

from __future__ import annotations

import ctypes
from functools import cache

from llvmlite import binding as llvm

from wengert._compiler.backend.codegen.builder import Code, Term
from wengert._compiler.backend.runtime import jit
from wengert._compiler.backend.target import GENERIC, llvm_lock

# In MXCSR: subnormal results become zero, and subnormal operands count as zero.
_FLUSH_BITS = 0x8000 | 0x0040


@cache
def is_supported() -> bool:
    with llvm_lock:
        return bool(llvm.get_process_triple().startswith("x86_64"))


def save(code: Code, word: Term) -> None:
    _transfer(code, "stmxcsr", word)


def adopt(code: Code, word: Term) -> None:
    _transfer(code, "ldmxcsr", word)


def _transfer(code: Code, instruction: str, word: Term) -> None:
    if is_supported():
        code.declarations.add(f"declare void @llvm.x86.sse.{instruction}(ptr)")
        code.lines.append(f"call void @llvm.x86.sse.{instruction}({word})")


@cache
def _switch() -> jit.LoadedKernel:
    """Its words are a spare one, and the flush bits that are wanted."""
    code = Code()
    spare, wanted = code.argument("words"), code.word(1)
    save(code, spare)
    code.store(spare, (code.load(spare, "i64") & ~_FLUSH_BITS) + wanted)
    adopt(code, spare)
    return jit.load([code.finish()], GENERIC, careful=False)[0]


def set_flushing(flush: bool) -> bool:
    """For the calling thread. Returns whether the CPU has the setting."""
    if is_supported():
        function, words = _switch(), (ctypes.c_int64 * 2)(0, _FLUSH_BITS if flush else 0)
        prototype = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)
        prototype(function.address)(words, None)
    return is_supported()
