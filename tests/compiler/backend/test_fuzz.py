import pytest

from compiler.backend import fuzzer


@pytest.mark.parametrize("seed", range(400))
@pytest.mark.slow
def test_random_graph_equals_the_reference(seed):
    fuzzer.check(seed)
