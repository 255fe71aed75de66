"""Small published networks, ready to query."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from bayesweave.distributions import Categorical, Normal, case
from bayesweave.errors import ModelError
from bayesweave.network import Network

__all__ = ["load", "names"]


def _asia() -> Network:
    """The chest clinic of Lauritzen and Spiegelhalter (1988)."""
    net = Network()

    def add(name: str, yes: ArrayLike, *parents: str) -> None:
        table = np.stack([np.asarray(yes), np.subtract(1, yes)], axis=-1)
        net.add(name, Categorical(["yes", "no"], table, given=[net[p] for p in parents]))

    add("asia", 0.01)
    add("tub", [0.05, 0.01], "asia")
    add("smoke", 0.5)
    add("lung", [0.1, 0.01], "smoke")
    add("bronc", [0.6, 0.3], "smoke")
    add("either", [[1, 1], [1, 0]], "lung", "tub")
    add("xray", [0.98, 0.05], "either")
    add("dysp", [[0.9, 0.8], [0.7, 0.1]], "bronc", "either")
    return net


def _sprinkler() -> Network:
    """The wet lawn of Russell and Norvig's "Artificial Intelligence: A Modern Approach"."""
    net, states = Network(), ["no", "yes"]
    cloudy = net.add("cloudy", Categorical(states, [0.5, 0.5]))
    sprinkler = net.add("sprinkler", Categorical(states, [[0.5, 0.5], [0.9, 0.1]], given=[cloudy]))
    rain = net.add("rain", Categorical(states, [[0.8, 0.2], [0.2, 0.8]], given=[cloudy]))
    wet = [[[1.0, 0.0], [0.1, 0.9]], [[0.1, 0.9], [0.01, 0.99]]]
    net.add("wet_grass", Categorical(states, wet, given=[sprinkler, rain]))
    return net


def _waste() -> Network:
    """The waste incinerator of Lauritzen (1992), with the paper's names."""
    net = Network()
    burning = net.add("B", Categorical(["stable", "unstable"], [0.85, 0.15]))
    filter_state = net.add("F", Categorical(["intact", "defect"], [0.95, 0.05]))
    waste = net.add("W", Categorical(["industrial", "household"], [2 / 7, 5 / 7]))
    efficiencies = {
        ("intact", "industrial"): Normal(-3.9, var=2e-5),
        ("intact", "household"): Normal(-3.2, var=2e-5),
        ("defect", "industrial"): Normal(-0.4, var=1e-4),
        ("defect", "household"): Normal(-0.5, var=1e-4),
    }
    efficiency = net.add("E", case([filter_state, waste], efficiencies))
    dusts = {
        ("stable", "industrial"): Normal(6.5 + efficiency, var=0.03),
        ("stable", "household"): Normal(6 + efficiency, var=0.04),
        ("unstable", "industrial"): Normal(7.5 + efficiency, var=0.1),
        ("unstable", "household"): Normal(7 + efficiency, var=0.1),
    }
    dust = net.add("D", case([burning, waste], dusts))
    carbon_dioxide = {"stable": Normal(-2, var=0.1), "unstable": Normal(-1, var=0.3)}
    net.add("C", case(burning, carbon_dioxide))
    net.add("L", Normal(3 - 0.5 * dust, var=0.25))
    metals = {"industrial": Normal(0.5, var=0.01), "household": Normal(-0.5, var=0.005)}
    metal = net.add("Min", case(waste, metals))
    net.add("Mout", Normal(dust + metal, var=0.002))
    return net


_BUILDERS = {"asia": _asia, "sprinkler": _sprinkler, "waste": _waste}


def names() -> list[str]:
    """The names that `load` takes."""
    return list(_BUILDERS)


def load(name: str) -> Network:
    """A new copy of a built-in network."""
    if not isinstance(name, str) or name not in _BUILDERS:
        raise ModelError(f"there is no example {name!r}; the examples are {', '.join(_BUILDERS)}")
    return _BUILDERS[name]()
