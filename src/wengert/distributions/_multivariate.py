"""Normal distributions of vectors."""

from __future__ import annotations

import math

from wengert._core.shapes import Shape, broadcast
from wengert._core.tensor import Tensor
from wengert._ops import cat, cholesky_inverse, empty, eye
from wengert.distributions import constraints
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.utils import _derived
from wengert.linalg import cholesky, solve_triangular, vector_norm

__all__ = ["LowRankMultivariateNormal", "MultivariateNormal"]


def _batch_mahalanobis(factor: Tensor, vectors: Tensor) -> Tensor:
    """`|inverse(factor) @ v| ** 2` for a lower triangular factor. The batches broadcast."""
    if factor.ndim == 2:  # one solve for all the vectors
        columns = solve_triangular(factor, vectors.reshape(-1, len(factor)).T, upper=False)
        return columns.square().sum(0).reshape(vectors.shape[:-1])
    return solve_triangular(factor, vectors[..., None], upper=False).square().sum((-2, -1))


def half_log_det(factor: Tensor) -> Tensor:
    return factor.diagonal(0, -2, -1).log().sum(-1)


def _precision_to_scale_tril(precision: Tensor) -> Tensor:
    # In reverse order it gives an upper factor, whose inverse transposed is ours.
    upper = cholesky(precision.flip(-2, -1)).flip(-2, -1)
    return solve_triangular(upper.mT, eye(upper.size(-1), dtype=upper.dtype), upper=False)


def one_matrix(*forms: Tensor | None) -> tuple[str, Tensor]:
    """The name and the value of whichever of `Factored`'s parameters is given."""
    pairs = zip(Factored.arg_constraints, forms, strict=True)
    given = [(name, matrix) for name, matrix in pairs if matrix is not None]
    if len(given) != 1:
        raise ValueError(
            "Exactly one of covariance_matrix, precision_matrix and scale_tril must be given."
        )
    return given[0]


