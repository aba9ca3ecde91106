"""The files of an embedding, which TensorBoard's projector reads."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from typing import Any

from tensorboard.plugins.projector.projector_config_pb2 import EmbeddingInfo

from wengert._core.tensor import Tensor
from wengert._support.atomic_write import replacing
from wengert.utils.tensorboard._summaries import as_array, as_images, as_png, tiled


def _as_tsv(rows: Sequence[Sequence[Any]]) -> bytes:
    """The projector knows no quoting, so a tab or a line break in a cell becomes a space."""
    lines = ["\t".join(re.sub(r"[\t\r\n]", " ", str(cell)) for cell in row) for row in rows]
    return "".join(line + "\n" for line in lines).encode()


def write_embedding(
    log_dir: str, tag: str, step: int, points: Any, labels: Any, header: Any, images: Any
) -> Any:
    """Returns its entry for the projector's configuration."""
    matrix = as_array(points)
    if matrix.ndim != 2:
        raise ValueError(f"mat should be 2D, with a row for each point, not {matrix.shape}")
    if any(each is not None and len(each) != len(matrix) for each in (labels, images)):
        raise ValueError(f"metadata and label_img need an entry for each of {len(matrix)} points")
    escaped = re.sub(r"[%/\\]", lambda found: f"%{ord(found[0]):02x}", tag)
    folder = f"{step:05}/{escaped}"
    info = EmbeddingInfo(tensor_name=f"{tag}:{step:05}", tensor_path=f"{folder}/tensors.tsv")
    files = {info.tensor_path: _as_tsv(matrix.tolist())}
    if labels is not None:
        labels = labels.tolist() if isinstance(labels, Tensor) else labels
        rows = [[label] for label in labels] if header is None else [header, *labels]
        if len({len(row) for row in rows}) > 1:
            raise ValueError("each row of metadata must be as long as metadata_header")
        info.metadata_path = f"{folder}/metadata.tsv"
        files[info.metadata_path] = _as_tsv(rows)
    if images is not None:
        batch, side = as_images(images, "NCHW"), math.ceil(math.sqrt(len(matrix)))
        info.sprite.image_path = f"{folder}/sprite.png"
        info.sprite.single_image_dim.extend([batch.shape[2], batch.shape[1]])
        files[info.sprite.image_path] = as_png(tiled(batch, side, side))
    os.makedirs(os.path.join(log_dir, folder), exist_ok=True)
    for path, content in files.items():
        with replacing(os.path.join(log_dir, path)) as stream:
            stream.write(content)
    return info
