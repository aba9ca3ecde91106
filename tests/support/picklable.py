"""All that users can pickle: every public function and class, and instances of the classes.

Run with a release installed, it writes that release's fixture:

    python tests/support/picklable.py tests/stored/0.1-everything.pickle.xz
"""

import functools
import importlib
import inspect
import io
import lzma
import pickle
import pkgutil
import sys
from pathlib import Path

import wengert
from wengert import distributions, fit, nn, optim
from wengert.nn.utils.parametrize import ParametrizationList
from wengert.utils import data


def public_names():
    """Functions, classes and their methods, by a path such as `wengert.nn:Linear.forward`."""
    found = {}
    modules = [each.name for each in pkgutil.walk_packages(wengert.__path__, "wengert.")]
    for path in ["wengert", *[name for name in modules if "._" not in name]]:
        module = importlib.import_module(path)
        listed = getattr(module, "__all__", None)
        for name in listed or [name for name in dir(module) if name[0] != "_"]:
            value = getattr(module, name)
            if not (inspect.isclass(value) or inspect.isfunction(value)):
                continue
            if not listed and not value.__module__.startswith(path):
                continue  # merely imported there
            found.setdefault(value, f"{path}:{name}")
            for member in dir(value) if inspect.isclass(value) else ():
                method = getattr(value, member, None)
                is_public = member[0] != "_" or member.endswith("__")
                is_public &= f"{name}.{member}" not in (
                    "Node.observed",
                    "Node.shown",
                )  # the engine's
                if is_public and inspect.isfunction(method) and _can_pickle(method):
                    found.setdefault(method, f"{path}:{name}.{member}")
    return {path: value for value, path in found.items() if value.__module__.startswith("wengert")}


def _can_pickle(value):
    try:
        pickle.dumps(value)
    except (pickle.PicklingError, AttributeError):
        return False
    return True


def _arguments():
    """A value for each required parameter. Those that are not here take 2."""
    pair, net = wengert.tensor([0.25, 0.75]), nn.Linear(2, 1)
    optimizer = optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    dataset, normal = data.TensorDataset(pair), distributions.Normal(pair, 1.0)
    given = {
        "loc concentration probs cov_diag weights": pair,
        "low lower_bound lr base_lr gamma": 0.5,
        "cov_factor": pair[:, None],
        "dataset data_source": dataset,
        "datasets": [dataset],
        "indices milestones": [1],
        "sampler": data.SequentialSampler(dataset),
        "drop_last": False,
        "params": net.parameters(),
        "defaults": {},
        "optimizer": optimizer,
        "lr_lambda": float,
        "module": net,
        "base_distribution component_distribution distribution": normal,
        "tseq": [distributions.ExpTransform()] * 2,
        "cseq": [distributions.constraints.real] * 2,
        "in_shape out_shape": (2,),
        "mixture_distribution": distributions.Categorical(pair),
        "transforms parts": [distributions.ExpTransform().inv],
        "base_transform": distributions.ExpTransform(),
        "base_constraint": distributions.constraints.real,
        "reinterpreted_batch_ndims": 1,
        "unflattened_size": (1, 2),
        "encoder_layer": nn.TransformerEncoderLayer(2, 1, 2),
        "decoder_layer": nn.TransformerDecoderLayer(2, 1, 2),
    }
    return {name: value for names, value in given.items() for name in names.split()}


