"""Object code kept between processes. Whatever goes wrong here costs only a recompile.

An entry is a file named by its key, which holds a SHA-256 of key and code, and then the code.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

MAX_BYTES = 64 << 20
# Small entries count as this, which bounds their number too.
_ENTRY_BYTES = 16 << 10
_DIGEST_BYTES = 32

_written_since_pruning: dict[Path, int] = {}


def key_of(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()


def load(key: str) -> bytes | None:
    try:
        path = _folder() / key
        if not _is_private(path.parent.stat()):
            return None
        with path.open("rb") as file:
            if not _is_private(os.fstat(file.fileno())):
                return None
            digest, code = file.read(_DIGEST_BYTES), file.read(MAX_BYTES)
    except OSError:
        return None
    if digest != _digest(key, code):
        return None
    with contextlib.suppress(OSError):
        path.touch()  # pruning drops what was used longest ago
    return code


def store(key: str, code: bytes) -> None:
    with contextlib.suppress(OSError):
        folder = _folder()
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not _is_private(folder.stat()):
            return
        descriptor, draft = tempfile.mkstemp(dir=folder)
        try:
            with open(descriptor, "wb") as file:
                file.write(_digest(key, code) + code)
            os.replace(draft, folder / key)
        except BaseException:
            os.unlink(draft)
            raise
        _prune(folder, max(len(code), _ENTRY_BYTES))


def _folder() -> Path:
    """One of our own, so that pruning never meets a file of the user's."""
    root = os.environ.get("WENGERT_CACHE_DIR", "").strip()
    if not root:
        import platformdirs

        root = platformdirs.user_cache_dir("wengert", appauthor=False)
    return Path(os.path.expanduser(root), "wengert-kernels")


def _is_private(status: os.stat_result) -> bool:
    """The entries are run as code, so nobody else may have been able to write them."""
    if not hasattr(os, "geteuid"):
        return True  # Windows, where a user's own folders are private
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _digest(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _prune(folder: Path, added: int) -> None:
    """Leaves room for what this process writes until it next looks."""
    room = MAX_BYTES // 4
    written = _written_since_pruning[folder] = _written_since_pruning.get(folder, room) + added
    if written <= room:
        return
    _written_since_pruning[folder] = 0
    entries = []
    for entry in os.scandir(folder):
        with contextlib.suppress(OSError):  # another process may be pruning too
            status = entry.stat()
            entries.append((status.st_mtime_ns, max(status.st_size, _ENTRY_BYTES), entry.path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > MAX_BYTES - room:
            with contextlib.suppress(OSError):
                os.unlink(path)
