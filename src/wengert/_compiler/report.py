"""What a compiled function tells of its work."""

from __future__ import annotations

from typing import NamedTuple

_KERNELS_SHOWN = 10


class KernelTime(NamedTuple):
    """Kernels or NumPy calls of one description, and the seconds that they take in a replay."""

    description: str
    calls: int
    seconds: float


class _Fields(NamedTuple):
    replays: int
    recordings: int
    eager_calls: int
    numpy_calls: int
    reasons: tuple[str, ...]  # for the eager calls
    causes: tuple[str, ...]  # of the recordings
    kernels: int
    times: tuple[KernelTime, ...]  # the slowest first; none before a replay


class Report(_Fields):
    """How the calls of a compiled function went. Each counts once, among the first three.

    `numpy_calls`, `kernels` and `times` are those of the recordings that were used last.
    """

    graph_breaks: tuple[str, ...] = ()  # no field, so that the tuple unpacks as it always has

    def __str__(self) -> str:
        lines = [
            f"replays: {self.replays}, recordings: {self.recordings}, "
            f"eager calls: {self.eager_calls}, NumPy calls per replay: {self.numpy_calls}, "
            f"kernels: {self.kernels}"
        ]
        first = max(self.recordings - len(self.causes), 0) + 1
        lines += [f"recording {n}: {cause}" for n, cause in enumerate(self.causes, first)]
        lines += [f"eager because, {reason}" for reason in self.reasons]
        lines += [f"graph break {place}" for place in self.graph_breaks]
        shown, rest = list(self.times[:_KERNELS_SHOWN]), self.times[_KERNELS_SHOWN:]
        if rest:
            calls, seconds = sum(each.calls for each in rest), sum(each.seconds for each in rest)
            shown.append(KernelTime("others", calls, seconds))
        lines += [f"{seconds * 1e6:10.1f} us {calls:5} x {text}" for text, calls, seconds in shown]
        return "\n".join(lines)
