import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wengert._core.rng import Generator, integers, normal, permutation, uniform

F16, F32, F64, I64 = map(np.dtype, ["float16", "float32", "float64", "int64"])


def seeded(seed=0):
    return Generator().manual_seed(seed)


def mixed_draws(generator):
    return [*normal(generator, (3,), F64, 0, 1), *permutation(generator, 5)]


def test_known_values():
    assert_allclose(uniform(seeded(), (2,), F32, 0, 1), [0.49625659, 0.7682218], rtol=1e-7)
    assert_allclose(uniform(seeded(), (2,), F64, 0, 1), [0.9701, 0.7078], atol=5e-5)
    assert_allclose(normal(seeded(), (3,), F32, 0, 1), [1.5410, -0.2934, -2.1788], atol=5e-5)
    assert_allclose(normal(seeded(), (16,), F32, 0, 1)[:2], [-1.1258, -1.1524], atol=5e-5)
    assert integers(seeded(), (2,), I64, 0, 2**24).tolist() == [8325804, 12888623]
    assert integers(seeded(), (2,), I64, 0, 2**40).tolist() == [741280623151, 506137267392]
    assert permutation(seeded(), 5).tolist() == [4, 0, 1, 3, 2]


@pytest.mark.parametrize("shape", [(), (0, 2), (3,), (17,), (5, 7)])
@pytest.mark.parametrize("dtype", [F16, F32, F64])
@pytest.mark.parametrize("sample", [uniform, normal, integers])
def test_results_are_fresh_row_major_arrays(sample, dtype, shape):
    with np.errstate(all="raise"):
        result = sample(seeded(), shape, dtype, 0, 2)
    assert (type(result), result.shape, result.dtype) == (np.ndarray, shape, dtype)
    assert result.flags.c_contiguous
    assert result.flags.owndata


def test_uniform_never_reaches_its_upper_end():
    assert uniform(seeded(), (50_000,), F16, 0, 1).max() < 1
    assert uniform(seeded(), (100,), F32, 1, 1 + 2**-22).max() < 1 + 2**-22


def test_seeds():
    generator = Generator()
    assert generator.initial_seed() == 67280421310721
    assert generator.manual_seed(-1).initial_seed() == 2**64 - 1
    seed = generator.seed()
    assert seed == generator.initial_seed() != Generator().seed()
    assert mixed_draws(generator) == mixed_draws(seeded(seed))
    assert mixed_draws(generator.manual_seed(0)) == mixed_draws(seeded())  # drops the spare normal


@pytest.mark.parametrize(
    ("action", "error", "phrase"),
    [
        (lambda g: g.manual_seed(1.5), RuntimeError, "expected a long"),
        (lambda g: g.manual_seed(2**64), ValueError, "64 bits"),
        (lambda g: Generator("cuda"), RuntimeError, "CPU only"),
        (lambda g: uniform(g, (1,), F32, 2, 1), RuntimeError, "from=2 > to=1"),
        (lambda g: uniform(g, (1,), F32, 0, np.inf), RuntimeError, "to is out of bounds"),
        (lambda g: uniform(g, (1,), F32, -3e38, 3e38), RuntimeError, "to fit in float32"),
        (lambda g: uniform(g, (1,), I64, 0, 1), NotImplementedError, "floating"),
        (lambda g: normal(g, (1,), F32, 0, -1), RuntimeError, "std >= 0.0"),
        (lambda g: normal(g, (-1, -1), F32, 0, 1), RuntimeError, "negative dimension"),
        (lambda g: integers(g, (1,), I64, 3, 3), RuntimeError, "less than 'to'"),
        (lambda g: integers(g, (1,), np.dtype("u1"), 0, 257), RuntimeError, "out of bounds"),
        (lambda g: integers(g, (1,), F32, 0, 2**25), RuntimeError, "out of bounds"),
        (lambda g: permutation(g, -1), RuntimeError, "negative dimension"),
        (lambda g: g._restore(b"short"), RuntimeError, "but got 5"),
        (lambda g: g._restore(b"\x09" + g._snapshot()[1:]), RuntimeError, "version 9"),
        (lambda g: g._restore(g._snapshot()[:12].ljust(2521, b"\xff")), RuntimeError, "Invalid"),
        (lambda g: g._restore(g._snapshot()[:12].ljust(2521, b"\0")), RuntimeError, "Invalid"),
    ],
)
def test_refusals_leave_the_stream_alone(action, error, phrase):
    generator = seeded()
    with pytest.raises(error, match=phrase):
        action(generator)
    assert generator._snapshot() == seeded()._snapshot()


