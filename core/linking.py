"""Compiles the functions that only compiled code calls as parts, which are optimised once, in the entry that uses them.

numba would optimise each one, with all that it calls, and make machine code that nothing runs. It would do so again for
each width of integer and each constant that is passed. That was two thirds of the wait for the first run.

This builds on numba's compiler and code libraries, which is one reason why its version is bounded.
"""

import gc
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite.binding import Linkage
from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.core.utils import pysignature
from numba.extending import lower_builtin

_DEFAULT_FLAGS = compiler.Flags().values()


class _Flags(compiler.Flags):  # type: ignore[misc]
    """numba hashes and compares its flags whenever it types an operation, and would read each through a property."""

    def values(self) -> dict[str, Any]:
        return {**_DEFAULT_FLAGS, **self._values}


class _Part(JITCodeLibrary):  # type: ignore[misc]
    """One function's LLVM code, without that of the functions that it calls."""

    def finalize(self) -> None:
        self._finalized = True

    @property
    def with_callees(self) -> list[Any]:
        """Each comes after one of its callers, as the linker drops what nothing has asked for yet."""
        return [self, *dict.fromkeys(self._linking_libraries)]


class _Whole(JITCodeLibrary):  # type: ignore[misc]
    """An entry with all its parts. Nothing else calls those, so LLVM may merge them and change how they are called."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class EntryCompiler(compiler.Compiler):  # type: ignore[misc]
    """The `pipeline_class` of a function that Python calls."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.flags = _Flags(self.state.flags)
        self.state.library = _Whole(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # the compiler makes millions of objects that stay in use
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


def register_part(function: Callable[..., Any], inline: bool) -> None:
    """Let compiled code call a function."""

    @cache
    def compiled(*argument_types: Any) -> Any:
        flags = _Flags()
        flags.nrt = flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.error_model = "numpy"
        flags.forceinline = inline
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _Part(target.codegen(), function.__qualname__)
        return compiler.compile_extra(typing, target, function, argument_types, None, flags, {}, library)

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, positional: Any, named: Any) -> Any:
            parameters = pysignature(function)
            arguments = parameters.bind(*positional, **named).arguments.values()
            return compiled(*map(_widened, arguments)).signature.replace(pysig=parameters)

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        part = compiled(*signature.args)
        context.add_linking_libs(part.library.with_callees)
        return context.call_internal(builder, part.fndesc, part.signature, arguments)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(call)


def _widened(argument_type: Any) -> Any:
    """Return one type for all signed integers, which numba's arithmetic widens anyway, and none for a constant."""
    plain = types.unliteral(argument_type)
    return types.int64 if isinstance(plain, types.Integer) and plain.signed else plain
