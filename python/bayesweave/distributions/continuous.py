"""What every distribution of a real scalar or vector can do. The core does the arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from bayesweave import _core, pickling
from bayesweave.arguments import Seed, is_iterable, is_real, to_count, to_seed
from bayesweave.distributions.base import Distribution, numbers, ordered, scalar_term
from bayesweave.errors import EvidenceError, ModelError
from bayesweave.expressions import Expression


class Continuous(Distribution):
    """Methods are named as in `scipy.stats` and take arrays; a vector lies along the last axis.

    The density is infinite wherever probability sits on a point or a subspace.
    """

    _wrappers: ClassVar[dict[type, type[Continuous]]] = {}
    _parameters: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, wraps: Sequence[type] = (), **options: Any) -> None:
        super().__init_subclass__(**options)
        Continuous._wrappers.update(dict.fromkeys(wraps, cls))

    def _build(self) -> Any:
        raise NotImplementedError

    @cached_property
    def _built(self) -> Any:
        """The core's distribution."""
        return self._build()

    @cached_property
    def _dimension(self) -> int:
        """0 for a scalar."""
        return int(self._built.dimension)

    @cached_property
    def _first_moment(self) -> Any:
        return self._built.mean()

    @cached_property
    def _second_moment(self) -> Any:
        """The variance, or the covariance's rows end to end."""
        return self._built.covariance()

    @classmethod
    def _with(cls, **attributes: Any) -> Self:
        """An instance whose other attributes are derived from these when they are read."""
        instance = cls.__new__(cls)
        instance.__dict__ = attributes
        return instance

    def mean(self) -> Any:
        return self._first_moment.copy() if self._dimension else self._first_moment

    def var(self) -> Any:
        """Of each component, for a vector."""
        spread = self._second_moment
        return spread[:: self._dimension + 1].copy() if self._dimension else spread

    def std(self) -> Any:
        return self.var() ** 0.5

    def cov(self) -> Any:
        """The covariance matrix; 1 by 1 for a scalar."""
        return np.array(self._second_moment).reshape(self._dimension or 1, -1)

    def pdf(self, x: ArrayLike) -> Any:
        return self._evaluate(_core.Quantity.PDF, x)

    def logpdf(self, x: ArrayLike) -> Any:
        return self._evaluate(_core.Quantity.LOG_PDF, x)

    def cdf(self, x: ArrayLike) -> Any:
        """P(X <= x), in every component of a vector."""
        return self._evaluate(_core.Quantity.CDF, x)

    def sf(self, x: ArrayLike) -> Any:
        """P(X > x), in every component of a vector. It keeps its digits where 1 - cdf has none."""
        return self._evaluate(_core.Quantity.SF, x)

    def ppf(self, q: ArrayLike) -> Any:
        """The least value whose cdf is at least `q`."""
        self._scalar("quantiles")
        return self._evaluate(_core.Quantity.PPF, q)

    def isf(self, q: ArrayLike) -> Any:
        """The least value whose sf is at most `q`."""
        self._scalar("quantiles")
        return self._evaluate(_core.Quantity.ISF, q)

    def median(self) -> Any:
        return self.ppf(0.5)

    def support(self) -> tuple[float, float]:
        """The least closed interval that holds all the probability."""
        low, high = self._scalar("interval of support").support()
        return low, high

    def sample(self, n: int, seed: Seed = None) -> Any:
        """An array with a row for each draw."""
        draws = self._built.sample(to_count(n, "n", least=0), to_seed(seed))
        return draws.reshape(-1, self._dimension) if self._dimension else draws

    def box_probability(self, low: ArrayLike, high: ArrayLike) -> float:
        """P(low <= X <= high) in every component of a vector. A number stands for all of them."""
        core = self._vector("boxes")
        bounds = (points(bound) for bound in (low, high))
        return float(
            core.box_probability(*(b if b.ndim else np.full(core.dimension, b) for b in bounds))
        )

    def marginal(self, components: int | Sequence[int]) -> Any:
        """Of some components of a vector, in the order listed. An integer gives a scalar."""
        core = self._vector("marginals")
        several = is_iterable(components)
        result = wrap(
            core.marginal(
                self._positions(ordered(components, "the components") if several else [components])
            )
        )
        return result if several else result._only_component()

    def transform(self, function: Callable[[Expression], Any]) -> Any:
        """The distribution of `function(X)`, which must be monotone on the support.

        It is called once, with an expression: use operators, and `bw.exp` or `np.exp` and the like.
        """
        core = self._scalar("monotone transform")

        def image(argument: _core.Expression) -> _core.Expression:
            try:
                value = function(Expression(argument))
            except TypeError as error:  # as from math.exp
                raise ModelError(
                    "transform takes a function of an expression, written with operators, bw.exp "
                    f"and the like: {error}"
                ) from error
            result._image = scalar_term(value, "the function's value")
            return result._image

        result = Transformed._with(_base=self)
        result._built = _core.transform(core, image)
        return result

    def __getstate__(self) -> dict[str, Any]:
        """The constructor's attributes. The core's object is built again from them."""
        return {name: getattr(self, name) for name in self._parameters}

    def _only_component(self) -> Any:
        """The scalar that a vector of one component holds."""
        raise NotImplementedError

    def _evaluate(self, quantity: _core.Quantity, x: ArrayLike) -> Any:
        values = points(x)
        shape, size = values.shape, self._dimension
        if size and shape[-1:] == (size,):
            shape = shape[:-1]
        elif size > 1:
            raise EvidenceError(
                f"points of {size} components lie along the last axis, but the shape is {shape}"
            )
        results = self._built.evaluate(quantity, values)
        return results.reshape(shape) if shape else results.item()

    def _scalar(self, wanted: str) -> Any:
        if self._dimension:
            raise ModelError(f"a vector has no {wanted}; marginal(i) gives one component")
        return self._built

    def _vector(self, wanted: str) -> Any:
        if not self._dimension:
            raise ModelError(f"only a vector has {wanted}, and {self!r} is a scalar")
        return self._built

    def _positions(self, components: Sequence[Any]) -> list[int]:
        size = self._dimension
        for position in components:
            is_integer = isinstance(position, int | np.integer) and not isinstance(position, bool)
            if not (is_integer and is_real(position) and -size <= position < size):
                raise ModelError(f"there is no component {position!r} in a vector of {size}")
        return [int(position) % size for position in components]

    def _condition(self, observed: Any) -> Any:
        core = self._vector("conditionals")
        if not isinstance(observed, dict):
            raise EvidenceError(
                f"observations are a dict from positions to values, not {observed!r}"
            )
        return wrap(
            core.condition(self._positions(list(observed)), points(list(observed.values())))
        )

    def _describe(self) -> str:
        with np.printoptions(precision=6):
            mean, sd = (
                f"{m}" if self._dimension else f"{m:.6g}" for m in (self.mean(), self.std())
            )
        return f"<{type(self).__name__}: mean {mean}, sd {sd}>"


def points(values: Any) -> np.ndarray[Any, Any]:
    try:
        return numbers(values, "a point")
    except ModelError as error:
        raise EvidenceError(str(error)) from None


def wrap(core: Any) -> Any:
    """The public distribution for one of the core's."""
    return Continuous._wrappers[type(core)]._with(_built=core)


class Transformed(Continuous):
    """A monotone function of a scalar, as `transform` gives it. Moments are found by quadrature."""

    _parameters = ("_base", "_image")
    _base: Continuous
    _image: _core.Expression

    def _build(self) -> Any:
        steps = pickling.flattened(self._image)
        return _core.transform(self._base._built, lambda x: pickling.rebuilt(steps, x))

    def __repr__(self) -> str:
        return f"<Transformed: median {self.median():.6g}>"