def _options(cls, arguments):
    """What some classes need beyond their required parameters."""
    pair, optimizer, schedules = arguments["loc"], arguments["optimizer"], optim.lr_scheduler
    parameters = inspect.signature(cls).parameters
    small = {"probs": pair, "d_model": 2, "nhead": 1, "dim_feedforward": 2, "total_steps": 9}
    small |= {"num_encoder_layers": 1, "num_decoder_layers": 1}
    if "schedulers" in parameters:
        small["schedulers"] = [schedules.StepLR(optimizer, 2), schedules.ConstantLR(optimizer)]
    if cls.__name__.startswith(("LazyConv", "LazyLinear")):  # their signatures are `*args`
        return (
            {"out_features": 2} if cls is nn.LazyLinear else {"out_channels": 2, "kernel_size": 2}
        )
    special = {
        distributions.MultivariateNormal: {"covariance_matrix": pair.diag()},
        distributions.Wishart: {"df": 5, "covariance_matrix": pair.diag()},
        distributions.LKJCholesky: {"dim": 2},
        nn.AdaptiveLogSoftmaxWithLoss: {"in_features": 4, "cutoffs": [1]},
        nn.FractionalMaxPool2d: {"output_size": 2},
        nn.FractionalMaxPool3d: {"output_size": 2},
        ParametrizationList: {"modules": [nn.Identity()], "original": nn.Parameter(pair)},
        optim.Muon: {"params": [nn.Linear(2, 1).weight]},
        data.StackDataset: {"x": pair},
        data.ChainDataset: {"datasets": []},
        data.DistributedSampler: {"num_replicas": 2, "rank": 0},
    }
    return {name: small[name] for name in small if name in parameters} | special.get(cls, {})


def _build(cls):
    arguments = _arguments()
    required = [
        each.name
        for each in inspect.signature(cls).parameters.values()
        if each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD
    ]
    return cls(**{name: arguments.get(name, 2) for name in required} | _options(cls, arguments))


def _raised(function, *args):
    try:
        function(*args)
    except RuntimeError as error:
        return error


def instances():
    """One of each layer, optimizer, distribution and so on, and what the library hands out."""
    wengert.manual_seed(0)
    families = nn.Module, optim.Optimizer, optim.lr_scheduler.LRScheduler, data.Dataset
    families += data.Sampler, data.DataLoader, distributions.Distribution, distributions.Transform
    families += (distributions.constraints.Constraint,)
    abstract = nn.RNNBase, nn.RNNCellBase, optim.lr_scheduler.LRScheduler, data.IterableDataset
    left_out = *abstract, nn.parallel.DistributedDataParallel  # which needs a process group
    made = {
        path: _build(value)
        for path, value in public_names().items()
        if inspect.isclass(value) and issubclass(value, families) and value not in left_out
    }

    x = wengert.tensor([1.0, 2.0], requires_grad=True)
    holder = nn.Linear(2, 2)
    holder.act = functools.partial(nn.functional.interpolate, scale_factor=2)
    compiled, jacobian = wengert.compile(wengert.sin), fit.jacobian(wengert.sin)
    for _ in range(2):
        compiled(x.detach())
    jacobian(x)
    hessian = fit.hessian(wengert.prod, sparse=True)
    hessian(x)
    return made | {
        "holder": holder,
        "compiled module": wengert.compile(holder),
        "its class": type(wengert.compile(holder)),
        "compiled function": compiled,
        "report": compiled.report(),
        "jacobian": jacobian,
        "hessian": hessian,
        "sparse jacobian": fit.jacobian(wengert.sin, sparse=True),
        "fit": fit.least_squares(wengert.log, x, compile=False),
        "maximum": x.detach().max(0),
        "factors": wengert.linalg.qr(wengert.eye(2)),
        "hook": holder.register_forward_hook(slice),
        "tensor hook": x.register_post_accumulate_grad_hook(id),
        "leaf's node": (x + 1).grad_fn.next_functions[0][0],
        "ctx": wengert.autograd.function.FunctionCtx(),
        "keys": holder.load_state_dict({}, strict=False),
        "diagnosis": wengert.why_no_grad(x.detach().sum(), x),
        "source": type(wengert.explain(lambda x: x * x, x).nodes[-1].source)("f.py", 1, "x * x"),
        "mode": wengert.no_grad(),
        "anomaly mode": wengert.autograd.detect_anomaly(),
        "limits": wengert.finfo(wengert.float32),
        "reduction": wengert.distributed.ReduceOp.SUM,
        "unreadable": _raised(wengert.load, io.BytesIO(b"?")),
        "singular": _raised(wengert.linalg.inv, wengert.zeros(2, 2)),
    }


if __name__ == "__main__":
    everything = {"names": public_names(), "instances": instances()}
    Path(sys.argv[1]).write_bytes(lzma.compress(pickle.dumps(everything, protocol=4)))
