"""Writing a file so that it never holds a part of its content."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Whatever happens, the file has either its old content or all that the block wrote."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device cannot be replaced
        with open(path, "wb") as stream:
            yield stream
        return
    real = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(real), f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            with contextlib.suppress(OSError):
                shutil.copymode(real, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, real)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)
