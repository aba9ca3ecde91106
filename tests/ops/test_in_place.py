"""In-place methods and operators: what they write, that they return their tensor, and gradients."""

import operator

import pytest

from support.expressions import assert_as_in_pytorch, each_expression

# In `x.f_(...)`, the test writes to a copy of `x`.
METHODS = """
    fixed.acosh_(); fixed.arcsinh_(); small.arctanh_()
    x.deg2rad_(); x.rad2deg_(); x.exp2_(); x.frac_()
    x.erfc_(); u.erfinv_(); u.logit_(); x.sinc_(); x.sgn_(); x.i0_(); p.lgamma_(); p.mvlgamma_(2)
    far.digamma_(); far.polygamma_(2); fixed.igamma_(u.detach()); fixed.igammac_(u.detach())
    x.arctan2_(y); x.copysign_(y); x.hypot_(y); x.fmod_(0.7); x.ldexp_(j); x.xlogy_(p)
    x.clamp_max_(0.5); x.clamp_min_(y); x.addcmul_(y, p, value=2); x.addcdiv_(y, p, value=2)
    z.conj_physical_(); i.heaviside_(j); i.gcd_(j); i.lcm_(j); i.bitwise_not_()
    gaps.nan_to_num_(7.0)
    j.eq_(2); j.ne_(2); j.ge_(2); j.greater_(2); j.le_(2); j.less_(2)
    a.logical_and_(b); a.logical_or_(b); a.logical_xor_(b); j.logical_not_()
    x.cumprod_(1); x.renorm_(2, 0, 2.0); x.triu_(1); row.squeeze_(); x.swapaxes_(0, 1); x.detach_()
    x.addmm_(square, y, beta=2, alpha=3); v.addmv_(x.T, y[:, 0], alpha=3); x.addr_(y[:, 0], v)
    square.addbmm_(cube, cube.mT, beta=2); cube.baddbmm_(square.expand(2, 3, 3), cube, alpha=3)
    x.index_add_(0, rows, y[:2]); x.index_copy_(0, rows, y[:2]); x.index_fill_(1, rows, 3)
    x.index_reduce_(0, rows // 3, y[:2], "mean"); x.masked_scatter_(a, y); x.put_(rows, v[:2])
    x.scatter_(0, slots, y[:2]); x.scatter_add_(0, slots, y[:2])
    x.scatter_reduce_(0, slots, y[:2], "amin", include_self=False)
    i.apply_(lambda k: k * k); i.map_(j, max)
"""
FUNCTIONS = """
    F.celu_(w, 0.5); F.elu_(w, 2.0); F.selu_(w); F.hardtanh_(w, -0.5, 1.0); F.leaky_relu_(w, 0.2)
    F.rrelu_(w, 0.1, 0.3); F.threshold_(w, 0.5, 7.0)
"""
SPECIAL_TARGETS = {
    "far": "p + 6",  # PyTorch's trigamma is less accurate near zero
    "fixed": "p.detach()",  # for the ops that PyTorch does not differentiate in place
    "small": "u.detach()",
    "row": "x[:1]",
    "z": "T.complex(x, y)",
}


def on_a_copy(target, write):
    """An expression for whether `write` returns its target `w`, and for `w` afterwards."""
    return f"(lambda w: ({write} is w, w))(({target}).clone())"


@pytest.mark.filterwarnings("ignore:index_reduce.* is in beta")
@each_expression(METHODS)
def test_a_method_matches_pytorch(torch, text):
    target, _, call = text.partition(".")
    assert_as_in_pytorch(torch, on_a_copy(SPECIAL_TARGETS.get(target, target), f"w.{call}"))


def test_nextafter_moves_by_one_float(t):
    x = t.ones(2)
    assert x.nextafter_(t.tensor([2.0, 0.0])) is x
    assert x.tolist() == [1 + 2**-23, 1 - 2**-24]


@each_expression(FUNCTIONS)
def test_an_activation_matches_pytorch(torch, text):
    assert_as_in_pytorch(torch, on_a_copy("x", text))


@pytest.mark.parametrize("name", ["iand", "ior", "ixor", "ilshift", "irshift", "ifloordiv", "imod"])
@pytest.mark.parametrize("other", ["j", "3"])
def test_an_augmented_assignment_matches_pytorch(torch, name, other):
    names = {"assign": getattr(operator, name)}
    assert_as_in_pytorch(torch, on_a_copy("i", f"assign(w, {other})"), lambda library: names)
