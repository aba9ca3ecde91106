"""Finding where a gradient becomes NaN or inf, in a graph that nobody has swept."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wengert._core.sweep import Sweep
from wengert._core.tensor import wrap
from wengert._explain.analysis.rules import isolated, rebuilt_graph
from wengert._explain.capture.tape import Entry
from wengert.autograd._diagnostics.nonfinite import Anomaly, AnomalyFinder


def first_anomaly(
    entries: Sequence[Entry], outputs: Sequence[Entry], in_values: Anomaly | None, has_nan: bool
) -> Anomaly | None:
    """Sweep a copy of the graph and observe that. `has_nan` tells whether some gradient does."""
    if in_values is not None and not has_nan:
        return in_values
    edges = rebuilt_graph(entries)
    seeds = [wrap(np.ones(output.shape, output.dtype)) for output in outputs]
    with isolated(), AnomalyFinder(strict=False) as finder:
        finder.sources = {edges[e]: e.call.source for e in entries if e.call and e.call.source}
        Sweep([edges[output] for output in outputs], None).run(seeds, on_tensors=True)
    found = finder.first()
    if found is None or in_values is None:
        return found or in_values
    return found._replace(message=f"{found.message}\nIn the forward pass, {in_values.message}")