class Factored(Distribution):
    """Is given a covariance, its inverse or its lower Cholesky factor, and derives the others."""

    arg_constraints = {
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    _factor: Tensor

    def _take_matrix(
        self, name: str, matrix: Tensor, batch: Shape, event: Shape, validate_args: bool | None
    ) -> None:
        vars(self)[name] = matrix  # checked once, not for each of the batch
        super().__init__(batch, event, validate_args)
        vars(self)[name] = self._batched(matrix)
        if name == "precision_matrix":
            matrix = _precision_to_scale_tril(matrix)
        self._unbroadcasted_scale_tril = cholesky(matrix) if name == "covariance_matrix" else matrix

    def _batched(self, matrix: Tensor) -> Tensor:
        return matrix.expand((*self._batch_shape, *matrix.shape[-2:]))

    @_derived
    def _unbroadcasted_scale_tril(self) -> Tensor:
        return self._factor  # its name in older pickles

    @_derived
    def scale_tril(self) -> Tensor:
        return self._batched(self._unbroadcasted_scale_tril)

    @_derived
    def covariance_matrix(self) -> Tensor:
        factor = self._unbroadcasted_scale_tril
        return self._batched(factor @ factor.mT)

    @_derived
    def precision_matrix(self) -> Tensor:
        return self._batched(cholesky_inverse(self._unbroadcasted_scale_tril))


class _Gaussian(Distribution):
    support = constraints.real_vector
    has_rsample = True
    loc: Tensor

    def _whitened(self, deviation: Tensor) -> tuple[Tensor, Tensor]:
        """The squared Mahalanobis distance, and half the covariance's log-determinant."""
        raise NotImplementedError

    def _noise(self, sample_shape: SampleShape, size: int) -> Tensor:
        return empty((*sample_shape, *self._batch_shape, size), dtype=self.loc.dtype).normal_()

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    def log_prob(self, value: Tensor) -> Tensor:
        distance, half_volume = self._whitened(self._checked(value) - self.loc)
        return -0.5 * (distance + self._event_shape[0] * math.log(2 * math.pi)) - half_volume

    def entropy(self) -> Tensor:
        return (
            self._event_shape[0] * (1 + math.log(2 * math.pi)) / 2 + self._whitened(self.loc)[1]
        ).expand(self._batch_shape)


class MultivariateNormal(_Gaussian, Factored):
    """Give the mean, and one of the covariance, its inverse, and its lower Cholesky factor."""

    arg_constraints = {
        "loc": constraints.real_vector,
        **Factored.arg_constraints,
    }

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = one_matrix(covariance_matrix, precision_matrix, scale_tril)
        if not loc.ndim or matrix.shape[-2:] != loc.shape[-1:] * 2:
            raise ValueError(
                f"loc of {list(loc.shape)} does not fit {name} of {list(matrix.shape)}"
            )
        batch = broadcast(loc._shape[:-1], matrix._shape[:-2])
        self.loc = loc.expand((*batch, -1))
        self._take_matrix(name, matrix, batch, loc.shape[-1:], validate_args)

    @property
    def variance(self) -> Tensor:
        return (
            self._unbroadcasted_scale_tril.square()
            .sum(-1)
            .expand(self._batch_shape + self._event_shape)
        )

    @property
    def stddev(self) -> Tensor:
        return vector_norm(self._unbroadcasted_scale_tril, dim=-1).expand(
            self._batch_shape + self._event_shape
        )

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        noise = self._noise(sample_shape, self._event_shape[0])
        return self.loc + _batch_mv(self._unbroadcasted_scale_tril, noise)

    def _whitened(self, deviation: Tensor) -> tuple[Tensor, Tensor]:
        factor = self._unbroadcasted_scale_tril
        return _batch_mahalanobis(factor, deviation), half_log_det(factor)


def _batch_mv(matrix: Tensor, vectors: Tensor) -> Tensor:
    return vectors @ matrix.T if matrix.ndim == 2 else (matrix @ vectors[..., None])[..., 0]


class LowRankMultivariateNormal(_Gaussian):
    """The covariance is `cov_factor @ cov_factor.mT + diag(cov_diag)`, and is never formed."""

    arg_constraints = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }

    def __init__(
        self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None
    ) -> None:
        if not loc.ndim or not loc.shape[-1:] == cov_factor.shape[-2:-1] == cov_diag.shape[-1:]:
            shapes = [list(each.shape) for each in (loc, cov_factor, cov_diag)]
            raise ValueError(f"loc, cov_factor and cov_diag do not fit each other: {shapes}")
        batch = broadcast(loc._shape[:-1], cov_factor._shape[:-2], cov_diag._shape[:-1])
        self.loc, self.cov_diag = loc.expand((*batch, -1)), cov_diag.expand((*batch, -1))
        self.cov_factor = cov_factor.expand((*batch, -1, -1))
        super().__init__(batch, loc.shape[-1:], validate_args)

    @property
    def covariance_matrix(self) -> Tensor:
        return self.cov_factor @ self.cov_factor.mT + self.cov_diag.diag_embed()

    @property
    def scale_tril(self) -> Tensor:
        return cholesky(self.covariance_matrix)

    @property
    def precision_matrix(self) -> Tensor:
        return cholesky_inverse(self.scale_tril)

    @property
    def variance(self) -> Tensor:
        return self.cov_factor.square().sum(-1) + self.cov_diag

    @property
    def stddev(self) -> Tensor:
        return vector_norm(cat([self.cov_factor, self.cov_diag.sqrt()[..., None]], -1), dim=-1)

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        shared = _batch_mv(self.cov_factor, self._noise(sample_shape, self.cov_factor.size(-1)))
        own = self.cov_diag.sqrt() * self._noise(sample_shape, self._event_shape[0])
        return self.loc + shared + own

    def _whitened(self, deviation: Tensor) -> tuple[Tensor, Tensor]:
        """By the Woodbury identity, which needs a matrix of the low rank only."""
        weighted = self.cov_factor.mT / self.cov_diag[..., None, :]
        small = cholesky(eye(weighted.size(-2), dtype=weighted.dtype) + weighted @ self.cov_factor)
        # The likeliest draws of the factors and of the noise. The identity's own difference of
        # two squares would cancel where the noise is small.
        shared = _batch_mv(cholesky_inverse(small), _batch_mv(weighted, deviation))
        own = (deviation - _batch_mv(self.cov_factor, shared)) / self.cov_diag.sqrt()
        distance = shared.square().sum(-1) + own.square().sum(-1)
        return distance, half_log_det(small) + self.cov_diag.log().sum(-1) / 2
