"""Graphs for the tests of pictures."""

import wengert
from wengert import nn
from wengert._explain.script import Script

HOSTILE = [
    "</script><script>window.hacked=1</script>",
    '"><img src=x onerror="window.hacked=1">',
    "<!--<script>",
    'a\\"b\\',
    "\\N\\G &amp; & 'c' $title ]]>",
    "变量 متغير θ₁",
]


def textbook():
    def f(a, b):
        c = a + b
        d = b + 1
        e = c * d
        return e

    return wengert.explain(f, a=2, b=3)


def two_outputs():
    def f(x1, x2):
        y1 = x1 * x2
        y2 = x1 + x2 * x2
        return y1, y2

    return wengert.explain(f, x1=2, x2=5)


def by_assignment(x):
    y = wengert.zeros(2, dtype=x.dtype)
    y[0] = x[0] ** 2 + 2 * x[1] + 4 * x[2]
    y[1] = 2 * x[0] + 3 * x[1] ** 2 + x[2] ** 2
    return y


def by_names(x1, x2, x3):
    y1 = x1**2 + 2 * x2 + 4 * x3
    y2 = 2 * x1 + 3 * x2**2 + x3**2
    return y1, y2


def assigned():
    return wengert.explain(by_assignment, [2.0, 4.0, 5.0])


def three_inputs():
    return wengert.explain(by_names, 2, 4, 5)


def neuron():
    def f(w, x, b):
        z = w @ x + b
        a = z.sigmoid()
        loss = (a - 1) ** 2
        return loss

    return wengert.explain(f, w=[0.5, -1.0], x=[2.0, 1.5], b=0.25)


def classifier():
    wengert.manual_seed(0)
    net = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3))
    x, y = wengert.randn(5, 4), wengert.tensor([0, 2, 1, 1, 0])
    with wengert.record() as g:
        logits = net(x)
        loss = nn.functional.cross_entropy(logits, y)
    assert g.outputs == [g[loss]]
    return g


def unused_root():
    """Its values are finite, and its gradient is NaN."""

    def f(x):
        root = (x * x).sqrt()
        y = wengert.where(x > 0, root, 0.0)
        return y

    return wengert.explain(f, 0.0)


def named(*names, title="names"):
    """A chain in which each node has one of `names`."""
    with Script(title) as script:
        value = script.input(names[0], 2.0)
        for name in names[1:]:
            value = script.name(name, value * 3)
        script.output(value)
    return script.graph


def chain(length):
    def f(x):
        for _ in range(length):
            x = x.sin()
        return x

    return wengert.explain(f, x=1.0)


def network(model, *shape):
    return wengert.explain(model, wengert.randn(*shape))


def stack(layers, activation, gain=None):
    wengert.manual_seed(0)
    pairs = [(nn.Linear(8, 8), activation()) for _ in range(layers)]
    if gain:
        for linear, _ in pairs:
            nn.init.normal_(linear.weight, std=gain / 8**0.5)
    return nn.Sequential(*(module for pair in pairs for module in pair))


class Nested(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.fc = nn.Linear(8, 8)
        self.inner = Nested(depth - 1) if depth > 1 else None

    def forward(self, x):
        h = self.fc(x).tanh()
        return self.inner(h) if self.inner else h


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.read, self.mix, self.head = nn.Linear(4, 8), nn.Linear(8, 8), nn.Linear(8, 1)

    def forward(self, xs):
        h = wengert.ones(8)
        for x in xs:
            h = wengert.tanh(self.read(x) + self.mix(h))
        return self.head(h).sum()


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v, self.out = (nn.Linear(8, 8) for _ in range(4))

    def forward(self, x):
        weights = (self.q(x) @ self.k(x).T / 8**0.5).softmax(-1)
        return self.out(weights @ self.v(x))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = Attention()
        self.mlp = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 8))

    def forward(self, x):
        x = x + self.attention(x)
        return x + self.mlp(x)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(4, 8), nn.Linear(8, 3)
        self.blocks = nn.Sequential(*(Block() for _ in range(4)))

    def forward(self, x):
        logits = self.head(self.blocks(self.embed(x)))
        loss = -logits.log_softmax(-1)[:, 0].mean()
        return loss
