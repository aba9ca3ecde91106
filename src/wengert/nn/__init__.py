"""Layers, losses and the `Module` class that models are built from."""

from wengert.nn import (
    common_types as common_types,
    functional as functional,
    init as init,
    parallel as parallel,
    utils as utils,
)
from wengert.nn.modules import *
from wengert.nn.parallel import DataParallel as DataParallel
from wengert.nn.parameter import *
