"""Optimizers, which update parameters from their gradients."""

from wengert._support import exports as _exports
from wengert.optim import lr_scheduler
from wengert.optim.adadelta import Adadelta
from wengert.optim.adagrad import Adagrad
from wengert.optim.adam import Adam
from wengert.optim.adamax import Adamax
from wengert.optim.adamw import AdamW
from wengert.optim.lbfgs import LBFGS
from wengert.optim.nadam import NAdam
from wengert.optim.optimizer import Optimizer
from wengert.optim.radam import RAdam
from wengert.optim.rmsprop import RMSprop
from wengert.optim.sgd import SGD

__all__ = [
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSprop",
    "lr_scheduler",
]

_exports.publish(__name__)
