"""Which primitives a compiled step leaves to NumPy. Each costs a return to Python on every replay.

To take one off the list, give it a decomposition, or a code generator in `backend/custom_calls`.
"""

import wengert
from wengert._compiler import ir
from wengert._compiler.capture.complex_numbers import restated
from wengert._compiler.capture.graph_builder import GraphBuilder
from wengert._compiler.capture.lowering import OPCODES, may_be_native
from wengert._prims.pointwise.complex import conjugate, from_parts, imaginary_part, modulus
from wengert._prims.reduce.sorting import argsort
from wengert._prims.shape.copies import copy

from support.primitives import PRIMITIVES

# Further ones are NumPy calls only for complex numbers, float16 or large matrices. Of these,
# `argsort` is native for long rows.
NUMPY_CALLS = """
    as_strided.as_strided_scatter bessel.airy bessel.bessel bessel.bessel_of_order
    complex_views.complex_as_strided complex_views.complex_as_strided_scatter
    cumulative.logcumsumexp cumulative.record_holders cumulative.recurrence
    determinants.cofactor_change determinants.cofactors determinants.det distances.distances
    eig_svd.eig eig_svd.eigh eig_svd.eigvals eig_svd.eigvalsh eig_svd.svd eig_svd.svdvals
    expm.exponential factorizations.complement factorizations.lu factorizations.qr
    factorizations.qr_complement factorizations.reflectors factorizations.swap_rows
    faddeeva.faddeeva fft.from_half_spectrum fft.to_half_spectrum fft.transform
    float_bits.binary_exponent float_bits.ldexp gamma_erf.zeta gather_scatter.nonzero
    incomplete.betainc incomplete.betaincinv incomplete.gammaincinv incomplete.igamma ldl.ldl_factor
    ldl.ldl_solve polynomials.orthogonal_polynomial random.binomial random.dirichlet
    random.dirichlet_slope random.gamma random.gamma_slope random.log_gamma random.poisson
    scatter_reduce.combine sorting.argsort tabulated.scipy_function
"""


def is_numpy_call(primitive):
    """Lowers it on small matrices. No kernel runs, so the params need not make sense."""
    builder = GraphBuilder()
    dtype = wengert.int64 if OPCODES.get(primitive) in ir.INTEGERS_ONLY else wengert.float64
    dtype = wengert.complex128 if primitive in (conjugate, imaginary_part, modulus) else dtype
    x, out = wengert.eye(2, dtype=dtype), wengert.eye(2, dtype=dtype)
    out = out.real.clone() if primitive in (imaginary_part, modulus) else out
    out = out * 1j if primitive is from_parts else out
    builder.add_constant(x._memory(), borrowed=False)
    args = [x] * (len(primitive.input_names) + (1 if primitive.rest else 0))
    params = [(0,)] * len(primitive.param_names)
    params = [0, False, 0, 2] if primitive is argsort else params
    if primitive in (conjugate, modulus):  # their real forms would need an observer
        return restated(primitive, x) is None
    if primitive is copy:
        builder.wrote(primitive, args, params)
    else:
        builder.computed(primitive, args, params, out)
    return any(value.op is ir.Opcode.CALL for value in builder.graph.fallible)


def test_the_primitives_that_are_numpy_calls_are_those_listed():
    # One that has a decomposition is as native as the primitives in that.
    plain = {name: op for name, op in PRIMITIVES.items() if op.decompose is None}
    assert {name for name, op in plain.items() if is_numpy_call(op)} == set(NUMPY_CALLS.split())


def test_eager_kernels_give_up_on_no_primitive_that_is_native():
    computing = [op for op in PRIMITIVES.values() if not (op.is_view or op.detaches or op is copy)]
    assert all(is_numpy_call(op) for op in computing if not may_be_native(op))
