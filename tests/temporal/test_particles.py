"""Particle filters and smoothers, against the exact ones and against a grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesweave as bw
from temporal import models

TREATMENTS = {
    "integrated": {},
    "guided": {"rao_blackwellise": False},
    "bootstrap": {"guided": False},
}


def largest_error(track, exact, dyn):
    """In standard deviations of the posterior, or as a probability."""
    errors = [abs(track.log_evidence - exact.log_evidence) / 2]
    for name in dyn:
        if dyn.states(name):
            errors.append(np.abs(track.probs(name) - exact.probs(name)).max() * 2)
            continue
        for moment in "mean", "std":
            gap = getattr(track, moment)(name) - getattr(exact, moment)(name)
            errors.append(np.max(np.abs(gap) / (exact.std(name) + 1e-6)))
    return max(errors)


@pytest.mark.parametrize("options", TREATMENTS.values(), ids=TREATMENTS)
@pytest.mark.parametrize("shape", [(3, 0), (0, 2), (1, 2)])
@pytest.mark.parametrize("seed", range(2))
def test_particles_converge_to_the_exact_answer(seed, shape, options):
    dyn = models.random_dynamic(seed, *shape, singular=False)
    data = models.random_data(dyn, 6, seed, chance=0.3)
    particles = bw.ParticleFilter(dyn, n=100_000, seed=seed, **options)
    assert largest_error(particles.filter(data), dyn.filter(data, components=500), dyn) < 0.06
    assert largest_error(particles.forecast(2), dyn.forecast(data, 2, components=50), dyn) < 0.06
    assert largest_error(particles.smooth(data), dyn.smooth(data, components=500), dyn) < 0.06


def test_the_error_falls_as_the_root_of_the_count_and_shows_a_planted_bias():
    dyn = models.tracker()
    data = {"z": [0, 1, 10, 3]}
    exact = dyn.filter(data)

    def error(n, seen=data):
        runs = [bw.ParticleFilter(dyn, n=n, seed=seed).filter(seen) for seed in range(8)]
        return np.mean([largest_error(run, exact, dyn) for run in runs])

    assert 5 < error(1000) / error(100_000) < 20
    assert error(20_000, {"z": [0, 1.1, 10, 3]}) > 0.06


def test_the_evidence_is_unbiased_even_with_few_particles():
    dyn = models.local_level()
    data = {"flow": [1120, 1160, 963, 1210, 1160, 1160, 813]}
    particles = bw.ParticleFilter(
        dyn, n=8, seed=0, rao_blackwellise=False, min_ess=0, resample_below=0.8
    )
    logs = [particles.filter(data).log_evidence for _ in range(4000)]
    ratios = np.exp(np.array(logs) - dyn.filter(data).log_evidence)
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / np.sqrt(4000) < 0.06


def test_a_linear_model_is_integrated_out_entirely():
    dyn = models.random_dynamic(4, 0, 3, singular=False)
    data = models.random_data(dyn, 20, 0)
    assert (
        largest_error(bw.ParticleFilter(dyn, n=5, seed=0).filter(data), dyn.filter(data), dyn)
        < 1e-8
    )


def test_a_guided_proposal_survives_a_sensor_that_blind_draws_miss():
    dyn = bw.DynamicNetwork()
    x = dyn.add("x", bw.Normal(3 * bw.sin(dyn.previous("x")), sd=1), initial=bw.Normal(0, sd=1))
    dyn.add("y", bw.Normal(2 * x, sd=1e-6))
    run = dyn.sample(50, seed=0)
    track = bw.ParticleFilter(dyn, n=1000, seed=0).filter({"y": run["y"]})
    assert track.ess.min() > 990
    means = 3 * np.sin(np.r_[0, run["x"][:-1]])
    assert track.log_evidence == pytest.approx(
        bw.Normal(0, sd=2).logpdf(run["y"] - 2 * means).sum(), abs=1e-3
    )
    with pytest.raises(bw.ConvergenceError, match=r"time step 0.*'y'"):
        bw.ParticleFilter(dyn, n=1000, seed=0, guided=False).filter({"y": run["y"]})


def on_a_grid(y):
    """Filtered and smoothed means of the volatility, and the log evidence."""
    h = np.linspace(-7, 7, 600)
    moves = bw.Normal(0, sd=0.4).pdf(h - 0.9 * h[:, None]) * (h[1] - h[0])
    chances = np.exp(-(y[:, None] ** 2 / np.exp(h) + h) / 2) / np.sqrt(2 * np.pi)
    beliefs, evidence, prior = [], 0, bw.Normal(0, sd=1).pdf(h) * (h[1] - h[0])
    for chance in chances:
        evidence += np.log(prior @ chance)
        beliefs.append(prior * chance / (prior @ chance))
        prior = beliefs[-1] @ moves
    smoothed, message = [], np.ones(len(h))
    for belief, chance in zip(beliefs[::-1], chances[::-1], strict=True):
        smoothed.append(belief * message @ h / (belief @ message))
        message = moves @ (message * chance) / message.max()
    return np.array(beliefs) @ h, np.array(smoothed[::-1]), evidence


def test_stochastic_volatility_agrees_with_a_grid():
    dyn = models.volatility()
    y = dyn.sample(300, seed=0)["y"]
    filtered, smoothed, evidence = on_a_grid(y)
    particles = bw.ParticleFilter(dyn, n=10_000, seed=0)
    track = particles.filter({"y": y})
    assert np.std(track.mean("h") - filtered) < 0.015
    assert track.log_evidence == pytest.approx(evidence, abs=0.3)
    track = particles.smooth({"y": y})
    assert np.std(track.mean("h") - smoothed) < 0.02
    assert np.median(track.ess[:50]) > 1000 and not track.exact
    with pytest.raises(bw.ModelError, match=r"'h' is not observed.*ParticleFilter"):
        dyn.filter({"y": y})


def test_part_of_a_vector_is_drawn_and_the_rest_integrated_out():
    dyn = bw.DynamicNetwork()
    mean = np.array([[1, 1], [0, 0.9]]) @ dyn.previous("x")
    start = bw.MultivariateNormal([0, 1], cov=np.eye(2))
    x = dyn.add("x", bw.MultivariateNormal(mean, cov=[[0.3, 0.1], [0.1, 0.2]]), initial=start)
    twin = bw.DynamicNetwork.from_slices(*dyn.slices())
    dyn.add("y", bw.Normal(bw.maximum(x[0], -1e9), sd=1))
    twin.add("y", bw.Normal(twin["x"][0], sd=1))
    data = {"y": twin.sample(20, seed=0)["y"]}
    particles = bw.ParticleFilter(dyn, n=50_000, seed=0)
    assert largest_error(particles.filter(data), twin.filter(data), dyn) < 0.06
    assert particles.state()["values"].size == 50_000 < particles.state()["beliefs"].size


def test_collapse_gives_the_time_step_and_the_track_so_far():
    with pytest.raises(bw.ConvergenceError, match=r"time step 2.*collapsed") as caught:
        bw.ParticleFilter(models.volatility(), seed=0).filter({"y": [0.1, -1, 1e4, 0]})
    assert len(caught.value.result.mean("h")) == 2


def test_a_smoother_without_noise_to_move_in_asks_for_a_lag():
    dyn = bw.DynamicNetwork()
    speed = dyn.add("speed", bw.Normal(0.5 * dyn.previous("speed"), sd=1), initial=0)
    x = dyn.add("x", 0.7 * dyn.previous("x") + dyn.previous("speed"), initial=speed)
    dyn.add("z", bw.Normal(x, sd=1))
    data = {"z": dyn.sample(400, seed=0)["z"]}
    with pytest.raises(bw.ConvergenceError, match="lag"):
        bw.ParticleFilter(dyn, n=1000, seed=0).smooth(data)
    track = bw.ParticleFilter(dyn, n=4000, seed=0, lag=4, min_ess=2).smooth(data)
    exact = dyn.smooth(data).mean("x")
    assert np.std(track.mean("x") - exact) < 0.1 < np.std(dyn.filter(data).mean("x") - exact) / 2


def test_a_seed_gives_the_same_draws_at_any_thread_count():
    data, found = {"z": [0, 1, 10, 3, 4, 5]}, []
    for threads in 1, 3:
        bw.set_threads(threads)
        particles = bw.ParticleFilter(models.tracker(), n=9000, seed=5, resample_below=0.9)
        found.append([run(data).mean("x") for run in (particles.filter, particles.smooth)])
    assert_array_equal(*found)
    assert not np.array_equal(particles.filter(data).mean("x"), found[0][0])
    assert_array_equal(particles.filter(data, seed=5).mean("x"), found[0][0])


def test_counts_are_filtered_exactly_under_discrete_states():
    dyn = bw.DynamicNetwork()
    moves = np.array([[0.9, 0.1], [0.2, 0.8]])
    busy = dyn.add(
        "busy",
        bw.Categorical([0, 1], moves, given=[dyn.previous("busy")]),
        initial=bw.Categorical([0, 1], [0.5, 0.5]),
    )
    dyn.add("calls", bw.Poisson(rate=1 + 4 * busy))
    calls = dyn.sample(30, seed=0)["calls"]
    belief = np.array([0.5, 0.5])
    for time, count in enumerate(calls):
        belief = (belief @ moves if time else belief) * np.exp([-1, -5]) * np.array([1, 5]) ** count
    exact = dyn.filter({"calls": calls})
    assert exact.exact
    assert_allclose(exact.probs("busy")[-1], belief / belief.sum())
    assert (
        largest_error(bw.ParticleFilter(dyn, n=50_000, seed=0).filter({"calls": calls}), exact, dyn)
        < 0.06
    )


@pytest.mark.parametrize(
    "options", [{"n": 0}, {"resample_below": 2}, {"min_ess": 1e9}, {"min_ess": "few"}, {"lag": 0}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(bw.ModelError, match=next(iter(options))):
        bw.ParticleFilter(models.volatility(), **options)


def test_a_run_follows_the_model_and_its_inputs():
    dyn = bw.DynamicNetwork()
    push = dyn.add("push", bw.Normal(0, sd=1))
    dyn.add("x", bw.Normal(0.5 * dyn.previous("x") + push, sd=2), initial=0)
    pushes = np.sin(np.arange(40_000))
    run = dyn.sample(40_000, inputs={"push": pushes}, seed=0)
    noise = run["x"][1:] - 0.5 * run["x"][:-1] - pushes[1:]
    assert_allclose(
        [noise.mean(), noise.std(), noise[1:] @ noise[:-1] / 160_000], [0, 2, 0], atol=0.03
    )
    ahead = dyn.forecast({"x": [0]}, 2, inputs={"push": [4, 1]})
    assert_allclose([ahead.mean("x"), ahead.var("x")], [[4, 3], [4, 5]])
    with pytest.raises(bw.EvidenceError, match="'x' has parents"):
        dyn.sample(1, inputs={"x": [0]})
    with pytest.raises(bw.EvidenceError, match="2 rows"):
        dyn.sample(3, inputs={"push": [0, 1]})
