"""Turns the core's answers into distributions."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayesweave import _core, factors
from bayesweave.distributions import Empirical, Mixture
from bayesweave.distributions.continuous import wrap
from bayesweave.distributions.gaussian import from_moments
from bayesweave.evidence import Label

if TYPE_CHECKING:
    from bayesweave.results import Posterior


def continuous_marginal(posterior: _core.Posterior, name: str, summary: NDArray[np.float64]) -> Any:
    """`summary` is the mean, then the covariance. Components and draws are fetched on demand."""
    size, shape = _core.dimension_and_shape(posterior, name)
    mean, covariance = summary[: size or 1], summary[size or 1 :]
    if shape is _core.Shape.GAUSSIAN:
        return from_moments(size, mean, covariance)
    build = partial(_core.marginal, posterior, name)
    if np.isnan(covariance).any():
        return Empirical._with(_build=build, _dimension=size)  # the core says which is withheld
    return (Mixture if shape is _core.Shape.MIXTURE else Empirical)._with(
        _build=build,
        _dimension=size,
        _first_moment=mean if size else mean.item(),
        _second_moment=covariance if size else covariance.item(),
    )


class HybridJoint:
    """The posterior of discrete and continuous variables together.

    `table` has the discrete ones' probabilities, and `continuous` the names of the others.
    """

    def __init__(self, posterior: Posterior, names: list[str]) -> None:
        self._asked = posterior, names
        self._core = core = _core.JointPosterior(posterior._core, names)
        self.table: factors.Table = core.table()
        self.continuous: list[str] = core.continuous()

    def given(self, states: dict[Any, Label] | None = None) -> Any:
        """The continuous variables end to end, given the states of any of the discrete ones."""
        result = self._core.given({} if states is None else states)
        if isinstance(result, _core.Normal):
            return from_moments(0, np.array(result.mean()), np.array(result.covariance()))
        return wrap(result)

    def __reduce__(self) -> tuple[Any, ...]:
        return HybridJoint, self._asked

    def __repr__(self) -> str:
        return f"<HybridJoint of {self.table.variables} and {self.continuous}>"


def joint(posterior: Posterior, names: list[str]) -> Any:
    """A table if every variable is discrete, a distribution if none is, and else a HybridJoint."""
    both = HybridJoint(posterior, names)
    if not both.continuous:
        return both.table
    return both if both.table.variables else both.given()
