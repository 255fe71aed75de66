"""Building a network that repeats over time, and asking it questions."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from bayesweave import _core
from bayesweave.arguments import Name, Seed, to_count, to_name, to_seed
from bayesweave.distributions.base import node_conditional
from bayesweave.errors import ModelError
from bayesweave.evidence import Label
from bayesweave.expressions import Handle, NotAddedYet
from bayesweave.network import Network
from bayesweave.progress import Reporter, reporting
from bayesweave.samples import Samples
from bayesweave.temporal.filters import COMPONENTS, ExactFilter, rows_of
from bayesweave.temporal.results import Path, Track


class Previous(Handle):
    """A variable as it was one step earlier. Its kind is looked up when it is needed."""

    __slots__ = ("_network", "_of")

    def __init__(self, network: DynamicNetwork, name: str) -> None:
        self._built = None
        self._network = network
        self._of = name
        self.name = f"previous({name})"

    @property
    def _handle(self) -> _core.Handle:  # type: ignore[override]
        try:
            return self._network._draft.previous(self._of)
        except ModelError:
            error = NotAddedYet(
                f"{self._of!r} has not been added, so the kind and length of {self.name} are "
                "unknown; until it is, take components by index"
            )
            error.handle = self
            raise error from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Previous, (self._network, self._of)


class DynamicNetwork:
    """One slice of a time series, whose nodes may depend on the slice before through `previous`."""

    def __init__(self) -> None:
        self._draft = _core.DynamicNetwork()
        self._waiting: dict[str, Any] = {}

    @classmethod
    def _from_core(cls, core: _core.DynamicNetwork) -> DynamicNetwork:
        network = cls()
        network._draft = core
        return network

    @classmethod
    def from_slices(cls, initial: Network, transition: Network) -> DynamicNetwork:
        """The inverse of `slices`."""
        return cls._from_core(_core.DynamicNetwork(initial._core, transition._core))

    def slices(self) -> tuple[Network, Network]:
        """The first slice, and a later one with a placeholder root for each `previous(x)`."""
        return Network._from_core(self._core.initial()), Network._from_core(self._core.transition())

    def previous(self, name: Name) -> Handle:
        """A variable as it was one step earlier. It may be added later."""
        return Previous(self, to_name(name))

    def add(self, name: str, distribution: Any, *, initial: Any = None) -> Handle:
        """Adds a node, which has the distribution `initial` in the first slice if that is given.

        A node that mentions `previous` needs `initial`. A malformed node raises `ModelError` and
        leaves the network as it was; one that waits for a later variable is checked at first use.
        """
        if not isinstance(name, str):
            raise ModelError(f"a node's name is a string, not {name!r}")
        first = _conditional(name, distribution if initial is None else initial)
        if isinstance(first, Handle):
            raise ModelError(
                f"node {name!r}: the first slice has no {first.name}, so the node needs an "
                "initial distribution without it"
            )
        handle = Handle(self._draft.add(name, first), name)
        try:
            if initial is not None and self._try_transition(name, distribution) is not None:
                self._waiting[name] = distribution
        except BaseException:
            self._draft.remove_last()
            raise
        return handle

    def _try_transition(self, name: str, distribution: Any) -> Handle | None:
        """Sets it, or returns the variable that it waits for."""
        conditional = _conditional(name, distribution)
        if isinstance(conditional, Handle):
            return conditional
        self._draft.set_transition(name, conditional)
        return None

    @property
    def _core(self) -> _core.DynamicNetwork:
        """The finished model."""
        for name, distribution in list(self._waiting.items()):
            if (missing := self._try_transition(name, distribution)) is not None:
                raise ModelError(
                    f"node {name!r} mentions {missing.name}, but there is no such variable; the "
                    f"network has {self.names}"
                )
            self._waiting.pop(name, None)
        return self._draft

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the network to a .json or .json.gz file, which `load` reads."""
        from bayesweave import formats

        formats.save(self, path)

    def unroll(self, steps: int, *, progress: Reporter = None) -> Network:
        """An ordinary network of `steps` slices, in which "x" at time 3 is called "x[3]"."""
        with reporting(progress):
            return Network._from_core(self._core.unroll(to_count(steps, "steps", least=0)))

    def online(self, *, components: int = COMPONENTS) -> ExactFilter:
        """An exact filter of the network as it is now, which takes one `step` at a time."""
        return ExactFilter(self, components=components)

    def filter(
        self, data: Any, *, components: int = COMPONENTS, progress: Reporter = None
    ) -> Track:
        """Each step given the rows up to it. The first row belongs to the first slice."""
        return self.online(components=components).filter(data, progress=progress)

    def smooth(
        self, data: Any, *, components: int = COMPONENTS, progress: Reporter = None
    ) -> Track:
        """Each step given all the rows."""
        return self.online(components=components).smooth(data, progress=progress)

    def forecast(
        self,
        data: Any,
        steps: int,
        *,
        inputs: Any = None,
        components: int = COMPONENTS,
        progress: Reporter = None,
    ) -> Track:
        """The `steps` that follow the data. `inputs` is a table of what is known of them."""
        online = self.online(components=components)
        online.filter({} if data is None else data, progress=progress)
        return online.forecast(steps, inputs=inputs, progress=progress)

    def most_probable(
        self, data: Any, *, components: int = COMPONENTS, progress: Reporter = None
    ) -> Path:
        """The jointly most probable value of every variable at every step."""
        return self.online(components=components).most_probable(data, progress=progress)

    def sample(
        self, steps: int, *, inputs: Any = None, seed: Seed = None, progress: Reporter = None
    ) -> Samples:
        """One run, with a row for each step. `inputs` may give the nodes that have no parents."""
        core = self._core
        with reporting(progress):
            return Samples(
                _core.simulate(core, rows_of(core.initial(), steps, inputs), to_seed(seed))
            )

    @property
    def names(self) -> list[str]:
        """Parents before children."""
        return self._draft.initial().names()

    def states(self, name: Name) -> list[Label]:
        """Empty for a continuous variable."""
        return list(self[name].states)

    def __getitem__(self, name: Name) -> Handle:
        name = to_name(name)
        return Handle(self._draft.initial().handle(name), name)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, Name) and self._draft.initial().has(to_name(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return self._draft.initial().size()

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_slices, self.slices()

    def __repr__(self) -> str:
        return f"<DynamicNetwork of {len(self):,} variables a slice>"


def _conditional(name: str, distribution: Any) -> _core.Conditional | Handle:
    """The core's form of a distribution, or the variable that it waits for."""
    try:
        return node_conditional(name, distribution)
    except NotAddedYet as error:
        return error.handle
