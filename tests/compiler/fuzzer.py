"""Seeded random programs, run eagerly and compiled while the world around them changes.

`python -m compiler.fuzzer FIRST COUNT`, in `tests`, prints each program on which the two differ.

A program is a step or a script's loop. It mixes the statements of `fuzz_tensors.py` and
`fuzz_python.py`, and reads and stores numbers in a few of the places of `python_state.py`.
"""

import collections
import gc
import sys
import traceback
from unittest import mock

from wengert._compiler.capture import graph_builder
from wengert._compiler.replay.recording import NO_BACKEND

from compiler.backend.fuzzer import limits_for
from compiler.fuzz_compare import differences, largest_in
from compiler.fuzz_program import Program
from compiler.fuzz_run import Run

# A reason to run eagerly that says one of these is a bug, of the backend or of the recorder.
BUGS = (NO_BACKEND.cause, "recording it failed", "only while it was recorded")


def compare(program):
    """What differs, and the reports of the compiled step or loops."""
    # With 0, the recorder lets small arrays die too, and others then take their ids.
    small = graph_builder._SMALL_BYTES * (program.seed % 2)
    with limits_for(program.seed), mock.patch.object(graph_builder, "_SMALL_BYTES", small):
        compiled = Run(program, eager := Run(program))
    found, scale, kept_scale = [], 1.0, 1.0
    for call, (ours, theirs) in enumerate(zip(compiled.seen, eager.seen, strict=False)):
        scale = max(scale, largest_in([theirs["tensors"], theirs["results"]]))
        kept_scale = max(kept_scale, scale, largest_in(theirs["kept"]))
        scales = {"tensors": scale, "results": scale, "kept": kept_scale}  # the rest is exact
        for key in theirs:
            tolerance = program.epsilon ** (2 / 3) * 4 * scales.get(key, 0)
            found += differences(ours[key], theirs[key], tolerance, f"call {call}, {key}")
    if len(compiled.seen) != len(eager.seen):
        found.append(f"{len(compiled.seen)} observations instead of {len(eager.seen)}")
    reasons = [reason for report in compiled.reports for reason in report.reasons]
    found += [reason for reason in reasons if any(bug in reason for bug in BUGS)]
    return found, compiled.reports


def check(seed):
    """The program and its first differences, if it has any, and its reports."""
    program = Program(seed)
    try:
        found, reports = compare(program)
    except Exception:  # such as a state too broken to describe
        found, reports = [traceback.format_exc()], []
    setup = "".join(f"{place.setup}\n" for place in program.places)
    text = f"seed {seed}: {program.specs}\n{setup}{program}" + "\n".join(found[:3])
    return text if found else None, reports


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    totals = collections.Counter()
    gc.freeze()  # else each collection walks all the modules
    for seed in range(first, first + count):
        text, reports = check(seed)
        if text:
            print(text, end="\n\n", flush=True)
        totals.update(programs=1, different=bool(text))
        for report in reports:
            totals.update(replays=report.replays, recordings=report.recordings)
            totals.update(eager_calls=report.eager_calls)
    print(dict(totals))
