"""Values as TensorBoard's `Summary` messages."""

from __future__ import annotations

import functools
import io
import numbers
import wave
from collections.abc import Mapping
from typing import Any

import numpy as np
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary, SummaryMetadata
from tensorboard.plugins.hparams import api_pb2, metadata as hparams_metadata, plugin_data_pb2
from tensorboard.plugins.pr_curve.plugin_data_pb2 import PrCurvePluginData
from tensorboard.util.tensor_util import make_tensor_proto

from wengert._core.shapes import Array
from wengert._core.tensor import Tensor


def as_array(value: Any) -> Array:
    array = value.numpy(force=True) if isinstance(value, Tensor) else np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"expected a tensor, an array or a number, not {type(value).__name__}")
    return array


def _summary(tag: str, **content: Any) -> Any:
    return Summary(value=[Summary.Value(tag=tag, **content)])


def _for_plugin(tag: str, plugin: str, tensor: Any, content: bytes = b"") -> Any:
    data = SummaryMetadata.PluginData(plugin_name=plugin, content=content)
    return _summary(tag, tensor=tensor, metadata=SummaryMetadata(plugin_data=data))


def scalar(tag: str, value: Any, new_style: bool = False, double_precision: bool = False) -> Any:
    array = as_array(value)
    if array.size != 1:
        raise ValueError(f"the scalar {tag!r} must have one element, but has {array.size}")
    if not new_style:
        return _summary(tag, simple_value=float(array.item()))
    kind = np.float64 if double_precision else np.float32
    return _for_plugin(tag, "scalars", make_tensor_proto(kind(array.item())))


@functools.cache
def _default_edges() -> list[float]:
    """TensorFlow's: each bucket is a tenth wider than the last, from 1e-12 to 1e20."""
    edges = [1e-12]
    while edges[-1] * 1.1 < 1e20:
        edges.append(edges[-1] * 1.1)
    return [*(-edge for edge in reversed(edges)), 0.0, *edges]


