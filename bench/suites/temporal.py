"""Kalman smoothing, particle filtering and online steps, from the model and data to the result."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

import bayesweave as bw

from ..harness import Bench, Contender, Table
from ..peers import Worker, interpreter, module

VOLATILITY = {"mu": -1.02, "rho": 0.9702, "sigma": 0.178}

# The states, the sensors, the steps, and the share of observations that are missing.
SMOOTHED = {
    "trend, 1,000 steps": (2, 1, 1000, 0),
    "trend, 100,000 steps": (2, 1, 100_000, 0),
    "trend with gaps": (2, 1, 100_000, 0.1),
}
DENSE = {
    "6 states, 3 sensors": (6, 3, 10_000, 0.1),
    "10 states, 4 sensors": (10, 4, 3000, 0.1),
    "4 states, 40 sensors": (4, 40, 2000, 0.1),
    "10 states, 200 sensors": (10, 200, 300, 0.1),
    "30 states, 10 sensors": (30, 10, 1000, 0.1),
    "30 states, no gaps": (30, 10, 1000, 0),
    "60 states, 20 sensors": (60, 20, 1000, 0.1),
    "100 states, 30 sensors": (100, 30, 1000, 0.1),
    "100 states, no gaps": (100, 30, 1000, 0),
}


def run(bench: Bench) -> None:
    for title, cases, target in ("Local linear trend", SMOOTHED, 4), ("Dense models", DENSE, None):
        with bench.table(f"{title}: Kalman smoother", "us a step", each=target) as table:
            for case in bench.select(cases, slow=[key for key in cases if cases[key][0] > 30]):
                states, sensors, steps, missing = cases[case]
                _smooth(table, case, Linear(states, sensors), steps // 10**bench.quick, missing)
    with bench.table(
        "Bootstrap filter, stochastic volatility", "ns a particle and step", each=4
    ) as table:
        counts = {f"{n:,} particles": n for n in (1000, 10_000, 100_000)}
        for case in bench.select(counts):
            _particles(
                table,
                case,
                counts[case],
                20 if bench.quick else min(500, 5_000_000 // counts[case]),
            )
    with bench.table("One Kalman step from Python, with its mean read", "us a step") as table:
        shapes = {"online trend": (2, 1), "online, 6 states": (6, 3)}
        for case in bench.select(shapes):
            _online(table, case, Linear(*shapes[case]), 100 if bench.quick else 1000)


class Linear:
    """A local linear trend if there are two states, and otherwise a random stable model."""

    def __init__(self, states: int, sensors: int) -> None:
        rng = np.random.default_rng(0)
        self.move = 0.95 * np.linalg.qr(rng.normal(size=(states, states)))[0]
        self.look = rng.normal(size=(sensors, states))
        root = rng.normal(size=(states, 2 * states))
        self.noise = root @ root.T / states
        if states == 2:
            self.move, self.look = np.array([[1.0, 1], [0, 1]]), np.array([[1.0, 0]])
            self.noise = np.diag([0.5, 0.01])
        self.error, self.start = 2 * np.eye(sensors), 100 * np.eye(states)
        self.network = dyn = bw.DynamicNetwork()
        x = dyn.add(
            "x",
            bw.MultivariateNormal(self.move @ dyn.previous("x"), cov=self.noise),
            initial=bw.MultivariateNormal(np.zeros(states), cov=self.start),
        )
        dyn.add("y", bw.MultivariateNormal(self.look @ x, cov=self.error))

    def data(self, steps: int, missing: float = 0) -> np.ndarray:
        y = np.array(self.network.sample(steps, seed=0)["y"], order="C")
        y[np.random.default_rng(0).random(y.shape) < missing] = np.nan
        return y


def _agree(ours: Any, theirs: Any) -> bool:
    return all(np.allclose(a, b, rtol=1e-7, atol=1e-7) for a, b in zip(ours, theirs, strict=True))


def _smooth(table: Table, case: str, model: Linear, steps: int, missing: float) -> None:
    y = model.data(steps, missing)

    def statsmodels() -> Contender:
        api, states = module("statsmodels.tsa.statespace.kalman_smoother"), len(model.move)
        # Only the outputs that are compared; its default adds the disturbances.
        wanted = api.SMOOTHER_STATE | api.SMOOTHER_STATE_COV
        smoother = api.KalmanSmoother(y.shape[1], states, smoother_output=wanted)
        smoother.bind(y)
        smoother["design"], smoother["obs_cov"] = model.look, model.error
        smoother["transition"], smoother["state_cov"] = model.move, model.noise
        smoother["selection"] = np.eye(states)
        smoother.initialize_known(np.zeros(states), model.start)
        return Contender(
            smoother.smooth, steps, lambda r: (r.smoothed_state.T, r.smoothed_state_cov.T, r.llf)
        )

    ours = Contender(
        lambda: model.network.smooth({"y": y}),
        steps,
        lambda track: (track.mean("x"), track.cov("x"), track.log_evidence),
    )
    table.compare(case, ours, {"statsmodels": statsmodels}, _agree)


def _particles(table: Table, case: str, n: int, steps: int) -> None:
    mu, rho, sigma = VOLATILITY.values()
    dyn = bw.DynamicNetwork()
    h = dyn.add(
        "h",
        bw.Normal(mu + rho * (dyn.previous("h") - mu), sd=sigma),
        initial=bw.Normal(mu, sd=sigma / np.sqrt(1 - rho**2)),
    )
    dyn.add("y", bw.Normal(0, sd=bw.exp(h / 2)))
    y = dyn.sample(steps, seed=0)["y"]

    def particles() -> Contender:
        python = interpreter(
            "particles", "BAYESWEAVE_PARTICLES_PYTHON", sys.executable, "-c", "import particles"
        )
        worker = Worker([python, str(Path(__file__).parents[1] / "particles_worker.py")])
        request = json.dumps({"parameters": VOLATILITY, "data": y.tolist(), "n": n})
        return Contender(lambda: worker.ask(request), n * steps)

    ours = Contender(
        lambda: bw.ParticleFilter(dyn, n=n, seed=0).filter({"y": y}),
        n * steps,
        lambda track: track.log_evidence,
    )
    # Each log evidence has a standard error of about 0.4 sqrt(steps / n).
    table.compare(
        case, ours, {"particles": particles}, lambda a, b: abs(a - b) < 3 * np.sqrt(steps / n)
    )


def _online(table: Table, case: str, model: Linear, steps: int) -> None:
    rows = list(model.data(steps))

    def ours() -> Any:
        online = model.network.online()
        return [online.step({"y": row}).mean("x") for row in rows]

    def filterpy() -> Contender:
        api = module("filterpy.kalman")

        def follow() -> Any:
            online = api.KalmanFilter(*model.look.shape[::-1])
            online.F, online.H, online.Q, online.R = (
                model.move,
                model.look,
                model.noise,
                model.error,
            )
            online.P, means = model.start, []
            for row in rows:
                online.update(row)
                means.append(online.x[:, 0])
                online.predict()
            return means

        return Contender(follow, steps)

    table.compare(case, Contender(ours, steps), {"filterpy": filterpy}, _agree)
