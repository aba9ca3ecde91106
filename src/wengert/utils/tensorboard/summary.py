"""Summaries, for a logger that hands them to a writer's `file_writer` itself."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from wengert.utils.tensorboard import _summaries

__all__ = ["hparams"]


def hparams(
    hparam_dict: Mapping[str, Any],
    metric_dict: Mapping[str, Any],
    hparam_domain_discrete: Mapping[str, list[Any]] | None = None,
) -> tuple[Any, ...]:
    """The three summaries of a run: what its columns are, its values, and that it has ended."""
    return tuple(_summaries.hparams(hparam_dict, metric_dict, hparam_domain_discrete or {}))
