"""`wengert run --compile`: the loops of the script and of the user's modules are rewritten."""

import atexit
import contextlib
import importlib.abc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from wengert._compiler.loops import step, training
from wengert._compiler.loops.rewrite import compile_with_loops
from wengert._core.source_location import LIBRARY_ROOT

_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")


def start(source: bytes, plain: CodeType) -> CodeType:
    """The code to run in place of the script's `plain` code."""
    if not step.is_enabled():
        return plain
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())
    atexit.register(_print_summary, os.getpid())
    return compile_with_loops(source, plain.co_filename, is_script=True) or plain


def _print_summary(process_id: int) -> None:
    if os.getpid() != process_id:
        return
    # The script may have closed either stream, or made `sys.stderr` a log of its own.
    with contextlib.suppress(OSError, ValueError, AttributeError):
        sys.stdout.flush()
    with contextlib.suppress(OSError, ValueError):
        print(training.summary(training.training_loops()), file=sys.__stderr__)


def _is_users(file: str) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return not is_installed and not file.startswith((_STANDARD_LIBRARY, LIBRARY_ROOT))


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and type(spec.loader) is SourceFileLoader and _is_users(file := spec.loader.path):
            # Python's own loader is left to report what cannot be read or compiled.
            with contextlib.suppress(OSError):
                if code := compile_with_loops(Path(file).read_bytes(), file):
                    spec.loader = _Loader(name, file, code)
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: str, code: CodeType) -> None:
        super().__init__(name, file)
        self._code = code

    def get_code(self, fullname: str) -> CodeType:
        super().get_code(fullname)  # for the warnings and the .pyc file of a plain import
        return self._code
