"""From LLVM's text to machine code for this processor, and from machine code to an address."""

from __future__ import annotations

from functools import cache
from typing import Any

import llvmlite.binding as llvm

from ppl.cache import cached


@cache
def _processor() -> tuple[str, str]:
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system.
        features = ""
    return llvm.get_host_cpu_name(), features


def target() -> str:
    """All that machine code depends on besides its source: a part of any cache key."""
    return f"{llvm.get_process_triple()} {llvm.llvm_version_info} {' '.join(_processor())}"


def vector_width() -> int:
    """How many numbers a loop should take at a time."""
    return 8 if "+avx512f" in _processor()[1] else 4


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = _processor()
    host = llvm.Target.from_triple(llvm.get_process_triple())
    return host.create_target_machine(cpu=cpu, features=features, opt=2, jit=True)


def object_code(ir: str, optimise: bool = False) -> bytes:
    machine = _machine()
    with llvm.create_context() as context, llvm.parse_assembly(ir, context) as module:
        module.triple = machine.triple
        module.data_layout = str(machine.target_data)
        module.verify()
        if optimise:
            tuning = llvm.create_pipeline_tuning_options(speed_level=2)
            passes = llvm.create_pass_builder(machine, tuning)
            passes.getModulePassManager().run(module, passes)
        return bytes(machine.emit_object(module))


def cached_object_code(ir: str) -> bytes:
    return cached("native", f"{target()}\n{ir}".encode(), lambda: object_code(ir))


@cache
def _engine(code: bytes) -> Any:
    """The engine owns the code's memory, so it is kept for the life of the process."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def load(code: bytes, name: str) -> int:
    """The address of a function in object code, which may call the C library."""
    address = int(_engine(code).get_function_address(name))
    if not address:
        raise LookupError(f"the object code has no function {name}")
    return address
