"""Distributions that are known by their draws."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from bayesweave import _core
from bayesweave.distributions.base import numbers, read_only
from bayesweave.distributions.continuous import Continuous
from bayesweave.errors import ModelError


class Empirical(Continuous, wraps=[_core.Empirical, _core.MultivariateEmpirical]):
    """Draws of a scalar, or rows of draws of a vector, with weights to any scale.

    The cdf steps at each draw, `sample` resamples, and `pdf` is a Gaussian kernel estimate.
    """

    def __init__(self, draws: ArrayLike, weights: ArrayLike | None = None) -> None:
        values = numbers(draws, "the draws")
        shares = numbers([] if weights is None else weights, "the weights")
        if values.ndim not in (1, 2) or (weights is not None and shares.shape != values.shape[:1]):
            raise ModelError(
                f"draws of shape {values.shape} need one or two axes, and a weight for each row"
            )
        if values.ndim == 1:
            self._built = _core.Empirical(values, shares)
        else:
            self._built = _core.MultivariateEmpirical(values.shape[1], values, shares)

    @cached_property
    def draws(self) -> Any:
        """Those of positive weight; a scalar's are in increasing order."""
        values = read_only(self._built.draws())
        return values.reshape(-1, self._dimension) if self._dimension else values

    @cached_property
    def weights(self) -> Any:
        """One for each draw. They sum to one."""
        return read_only(self._built.weights())

    def _only_component(self) -> Empirical:
        return _with_estimates(self.draws[:, 0], self.weights, *self._built.estimates())

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_estimates, (self.draws, self.weights, *self._built.estimates())

    def __repr__(self) -> str:
        try:
            return self._describe()
        except ModelError:
            median = "" if self._dimension else f"median {self.median():.6g}, "
            return f"<Empirical: {median}too heavy a tail for a variance>"


def _with_estimates(draws: Any, weights: Any, mean: Any, covariance: Any, name: str) -> Empirical:
    """The moments are those of a larger sample, with NaN for any that it could not tell."""
    kind = _core.Empirical if draws.ndim == 1 else _core.MultivariateEmpirical
    return Empirical._with(_built=kind(draws, weights, mean, covariance, name))
