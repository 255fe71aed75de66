"""Gaussians, and the point mass that is their limit."""

from __future__ import annotations

from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesweave import _core
from bayesweave.distributions.base import (
    HandleOf,
    number,
    numbers,
    scalar_operand,
    snapshot,
    to_conditional,
)
from bayesweave.distributions.continuous import Continuous, wrap
from bayesweave.errors import ModelError
from bayesweave.expressions import from_terms, to_numbers, to_terms


class Gaussian(Continuous):
    """The algebra that normals and point masses share, scalars and vectors alike."""

    def condition(self, observed: dict[int, float]) -> Any:
        """Of a vector's other components, in their order, given the values of some."""
        return self._condition(observed)

    def affine(self, A: ArrayLike, b: ArrayLike = 0) -> Any:
        """Of `A @ X + b`: a scalar if `A` is one row. A number for `A` scales every component."""
        matrix, shift = numbers(A, "A"), numbers(b, "b")
        size = self._dimension or 1
        if matrix.ndim == 0:
            matrix = np.diag(np.full(size, matrix)) if self._dimension else matrix.reshape(1)
        if matrix.ndim > 2 or matrix.shape[-1] != size:
            raise ModelError(
                f"A of shape {matrix.shape} needs a column for each of {size} components"
            )
        if shift.ndim == 0:
            shift = np.full(matrix.shape[:-1], shift)
        result = wrap(self._as_vector().affine(matrix, shift))
        return result if matrix.ndim == 2 else result._only_component()

    def entropy(self) -> float:
        """In nats; minus infinity if the covariance is singular."""
        return float(self._built.entropy())

    def kl_divergence(self, other: Gaussian) -> float:
        """KL(self || other), in nats. It is infinite unless both lie on one subspace."""
        mine, theirs = as_vectors(self, other)
        return mine.kl_divergence(theirs)

    def _as_vector(self) -> Any:
        if self._dimension:
            return self._built
        return _core.MultivariateNormal(self._first_moment, self._faithful_spread(), False)

    def _faithful_spread(self) -> Any:
        """The second moment, for work that would take an underflow for a point mass."""
        if not self._dimension and 0 < self.std() < 1e-154:
            raise ModelError(f"a double cannot hold the variance of {self!r}; change the units")
        return self._second_moment

    def _only_component(self) -> Any:
        return from_moments(0, self._first_moment, self._second_moment)


class Normal(Gaussian, family=_core.Family.NORMAL):
    """A Gaussian, with its spread as `sd=` or `var=`. Zero is allowed."""

    _parameters = ("_mean", "_sd", "_var")
    _sd: Any = None

    def __init__(self, mean: Any, *, sd: Any = None, var: Any = None) -> None:
        if (sd is None) == (var is None):
            raise ModelError("a Normal takes either sd= or var=")
        self._mean, self._sd, self._var = mean, sd, var

    def std(self) -> Any:
        # The square of an sd may lie outside the range of doubles.
        root = super().std()
        return root if self._sd is None else float(self._sd)

    def _build(self) -> _core.Normal:
        spread = number(self._var, "var") if self._sd is None else number(self._sd, "sd")
        return _core.Normal(number(self._mean, "the mean of a Normal"), spread, self._sd is None)

    def __repr__(self) -> str:
        spread = f"var={self._var}" if self._sd is None else f"sd={self._sd}"
        return f"Normal({self._mean}, {spread})"

    def _conditional(self) -> _core.Conditional:
        mean = scalar_operand(self._mean, "the mean of a Normal")
        if self._sd is None:
            return _core.normal_var(mean, scalar_operand(self._var, "var"))
        return _core.normal_sd(mean, scalar_operand(self._sd, "sd"))

    @classmethod
    def _from_conditional(cls, conditional: _core.Conditional, handle_of: HandleOf) -> Self:
        mean, spread = (from_terms([term], ()) for term in conditional.parameters)
        return cls(mean, sd=spread) if conditional.form is _core.Form.SD else cls(mean, var=spread)


