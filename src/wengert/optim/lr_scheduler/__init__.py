"""Schedules of the learning rate."""

from wengert._support import exports as _exports
from wengert.optim.lr_scheduler._base import LRScheduler as LRScheduler
from wengert.optim.lr_scheduler._composite import (
    ChainedScheduler as ChainedScheduler,
    SequentialLR as SequentialLR,
)
from wengert.optim.lr_scheduler._cycles import (
    CosineAnnealingWarmRestarts as CosineAnnealingWarmRestarts,
    CyclicLR as CyclicLR,
    OneCycleLR as OneCycleLR,
)
from wengert.optim.lr_scheduler._decay import (
    ConstantLR as ConstantLR,
    CosineAnnealingLR as CosineAnnealingLR,
    ExponentialLR as ExponentialLR,
    LambdaLR as LambdaLR,
    LinearLR as LinearLR,
    MultiplicativeLR as MultiplicativeLR,
    MultiStepLR as MultiStepLR,
    PolynomialLR as PolynomialLR,
    StepLR as StepLR,
)
from wengert.optim.lr_scheduler._plateau import ReduceLROnPlateau as ReduceLROnPlateau

_LRScheduler = LRScheduler  # its old name, which many programs subclass

_exports.define_all(__name__)
_exports.publish(__name__)
