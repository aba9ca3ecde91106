import pytest

from compiler.backend import fuzzer, loop_fuzzer


@pytest.mark.parametrize("seed", range(400))
@pytest.mark.slow
def test_random_graph_equals_the_reference(seed):
    fuzzer.check(seed)


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.slow
def test_random_loops_equal_the_reference(seed):
    loop_fuzzer.check(seed)