class MultivariateNormal(
    Gaussian, family=_core.Family.MULTIVARIATE_NORMAL, wraps=[_core.MultivariateNormal]
):
    """A Gaussian vector, with its spread as `cov=`, which may be singular, or `precision=`."""

    _parameters = ("_mean", "_form", "_matrix")
    _form = _core.Form.COVARIANCE

    def __init__(self, mean: Any, *, cov: Any = None, precision: Any = None) -> None:
        if (cov is None) == (precision is None):
            raise ModelError("a MultivariateNormal takes either cov= or precision=")
        self._mean = snapshot(mean)
        self._form = _core.Form.PRECISION if cov is None else _core.Form.COVARIANCE
        self._matrix = snapshot(precision if cov is None else cov)

    @cached_property
    def _mean(self) -> Any:
        return self.mean()

    @cached_property
    def _matrix(self) -> Any:
        return self.cov()

    def precision(self) -> Any:
        """The inverse of the covariance."""
        return self._built.precision().reshape(self._dimension, -1)

    def _build(self) -> _core.MultivariateNormal:
        mean, matrix = numbers(self._mean, "the mean"), numbers(self._matrix, "the matrix")
        _require_fit(mean, matrix)
        return _core.MultivariateNormal(mean, matrix, self._form is _core.Form.PRECISION)

    def __repr__(self) -> str:
        keyword = "precision" if self._form is _core.Form.PRECISION else "cov"
        return f"MultivariateNormal({self._mean}, {keyword}=\n{self._matrix})"

    def _conditional(self) -> _core.Conditional:
        mean = np.asarray(to_terms(self._mean))
        constant = to_numbers(self._matrix)
        matrix: Any = np.asarray(to_terms(self._matrix)) if constant is None else constant
        _require_fit(mean, matrix)
        if constant is None:
            entries = matrix.ravel().tolist()
            return _core.varying_multivariate_normal(mean.tolist(), self._form, entries)
        return _core.multivariate_normal(mean.tolist(), self._form, constant)

    @classmethod
    def _from_conditional(cls, conditional: _core.Conditional, handle_of: HandleOf) -> Self:
        size, terms = conditional.dimension, conditional.parameters
        mean = from_terms(terms[:size], (size,))
        if len(terms) > size:
            matrix = from_terms(terms[size:], (size, size))
        else:
            matrix = conditional.numbers.reshape(size, size)
        if conditional.form is _core.Form.PRECISION:
            return cls(mean, precision=matrix)
        return cls(mean, cov=matrix)


class PointMass(Gaussian, family=_core.Family.POINT_MASS):
    """All the probability at one number or vector."""

    _parameters = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = snapshot(value)

    def _build(self) -> Any:
        value = numbers(self.value, "the value of a PointMass")
        if value.ndim == 0:
            return _core.Normal(float(value), 0, False)
        return MultivariateNormal(value, cov=np.zeros((len(value), len(value))))._built

    def __repr__(self) -> str:
        return f"PointMass({self.value})"

    def _conditional(self) -> _core.Conditional:
        return to_conditional(self.value, continuous=True)

    @classmethod
    def _from_conditional(cls, conditional: _core.Conditional, handle_of: HandleOf) -> Self:
        size = conditional.dimension
        return cls(from_terms(conditional.parameters, (size,) if size else ()))


def from_moments(dimension: int, mean: NDArray[np.float64], covariance: NDArray[np.float64]) -> Any:
    """A Gaussian or a point mass, from flat moments that the core has computed."""
    centre: Any = mean if dimension else mean.item()
    spread: Any = covariance if dimension else covariance.item()
    known = {"_dimension": dimension, "_first_moment": centre, "_second_moment": spread}
    if not (spread.any() if dimension else spread):
        return PointMass._with(value=centre, **known)
    if dimension:
        return MultivariateNormal._with(
            _mean=centre, _matrix=spread.reshape(dimension, -1), **known
        )
    return Normal._with(_mean=centre, _var=spread, **known)


def independent_sum(first: Gaussian, *others: Gaussian) -> Any:
    """Of the sum of independent Gaussians of one length."""
    total = wrap(reduce(_core.independent_sum, as_vectors(first, *others)))
    return total if any(part._dimension for part in (first, *others)) else total._only_component()


def independent_joint(first: Gaussian, *others: Gaussian) -> Any:
    """Of independent Gaussians, laid end to end."""
    return wrap(reduce(_core.independent_joint, as_vectors(first, *others)))


def as_vectors(*parts: Gaussian) -> list[_core.MultivariateNormal]:
    for part in parts:
        if not isinstance(part, Gaussian):
            raise ModelError(f"{part!r} is not a Normal, a MultivariateNormal or a PointMass")
    return [part._as_vector() for part in parts]


def _require_fit(mean: NDArray[Any], matrix: NDArray[Any]) -> None:
    if mean.ndim != 1 or matrix.shape != mean.shape * 2:
        raise ModelError(
            f"a mean of shape {mean.shape} and a matrix of shape {matrix.shape} do not fit"
        )
