"""Times the PyTorch scripts in `scripts/` under `wengert run --compile`, and on PyTorch itself.

A time is that of the whole process, with an empty cache, less that of the script's imports.
"""

import argparse
import ast
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNNERS = {"compiled": ["-m", "wengert", "run", "--compile"], "PyTorch": []}
# PyTorch imports much of itself only when the first optimizer is made.
FIRST_OPTIMIZER = "torch.optim.SGD([torch.zeros(1)], lr=1)"


def seconds(runner, script):
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"WENGERT_CACHE_DIR": cache}
        start = time.perf_counter()
        command = [sys.executable, *RUNNERS[runner], script]
        subprocess.run(command, env=variables, check=True, capture_output=True)
        return time.perf_counter() - start


def imports_of(script):
    text = script.read_text()
    nodes = [each for each in ast.parse(text).body if isinstance(each, ast.Import | ast.ImportFrom)]
    return "\n".join([*map(ast.unparse, nodes), FIRST_OPTIMIZER if "optim" in text else ""])


def measure(script, rounds):
    with tempfile.TemporaryDirectory() as folder:
        imports = Path(folder, "imports.py")
        imports.write_text(imports_of(script))
        runs = [(runner, each) for runner in RUNNERS for each in (script, imports)]
        times = [[seconds(*run) for run in runs] for _ in range(rounds)]
    ours, our_imports, theirs, their_imports = map(min, zip(*times, strict=True))
    return ours - our_imports, theirs - their_imports


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds, ratios = parser.parse_args().rounds, []
    print("| Script | `run --compile` | PyTorch | Ratio |\n|---|--:|--:|--:|")
    for script in sorted(Path(__file__).with_name("scripts").glob("*.py")):
        ours, theirs = measure(script, rounds)
        ratios.append(theirs / ours)
        print(f"| `{script.stem}` | {ours:.2f} | {theirs:.2f} | {ratios[-1]:.1f} |", flush=True)
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}")
