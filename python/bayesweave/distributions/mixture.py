"""Weighted sums of distributions."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesweave import _core
from bayesweave.arguments import to_count
from bayesweave.distributions.base import (
    Distribution,
    HandleOf,
    numbers,
    ordered,
    read_only,
    snapshot,
    to_conditional,
)
from bayesweave.distributions.continuous import Continuous, wrap
from bayesweave.distributions.gaussian import Gaussian, from_moments
from bayesweave.errors import ModelError
from bayesweave.expressions import from_terms, to_terms


class Mixture(
    Continuous, family=_core.Family.MIXTURE, wraps=[_core.Mixture, _core.MultivariateMixture]
):
    """Draws from one of `components`, picked by `weights`, which sum to one.

    Components are scalar distributions of any kind, or Gaussians and point masses of one length.
    In a node, the weights may be expressions, and a component any continuous node.
    """

    _parameters = ("weights", "components")

    def __init__(self, weights: Any, components: Iterable[Any]) -> None:
        self.weights = snapshot(weights)
        self.components = ordered(components, "the components of a Mixture")

    @cached_property
    def weights(self) -> Any:
        return read_only(self._built.gaussians().arrays()[0])

    @cached_property
    def components(self) -> tuple[Any, ...]:
        weights, means, covariances = self._built.gaussians().arrays()
        rows = (moment.reshape(len(weights), -1) for moment in (means, covariances))
        return tuple(from_moments(self._dimension, *row) for row in zip(*rows, strict=True))

    def collapse(self, k: int = 1) -> Any:
        """A mixture of at most `k` Gaussians with the same mean and covariance.

        The pair whose merging costs least, by a bound on the KL divergence, is merged first.
        """
        return wrap(self._built.collapse(to_count(k, "k")))

    def condition(self, observed: dict[int, float]) -> Any:
        """The mixture of a vector's other components, given the values of some."""
        return self._condition(observed)

    def _build(self) -> Any:
        weights = numbers(self.weights, "the weights of a Mixture")
        if weights.shape != (len(self.components),) or not self.components:
            raise ModelError(
                f"a Mixture needs one weight for each of at least one component, but has weights "
                f"of shape {weights.shape} for {len(self.components)}"
            )
        for part in self.components:
            if not isinstance(part, Continuous):
                raise ModelError(f"a component is a continuous distribution, not {part!r}")
        size, *other_sizes = {part._dimension for part in self.components}
        is_gaussian = np.array([isinstance(part, Gaussian) for part in self.components])
        if other_sizes or (size and not is_gaussian.all()):
            raise ModelError("the components must all be scalars, or all Gaussians of one length")
        chosen = [part for part in self.components if isinstance(part, Gaussian)]
        gaussians = _core.Gaussians(
            size or 1,
            weights[is_gaussian],
            np.array([part._first_moment for part in chosen]),
            np.array([part._faithful_spread() for part in chosen]),
        )
        if size:
            return _core.MultivariateMixture(gaussians)
        others = [(weights[i], self.components[i]._built) for i in np.flatnonzero(~is_gaussian)]
        return _core.Mixture(gaussians, others)

    def _conditional(self) -> _core.Conditional:
        weights = np.asarray(to_terms(self.weights))
        if weights.ndim != 1:
            raise ModelError(f"the weights of a Mixture are a list, not of shape {weights.shape}")
        parts = [to_conditional(part, continuous=True) for part in self.components]
        return _core.mixture(weights.tolist(), parts)

    @classmethod
    def _from_conditional(cls, conditional: _core.Conditional, handle_of: HandleOf) -> Self:
        parts = [Distribution._from_conditional(each, handle_of) for each in conditional.cases]
        return cls(from_terms(conditional.parameters, (len(parts),)), parts)

    def _only_component(self) -> Any:
        return wrap(_core.Mixture(self._built.gaussians(), []))

    def __repr__(self) -> str:
        if "components" in vars(self) and "_first_moment" not in vars(self):
            return f"Mixture({self.weights}, {list(self.components)})"
        return self._describe()
