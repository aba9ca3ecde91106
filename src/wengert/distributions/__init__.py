"""Probability distributions, with reparameterized samples, transforms and divergences."""

from wengert._support import exports as _exports
from wengert.distributions import (
    _arguments,
    _choices,
    _of_base,
    _positive,
    _relaxed,
    constraint_registry as constraint_registry,
    constraints as constraints,
    distribution as distribution,
    exp_family as exp_family,
    kl as kl,
    transforms as transforms,
    utils as utils,
)
from wengert.distributions._bounded import *
from wengert.distributions._choices import *
from wengert.distributions._circular import *
from wengert.distributions._composite import *
from wengert.distributions._counts import *
from wengert.distributions._generalized_pareto import *
from wengert.distributions._matrices import *
from wengert.distributions._multivariate import *
from wengert.distributions._multivariate import (  # libraries import these from PyTorch
    _batch_mahalanobis as _batch_mahalanobis,
    _batch_mv as _batch_mv,
    _precision_to_scale_tril as _precision_to_scale_tril,
)
from wengert.distributions._of_base import *
from wengert.distributions._positive import *
from wengert.distributions._relaxed import *
from wengert.distributions._unbounded import *
from wengert.distributions._unit_interval import *
from wengert.distributions.constraint_registry import *
from wengert.distributions.distribution import *
from wengert.distributions.exp_family import *
from wengert.distributions.kl import *
from wengert.distributions.transforms import *

_arguments.name_bad_arguments(distribution.Distribution)
_arguments.name_bad_arguments(transforms.Transform)
_arguments.name_bad_arguments(constraints.Constraint)
_exports.publish(__name__)

# Pickles from version 0.1 look for these classes in their former modules.
for _name in ("HalfCauchy", "HalfNormal", "LogNormal", "_Folded"):
    setattr(_positive, _name, getattr(_of_base, _name))
for _name in ("RelaxedBernoulli", "RelaxedOneHotCategorical"):
    setattr(_choices, _name, getattr(_relaxed, _name))