def restored(generator):
    other = Generator()
    other._restore(generator._snapshot())
    return other


@pytest.mark.parametrize(
    "clone", [restored, copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))]
)
def test_saved_state_includes_the_seed_and_the_spare_normal(clone):
    generator = seeded(8)
    normal(generator, (3,), F32, 0, 1)
    other = clone(generator)
    assert other.initial_seed() == 8
    assert mixed_draws(other) == mixed_draws(generator)


def test_threads_share_one_stream_without_loss_or_repeats():
    shared = seeded()
    with ThreadPoolExecutor(4) as pool:
        draws = list(pool.map(lambda _: normal(shared, (3,), F64, 0, 1), range(2000)))
    expected = normal(seeded(), (6000,), F64, 0, 1, contiguous=False)
    assert_allclose(np.sort(np.concatenate(draws)), np.sort(expected), rtol=1e-14)


def test_import_is_light_and_the_default_seed_varies():
    code = (
        "import sys; from wengert._core.rng import default_generator as g;"
        "assert 'numpy.random' not in sys.modules; print(g.initial_seed())"
    )
    first, second = (subprocess.check_output([sys.executable, "-c", code]) for _ in range(2))
    assert first != second


@pytest.mark.parametrize("seed", [0, 42, 2**32 + 5, -3])
def test_a_long_mixed_stream_matches_torch(seed):
    torch = pytest.importorskip("torch")
    ours, theirs = seeded(seed), torch.Generator().manual_seed(seed)
    rng = np.random.default_rng(abs(seed))
    for _ in range(150):
        n = int(rng.choice([0, 1, 2, 3, 15, 16, 17, 32, 37, 700]))
        dtype = np.dtype(rng.choice(["float16", "float32", "float64"]))
        blank = torch.empty(n, dtype=getattr(torch, dtype.name))
        eps = float(np.finfo(dtype).eps)

        low, high = [(0, 1), (0, 3.3), (-0.3, 0.77), (2, 2)][rng.integers(4)]
        expected = blank.uniform_(low, high, generator=theirs).numpy()
        # PyTorch fuses the multiply and the add only where the processor can.
        fused = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        actual = uniform(ours, (n,), dtype, low, high)
        assert_allclose(actual, expected, rtol=0, atol=0 if fused else eps)

        mean, std = [(0, 1), (1.5, 0.3)][rng.integers(2)]
        target = blank if rng.random() < 0.7 else blank.new_empty(n, 2)[:, 0]
        expected = target.normal_(mean, std, generator=theirs).numpy()
        actual = normal(ours, (n,), dtype, mean, std, target.is_contiguous())
        assert_allclose(actual, expected, rtol=4 * eps, atol=4 * eps)

        low = int(rng.choice([0, -5, -(2**62)]))
        high = low + int(rng.choice([1, 10, 2**28 - 1, 2**28, 2**32, 2**63 - 1]))
        expected = torch.randint(low, high, (n,), generator=theirs).numpy()
        assert_array_equal(integers(ours, (n,), I64, low, high), expected, strict=True)

        expected = torch.randperm(n, generator=theirs).numpy()
        assert_array_equal(permutation(ours, n), expected, strict=True)
