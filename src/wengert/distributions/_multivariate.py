"""Normal distributions of vectors."""

from __future__ import annotations

import math

from wengert._core.shapes import broadcast
from wengert._core.tensor import Tensor
from wengert._ops import cat, cholesky_inverse, empty, eye
from wengert.distributions import constraints
from wengert.distributions.distribution import Distribution, SampleShape
from wengert.distributions.utils import _derived
from wengert.linalg import cholesky, solve_triangular, vector_norm

__all__ = ["LowRankMultivariateNormal", "MultivariateNormal"]


def squared_distance(factor: Tensor, vectors: Tensor) -> Tensor:
    """`|inverse(factor) @ v| ** 2` for a lower triangular factor. The batches broadcast."""
    if factor.ndim == 2:  # one solve for all the vectors
        columns = solve_triangular(factor, vectors.reshape(-1, len(factor)).T, upper=False)
        return columns.square().sum(0).reshape(vectors.shape[:-1])
    return solve_triangular(factor, vectors[..., None], upper=False).square().sum((-2, -1))


def half_log_det(factor: Tensor) -> Tensor:
    return factor.diagonal(0, -2, -1).log().sum(-1)


class _Gaussian(Distribution):
    support = constraints.real_vector
    has_rsample = True
    loc: Tensor

    def _whitened(self, deviation: Tensor) -> tuple[Tensor, Tensor]:
        """The squared Mahalanobis distance, and half the covariance's log-determinant."""
        raise NotImplementedError

    def _batched(self, matrix: Tensor) -> Tensor:
        return matrix.expand((*self._batch_shape, *matrix.shape[-2:]))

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


class MultivariateNormal(_Gaussian):
    """Give the mean, and one of the covariance, its inverse, and its lower Cholesky factor."""

    arg_constraints = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        forms = zip(
            [*self.arg_constraints][1:],
            (covariance_matrix, precision_matrix, scale_tril),
            strict=False,
        )
        given = [(name, matrix) for name, matrix in forms if matrix is not None]
        if len(given) != 1:
            raise ValueError(
                "Exactly one of covariance_matrix, precision_matrix and scale_tril must be given."
            )
        ((name, matrix),) = given
        if not loc.ndim or matrix.shape[-2:] != loc.shape[-1:] * 2:
            raise ValueError(
                f"loc of {list(loc.shape)} does not fit {name} of {list(matrix.shape)}"
            )
        batch = broadcast(loc._shape[:-1], matrix._shape[:-2])
        self.loc, vars(self)[name] = loc.expand((*batch, -1)), matrix
        super().__init__(batch, loc.shape[-1:], validate_args)
        vars(self)[name] = self._batched(matrix)
        if name == "precision_matrix":
            # In reverse order it gives an upper factor, whose inverse transposed is ours.
            upper = cholesky(matrix.flip(-2, -1)).flip(-2, -1)
            matrix = solve_triangular(upper.mT, eye(matrix.size(-1), dtype=loc.dtype), upper=False)
        self._factor = cholesky(matrix) if name == "covariance_matrix" else matrix

    @_derived
    def scale_tril(self) -> Tensor:
        return self._batched(self._factor)

    @_derived
    def covariance_matrix(self) -> Tensor:
        return self._batched(self._factor @ self._factor.mT)

    @_derived
    def precision_matrix(self) -> Tensor:
        return self._batched(cholesky_inverse(self._factor))

    @property
    def variance(self) -> Tensor:
        return self._factor.square().sum(-1).expand(self._extended_shape())

    @property
    def stddev(self) -> Tensor:
        return vector_norm(self._factor, dim=-1).expand(self._extended_shape())

    def rsample(self, sample_shape: SampleShape = ()) -> Tensor:
        return self.loc + _times(self._factor, self._noise(sample_shape, self._event_shape[0]))

    def _whitened(self, deviation: Tensor) -> tuple[Tensor, Tensor]:
        return squared_distance(self._factor, deviation), half_log_det(self._factor)


def _times(matrix: Tensor, vectors: Tensor) -> Tensor:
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
        shared = _times(self.cov_factor, self._noise(sample_shape, self.cov_factor.size(-1)))
        own = self.cov_diag.sqrt() * self._noise(sample_shape, self._event_shape[0])
        return self.loc + shared + own

    def _whitened(self, deviation: Tensor) -> tuple[Tensor, Tensor]:
        """By the Woodbury identity, which needs a matrix of the low rank only."""
        weighted = self.cov_factor.mT / self.cov_diag[..., None, :]
        small = cholesky(eye(weighted.size(-2), dtype=weighted.dtype) + weighted @ self.cov_factor)
        # The likeliest draws of the factors and of the noise. The identity's own difference of
        # two squares would cancel where the noise is small.
        shared = _times(cholesky_inverse(small), _times(weighted, deviation))
        own = (deviation - _times(self.cov_factor, shared)) / self.cov_diag.sqrt()
        distance = shared.square().sum(-1) + own.square().sum(-1)
        return distance, half_log_det(small) + self.cov_diag.log().sum(-1) / 2
