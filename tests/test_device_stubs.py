"""What programs ask about GPUs, and the settings that they make, on a machine without one."""

import warnings

import pytest
import threadpoolctl

import wengert

from support.expressions import each_expression


@pytest.fixture
def t(t):
    if t.cuda.is_available() or t.backends.mps.is_built():
        pytest.skip("platform: this PyTorch is not CPU-only")
    return t


def test_there_is_no_gpu(t):
    for kind in (t.cuda, t.mps, t.xpu, t.accelerator):
        assert (kind.is_available(), kind.device_count()) == (False, 0)
    assert (t.cpu.is_available(), t.cpu.device_count(), t.cpu.current_device()) == (True, 1, "cpu")
    assert not t.backends.mps.is_available()
    assert not t.cuda.is_initialized()
    assert t.accelerator.current_accelerator(check_available=True) is None
    assert t.version.hip is None
    assert t.cuda.max_memory_allocated() == t.cuda.memory_reserved() == 0
    assert t.cuda.get_rng_state_all() == []


def test_seeding_gpus_leaves_the_cpus_numbers_alone(t):
    t.manual_seed(0)
    t.cuda.manual_seed_all(5)
    t.mps.manual_seed(5)
    t.cuda.empty_cache()
    t.cuda.set_device(-1)
    assert t.rand(1).item() == pytest.approx(0.4963, abs=1e-4)


@pytest.mark.parametrize("name", ["current_device", "get_device_name", "set_device", "Event"])
def test_using_a_gpu_raises(name):
    with pytest.raises(RuntimeError, match="CPU only"):
        getattr(wengert.cuda, name)(0)


def test_switches(t):
    cudnn = t.backends.cudnn
    assert (cudnn.enabled, cudnn.benchmark, cudnn.deterministic) == (True, False, False)
    assert not t.backends.cuda.matmul.allow_tf32
    try:
        t.use_deterministic_algorithms(True, warn_only=True)
        t.set_float32_matmul_precision("high")
        with pytest.warns(UserWarning, match="is not one of 'highest'"):
            t.set_float32_matmul_precision("low")
        assert t.are_deterministic_algorithms_enabled()
        assert t.is_deterministic_algorithms_warn_only_enabled()
        assert t.get_float32_matmul_precision() == "high"
        with pytest.raises(TypeError, match="must be bool, not int"):
            t.use_deterministic_algorithms(1)
    finally:
        t.use_deterministic_algorithms(False)
        t.set_float32_matmul_precision("highest")


def test_the_number_of_threads_reaches_blas():
    if not threadpoolctl.ThreadpoolController().select(user_api="blas").info():
        pytest.skip("platform: this BLAS has no setting for threads")
    with threadpoolctl.threadpool_limits():
        for count in (2, 1):
            wengert.set_num_threads(count)
            pools = [p for p in threadpoolctl.threadpool_info() if p["user_api"] == "blas"]
            assert {p["num_threads"] for p in pools} == {wengert.get_num_threads()} == {count}
    with pytest.raises(RuntimeError, match="expects a positive integer"):
        wengert.set_num_threads(0)


def test_a_mixed_precision_loop_runs_in_full_precision(t):
    with pytest.warns(UserWarning, match="CUDA is not available"):
        scaler = t.amp.GradScaler()
    with pytest.warns(UserWarning, match="Disabling autocast"):
        context = t.autocast("cuda")
    w = t.ones(1, 1, requires_grad=True)
    optimizer = t.optim.SGD([w], lr=0.25)
    with context, t.autocast("cpu", enabled=False):
        assert not t.is_autocast_enabled()
        loss = w @ w
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    assert (loss.dtype, w.item()) == (t.float32, 0.5)
    assert (scaler.is_enabled(), scaler.get_scale(), scaler.state_dict()) == (False, 1, {})
    assert t.autocast("cpu", enabled=False)(lambda x: x + 1)(1) == 2


def test_a_loop_is_warned_once_and_at_its_own_line():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for _ in range(3):
            wengert.cuda.amp.autocast()
        wengert.cuda.amp.GradScaler(enabled=False)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("name", ["autocast", "GradScaler"])
def test_mixed_precision_on_the_cpu_is_refused(name):
    with pytest.raises(NotImplementedError, match="enabled=False"):
        getattr(wengert, name)("cpu")


def test_what_has_no_gpu_to_act_on_does_nothing(t):
    t.manual_seed(0)
    results = t.cuda.seed(), t.cuda.set_rng_state_all([]), t.cpu.synchronize()
    assert (*results, t.backends.cudnn.version()) == (None,) * 4
    assert t.rand(1).item() == pytest.approx(0.4963, abs=1e-4)


def test_no_gpu_supports_bfloat16():
    assert wengert.cuda.is_bf16_supported() is False


@each_expression("""
    T.ones(1).cuda(); T.nn.Linear(1, 1).cuda(); T.set_default_device("cuda")
    T.device("cuda").__enter__(); T.accelerator.current_device_index()
""")
def test_moving_to_a_gpu_raises(text):
    with pytest.raises(RuntimeError, match="CPU only"):
        eval(text, {"T": wengert})


def test_the_cpu_can_be_made_the_default():
    wengert.set_default_device("cpu")
    with wengert.device("cpu") as device:
        assert wengert.ones(1).device == device == wengert.get_default_device()


def test_a_scaler_stays_off_after_loading_a_gpus_state():
    scaler = wengert.GradScaler(enabled=False)
    scaler.load_state_dict({"scale": 1024.0, "growth_factor": 2.0})
    assert (scaler.get_scale(), scaler.scale(wengert.ones(())).item()) == (1, 1)


def test_data_parallel_calls_its_module(t):
    layer, x = t.nn.Linear(2, 3), t.ones(4, 2)
    parallel = t.nn.DataParallel(layer)
    assert parallel(input=x).tolist() == layer(x).tolist()
    assert list(parallel.state_dict()) == ["module.weight", "module.bias"]
