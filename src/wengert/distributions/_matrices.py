"""Distributions of covariance matrices, and of the factors of correlation matrices."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping

from wengert._core import dtypes
from wengert._core.grad_mode import no_grad
from wengert._core.shapes import broadcast
from wengert._core.tensor import Tensor
from wengert._ops import arange, constant_pad_nd, mvlgamma, randn, stack, where
from wengert._ops.random.parametric import _sample_dirichlet
from wengert._ops.support.promotion import floating
from wengert.distributions import constraints
from wengert.distributions._multivariate import Factored, half_log_det, one_matrix
from wengert.distributions._numerics import log_beta
from wengert.distributions._positive import Chi2
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.exp_family import ExponentialFamily
from wengert.distributions.utils import Parameter, broadcast_all, vec_to_tril_matrix
from wengert.linalg import cholesky, cholesky_ex, solve_triangular, vector_norm

__all__ = ["LKJCholesky", "Wishart"]


class Wishart(Factored, ExponentialFamily):
    """The sum of `df` outer products of normal vectors with the mean 0.

    Give one of their covariance, its inverse, and its lower Cholesky factor.

    By Bartlett's decomposition, a sample's Cholesky factor is `scale_tril @ A`, where A has
    standard normals below its diagonal, and the roots of `Chi2(df - i)` on it.
    """

    support = constraints.positive_definite
    has_rsample = True
    _mean_carrier_measure = 0

    def __init__(
        self,
        df: Parameter,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = one_matrix(covariance_matrix, precision_matrix, scale_tril)
        if matrix.ndim < 2 or matrix.size(-2) != matrix.size(-1):
            raise ValueError(f"{name} must be square matrices, but has {list(matrix.shape)}")
        degrees = broadcast_all(matrix.new_zeros(()), df)[1].to(matrix.dtype)
        batch = broadcast(degrees._shape, matrix._shape[:-2])
        self.df = degrees.expand(batch)
        self._take_matrix(name, matrix, batch, matrix.shape[-2:], validate_args)
        if not self._validate_args:  # there is no such distribution
            self._require(self._stored["df"], degrees, "parameter df", "satisfy the constraint")

    @property
    def arg_constraints(self) -> Mapping[str, constraints.Constraint]:  # type: ignore[override]
        """`df` must be above the size of the matrices less 1."""
        least = constraints.greater_than(self._event_shape[-1] - 1)
        return {**Factored.arg_constraints, "df": least}

    @property
    def mean(self) -> Tensor:
        return self.df[..., None, None] * self.covariance_matrix

    @property
    def mode(self) -> Tensor:
        excess = self.df[..., None, None] - self._event_shape[-1] - 1
        return where(excess > 0, excess * self.covariance_matrix, math.nan)

    @property
    def variance(self) -> Tensor:
        return self.df[..., None, None] * self._variance_of_one(self.covariance_matrix)

    @property
    def stddev(self) -> Tensor:
        factor = self.scale_tril
        lengths = vector_norm(factor, dim=-1, keepdim=True)
        correlation = (factor / lengths) @ (factor / lengths).mT
        spread = self.df[..., None, None].sqrt() * self._variance_of_one(correlation).sqrt()
        return spread * lengths * lengths.mT

    @staticmethod
    def _variance_of_one(covariance: Tensor) -> Tensor:
        diagonal = covariance.diagonal(0, -2, -1)
        return covariance**2 + diagonal[..., :, None] * diagonal[..., None, :]

    def _squared_diagonal(self) -> tuple[Chi2, Tensor]:
        """The law of A's squared diagonal, and how many elements lie below each of those."""
        size = self._event_shape[-1]
        rows = arange(size, dtype=self.df.dtype)
        return Chi2(self.df[..., None] - rows, validate_args=False), size - 1 - rows

    def _draw(self, sample_shape: SampleShape) -> Tensor:
        diagonal, size = self._squared_diagonal()[0].rsample(sample_shape), self._event_shape[-1]
        below = randn((*diagonal.shape[:-1], size * (size - 1) // 2), dtype=diagonal.dtype)
        bartlett = diagonal.sqrt().diag_embed() + vec_to_tril_matrix(below, -1)
        factor = self._unbroadcasted_scale_tril @ bartlett
        return factor @ factor.mT

    def rsample(
        self, sample_shape: SampleShape = (), max_try_correction: int | None = None
    ) -> Tensor:
        """A sample that rounding makes singular is drawn again, up to 10 times by default."""
        sample = self._draw(sample_shape)
        is_regular = self.support.check(sample)
        for _ in range(10 if max_try_correction is None else max_try_correction):
            if is_regular.all():
                return sample
            sample = where(is_regular[..., None, None], sample, self._draw(sample_shape))
            is_regular = self.support.check(sample)
        if not is_regular.all():
            warnings.warn("Singular sample detected.", UserWarning, stacklevel=3)
        return sample

    def log_prob(self, value: Tensor) -> Tensor:
        factor = self._unbroadcasted_scale_tril
        own, failure = cholesky_ex(self._checked(value))
        bartlett = solve_triangular(factor, own, upper=False)
        roots, (law, below) = bartlett.diagonal(0, -2, -1), self._squared_diagonal()
        # Where a square would underflow, its density is a mere power of it.
        least, logarithms = math.sqrt(dtypes.finfo(roots.dtype).tiny), roots.log()
        beyond = (law.df - 2) * where(roots < least, logarithms - math.log(least), 0)
        squares = law.log_prob(roots.clamp_min(least).square()) + beyond
        diagonal = (squares - below * logarithms).sum(-1)
        normals = bartlett.tril(-1).square().sum((-2, -1)) / 2
        return where(failure == 0, diagonal - normals - self._log_volume(), -math.inf)

    def _log_volume(self) -> Tensor:
        """The normals' normalizers, and how much `scale_tril` stretches the volume of samples."""
        size = self._event_shape[-1]
        stretch = (size + 1) * half_log_det(self._unbroadcasted_scale_tril)
        return stretch + size * (size - 1) / 4 * math.log(2 * math.pi)

    def entropy(self) -> Tensor:
        (law, below), size = self._squared_diagonal(), self._event_shape[-1]
        log_roots = (law.concentration.digamma() + math.log(2)) / 2
        diagonal = (law.entropy() + below * log_roots).sum(-1)
        return diagonal + size * (size - 1) / 4 + self._log_volume()

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return -self.precision_matrix / 2, (self.df - self._event_shape[-1] - 1) / 2

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        size = self._event_shape[-1]
        half_df = y + (size + 1) / 2
        return mvlgamma(half_df, size) - 2 * half_df * half_log_det(cholesky(-x))


class LKJCholesky(Distribution):
    """The Cholesky factors of correlation matrices whose density is in proportion to
    `det(matrix) ** (concentration - 1)`.

    The rows are independent. Each has a squared diagonal with a beta distribution, and the rest of
    it points in a uniform direction.
    """

    arg_constraints = {"concentration": constraints.positive}
    support = constraints.corr_cholesky

    def __init__(
        self, dim: int, concentration: Parameter = 1.0, validate_args: bool | None = None
    ) -> None:
        if dim < 2:
            raise ValueError(
                f"Expected dim to be an integer greater than or equal to 2. Found dim={dim}."
            )
        self.dim, (self.concentration,) = dim, broadcast_all(concentration)
        super().__init__(self.concentration.shape, (dim, dim), validate_args)

    def _beta_shapes(self) -> tuple[Tensor, Tensor]:
        """For each row but the first, those of the squared diagonal and of the rest's squares."""
        concentration = floating(self.concentration)
        halves = arange(1, self.dim, dtype=concentration.dtype) / 2
        return concentration[..., None] + ((self.dim - 1) / 2 - halves), halves

    def sample(self, sample_shape: SampleShape = ()) -> Tensor:
        rows = (*sample_shape, *self._batch_shape, self.dim - 1)
        with no_grad():
            shapes = stack([each.expand(rows) for each in self._beta_shapes()], -1)
            diagonal, rest = _sample_dirichlet(shapes).sqrt().unbind(-1)
            normals = randn((*rows, self.dim), dtype=shapes.dtype).tril()
            # A lone normal draw may be exactly 0.
            normals[..., 0] += dtypes.finfo(shapes.dtype).tiny
            below = normals / vector_norm(normals, dim=-1, keepdim=True) * rest[..., None]
            diagonal = constant_pad_nd(diagonal, (1, 0), 1).diag_embed()
            return constant_pad_nd(below, (0, 0, 1, 0)) + diagonal

    def log_prob(self, value: Tensor) -> Tensor:
        diagonal, (a, b) = self._checked(value).diagonal(0, -2, -1)[..., 1:], self._beta_shapes()
        log_divisor = log_beta(a, b) + b * math.log(math.pi) - b.lgamma()
        return (2 * (a - 1) * diagonal.log() - log_divisor).sum(-1)
