"""Writing a file so that it never holds a part of its content."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from typing import BinaryIO

# Seconds between tries to replace a file. A virus scanner or a loader soon lets go of it.
_PAUSES = (0.01, 0.03, 0.1, 0.2, 0.4, 0.6)
_DESCRIPTORS = re.compile(r"/dev/fd|/proc/.+/fd")


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Whatever happens, the file has either its old content or all that the block wrote.

    The exceptions are files that can be written but not replaced, such as a pipe.
    """
    path = os.fspath(path)
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if old is not None and (not stat.S_ISREG(old.st_mode) or _names_a_descriptor(path)):
        with open(path, "wb") as stream:
            yield stream
        return
    # Replacing needs only the folder's permission, so ask for the file's too.
    is_effective = os.access in os.supports_effective_ids
    if old is not None and not os.access(path, os.W_OK, effective_ids=is_effective):
        raise PermissionError(errno.EACCES, "Permission denied: the file is read-only", path)
    real = os.path.realpath(path)
    with contextlib.ExitStack() as unless_complete:
        try:
            with _open_draft(real, old) as stream:
                draft = stream.name
                unless_complete.callback(_remove, draft)
                if old is not None and _is_beside(draft, real):
                    _copy_permissions(real, old, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
        except OSError as error:
            if error.errno is None:
                raise
            raise OSError(error.errno, error.strerror, path) from None
        unless_complete.pop_all()
    try:
        _move(draft, real)
    except OSError as error:
        hint = ". Another program may have it open" if isinstance(error, PermissionError) else ""
        raise OSError(
            error.errno,
            f"cannot replace {path} ({error.strerror or error}){hint}. "
            f"The new content is kept in {_keep(draft, real)}",
        ) from None


def _names_a_descriptor(path: str) -> bool:
    """As /dev/stdout does. Whoever holds the descriptor would not see a file put in its place."""
    while not _DESCRIPTORS.fullmatch(os.path.realpath(os.path.dirname(path))):
        if not os.path.islink(path):
            return False
        path = os.path.join(os.path.dirname(path), os.readlink(path))
    return True


def _open_draft(real: str, old: os.stat_result | None) -> BinaryIO:
    name = f".{os.urandom(8).hex()}.tmp"
    try:
        return open(os.path.join(os.path.dirname(real), name), "xb")
    except OSError as error:
        if old is None or error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
    # Only the file is writable. The folder for temporary files is shared, so the draft is private.
    private = functools.partial(os.open, mode=0o600)
    return open(os.path.join(tempfile.gettempdir(), name), "xb", opener=private)


def _is_beside(draft: str, real: str) -> bool:
    return os.path.dirname(draft) == os.path.dirname(real)


def _copy_permissions(real: str, old: os.stat_result, draft: str) -> None:
    """As far as this user and this file system may."""
    if hasattr(os, "chown"):
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(draft, *owner)
    with contextlib.suppress(OSError):
        shutil.copymode(real, draft)
        shutil.copystat(real, draft)  # for access control lists; writing renews the times


def _move(draft: str, real: str) -> None:
    if _is_beside(draft, real):
        try:
            return _replace(draft, real)
        except OSError as error:
            if error.errno not in (errno.EBUSY, errno.EXDEV):  # a file mounted into a container
                raise
    shutil.copyfile(draft, real)
    _remove(draft)


def _replace(draft: str, real: str) -> None:
    """Windows refuses for as long as any program has either file open."""
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            return os.replace(draft, real)
        time.sleep(pause)
    os.replace(draft, real)


def _keep(draft: str, real: str) -> str:
    """Where the draft is, after a try to give it a name that its owner will find."""
    stem, suffix = os.path.splitext(real)
    kept = f"{stem}.new-{os.urandom(4).hex()}{suffix}"
    try:
        os.rename(draft, kept)
    except OSError:
        return draft
    return kept


def _remove(draft: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(draft)
