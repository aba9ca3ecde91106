"""`wengert demo`: both modes of differentiation, then a classifier trained by a compiled step."""

import copy
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

import wengert
from wengert import Tensor, nn
from wengert._cli.uci_digits import Examples, load_split

TrainingStep = Callable[[Tensor, Tensor], Tensor]

SEED = 0
HELD_OUT = 360
HIDDEN = 64
BATCH = 32
EPOCHS = 30
EAGER_EPOCHS = 5
LEARNING_RATE = 5e-3


def run() -> None:
    """Print the whole demonstration."""
    _show_gradient()
    print()
    _show_training()


def _show_gradient() -> None:
    def expression(a: Tensor, b: Tensor) -> Tensor:
        return (a + b) * (b + 1)

    a, b = wengert.tensor(2.0, requires_grad=True), wengert.tensor(3.0, requires_grad=True)
    e = expression(a, b)
    e.backward()

    # Forward mode takes one pass for each input.
    point, one, zero = (a.detach(), b.detach()), wengert.tensor(1.0), wengert.tensor(0.0)
    by_a, by_b = (wengert.func.jvp(expression, point, v)[1] for v in ((one, zero), (zero, one)))

    print(f"e = (a + b)(b + 1) at a = {a:g}, b = {b:g} is {e:g}")
    _row("reverse mode (backward)", f"de/da = {a.grad:g}, de/db = {b.grad:g}")
    _row("forward mode (func.jvp)", f"de/da = {by_a:g}, de/db = {by_b:g}")


def _show_training() -> None:
    generator = wengert.manual_seed(SEED)
    train, test = load_split(HELD_OUT, generator)
    model = nn.Sequential(nn.Linear(64, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 10))
    eager_step = _training_step(copy.deepcopy(model))
    compiled_step = wengert.compile(_training_step(model))
    print(
        f"Training a 64-{HIDDEN}-10 network on {len(train.labels):,} handwritten digits (UCI)\n"
        f"with Adam, for {EPOCHS} epochs in batches of {BATCH}",
        flush=True,
    )

    compiled_times: list[float] = []
    eager_times: list[float] = []
    with _progress_bar() as progress:
        task = progress.add_task("", total=EPOCHS)
        for epoch in range(EPOCHS):
            batches = list(_batches(train, generator))
            loss = _run_epoch(compiled_step, batches, compiled_times)
            # A copy of the model takes turns with it, so that both meet the same machine load.
            if epoch % (EPOCHS // EAGER_EPOCHS) == 0:
                _run_epoch(eager_step, batches, eager_times)
            progress.update(task, advance=1, description=f"loss {loss:.4f}", refresh=True)

    with wengert.no_grad():
        right = int((model(test.images).argmax(1) == test.labels).sum())
    eager, compiled = statistics.median(eager_times), statistics.median(compiled_times)
    _row("final training loss", f"{loss:.4f}")
    _row("held-out accuracy", f"{right / HELD_OUT:.1%} ({right} of {HELD_OUT} images)")
    _row("eager step", f"{eager * 1e6:.0f} us (median of {len(eager_times):,})")
    _row(
        "compiled step",
        f"{compiled * 1e6:.0f} us (median of {len(compiled_times):,}), "
        f"{eager / compiled:.1f}x eager speed",
    )
    _row("slowest compiled call", f"{max(compiled_times):.2f} s")
    _row("how it ran", describe(compiled_step.report()))


def describe(report: Any) -> str:
    """Say how much of a compiled function's work was native, from its `report()`."""
    calls = report.replays + report.recordings + report.eager_calls
    if not report.replays:
        return f"NOT in native code: all {calls:,} steps ran eagerly"
    share = f"{report.replays:,} of {calls:,} steps replayed"
    if report.numpy_calls:
        return f"{share}, each with {report.numpy_calls} NumPy call(s)"
    return f"{share} as native code"


def _training_step(model: nn.Module) -> TrainingStep:
    optimizer = wengert.optim.Adam(model.parameters(), lr=LEARNING_RATE)

    def step(images: Tensor, labels: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def _batches(examples: Examples, generator: wengert.Generator) -> Iterator[Examples]:
    """Shuffled batches. The short last one is left out: a new shape would be compiled anew."""
    order = wengert.randperm(len(examples.labels), generator=generator)
    for stop in range(BATCH, len(order) + 1, BATCH):
        chosen = order[stop - BATCH : stop]
        yield Examples(examples.images[chosen], examples.labels[chosen])


def _run_epoch(step: TrainingStep, batches: Iterable[Examples], times: list[float]) -> float:
    """Take a step on each batch, add its seconds to `times`, and return the mean loss."""
    losses = []
    for images, labels in batches:
        start = time.perf_counter()
        loss = step(images, labels)
        times.append(time.perf_counter() - start)
        losses.append(float(loss))
    return statistics.fmean(losses)


def _progress_bar() -> Progress:
    """A bar that shows on a terminal only, and draws between steps rather than from a thread."""
    console = Console(file=sys.stdout)
    columns = TextColumn("  epoch"), MofNCompleteColumn(), BarColumn(), "{task.description}"
    return Progress(
        *columns, console=console, auto_refresh=False, disable=not console.is_interactive
    )


def _row(label: str, value: str) -> None:
    print(f"  {label:<25}{value}")
