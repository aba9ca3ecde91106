"""Each optimizer, with options that between them switch on all of its parts."""

import pytest

SETTINGS = [
    ("SGD", {"lr": 0.1}),
    ("SGD", {"lr": 0.05, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.05, "momentum": 0.5, "nesterov": True, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.1, "betas": (0.5, 0.6), "amsgrad": True, "weight_decay": 0.1, "eps": 1e-2}),
    ("Adam", {"lr": 0.1, "weight_decay": 0.1, "decoupled_weight_decay": True, "maximize": True}),
    ("AdamW", {"lr": 0.1}),
    ("Adamax", {"lr": 0.1, "weight_decay": 0.1}),
    ("NAdam", {"lr": 0.1, "momentum_decay": 0.1}),
    ("NAdam", {"weight_decay": 0.5, "decoupled_weight_decay": True}),
    ("RAdam", {"lr": 0.1, "betas": (0.8, 0.99), "eps": 1e-2}),
    ("RMSprop", {}),
    ("RMSprop", {"momentum": 0.8, "centered": True, "alpha": 0.7, "weight_decay": 0.1}),
    ("Adagrad", {"lr": 0.1, "lr_decay": 0.1, "initial_accumulator_value": 0.5}),
    ("Adadelta", {"rho": 0.5, "eps": 1e-2, "maximize": True}),
    ("ASGD", {"lr": 0.1, "lambd": 0.1, "t0": 2, "weight_decay": 0.1, "maximize": True}),
    ("Rprop", {"lr": 0.1, "etas": (0.4, 2.0), "step_sizes": (0.02, 0.9)}),
    ("Adafactor", {"lr": 0.5, "eps": (None, 0.5), "d": 1.2, "weight_decay": 0.1, "maximize": True}),
]
each_setting = pytest.mark.parametrize(("name", "options"), SETTINGS)
