"""Time wengert beside whichever of PyTorch and JAX are installed. Run it on an idle machine."""

from __future__ import annotations

import argparse
import importlib.metadata
import importlib.util
import json
import math
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from suites import SUITES, WORKLOADS

# Each contender, and the package that it needs.
CONTENDERS = {"compiled": "wengert", "eager": "wengert", "JAX": "jax", "PyTorch": "torch"}
CONTENDERS["torch.compile"] = "torch"
COMPARISONS = [
    ("step", "compiled", "JAX"),
    ("step", "compiled", "PyTorch"),
    ("step", "compiled", "torch.compile"),
    ("step", "eager", "PyTorch"),
    ("warm_up", "compiled", "JAX"),
    ("memory", "compiled", "PyTorch"),
]
# Ten times the steps that these workloads usually take.
LONGER = {"ode_fit": 1000, "lstm": 500}

Figures = dict[str, float]
Table = dict[str, dict[str, Figures]]


def in_own_process(limit: float, *arguments: object) -> Figures | None:
    """With empty caches. None if it fails or takes longer than the limit."""
    command = [sys.executable, str(Path(__file__).with_name("measure.py")), *map(str, arguments)]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        env = os.environ | {"WENGERT_CACHE_DIR": cache, "TORCHINDUCTOR_CACHE_DIR": cache}
        try:
            done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=limit)
        except subprocess.TimeoutExpired:
            print(*arguments, f"took over {limit:g} s", file=sys.stderr)
            return None
    if done.returncode:
        print(*arguments, "failed:", *done.stderr.strip().splitlines()[-1:], file=sys.stderr)
        return None
    return dict(json.loads(done.stdout.splitlines()[-1]))


def able(name: str, contenders: list[str]) -> list[str]:
    is_long = WORKLOADS[name] in SUITES["long loops"]
    return [who for who in contenders if not is_long or who in ("compiled", "JAX")]


def race(
    name: str, contenders: list[str], rounds: int, limit: float, *sizes: int
) -> dict[str, Figures]:
    """The contenders take turns, and each one's best figures count."""
    contenders = able(name, contenders)
    runs: dict[str, list[Figures]] = {who: [] for who in contenders}
    for turn in range(rounds):
        for who in contenders:
            if turn and who == "torch.compile":  # its warm-up takes longer than all the rest
                continue
            if len(runs[who]) == turn and (found := in_own_process(limit, who, name, *sizes)):
                runs[who].append(found)
    losses = [run["loss"] for each in runs.values() for run in each]
    if not all(math.isclose(loss, losses[0], rel_tol=1e-3) for loss in losses):
        raise SystemExit(f"the contenders disagree on {name}: {runs}")
    return {
        who: {key: min(run[key] for run in each) for key in each[0]}
        for who, each in runs.items()
        if each
    }


def print_table(table: Table, contenders: list[str]) -> None:
    def cell(figures: Figures | None) -> str:
        if figures is None:
            return "–"
        microseconds = figures["step"] * 1e6
        return f"{microseconds:,.{int(microseconds < 100)}f} ({figures['warm_up']:.2f})"

    print("| Workload | Step |", " | ".join(contenders), "|")
    print("|---|---|" + "--:|" * len(contenders))
    for name, row in table.items():
        cells = " | ".join(cell(row.get(who)) for who in contenders)
        print(f"| `{name}` | {WORKLOADS[name].__doc__} | {cells} |")


def print_means(table: Table) -> None:
    """Each is a geometric mean, with the least ratio in brackets."""
    groups = {"all": list(table)}
    groups |= {title: [each.__name__ for each in suite] for title, suite in SUITES.items()}
    print("| Ratio |", " | ".join(groups), "| The worst |\n|---|" + "--:|" * len(groups) + "---|")
    for key, ours, peer in COMPARISONS:
        rows = {name: row for name, row in table.items() if {ours, peer} <= row.keys()}
        if ratios := {name: row[peer][key] / row[ours][key] for name, row in rows.items()}:
            cells = []
            for names in groups.values():
                found = [ratios[name] for name in names if name in ratios]
                mean = found and f"{statistics.geometric_mean(found):.1f} ({min(found):.2f})"
                cells.append(mean or "–")
            label = f"{key.replace('_', '-').capitalize()}: {peer} / {ours}"
            print(f"| {label} |", " | ".join(cells), f"| `{min(ratios, key=ratios.__getitem__)}` |")


def print_scaling(table: Table, rounds: int, limit: float) -> None:
    for name, steps in LONGER.items():
        usual = table.get(name, {}).get("compiled")
        if usual and (longer := race(name, ["compiled"], rounds, limit, steps).get("compiled")):
            growth = [f"{longer[key] / usual[key]:.1f}" for key in ("warm_up", "step", "memory")]
            print(f"{name} with ten times the steps: warm-up, step and memory grow by", *growth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(WORKLOADS)}; by default all")
    parser.add_argument("--without", nargs="+", default=[], choices=CONTENDERS, help="skip these")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--limit", type=float, default=120, help="seconds for each process")
    parser.add_argument("--chart", type=Path, help="an image to draw; needs Matplotlib")
    args = parser.parse_args()
    if unknown := set(args.workloads) - WORKLOADS.keys():
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    if args.chart:
        from chart import draw
    installed = [who for who, package in CONTENDERS.items() if importlib.util.find_spec(package)]
    contenders = [who for who in installed if who not in args.without]
    packages = {"numpy", "llvmlite", *map(CONTENDERS.__getitem__, contenders)}
    versions = [f"{each} {importlib.metadata.version(each)}" for each in sorted(packages)]
    print(f"{os.cpu_count()} CPUs, Python {platform.python_version()},", ", ".join(versions))

    names = args.workloads or WORKLOADS
    table = {name: race(name, contenders, args.rounds, args.limit) for name in names}
    print("\nMicroseconds per step, and in brackets the seconds of warm-up:\n")
    print_table(table, contenders)
    print()
    print_means(table)
    print()
    print_scaling(table, args.rounds, args.limit)
    if args.chart:
        draw(table, contenders, args.chart)
    if any(
        {"compiled", "eager"} & {*able(name, contenders)} - {*row} for name, row in table.items()
    ):
        raise SystemExit("wengert failed on a workload")


if __name__ == "__main__":
    main()
