"""The writer of a run's events."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from wengert._support.atomic_write import replacing
from wengert.utils.tensorboard import _graph, _projector, _summaries
from wengert.utils.tensorboard.summary import hparams

__all__ = ["SummaryWriter"]


class SummaryWriter:
    """Writes events to `log_dir`, which is by default a new folder in `runs` ending in `comment`.

    Each `add_` method takes a `tag` to show the value under, the `global_step` that it belongs to,
    and a `walltime` in seconds that is by default the present. Values are tensors, arrays or
    numbers. A run that resumes passes `purge_step`, which hides the old events from that step on.
    Up to `max_queue` events wait for a thread that writes them at least every `flush_secs`.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        name = f"{time.strftime('%b%d_%H-%M-%S')}_{socket.gethostname()}{comment}"
        self.log_dir = log_dir or os.path.join("runs", name)
        self._options = max_queue, flush_secs, filename_suffix
        self._files: dict[str, Any] = {}  # by the name of a run within this one
        self._projector = ProjectorConfig()
        self._file("")
        if purge_step is not None:
            self._add("", purge_step, None, file_version="brain.Event:2")
            self._add("", purge_step, None, session_log=SessionLog(status=SessionLog.START))

    def get_logdir(self) -> str | os.PathLike[str]:
        """The folder of the events."""
        return self.log_dir

    @property
    def file_writer(self) -> Self:
        """What takes finished summaries, which is this writer itself."""
        return self

    def add_summary(
        self, summary: Any, global_step: int | None = None, walltime: float | None = None
    ) -> None:
        """A finished `Summary` message."""
        self._add("", global_step, walltime, summary=summary)

    def _file(self, run: str) -> Any:
        if run not in self._files:
            self._files[run] = EventFileWriter(os.path.join(self.log_dir, run), *self._options)
        return self._files[run]

    def _add(self, run: str, step: Any, walltime: float | None, **content: Any) -> None:
        when = time.time() if walltime is None else walltime
        event = Event(wall_time=when, step=None if step is None else int(step), **content)
        self._file(run).add_event(event)

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """A point of a curve. `new_style` stores a tensor, in float64 with `double_precision`."""
        summary = _summaries.scalar(tag, scalar_value, new_style, double_precision)
        self._add("", global_step, walltime, summary=summary)

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """A point of each of several curves in one chart. Each curve is a run of its own."""
        for name, value in tag_scalar_dict.items():
            run = f"{main_tag.replace('/', '_')}_{name}"
            self._add(run, global_step, walltime, summary=_summaries.scalar(main_tag, value))

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: int | None = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        """`bins` may also be what `numpy.histogram` takes. They are joined to about `max_bins`."""
        summary = _summaries.histogram(tag, values, bins, max_bins)
        self._add("", global_step, walltime, summary=summary)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """An image of bytes, or of values from 0 to 1. `dataformats` names its dims."""
        self._add("", global_step, walltime, summary=_summaries.image(tag, img_tensor, dataformats))

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """A batch of images, in rows of eight."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: int | None = None,
        close: bool = True,
        walltime: float | None = None,
    ) -> None:
        """A Matplotlib figure or a list of them, as an image. `close` closes them afterwards."""
        figures = figure if isinstance(figure, list) else [figure]
        pixels = np.stack([_summaries.drawn(each, close) for each in figures])
        self.add_image(tag, pixels, global_step, walltime, "NHWC")

    def add_audio(
        self,
        tag: str,
        snd_tensor: Any,
        global_step: int | None = None,
        sample_rate: int = 44100,
        walltime: float | None = None,
    ) -> None:
        """A sound of one channel, clipped to lie from -1 to 1."""
        self._add("", global_step, walltime, summary=_summaries.audio(tag, snd_tensor, sample_rate))

    def add_text(
        self,
        tag: str,
        text_string: str,
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """A text, which TensorBoard reads as Markdown."""
        self._add("", global_step, walltime, summary=_summaries.text(tag, text_string))

    def add_pr_curve(
        self,
        tag: str,
        labels: Any,
        predictions: Any,
        global_step: int | None = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: float | None = None,
    ) -> None:
        """Precision against recall, from true labels and probabilities, at up to 127 thresholds."""
        summary = _summaries.pr_curve(tag, labels, predictions, min(num_thresholds, 127), weights)
        self._add("", global_step, walltime, summary=summary)

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Any],
        metric_dict: Mapping[str, Any],
        hparam_domain_discrete: Mapping[str, list[Any]] | None = None,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        """A row of the table of hyperparameters and results, as a run of its own."""
        summaries = [*hparams(hparam_dict, metric_dict, hparam_domain_discrete)]
        summaries += [_summaries.scalar(name, value) for name, value in metric_dict.items()]
        with SummaryWriter(os.path.join(self.log_dir, run_name or str(time.time()))) as writer:
            for summary in summaries:
                writer.file_writer.add_summary(summary, global_step)

    def add_embedding(
        self,
        mat: Any,
        metadata: Any = None,
        label_img: Any = None,
        global_step: int | None = None,
        tag: str = "default",
        metadata_header: Sequence[str] | None = None,
    ) -> None:
        """The rows of `mat` as points, each with its label in `metadata` and image in `label_img`.

        With `metadata_header`, a point has a label for each of its columns.
        """
        log_dir, step = os.fspath(self.log_dir), int(global_step or 0)
        info = _projector.write_embedding(
            log_dir, tag, step, mat, metadata, metadata_header, label_img
        )
        self._projector.embeddings.append(info)
        with replacing(os.path.join(log_dir, "projector_config.pbtxt")) as stream:
            stream.write(str(self._projector).encode())

    def add_graph(
        self,
        model: Any,
        input_to_model: Any = None,
        verbose: bool = False,
        use_strict_trace: bool = True,
    ) -> None:
        """The ops of `model(input_to_model)`, grouped by module. A tuple or list is unpacked.

        `verbose` prints them too. Any result is allowed, whatever `use_strict_trace` says.
        """
        graph = _graph.graph_of(model, () if input_to_model is None else input_to_model)
        for node in graph.node if verbose else ():
            print(f"{node.name} = {node.op}({', '.join(node.input)})")
        self._add("", None, None, graph_def=graph.SerializeToString())

    def flush(self) -> None:
        """Write the events that still wait."""
        for file in self._files.values():
            file.flush()

    def close(self) -> None:
        """Write the events that still wait, and close the files. A later event opens a new one."""
        while self._files:
            self._files.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
