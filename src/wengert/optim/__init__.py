"""Optimizers, which update parameters from their gradients."""

import typing as _typing

from wengert._support import exports as _exports, submodules as _submodules
from wengert.optim import lr_scheduler
from wengert.optim._adafactor import Adafactor
from wengert.optim._muon import Muon
from wengert.optim.adadelta import Adadelta
from wengert.optim.adagrad import Adagrad
from wengert.optim.adam import Adam
from wengert.optim.adamax import Adamax
from wengert.optim.adamw import AdamW
from wengert.optim.asgd import ASGD
from wengert.optim.lbfgs import LBFGS
from wengert.optim.nadam import NAdam
from wengert.optim.optimizer import Optimizer
from wengert.optim.radam import RAdam
from wengert.optim.rmsprop import RMSprop
from wengert.optim.rprop import Rprop
from wengert.optim.sgd import SGD

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adafactor",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Muon",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSprop",
    "Rprop",
    "lr_scheduler",
]

_exports.publish(__name__)
_exports.publish(f"{__name__}.optimizer")

if _typing.TYPE_CHECKING:
    from wengert.optim import swa_utils as swa_utils
else:
    __getattr__ = _submodules.loader(__name__, "swa_utils")  # it waits, since it loads `nn`
