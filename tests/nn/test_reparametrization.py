"""Parametrizations, weight and spectral norm and pruning, beside PyTorch's and compiled."""

# ruff: noqa: E501  # a row of a table is one line

import copy
import pickle

import pytest

import wengert
from wengert._support.pytree import leaves

from support.derivative_checks import array, assert_same

pytestmark = pytest.mark.filterwarnings("ignore:.*nn.utils.weight_norm. is deprecated")

# A layer, the shape of its input, and what is done to it as `m`.
TABLE = """
Linear(3, 4) | 2, 3 | U.weight_norm(m)
Conv1d(2, 3, 2) | 2, 4 | U.weight_norm(m, dim=None), U.weight_norm(m, 'bias')
GRU(2, 3) | 4, 2 | U.weight_norm(m, 'weight_hh_l0', 1)
Linear(3, 4) | 2, 3 | U.remove_weight_norm(U.weight_norm(m))
Linear(3, 4) | 2, 3 | U.spectral_norm(m, n_power_iterations=2)
ConvTranspose1d(2, 3, 2) | 2, 4 | U.spectral_norm(m)
Linear(3, 4) | 2, 3 | U.remove_spectral_norm(U.spectral_norm(m))
Conv1d(2, 3, 2) | 2, 4 | Z.weight_norm(m, dim=1)
ConvTranspose1d(2, 3, 2) | 2, 4 | Z.spectral_norm(m), Z.spectral_norm(m, 'bias', dim=0)
Linear(3, 3) | 2, 3 | Z.orthogonal(m)
Linear(3, 3) | 2, 3 | Z.orthogonal(m), setattr(m, 'weight', T.eye(3).flip(0).double())
Linear(2, 4) | 2, 2 | Z.orthogonal(m)
Linear(4, 2) | 2, 4 | Z.orthogonal(m, orthogonal_map='cayley')
Conv1d(2, 3, 4) | 2, 5 | Z.orthogonal(m, orthogonal_map='matrix_exp', use_trivialization=False)
Linear(3, 3) | 2, 3 | Z.orthogonal(m, orthogonal_map='householder', use_trivialization=False)
Linear(4, 2) | 2, 4 | Z.orthogonal(m, use_trivialization=False)
Linear(3, 3) | 2, 3 | P.register_parametrization(Z.weight_norm(m), 'weight', T.nn.Tanh())
Linear(3, 3) | 2, 3 | P.remove_parametrizations(Z.weight_norm(m), 'weight')
Linear(3, 3) | 2, 3 | Z.weight_norm(m, 'bias'), P.remove_parametrizations(Z.spectral_norm(m), 'weight', False)
Linear(3, 3) | 2, 3 | P.transfer_parametrizations_and_params(Z.weight_norm(T.nn.Linear(3, 3).double()), m)
Linear(4, 5) | 2, 4 | R.random_unstructured(m, 'weight', 0.3), R.l1_unstructured(m, 'weight', 0.5)
Conv1d(4, 5, 2) | 4, 3 | R.random_structured(m, 'weight', 2, 0), R.ln_structured(m, 'weight', 0.4, 1, 0)
Linear(4, 5) | 2, 4 | R.identity(m, 'bias'), R.ln_structured(m, 'weight', 1, 2, -1, m.weight.exp())
Linear(4, 2) | 2, 4 | R.l1_unstructured(m, 'bias', 0), R.custom_from_mask(m, 'bias', T.tensor([0, 1]))
Linear(4, 5) | 2, 4 | R.l1_unstructured(m, 'bias', 2), R.global_unstructured([(m, 'weight'), (m, 'bias')], R.L1Unstructured, amount=0.5)
Linear(4, 5) | 2, 4 | R.remove(R.l1_unstructured(m, 'weight', 7), 'weight')
"""
ROWS = TABLE.strip().splitlines()


def utils(t):
    __import__(f"{t.__name__}.nn.utils.prune")
    return t.nn.utils


def training(t, row):
    t.manual_seed(0)
    layer, shape, change = row.split(" | ")
    m, u = eval(f"T.nn.{layer}", {"T": t}), utils(t)
    for parameter in m.double().parameters():
        t.nn.init.uniform_(parameter, -1, 1)
    eval(
        change, {"T": t, "U": u, "P": u.parametrize, "Z": u.parametrizations, "R": u.prune, "m": m}
    )
    x, optimizer = t.rand(eval(shape), dtype=t.float64), t.optim.SGD(m.parameters(), 0.01)

    def step():
        optimizer.zero_grad()
        loss = (leaves(m(x))[0] * leaves(m(x + 1))[0]).sin().sum()
        loss.backward()
        optimizer.step()
        return loss

    return m, step


def course(m, step):
    losses = [array(step()) for _ in range(4)]
    m.eval()
    return [*losses, array(step()), *map(array, m.state_dict().values())]


@pytest.mark.parametrize("row", ROWS)
def test_training_matches_pytorch(torch, row):
    ours, theirs = training(wengert, row), training(torch, row)
    assert repr(ours[0]) == repr(theirs[0])
    assert list(ours[0].state_dict()) == list(theirs[0].state_dict())
    assert_same(course(*ours), course(*theirs), 1e-7, 1e-9)


@pytest.mark.parametrize("row", [ROWS[n] for n in (0, 4, 8, 9, 11, 16, 20)])
@pytest.mark.slow
def test_compiled_training_matches_eager(row):
    m, step = training(wengert, row)
    compiled, (eager, eager_step) = wengert.compile(step, fullgraph=True), training(wengert, row)
    assert_same(course(m, compiled), course(eager, eager_step), 1e-9, 1e-12)
    assert compiled.report().replays
    assert "graph break" not in str(compiled.report())
    if "weight" in vars(m):
        assert_same([array(m.weight)], [array(eager.weight)], 1e-9, 1e-12)


