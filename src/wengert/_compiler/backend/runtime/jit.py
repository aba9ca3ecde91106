"""Compiles kernels to object code, loads that, and shares the functions within the process."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate

import llvmlite
from llvmlite import binding as llvm

from wengert._compiler.backend.codegen.builder import SIGNATURE, FunctionBody, switch
from wengert._compiler.backend.codegen.kernel import Kernel, body_of
from wengert._compiler.backend.runtime import disk_cache, libm
from wengert._compiler.backend.target import GENERIC, Target, llvm_lock

# LLVM's quick code generator takes a fraction of the careful one's time, and makes slower code.
# It gets the kernels that together do no more than this share of a step's work.
NEGLIGIBLE_WORK = 0.005
# It also gets the kernels whose lines run only a few times, if they have this many lines in all.
FEW_REPEATS = 8
MANY_LINES = 2000
# Much of LLVM's time goes into starting each of its passes on each function. So kernels share a
# function until it has about this many lines.
FUNCTION_LINES = 1000


class _Library:
    """Loaded object code."""

    def __init__(self, code: bytes) -> None:
        libm.register()
        machine = _machine(GENERIC, careful=False)  # it only loads, and is quicker to make
        self.engine = engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        weakref.finalize(self, _unload, engine).atexit = False
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()


def _unload(engine: llvm.ExecutionEngine) -> None:
    with llvm_lock:
        engine.close()


class LoadedKernel:
    """Native code, which stays loaded while this object lives."""

    def __init__(self, library: _Library, position: int, careful: bool, case: int = 0) -> None:
        self._library = library
        self.careful, self.case = careful, case
        self.address: int = library.engine.get_function_address(f"kernel{position}")


_loaded: weakref.WeakValueDictionary[tuple[Target, Kernel], LoadedKernel]
_loaded = weakref.WeakValueDictionary()


def compile_kernels(work: Mapping[Kernel, float], target: Target) -> dict[Kernel, LoadedKernel]:
    """`work` says how much each kernel does in a step."""
    negligible = _negligible(work)
    with llvm_lock:
        functions = {}
        for kernel in work:
            function = _loaded.get((target, kernel))
            if function and (function.careful or kernel in negligible):
                functions[kernel] = function
        bodies = {kernel: body_of(kernel) for kernel in work if kernel not in functions}
        lines = {kernel: body.text.count("\n") for kernel, body in bodies.items()}
        quick = {kernel for kernel in bodies if work[kernel] < FEW_REPEATS * lines[kernel]}
        if sum(lines[kernel] for kernel in quick - negligible) < MANY_LINES:
            quick.clear()
        quick |= negligible
        for careful in (True, False):
            if batches := _batches({k: n for k, n in lines.items() if (k not in quick) == careful}):
                joined = [switch([bodies[kernel] for kernel in batch]) for batch in batches]
                library = _Library(object_code(joined, target, careful))
                for position, batch in enumerate(batches):
                    for case, kernel in enumerate(batch):
                        functions[kernel] = LoadedKernel(library, position, careful, case)
        _loaded.update({(target, kernel): function for kernel, function in functions.items()})
        return functions


def load(bodies: Sequence[FunctionBody], target: Target, careful: bool) -> list[LoadedKernel]:
    """The functions in native code, from LLVM's careful code generator or its quick one."""
    with llvm_lock:
        library = _Library(object_code(bodies, target, careful))
        return [LoadedKernel(library, i, careful) for i in range(len(bodies))]


def _batches(lines: Mapping[Kernel, int]) -> list[list[Kernel]]:
    """Short kernels go together, so that they need not save the registers that long ones use."""
    batches: list[list[Kernel]] = []
    room = 0
    for kernel in sorted(lines, key=lines.__getitem__):
        if room <= 0:
            batches.append([])
            room = FUNCTION_LINES
        batches[-1].append(kernel)
        room -= lines[kernel]
    return batches


def _negligible(work: Mapping[Kernel, float]) -> set[Kernel]:
    kernels, limit = sorted(work, key=work.__getitem__), NEGLIGIBLE_WORK * sum(work.values())
    totals = accumulate(work[kernel] for kernel in kernels)
    return {kernel for kernel, total in zip(kernels, totals, strict=True) if total <= limit}


def module_text(bodies: Sequence[FunctionBody]) -> str:
    declarations = sorted(frozenset[str]().union(*(body.declarations for body in bodies)))
    functions = [
        f"define i64 @kernel{position}{SIGNATURE} #0 {{\n{body.text}\n}}"
        for position, body in enumerate(bodies)
    ]
    # The width stops LLVM from halving vectors on CPUs where it would not choose the widest itself.
    attributes = 'attributes #0 = { nounwind "min-legal-vector-width"="512" }'
    return "\n".join([*declarations, *functions, attributes])


def object_code(bodies: Sequence[FunctionBody], target: Target, careful: bool) -> bytes:
    text = module_text(bodies)
    versions = llvmlite.__version__, llvm.llvm_version_info, llvm.get_process_triple()
    key = disk_cache.key_of(*versions, target.cpu, target.features, careful, text)
    code = disk_cache.load(key)
    if code is None:
        code = _generate(text, _shared_machine(target, careful))
        disk_cache.store(key, code)
    return code


def assembly(text: str, target: Target) -> str:
    with llvm_lock, llvm.parse_assembly(text) as module:
        return str(_machine(target, careful=True).emit_assembly(module))


def _generate(text: str, machine: llvm.TargetMachine) -> bytes:
    """No IR pass runs: the emitters have already vectorized and hoisted."""
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()  # code generation would abort the process instead of raising
        return bytes(machine.emit_object(module))


def _machine(target: Target, careful: bool) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        target.cpu, target.features, opt=2 if careful else 0, jit=True
    )


_shared_machine = cache(_machine)
