"""Downloading weights, and loading the models that a folder's `hubconf.py` offers."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any, Self
from urllib.parse import urlparse
from urllib.request import Request, urlopen

from wengert import serialization
from wengert._support.atomic_write import replacing

__all__ = ["download_url_to_file", "get_dir", "load", "load_state_dict_from_url", "set_dir"]

# Finds the start of a file's SHA-256 in its name, as in "resnet18-f37072fd.pth".
HASH_REGEX = re.compile(r"-([a-f0-9]*)\.")

_CHUNK_SIZE = 1 << 17
_GUARDED_GLOBALS = ("_chosen_dir",)
_chosen_dir: str | None = None


class tqdm:
    """A progress bar on a terminal's standard error, with the part of tqdm's API that is needed
    by those who import it from here. `unit="B"` counts bytes."""

    def __init__(
        self,
        iterable: Iterable[Any] = (),
        desc: str = "",
        total: float | None = None,
        disable: bool = False,
        unit: str = "it",
        unit_scale: bool = False,
        unit_divisor: int = 1000,
    ) -> None:
        from rich import console, progress

        self.iterable, self.total, self.n = iterable, total, 0.0
        count: progress.ProgressColumn = progress.MofNCompleteColumn()
        if unit == "B" and unit_scale:
            count = progress.DownloadColumn(binary_units=unit_divisor == 1024)
        screen = console.Console(stderr=True)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            *(progress.BarColumn(), count, progress.TimeRemainingColumn()),
            console=screen,
            disable=disable or not screen.is_terminal,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(desc, total=total)

    def update(self, n: float = 1) -> None:
        """Count `n` more units."""
        self.n += n
        if not self._bar.disable:
            self._bar.start()
            self._bar.update(self._task, completed=self.n, total=self.total)

    def close(self) -> None:
        """Stop redrawing the bar."""
        if not self._bar.disable:
            self._bar.stop()

    def __iter__(self) -> Iterator[Any]:
        with self:
            for item in self.iterable:
                yield item
                self.update()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _get_torch_home() -> str:
    cache = os.environ.get("XDG_CACHE_HOME", os.path.join("~", ".cache"))
    return os.path.expanduser(os.environ.get("TORCH_HOME", os.path.join(cache, "torch")))


def get_dir() -> str:
    """The folder for downloads. It is PyTorch's, `$TORCH_HOME/hub`, until `set_dir` is called."""
    return _chosen_dir or os.path.join(_get_torch_home(), "hub")


def set_dir(d: str | os.PathLike[str]) -> None:
    """Keep downloads in the folder `d`."""
    global _chosen_dir
    _chosen_dir = os.path.expanduser(d)


def download_url_to_file(
    url: str, dst: str, hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Write the file `dst`, but only if all of it arrives and its SHA-256 has `hash_prefix`."""
    digest = hashlib.sha256()
    with urlopen(Request(url, headers={"User-Agent": "wengert.hub"})) as response:
        length = response.headers.get("Content-Length")
        size = None if length is None else int(length)
        bar = tqdm(total=size, disable=not progress, unit="B", unit_scale=True)
        with bar, replacing(os.path.expanduser(dst)) as stream:
            while chunk := response.read(_CHUNK_SIZE):
                stream.write(chunk)
                digest.update(chunk)
                bar.update(len(chunk))
            if size is not None and bar.n < size:
                raise RuntimeError(f"the download of {url} ended after {bar.n:.0f} of {size} bytes")
            if hash_prefix is not None and not digest.hexdigest().startswith(hash_prefix):
                raise RuntimeError(
                    f'invalid hash value (expected "{hash_prefix}", got "{digest.hexdigest()}")'
                )


def load_state_dict_from_url(
    url: str,
    model_dir: str | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool | None = None,
) -> Any:
    """`wengert.load` a checkpoint, after downloading it unless `model_dir` has it already.

    With `check_hash`, a name such as "resnet18-f37072fd.pth" gives the start of its SHA-256.
    """
    folder = os.path.join(get_dir(), "checkpoints") if model_dir is None else model_dir
    name = os.path.basename(urlparse(url).path) if file_name is None else file_name
    if not name:
        raise ValueError(f"{url} names no file; pass file_name")
    path = os.path.join(folder, name)
    if not os.path.exists(path):
        os.makedirs(folder, exist_ok=True)
        print(f'Downloading: "{url}" to {path}')
        found = HASH_REGEX.search(name) if check_hash else None
        download_url_to_file(url, path, found[1] if found else None, progress)
    return serialization.load(path, map_location, weights_only=weights_only)


def load(
    repo_or_dir: str | os.PathLike[str],
    model: str,
    *args: Any,
    source: str = "github",
    trust_repo: bool | str | None = "check",
    force_reload: bool = False,
    verbose: bool = True,
    skip_validation: bool = False,
    **kwargs: Any,
) -> Any:
    """Run the `hubconf.py` of a folder, and call its function `model` with the other arguments.

    `source` must be "local". The four options after it concern downloads from GitHub only.
    """
    if source.lower() == "github":
        raise NotImplementedError(
            f"wengert.hub downloads no code. Clone {repo_or_dir} from GitHub, and call "
            f"hub.load(folder, {model!r}, source='local')."
        )
    if source.lower() != "local":
        raise ValueError(f'Unknown source: "{source}". Allowed values: "github" | "local".')
    folder = os.fspath(repo_or_dir)
    sys.path.insert(0, folder)
    try:
        offered = _run_hubconf(folder)
        needed = offered.get("dependencies", ())
        if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
            raise RuntimeError(f"Missing dependencies: {', '.join(missing)}")
        if not callable(offered.get(model)):
            raise RuntimeError(f"Cannot find callable {model} in hubconf")
        return offered[model](*args, **kwargs)
    finally:
        sys.path.remove(folder)


def _run_hubconf(folder: str) -> dict[str, Any]:
    spec = importlib.util.spec_from_file_location("hubconf", os.path.join(folder, "hubconf.py"))
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return vars(module)
