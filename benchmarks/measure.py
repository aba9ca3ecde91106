"""Times one workload for one contender, in this process, and prints the figures as JSON."""

from __future__ import annotations

import json
import resource
import statistics
import sys
import time

import libraries
from suites import WORKLOADS

WARM_UP_CALLS = 6
BURSTS, BURST_SECONDS = 7, 0.05


def measure(contender: str, name: str, *sizes: int) -> dict[str, float]:
    if contender == "JAX":
        library: libraries.Jax | libraries.TorchLike = libraries.Jax()
    else:
        library = libraries.TorchLike("wengert" if contender in ("eager", "compiled") else "torch")
    step = library.step(WORKLOADS[name](*sizes), compiled="compile" in contender)

    def seconds_each(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            float(step()[0])
        return (time.perf_counter() - start) / calls

    warm_up = WARM_UP_CALLS * seconds_each(WARM_UP_CALLS)
    loss = float(step()[0])
    calls = max(1, round(BURST_SECONDS / seconds_each(4)))
    each = statistics.median(seconds_each(calls) for _ in range(BURSTS))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # in bytes on macOS, and else KiB
    mebibytes = peak / 2 ** (20 if sys.platform == "darwin" else 10)
    return {"step": each, "warm_up": warm_up, "memory": mebibytes, "loss": loss}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:]))))