def doubled(t, reads):
    class Double(t.nn.Module):
        def forward(self, x):
            reads.append(1)
            return 2 * x

        def right_inverse(self, x):
            return x / 2

    return t.nn.utils.parametrize.register_parametrization(t.nn.PReLU(), "weight", Double())


def test_assignment_caching_and_copies(t):
    parametrize, reads = t.nn.utils.parametrize, []
    layer = doubled(t, reads)
    original = layer.parametrizations.weight.original
    layer.weight = t.tensor([3.0])
    assert (layer.weight.item(), original.item(), len(reads)) == (3, 1.5, 2)
    with parametrize.cached():
        with parametrize.cached():
            first = layer.weight
        assert layer.weight is first
    assert layer.weight is not first
    twin = copy.deepcopy(layer)
    twin.weight = t.tensor([4.0])
    assert (layer.weight.item(), twin.weight.item()) == (3, 4)
    assert parametrize.type_before_parametrizations(twin) is t.nn.PReLU
    with pytest.raises(RuntimeError, match="only supported through state_dict"):
        pickle.dumps(layer)
    parametrize.remove_parametrizations(layer, "weight")
    assert (type(layer), layer.weight is original, original.item()) == (t.nn.PReLU, True, 3)
    assert not parametrize.is_parametrized(layer)


def test_a_copy_keeps_a_parametrization_that_the_original_loses():
    layer = doubled(wengert, [])
    twin = copy.deepcopy(layer)
    wengert.nn.utils.parametrize.remove_parametrizations(layer, "weight", False)
    assert (layer.weight.item(), twin.weight.item()) == (0.125, 0.25)


def test_a_compiled_function_uses_the_cache_as_eager_code_does():
    parametrize, reads = wengert.nn.utils.parametrize, []
    layer = doubled(wengert, reads)

    @wengert.compile(fullgraph=True)
    def twice(x):
        with parametrize.cached():
            return layer(layer(x))

    results = [twice(wengert.tensor([-32.0])).item() for _ in range(3)]
    assert (results, len(reads), twice.report().replays) == ([-2] * 3, 4, 2)


def test_a_change_of_shape_needs_unsafe(t):
    parametrize, layer = t.nn.utils.parametrize, t.nn.Linear(2, 3)
    with pytest.raises(ValueError, match="may not change the shape"):
        parametrize.register_parametrization(layer, "weight", t.nn.Flatten(0))
    assert type(layer) is t.nn.Linear
    parametrize.register_parametrization(layer, "weight", t.nn.Flatten(0), unsafe=True)
    assert layer.weight.shape == (6,)
    with pytest.raises(RuntimeError, match="does not implement right_inverse"):
        layer.weight = t.ones(6)


def test_the_newer_weight_norm_loads_the_keys_of_the_older(t):
    old = t.nn.utils.weight_norm(t.nn.Linear(2, 3))
    new = t.nn.utils.parametrizations.weight_norm(t.nn.Linear(2, 3))
    new.load_state_dict(old.state_dict())
    assert t.allclose(new.weight, old.weight)


def test_a_pruning_method_of_the_users(t):
    prune = utils(t).prune

    class EveryOther(prune.BasePruningMethod):
        PRUNING_TYPE = "unstructured"

        def compute_mask(self, t, default_mask):
            mask = default_mask.clone()
            mask.view(-1)[::2] = 0
            return mask

    model = t.nn.Sequential(t.nn.Linear(1, 5))
    assert not prune.is_pruned(model)
    EveryOther.apply(model[0], "bias")
    chain = EveryOther.apply(model[0], "bias")
    assert prune.is_pruned(model)
    assert model[0].bias_mask.tolist() == [0, 0, 0, 1, 0]
    assert (len(chain), list(chain)) == (2, [chain[0], chain[1]])
    assert chain.prune(t.arange(4.0), t.tensor([0.0, 1, 1, 1])).tolist() == [0, 0, 2, 0]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("R.l1_unstructured(m, 'weight', 7)", ValueError),
        ("R.l1_unstructured(m, 'weight', 1.5)", ValueError),
        ("R.l1_unstructured(m, 'weight', '1')", TypeError),
        ("R.ln_structured(m, 'bias', 1, 2, 0)", ValueError),
        ("R.random_structured(m, 'weight', 1, 2)", IndexError),
        ("R.global_unstructured([(m, 'weight')], R.RandomStructured, amount=1)", TypeError),
        ("R.remove(m, 'weight')", ValueError),
        ("U.remove_weight_norm(m)", ValueError),
        ("U.remove_spectral_norm(m)", ValueError),
        ("U.spectral_norm(m, n_power_iterations=0)", ValueError),
        ("U.parametrizations.orthogonal(m, 'bias')", ValueError),
        ("U.parametrizations.orthogonal(m, orthogonal_map='qr')", ValueError),
        ("U.parametrize.remove_parametrizations(m, 'weight')", ValueError),
    ],
)
def test_a_refusal_leaves_the_layer_as_it_was(t, text, error):
    layer = t.nn.Linear(2, 3)
    with pytest.raises(error):
        eval(text, {"U": utils(t), "R": utils(t).prune, "m": layer})
    assert sorted(layer.state_dict()) == ["bias", "weight"]
