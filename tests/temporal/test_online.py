"""Filters that take one observation at a time."""

import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bayesweave as bw
from temporal import models

MODELS = {
    "tables": lambda: models.random_dynamic(1, 3, 2, carry=False, singular=False),
    "kalman": lambda: models.random_dynamic(2, 0, 3, singular=False),
    "switching": lambda: models.random_dynamic(3, 1, 2, singular=False),
}
FILTERS = {
    "exact": lambda dyn, seed=0: dyn.online(components=2),
    "particles": lambda dyn, seed=0: bw.ParticleFilter(dyn, n=3000, seed=seed),
}
every_filter = pytest.mark.parametrize("make", FILTERS.values(), ids=FILTERS)
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def row(data, time):
    return {name: column[time] for name, column in data.items()}


@every_filter
@every_model
def test_steps_equal_the_whole_series_across_a_saved_state(model, make, tmp_path):
    dyn = model()
    data = models.random_data(dyn, 12, 0, chance=0.3)
    track, online = make(dyn).filter(data), make(dyn)
    for time in range(12):
        if time % 4 == 0:
            np.savez(tmp_path / "state.npz", **online.state())
            online = make(dyn, seed=99)
            online.resume(np.load(tmp_path / "state.npz"))
        online.forecast(2)
        estimate = online.step(row(data, time))
        assert (estimate.time, estimate.log_likelihood) == (time, track.log_likelihoods[time])
        for name in dyn:
            for method in ["probs"] if dyn.states(name) else ["mean", "var", "cov", "std"]:
                assert_array_equal(
                    getattr(estimate, method)(name), getattr(track, method)(name)[time]
                )
    assert (online.time, online.log_evidence) == (12, track.log_evidence)
    assert estimate.exact == track.exact


@every_filter
@pytest.mark.parametrize(
    ("observation", "error"),
    [
        ({"z": np.inf}, bw.EvidenceError),
        ({"z": "far"}, bw.EvidenceError),
        ({"w": 1}, bw.EvidenceError),
        ({"w": np.nan}, bw.EvidenceError),
        ({"x": [1, 2, 3]}, bw.EvidenceError),
        ({"z": bw.Interval(0, 1)}, bw.EvidenceError),
        (3.0, bw.EvidenceError),
        ({"z": 1e200}, (bw.ImpossibleEvidence, bw.ConvergenceError)),
    ],
)
def test_a_rejected_observation_leaves_the_state_as_it_was(make, observation, error):
    online, untouched = make(models.tracker()), make(models.tracker())
    for each in online, untouched:
        each.extend({"z": [0, 1]})
    with pytest.raises(error):
        online.step(observation)
    with pytest.raises(bw.Error, match="time step 3"):
        online.extend({"z": [2, 1e200]})
    assert_array_equal(online.step({"z": 2}).mean("x"), untouched.step({"z": 2}).mean("x"))


@every_filter
@every_model
def test_memory_stays_constant(model, make):
    dyn = model()
    online, sizes = make(dyn), []
    for _ in range(2):
        online.extend({name: [None] * 30 for name in dyn})
        sizes.append(sum(array.size for array in online.state().values()))
    assert sizes[0] == sizes[1]


@every_filter
@every_model
def test_a_damaged_state_is_refused(model, make):
    dyn = model()
    online = make(dyn)
    online.extend(models.random_data(dyn, 3, 0, chance=0.2))
    good = online.state()
    arrays = [name for name, value in good.items() if value.ndim and value.size]
    damaged = [
        {name: change(good[name])}
        for name in arrays
        for change in (lambda x: x[:-1], lambda x: x * np.nan)
    ]
    for change in [
        *damaged,
        {"time": -1},
        {"time": 0},
        {"values": "text"},
        {"log_evidence": [1, 2]},
    ]:
        with pytest.raises(bw.ModelError):
            online.resume(good | change)
    with pytest.raises(bw.ModelError, match="time"):
        online.resume({})
    assert online.step().time == 3


def test_rows_of_a_frame_can_be_stepped_through():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(
        {"z": pandas.array([0, None, 2], "Float64"), "x[1]": [np.nan, 1, np.nan]}
    )
    online = models.tracker().online()
    for _, values in frame.iterrows():
        estimate = online.step(values)
    track = models.tracker().filter(frame)
    assert_array_equal(estimate.mean("x"), track.mean("x")[-1])
    assert estimate["fault"].prob(True) == track.probs("fault")[-1, 1]
    with pytest.raises(bw.ModelError, match="not Gaussian"):
        estimate["x"]


def test_a_kalman_estimate_is_a_normal():
    level = models.local_level().online().step({"flow": 1120})["level"]
    assert level.cdf(1120 * 1e7 / (1e7 + 15099)) == pytest.approx(0.5)
    assert level.var() == pytest.approx(1 / (1e-7 + 1 / 15099))


@every_filter
def test_ctrl_c_stops_a_long_series_and_leaves_the_state_alone(make):
    online = make(models.tracker())
    online.step({"z": 0})
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        online.extend({"z": np.zeros(2_000_000)})
    assert online.step().time == 1


@pytest.mark.parametrize(
    "model", [models.local_level, models.tracker, lambda: models.random_dynamic(0, 2, 0)]
)
def test_long_runs_report_their_progress(model):
    dyn = model()
    data, particles = (
        models.random_data(dyn, 37, 0, chance=0),
        bw.ParticleFilter(dyn, n=100, min_ess=0),
    )
    calls = [(run, data) for run in (dyn.filter, dyn.smooth, dyn.most_probable, particles.smooth)]
    for call, argument in *calls, (dyn.sample, 37), (dyn.unroll, 37), (particles.forecast, 37):
        reports = []
        call(argument, progress=reports.append)
        assert reports[-1] in [(37, 37, "steps"), (74, 74, "steps")]
