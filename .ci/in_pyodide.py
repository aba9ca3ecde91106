"""What .ci/platforms runs in Pyodide, which has neither SciPy nor llvmlite."""

import sys
import warnings

import numpy as np

import wengert

print("Python", sys.version.split()[0], "NumPy", np.__version__, "on", sys.platform)
assert sys.platform == "emscripten"


def expression(a, b):
    return (a + b) * (b + 1)


a, b = wengert.tensor(2.0, requires_grad=True), wengert.tensor(3.0, requires_grad=True)
expression(a, b).backward()
assert (a.grad.item(), b.grad.item()) == (4, 9)

graph = wengert.explain(expression, a=2, b=3)
print(graph.reverse())
assert (graph.reverse()["a"], graph.reverse()["b"]) == (4, 9)
assert "<iframe" in graph._repr_html_()

wengert.manual_seed(0)
net = wengert.nn.Sequential(wengert.nn.Linear(2, 8), wengert.nn.ReLU(), wengert.nn.Linear(8, 2))
optimizer = wengert.optim.Adam(net.parameters(), lr=0.05)
points = wengert.randn(32, 2)
labels = (points[:, 0] > 0).long()


@wengert.compile
def step():
    optimizer.zero_grad()
    loss = wengert.nn.functional.cross_entropy(net(points), labels)
    loss.backward()
    optimizer.step()
    return loss.detach()


with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    losses = [step().item() for _ in range(50)]
assert losses[-1] < losses[0] / 5
(warning,) = caught
print(warning.message)
assert "WebAssembly" in str(warning.message)
