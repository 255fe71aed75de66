"""Filters that follow a dynamic network through a table, or one observation at a time."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayesweave import _core
from bayesweave.arguments import Seed, optional_seed, to_count, to_seed
from bayesweave.engine import Engine
from bayesweave.errors import EvidenceError, ModelError
from bayesweave.evidence import Interval, Likelihood
from bayesweave.progress import Reporter, reporting
from bayesweave.samples import Samples
from bayesweave.tables import to_cases
from bayesweave.temporal.results import Estimate, Path, Track

if TYPE_CHECKING:
    from bayesweave.temporal.network import DynamicNetwork

COMPONENTS: int = _core.ExactFilter.COMPONENTS

_STATE_FIELDS = {
    "time": np.uint64,
    "log_evidence": np.float64,
    "exact": np.bool_,
    "seed": np.uint64,
    "ess": np.float64,
    "log_scale": np.float64,
    "doubt": np.float64,
    "log_weights": np.float64,
    "ranks": np.float64,
    "values": np.float64,
    "beliefs": np.float64,
    "families": np.float64,
}
# Values that the core reads by itself. Any other goes the slower way of a table's cell.
_MAY_BE_BLANK = {float, np.float64, type(None)}
_LABELS = {int, str, bool, np.int64, np.str_, np.bool_}
_PLAIN = {*_MAY_BE_BLANK, *_LABELS, np.ndarray, list, tuple, set, Interval, Likelihood}


def rows_of(network: _core.Network, steps: int, inputs: Any) -> _core.CaseTable:
    """A table of `steps` rows, which are blank unless there are `inputs`."""
    count = to_count(steps, "steps", least=0)
    if inputs is None:
        return _core.CaseTable(network, count, {})
    cases = to_cases(network, inputs)
    if cases.rows() != count:
        raise EvidenceError(f"the inputs have {cases.rows()} rows, for {count} steps")
    return cases


class Filter(Engine):
    """Follows a snapshot of a dynamic network through time, in constant memory.

    A call that raises leaves the filter as it was.
    """

    _core: _core.Filter

    def __init__(self, kind: type, network: DynamicNetwork, *options: Any) -> None:
        self._build(kind, _model(network), *options)
        self._slice = self._core.slice()
        self._dimensions = {
            name: self._slice.handle(name).dimension for name in self._slice.names()
        }

    def step(self, observation: Any = None) -> Estimate:
        """Takes one step, given a dict or a pandas row. None or NaN is a missing value."""
        if observation is None:
            observation = {}
        elif not hasattr(observation, "items"):
            raise EvidenceError(
                f"an observation is a dict from names to values, not {observation!r:.80}"
            )
        seen = {}
        for name, value in observation.items():
            kind = type(value)
            if name not in self._dimensions or kind not in _PLAIN:
                row = {key: [cell] for key, cell in observation.items()}
                return Estimate(self._core.extend(to_cases(self._slice, row)), self._dimensions)
            if kind not in _MAY_BE_BLANK or (value is not None and value == value):
                seen[name] = value
        return Estimate(self._core.step(seen), self._dimensions)

    def extend(self, data: Any, *, progress: Reporter = None) -> Track:
        """Takes a step for each row."""
        with reporting(progress):
            return Track(self._core.extend(to_cases(self._slice, data)))

    def filter(self, data: Any, *, seed: Seed = None, progress: Reporter = None) -> Track:
        """Begins again at time 0, and takes a step for each row."""
        with reporting(progress):
            return Track(self._core.filter(to_cases(self._slice, data), optional_seed(seed)))

    def smooth(self, data: Any, *, seed: Seed = None, progress: Reporter = None) -> Track:
        """Each step given all the rows, which begin at time 0. The filter stays where it is."""
        with reporting(progress):
            return Track(self._core.smooth(to_cases(self._slice, data), optional_seed(seed)))

    def forecast(self, steps: int, *, inputs: Any = None, progress: Reporter = None) -> Track:
        """The next steps, of which `inputs` is what is known. The filter stays where it is."""
        with reporting(progress):
            return Track(self._core.forecast(rows_of(self._slice, steps, inputs)))

    @property
    def time(self) -> int:
        """How many steps have been taken."""
        return self._core.time()

    @property
    def log_evidence(self) -> float:
        """The log density of all the observations so far."""
        return self._core.log_evidence()

    def state(self) -> dict[str, NDArray[Any]]:
        """A copy of all that the filter remembers, fit for `numpy.savez`."""
        fields = zip(_STATE_FIELDS.items(), self._core.state(), strict=True)
        return {name: np.asarray(value, dtype) for (name, dtype), value in fields}

    def resume(self, state: Mapping[str, Any]) -> None:
        """Goes on from the `state` of a filter with the same model and options."""
        try:
            fields: list[Any] = [
                np.asarray(state[name], dtype) for name, dtype in _STATE_FIELDS.items()
            ]
            self._core.resume(*(x.item() if x.ndim == 0 else x for x in fields))
        except (LookupError, OverflowError, TypeError, ValueError) as error:
            raise ModelError(f"this is not the state of such a filter: {error!r:.200}") from None

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "state": self.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        memory = state.pop("state")
        super().__setstate__(state)
        self.resume(memory)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} after {self.time:,} steps>"


def _model(network: DynamicNetwork) -> _core.DynamicNetwork:
    core = getattr(network, "_core", None)
    if not isinstance(core, _core.DynamicNetwork):
        raise ModelError(f"a filter needs a DynamicNetwork, not {network!r:.80}")
    return core


class ExactFilter(Filter):
    """Forward-backward, the Kalman filter, or a mixture of Kalman filters, as the model needs.

    A switching model keeps `components` Gaussians for each joint state of the discrete variables
    that it carries. Once it has had to merge some, its results are no longer `exact`.
    """

    _core: _core.ExactFilter

    def __init__(self, network: DynamicNetwork, *, components: int = COMPONENTS) -> None:
        super().__init__(_core.ExactFilter, network, to_count(components, "components"))

    def most_probable(self, data: Any, *, progress: Reporter = None) -> Path:
        """The jointly most probable value of every variable at every step."""
        with reporting(progress):
            core, exact = self._core.most_probable(to_cases(self._slice, data))
        samples = Samples(core)
        path = Path({name: samples[name] for name in samples})
        path.exact = exact
        return path


class ParticleFilter(Filter):
    """Follows any dynamic network with `n` weighted particles.

    It resamples when their effective number is below `resample_below * n`. It raises
    `ConvergenceError` when they lose the data, or when that number or the number of their ancestors
    that matter is below `min_ess`: by default `n / 200`, but from 2 to 10.
    `guided` draws linear Gaussian nodes given the step's linear Gaussian observations;
    `rao_blackwellise` then integrates them out where it can. With a `lag`, `smooth` gives each step
    from `lag` to `2 * lag` later ones in place of all.
    """

    def __init__(
        self,
        network: DynamicNetwork,
        n: int = 10_000,
        *,
        seed: Seed = None,
        resample_below: float = 0.5,
        min_ess: float | None = None,
        guided: bool = True,
        rao_blackwellise: bool = True,
        lag: int | None = None,
    ) -> None:
        if not (
            isinstance(resample_below, numbers.Real) and isinstance(min_ess, numbers.Real | None)
        ):
            raise ModelError(
                f"resample_below and min_ess are numbers, not {resample_below!r} and {min_ess!r}"
            )
        super().__init__(
            _core.ParticleFilter,
            network,
            to_count(n, "n"),
            to_seed(seed),
            resample_below,
            min_ess,
            bool(guided),
            bool(rao_blackwellise),
            None if lag is None else to_count(lag, "lag"),
        )
