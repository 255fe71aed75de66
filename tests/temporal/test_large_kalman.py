"""Blocked rows and steady steps, against a plain filter and against single steps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesweave as bw
from temporal import models


def dense(states, sensors, rank=None, error=1.0, unit=1.0):
    rng = np.random.default_rng(states)
    move = 0.8 * np.linalg.qr(rng.normal(size=(states, states)))[0]
    look, root = rng.normal(size=(sensors, states)), rng.normal(size=(states, rank or 2 * states))
    drift, noise = unit * rng.normal(size=states), unit**2 * root @ root.T / states
    dyn = bw.DynamicNetwork()
    start = bw.MultivariateNormal(np.zeros(states), cov=unit**2 * np.eye(states))
    x = dyn.add(
        "x", bw.MultivariateNormal(move @ dyn.previous("x") + drift, cov=noise), initial=start
    )
    dyn.add("y", bw.MultivariateNormal(look @ x / unit + 1, cov=error * np.eye(sensors)))
    return dyn, (move, drift / unit, noise / unit**2, look, error)


def plain_smoother(y, move, drift, noise, look, error):
    """Kalman's filter, and de Jong's smoother, which needs no inverse of a state's covariance."""
    size = len(move)
    mean, cov, steps, logs = np.zeros(size), np.eye(size), [], []
    for row in y:
        seen = look[~np.isnan(row)]
        spread = seen @ cov @ seen.T + error * np.eye(len(seen))
        gap, weighted = row[~np.isnan(row)] - 1 - seen @ mean, np.linalg.solve(spread, seen).T
        logs.append(
            -(gap @ np.linalg.solve(spread, gap) + np.linalg.slogdet(2 * np.pi * spread)[1]) / 2
        )
        onward = move - move @ cov @ weighted @ seen
        steps.append((mean, cov, weighted @ gap, weighted @ seen, onward))
        mean, cov = move @ (mean + cov @ weighted @ gap) + drift, onward @ cov @ move.T + noise
    score, information, moments = np.zeros(size), np.zeros((size, size)), []
    for mean, cov, own_score, own_information, onward in steps[::-1]:
        score = own_score + onward.T @ score
        information = own_information + onward.T @ information @ onward
        moments.append((mean + cov @ score, cov - cov @ information @ cov))
    return *map(np.array, zip(*moments[::-1], strict=True)), logs


def with_gaps(dyn, steps):
    """Long runs of each of three patterns, and some steps with random blanks."""
    y = np.array(dyn.sample(steps, seed=0)["y"])
    y[: steps // 20][np.random.default_rng(0).random(y[: steps // 20].shape) < 0.3] = np.nan
    y[steps // 3], y[steps // 2 : 3 * steps // 4, 0], y[-steps // 8 :] = np.nan, np.nan, np.nan
    return y


@pytest.mark.parametrize(
    ("states", "sensors", "options"),
    [
        (2, 2, {}),
        (7, 3, {"unit": 1e-40}),
        (13, 5, {"rank": 6}),
        (10, 3, {"error": 0}),
        (9, 170, {}),
        (30, 9, {"unit": 1e7}),
    ],
)
def test_equals_a_plain_smoother(states, sensors, options):
    dyn, matrices = dense(states, sensors, **options)
    y, unit = with_gaps(dyn, 900 if sensors < 100 else 40), options.get("unit", 1)
    means, covs, logs = plain_smoother(y, *matrices)
    track = dyn.smooth({"y": y})
    assert_allclose(track.mean("x") / unit, means, atol=1e-9)
    assert_allclose(track.cov("x") / unit**2, covs, atol=1e-9)
    assert_allclose(track.log_likelihoods, logs, atol=1e-9)
    assert_allclose(track.mean("y"), np.where(np.isnan(y), means @ matrices[3].T + 1, y), atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_dense_moves_with_any_sensors_equal_the_unrolled_network(seed):
    dyn, rng = dense(8, 3)[0], np.random.default_rng(seed)
    root = rng.normal(size=(3, 2 + seed % 2))
    z = dyn.add("z", bw.MultivariateNormal(rng.normal(size=(3, 8)) @ dyn["x"], cov=root @ root.T))
    dyn.add("sum", z[0] + dyn["y"][1])
    if seed > 1:
        dyn.add("change", bw.Normal(z[1] - dyn.previous("x")[2], sd=1), initial=0)
    models.assert_equals_unrolled(dyn, models.random_data(dyn, 6, seed))


def test_steady_steps_equal_single_ones():
    dyn = dense(5, 2)[0]
    y, online, whole = with_gaps(dyn, 1200), dyn.online(), dyn.online()
    y[300] = 1e6
    track, steps = whole.filter({"y": y}), [online.step({"y": row}) for row in y]
    for name in "xy":
        assert_allclose(track.mean(name), [own.mean(name) for own in steps], rtol=1e-11, atol=1e-11)
        assert_allclose(track.cov(name), [own.cov(name) for own in steps], rtol=0, atol=1e-12)
    assert_allclose(
        track.log_likelihoods, [s.log_likelihood for s in steps], rtol=1e-11, atol=1e-11
    )
    assert_allclose(whole.step().mean("x"), online.step().mean("x"), atol=1e-12)


def test_a_steady_filter_still_refuses_what_it_should():
    dyn = bw.DynamicNetwork()
    x = dyn.add("x", bw.Normal(dyn.previous("x"), sd=1), initial=0)
    dyn.add("copy", 2 * dyn.add("y", bw.Normal(x, sd=1)))
    y = np.ones(500)
    with pytest.raises(bw.ImpossibleEvidence, match="time step 400"):
        dyn.filter({"y": y, "copy": 2 * y + (np.arange(500) == 400)})
    y[400] = 1e200
    with pytest.raises(bw.Error, match="time step 400"):
        dyn.filter({"y": y})
