"""What filters and smoothers find."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesweave import _core
from bayesweave.arguments import Name, to_name
from bayesweave.batch import RowMarginals
from bayesweave.distributions import Categorical
from bayesweave.distributions.gaussian import from_moments
from bayesweave.errors import ModelError
from bayesweave.report import Table, column_parts

_END_ROWS = 4


class _Result:
    __slots__ = ("_core",)

    def __init__(self, core: _core.Track) -> None:
        self._core = core

    @property
    def log_evidence(self) -> float:
        """The log density of all the observations from time 0 on."""
        return self._core.log_evidence

    @property
    def method(self) -> str:
        return self._core.method

    @property
    def exact(self) -> bool:
        """False for particles, and once a mixture has been collapsed."""
        return self._core.exact

    def _described(self) -> str:
        return f"{self.method} ({'exact' if self.exact else 'approximate'})"


def _refuse_unknown_moments(name: str, time: int) -> ModelError:
    return ModelError(
        f"at time step {time}, the exact filter has no moments of {name!r}: its variance is "
        "infinite, or it is an unobserved mixture of vectors, which ParticleFilter can follow"
    )


class Track(_Result, RowMarginals):
    """The marginal of every variable, as arrays with a row for each time step."""

    def __init__(self, core: _core.Track) -> None:
        super().__init__(core)
        self._layout = core.layout()
        self._values = core.rows().T

    def __reduce__(self) -> tuple[Any, ...]:
        return Track, (self._core,)

    @property
    def times(self) -> range:
        return range(self._core.start, self._core.start + len(self))

    def probs(self, name: Name) -> NDArray[np.float64]:
        """Of a discrete variable: steps by states."""
        return self[name]

    def std(self, name: Name) -> NDArray[np.float64]:
        """Shaped as `mean` is."""
        return np.sqrt(self.var(name))

    @property
    def log_likelihoods(self) -> NDArray[np.float64]:
        """The log density of each step's observations, given the earlier ones."""
        values: NDArray[np.float64] = self._values[-2]
        return values

    @property
    def ess(self) -> NDArray[np.float64] | None:
        """The effective number of particles at each step; None if there are no particles."""
        return self._values[-1] if self.method == "particle filter" else None

    def _moments(self, name: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        mean, cov = super()._moments(name)
        if np.isnan(mean).any():
            raise _refuse_unknown_moments(name, self.times[np.argwhere(np.isnan(mean))[0, 0]])
        return mean, cov

    def _more_columns(self) -> dict[str, NDArray[np.float64]]:
        ess = {} if self.ess is None else {"ess": self.ess}
        return {"log_likelihood": self.log_likelihoods, **ess}

    def _parts(self) -> list[str | Table]:
        """The first and the last steps."""
        rows = sorted({*range(len(self))[:_END_ROWS], *range(len(self))[-_END_ROWS:]})
        columns = {"step": [self.times[row] for row in rows], **_Excerpt(self, rows).to_dict()}
        headline = f"{len(self):,} steps, {self._described()}, log evidence {self.log_evidence:.6g}"
        return column_parts(headline, columns, len(rows))


class _Excerpt(RowMarginals):
    """Some rows of a track, in which a moment that does not exist is left as NaN."""

    def __init__(self, track: Track, rows: list[int]) -> None:
        self._layout, self._values = track._layout, track._values[:, rows]
        self._diagnostics = {name: own[rows] for name, own in track._more_columns().items()}

    def _more_columns(self) -> dict[str, NDArray[np.float64]]:
        return self._diagnostics


class Estimate(_Result):
    """The marginal of every variable after one step."""

    __slots__ = ("_dimensions",)

    def __init__(self, core: _core.Track, dimensions: dict[str, int]) -> None:
        self._core = core
        self._dimensions = dimensions

    @property
    def time(self) -> int:
        return self._core.start

    def probs(self, name: Name) -> NDArray[np.float64]:
        """Of each state of a discrete variable."""
        return self._core.probabilities(to_name(name))

    def mean(self, name: Name) -> Any:
        """A number, or an array for a vector."""
        name = to_name(name)
        return self._shaped(name, self._core.mean(name))

    def cov(self, name: Name) -> Any:
        """Of a vector: a matrix."""
        name = to_name(name)
        entries = self._shaped(name, self._core.covariance(name))
        return entries.reshape(size, size) if (size := self._dimensions[name]) else entries

    def var(self, name: Name) -> Any:
        """Shaped as `mean` is."""
        cov = self.cov(name)
        return cov if isinstance(cov, float) else cov.diagonal()

    def std(self, name: Name) -> Any:
        """Shaped as `mean` is."""
        return np.sqrt(self.var(name))

    def _shaped(self, name: str, numbers: NDArray[np.float64]) -> Any:
        first = numbers.item(0)
        if first != first:
            raise _refuse_unknown_moments(name, self.time)
        return numbers if self._dimensions[name] else first

    def __getitem__(self, name: Name) -> Any:
        """The distribution of a discrete variable, or of any variable in a Kalman filter."""
        name = to_name(name)
        if states := self._core.layout().place(name)[0]:
            return Categorical(states, self.probs(name))  # type: ignore[arg-type]
        if self.method != "kalman":
            raise ModelError(f"{name!r} is not Gaussian here; ask for mean({name!r}) and var")
        return from_moments(
            self._dimensions[name], np.ravel(self.mean(name)), np.ravel(self.cov(name))
        )

    @property
    def log_likelihood(self) -> float:
        """The log density of this step's observations, given the earlier ones."""
        return float(self._core.rows()[0, -2])

    @property
    def ess(self) -> float | None:
        """The effective number of particles; None if there are no particles."""
        return float(self._core.rows()[0, -1]) or None

    def __repr__(self) -> str:
        return f"<estimate at time step {self.time:,}: {self._described()}>"


class Path(dict[str, NDArray[Any]]):
    """The most probable labels or numbers of each variable, with a row for each time step."""

    exact: bool
    """False if paths had to be dropped to keep within `components`."""