def histogram(tag: str, values: Any, bins: Any, max_bins: int | None) -> Any:
    flat = as_array(values).astype(np.float64).ravel()
    is_default = isinstance(bins, str) and bins == "tensorflow"
    counts, edges = np.histogram(flat, _default_edges() if is_default else bins)
    if not counts.any():
        raise ValueError(f"The histogram {tag!r} is empty: it has no values, or none in its bins.")
    if max_bins is not None and len(counts) > max_bins:
        starts = np.arange(0, len(counts), len(counts) // max_bins)
        counts, edges = np.add.reduceat(counts, starts), edges[[*starts, -1]]
    # A bucket has only a right edge, so an empty one in front gives the first its left edge.
    first, last = np.flatnonzero(counts)[[0, -1]]
    proto = HistogramProto(
        min=flat.min(),
        max=flat.max(),
        num=len(flat),
        sum=flat.sum(),
        sum_squares=flat @ flat,
        bucket_limit=edges[first : last + 2],
        bucket=[0, *counts[first : last + 1]],
    )
    return _summary(tag, histo=proto)


def as_images(images: Any, dataformats: str) -> Array:
    """As bytes in the order NHWC, with 3 or 4 channels. Other dtypes run from 0 to 1."""
    array, order = as_array(images), dataformats.upper()
    if not {*"HW"} <= {*order} <= {*"NHWC"} or not array.ndim == len(order) == len({*order}):
        raise ValueError(f"an image of shape {array.shape} does not fit dataformats={order!r}")
    for letter in "NC":
        if letter not in order:
            array, order = array[None], letter + order
    array = array.transpose([order.index(letter) for letter in "NHWC"])
    if array.shape[3] not in (1, 3, 4):
        raise ValueError(
            f"an image needs 1, 3 or 4 channels, but has {array.shape[3]} with "
            f"dataformats={dataformats!r}"
        )
    if array.dtype != np.uint8:
        array = np.nan_to_num(array.astype(np.float32) * 255).clip(0, 255).astype(np.uint8)
    return array.repeat(3, axis=3) if array.shape[3] == 1 else array


def tiled(images: Array, rows: int, columns: int) -> Array:
    count, height, width, channels = images.shape
    padded = np.pad(images, [(0, rows * columns - count), (0, 0), (0, 0), (0, 0)])
    grid = padded.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
    return grid.reshape(rows * height, columns * width, channels)


def as_png(picture: Array) -> bytes:
    from PIL import Image

    Image.fromarray(picture).save(file := io.BytesIO(), format="PNG")
    return file.getvalue()


def image(tag: str, images: Any, dataformats: str) -> Any:
    """Several images stand in rows of eight."""
    batch = as_images(images, dataformats)
    picture = tiled(batch, -(-len(batch) // 8), min(len(batch), 8))
    height, width, channels = picture.shape
    proto = Summary.Image(
        height=height, width=width, colorspace=channels, encoded_image_string=as_png(picture)
    )
    return _summary(tag, image=proto)


def drawn(figure: Any, close: bool) -> Array:
    """The pixels of a Matplotlib figure, in the order HWC."""
    from matplotlib import pyplot
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.array(canvas.buffer_rgba())[..., :3]
    if close:
        pyplot.close(figure)
    return pixels


def audio(tag: str, sound: Any, sample_rate: int) -> Any:
    samples = as_array(sound).squeeze().clip(-1, 1)
    if samples.ndim != 1:
        raise ValueError(f"a sound must have one channel, but has the shape {samples.shape}")
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, sample_rate, len(samples), "NONE", ""))
        writer.writeframes((samples * 32767).astype(np.int16).tobytes())
    proto = Summary.Audio(
        sample_rate=sample_rate,
        num_channels=1,
        length_frames=len(samples),
        encoded_audio_string=file.getvalue(),
        content_type="audio/wav",
    )
    return _summary(tag, audio=proto)


def text(tag: str, string: str) -> Any:
    if not isinstance(string, str):
        raise TypeError(f"the text {tag!r} must be a str, not {type(string).__name__}")
    return _for_plugin(f"{tag}/text_summary", "text", make_tensor_proto([string.encode()]))


def pr_curve(tag: str, labels: Any, predictions: Any, count: int, weights: Any) -> Any:
    """For each of `count` thresholds: the four counts of outcomes, the precision and the recall."""
    truth, scores = as_array(labels).astype(np.float64), as_array(predictions)
    weight = 1.0 if weights is None else as_array(weights)
    buckets = np.floor(scores * (count - 1))

    def at_or_above(shares: Array) -> Array:
        totals, _ = np.histogram(buckets, count, (0, count - 1), weights=shares * weight)
        return totals[::-1].cumsum()[::-1]

    true, false = at_or_above(truth), at_or_above(1 - truth)
    precision, recall = true / np.maximum(true + false, 1e-7), true / max(true[0], 1e-7)
    table = np.stack([true, false, false[0] - false, true[0] - true, precision, recall])
    content = PrCurvePluginData(num_thresholds=count).SerializeToString()
    return _for_plugin(tag, "pr_curves", make_tensor_proto(table.astype(np.float32)), content)


def _hparam(name: str, value: Any) -> tuple[Any, int]:
    if isinstance(value, (bool, np.bool_)):
        return bool(value), api_pb2.DATA_TYPE_BOOL
    if isinstance(value, str):
        return value, api_pb2.DATA_TYPE_STRING
    if isinstance(value, (numbers.Real, Tensor)):
        return float(as_array(value).item()), api_pb2.DATA_TYPE_FLOAT64
    raise ValueError(
        f"the hyperparameter {name!r} should be one of int, float, str, bool or Tensor, not "
        f"{type(value).__name__}"
    )


def hparams(
    values: Mapping[str, Any], metrics: Mapping[str, Any], domains: Mapping[str, list[Any]]
) -> list[Any]:
    """The three summaries of a run: what its columns are, its values, and that it has ended."""
    fields = {bool: "bool_value", str: "string_value", float: "number_value"}
    experiment, start = api_pb2.Experiment(), plugin_data_pb2.SessionStartInfo()
    for name, given in values.items():
        if given is not None:
            value, kind = _hparam(name, given)
            setattr(start.hparams[name], fields[type(value)], value)
            column = experiment.hparam_infos.add(name=name, type=kind)
            if name in domains:
                column.domain_discrete.extend([_hparam(name, each)[0] for each in domains[name]])
    for name in metrics:
        experiment.metric_infos.add(name=api_pb2.MetricName(tag=name))
    end = plugin_data_pb2.SessionEndInfo(status=api_pb2.STATUS_SUCCESS)
    summaries = []
    for field, message in zip(
        ("experiment", "session_start_info", "session_end_info"),
        (experiment, start, end),
        strict=True,
    ):
        data = plugin_data_pb2.HParamsPluginData(**{field: message})
        metadata = hparams_metadata.create_summary_metadata(data)
        summaries.append(_summary(f"_hparams_/{field}", metadata=metadata))
    return summaries
