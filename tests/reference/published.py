"""Published networks as reference models."""

from .model import Discrete, Model, normal

# The means and sds are of E, D and Mout; then come the chances of B and F.
WASTE_COLUMNS = ("evidence", "means", "sds", "stable", "intact", "log_evidence")
WASTE_ANSWERS = [
    (
        {},
        [-3.253571429, 3.039285714, 2.825],
        [0.708880275, 0.770005977, 0.86029837],
        0.85,
        0.95,
        0,
    ),
    (
        {"W": "industrial", "C": -0.9, "L": 1.1},
        [-3.898338214, 3.607666610, 4.107666610],
        [0.076285645, 0.325851024, 0.343771566],
        0.0122527598,
        0.9995262722,
        -3.813723886523,
    ),
]


def waste():
    """The waste incinerator of Lauritzen (1992)."""
    return Model(
        [
            Discrete("B", ["stable", "unstable"], [0.85, 0.15]),
            Discrete("F", ["intact", "defect"], [0.95, 0.05]),
            Discrete("W", ["industrial", "household"], [2 / 7, 5 / 7]),
            normal("E", [[-3.9, -3.2], [-0.4, -0.5]], [[2e-5], [1e-4]], switches=["F", "W"]),
            normal("D", [[6.5, 6], [7.5, 7]], [[0.03, 0.04], [0.1, 0.1]], {"E": 1}, ["B", "W"]),
            normal("C", [-2, -1], [0.1, 0.3], switches=["B"]),
            normal("L", 3, 0.25, {"D": -0.5}),
            normal("Min", [0.5, -0.5], [0.01, 0.005], switches=["W"]),
            normal("Mout", 0, 0.002, {"D": 1, "Min": 1}),
        ]
    )
