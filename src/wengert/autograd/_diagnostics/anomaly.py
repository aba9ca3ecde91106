"""Anomaly detection: a NaN gradient raises, with the line at which it arose."""

from __future__ import annotations

import threading

from wengert.autograd._diagnostics.nonfinite import AnomalyFinder


class _Detection(threading.local):
    finder: AnomalyFinder | None = None
    enabled = False
    check_nan = True


_detection = _Detection()
_GUARDED_GLOBALS = ("_detection",)


def is_anomaly_enabled() -> bool:
    """Whether anomaly detection is on in this thread."""
    return _detection.enabled


def is_anomaly_check_nan_enabled() -> bool:
    """Whether anomaly detection, when it is on, looks for NaN."""
    return _detection.check_nan


def set_anomaly_enabled(enabled: bool, check_nan: bool = True) -> None:
    """Turn anomaly detection on or off in this thread."""
    _detection.enabled, _detection.check_nan = bool(enabled), bool(check_nan)
    if enabled and check_nan:
        if _detection.finder is None:
            _detection.finder = AnomalyFinder(strict=True)
            _detection.finder.start()
    elif _detection.finder is not None:
        _detection.finder.stop()
        _detection.finder = None


class set_detect_anomaly:
    """Turn `detect_anomaly` on or off: at once when called, or for a `with` block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._previous = _detection.enabled, _detection.check_nan
        set_anomaly_enabled(mode, check_nan)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        set_anomaly_enabled(*self._previous)


class detect_anomaly:
    """A block in which a NaN gradient raises, and an infinite one warns.

    The message gives the op, line and element at which NaN or inf first arose. Every result is
    inspected, so the block runs slowly, and compiled functions run eagerly in it. Other errors
    name their lines with or without it.
    """

    def __init__(self, check_nan: bool = True) -> None:
        self._check_nan = check_nan

    def __enter__(self) -> None:
        self._mode = set_detect_anomaly(True, self._check_nan)

    def __exit__(self, *exception: object) -> None:
        self._mode.__exit__()
