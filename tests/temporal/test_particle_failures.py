"""Data that plain particles miss without a sign: the answer is right, or an error says why not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesweave as bw
from temporal import models


def noise(steps, seed=0):
    return np.random.default_rng(seed).normal(size=steps)


def regime(chance, gap, form="table"):
    dyn = bw.DynamicNetwork()
    before, push = dyn.previous("mode"), dyn.add("push", bw.Normal(0, sd=1))
    rare = bw.where(before == 1, 0.999, chance) * (push < 100)
    moves = {
        "table": bw.Categorical([0, 1], [[1 - chance, chance], [0.001, 0.999]], given=[before]),
        "probs": bw.Categorical([0, 1], [1 - rare, rare]),
        "logits": bw.Categorical([0, 1], logits=[bw.log(1 - rare), bw.log(rare)]),
    }
    mode = dyn.add("mode", moves[form], initial=bw.Categorical([0, 1], [1, 0]))
    dyn.add("y", bw.Normal(gap * mode, sd=1))
    return dyn


@pytest.mark.parametrize("form", ["table", "probs", "logits"])
@pytest.mark.parametrize(("chance", "gap"), [(1e-7, 10), (1e-7, 1.5), (1e-100, 5)])
def test_a_rare_switch_is_found_however_slowly_it_shows(chance, gap, form):
    data = {"y": noise(90) + gap * (np.arange(90) >= 40), "push": np.zeros(90)}
    particles = bw.ParticleFilter(regime(chance, gap, form), seed=0)
    for run in "filter", "smooth":
        track, exact = getattr(particles, run)(data), getattr(regime(chance, gap), run)(data)
        assert exact.probs("mode")[-1, 1] > 0.99
        assert_allclose(track.probs("mode"), exact.probs("mode"), atol=0.08)
        assert track.log_evidence == pytest.approx(exact.log_evidence, abs=0.4)


def test_a_constant_state_comes_back_from_far_below_one_particle():
    dyn = bw.DynamicNetwork()
    mode = dyn.add("mode", dyn.previous("mode"), initial=bw.Categorical([False, True], [0.5, 0.5]))
    dyn.add("y", bw.Normal(bw.case(mode, {False: -1, True: 1}), sd=1))
    data = {"y": np.repeat([-1.0, 1], [500, 501])}
    track = bw.ParticleFilter(dyn, n=1000, seed=0, resample_below=1).filter(data)
    assert_allclose(track.probs("mode")[-1], dyn.filter(data).probs("mode")[-1], atol=0.1)


def jumping(form, chance=1e-7):
    dyn = bw.DynamicNetwork()
    before = dyn.previous("x")
    if form == "mixture":
        parts = [bw.Normal(before, sd=0.1), bw.Normal(before + 4, sd=0.1)]
        move = bw.Mixture([1 - chance, chance], parts)
    else:
        jumps = {
            "state": bw.Categorical([0, 1], [1 - chance, chance]),
            "poisson": bw.Poisson(rate=chance),
            "binomial": bw.Binomial(1, chance),
            "failure": bw.Binomial(10, 1 - chance / 10),
        }
        jump = dyn.add("jump", jumps[form])
        move = bw.Normal(before + 4 * (10 - jump if form == "failure" else jump), sd=0.1)
    dyn.add("y", bw.Normal(dyn.add("x", move, initial=bw.Normal(0, sd=1)), sd=1))
    return dyn


@pytest.mark.parametrize("form", ["state", "mixture", "poisson", "binomial", "failure"])
def test_a_rare_jump_is_found(form):
    data = {"y": noise(50) + 4 * (np.arange(50) >= 30)}
    exact = jumping("state").filter(data, components=64)
    track = bw.ParticleFilter(jumping(form), seed=0).filter(data)
    slack = 4 if form == "mixture" else 1  # There the level is drawn, not integrated out.
    assert exact.mean("x")[36] > 3.5
    assert np.max(np.abs(track.mean("x") - exact.mean("x")) / exact.std("x")) < 0.2 * slack
    assert track.log_evidence == pytest.approx(exact.log_evidence, abs=0.5 * slack)


def test_exploring_leaves_the_evidence_unbiased():
    dyn, data = regime(1e-3, 2), {"y": [0, -1, 3, 2, 3, 1]}
    particles = bw.ParticleFilter(dyn, n=50, seed=0, min_ess=0, resample_below=1)
    logs = [particles.filter(data).log_evidence for _ in range(4000)]
    ratios = np.exp(np.array(logs) - dyn.filter(data).log_evidence)
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / np.sqrt(4000) < 0.08


def robust_walk(start_sd=1, sd=1):
    dyn = bw.DynamicNetwork()
    x = dyn.add("x", bw.Normal(dyn.previous("x"), sd=sd), initial=bw.Normal(0, sd=start_sd))
    dyn.add("y", bw.StudentT(4, loc=x, scale=1))
    return dyn


def test_a_vague_start_is_drawn_until_it_is_covered():
    particles = bw.ParticleFilter(robust_walk(1e4), seed=0)
    for track in particles.filter({"y": [700, None]}), particles.smooth({"y": [700, None]}):
        assert_allclose(track.mean("x"), 700, atol=0.3)
        assert_allclose(track.var("x"), [2, 3], rtol=0.35)
        assert track.log_evidence == pytest.approx(bw.Normal(0, sd=1e4).logpdf(700), abs=0.2)
    with pytest.raises(bw.ConvergenceError, match=r"time step 0.*'y'.*too vague"):
        bw.ParticleFilter(robust_walk(1e9), n=1000, seed=0).filter({"y": [700]})


@pytest.mark.parametrize("outlier", [6, 8, 10, 15, 40])
def test_an_outlier_gives_the_right_answer_or_an_error(outlier):
    dyn = bw.DynamicNetwork()
    x = dyn.add("x", bw.Normal(0.5 * dyn.previous("x"), sd=1), initial=bw.Normal(0, sd=1))
    dyn.add("y", bw.Normal(x, sd=1))
    data = {"y": [0, 0.5, outlier, 1]}
    exact = dyn.filter(data)
    for seed in range(5):
        try:
            track = bw.ParticleFilter(dyn, seed=seed, guided=False).filter(data)
        except bw.ConvergenceError as error:
            assert outlier > 6 and "time step 2" in str(error)
        else:
            error = np.max(np.abs(track.mean("x") - exact.mean("x")) / exact.std("x"))
            assert error < (0.4 if track.ess.min() >= 50 else 1.3)


def test_a_step_with_few_particles_is_kept_while_its_answer_is_good():
    dyn = bw.DynamicNetwork()
    h = dyn.add("h", bw.Normal(0, sd=1))
    dyn.add("y", bw.Normal(h, sd=1))
    data = {"y": [0, 7.5]}
    # The draws differ between instruction sets, and so does the first seed that leaves few.
    for seed in range(20):
        options = {"seed": seed, "guided": False}
        track = bw.ParticleFilter(dyn, **options).filter(data)
        if track.ess[1] < 50:
            break
    assert 10 < track.ess[1] < 50
    assert track.mean("h")[1] == pytest.approx(3.75, abs=0.3)
    with pytest.raises(bw.ConvergenceError, match="effective number"):
        bw.ParticleFilter(dyn, min_ess=50, **options).filter(data)


def test_particles_that_all_miss_the_data_say_so():
    y = noise(60)
    y[[10, 20, 21]] = 500
    assert np.abs(bw.ParticleFilter(robust_walk(), seed=0).filter({"y": y}).mean("x")).max() < 3
    y[30:] += 40
    with pytest.raises(bw.ConvergenceError, match=r"time step 3\d.*lost the data.*'y'"):
        bw.ParticleFilter(robust_walk(), seed=0).filter({"y": y})


@pytest.mark.parametrize("start", range(20, 24))
@pytest.mark.parametrize("shift", [-6, 6, 10])
def test_a_shift_of_the_level_is_refused(shift, start):
    y = noise(50, start) + shift * (np.arange(50) >= start)
    with pytest.raises(bw.ConvergenceError, match="lost the data") as caught:
        bw.ParticleFilter(robust_walk(sd=0.1), seed=0).filter({"y": y})
    assert start + 5 <= len(caught.value.result.times) <= start + 15


def test_a_shift_is_refused_between_regular_blanks():
    y = np.repeat([0.0, 10], [20, 30])
    y[::2] = np.nan
    with pytest.raises(bw.ConvergenceError, match="lost the data"):
        bw.ParticleFilter(robust_walk(sd=0.1), seed=0).filter({"y": y})


def test_a_shift_is_refused_when_sensors_see_it_on_opposite_sides():
    dyn, y = robust_walk(sd=0.1), np.repeat([0.0, 10], [20, 15])
    dyn.add("z", bw.StudentT(4, loc=-dyn["x"], scale=1))
    with pytest.raises(bw.ConvergenceError, match="lost the data"):
        bw.ParticleFilter(dyn, seed=0).filter({"y": y + noise(35), "z": noise(35, 1) - y})


@pytest.mark.parametrize("start", range(20, 24))
def test_a_short_burst_of_outliers_is_passed_over(start):
    y = np.zeros(40)
    y[start : start + 5] = 40
    track = bw.ParticleFilter(robust_walk(sd=0.1), seed=0).filter({"y": y})
    assert np.abs(track.mean("x")).max() < 0.2


def test_a_sensor_that_understates_its_noise_is_not_refused():
    y = 2 * np.random.default_rng(0).standard_t(4, size=2000)
    track = bw.ParticleFilter(robust_walk(sd=0.1), n=1000, seed=0).filter({"y": y})
    assert abs(track.mean("x").mean()) < 0.3


@pytest.mark.parametrize("drift", [0, 1e-9])
def test_a_variable_that_resampling_wears_down_is_named(drift):
    dyn = bw.DynamicNetwork()
    scale = dyn.add("scale", bw.Normal(dyn.previous("scale"), sd=drift), initial=bw.Uniform(0.5, 2))
    h = dyn.add("h", bw.Normal(0, sd=1))
    dyn.add("y", bw.Normal(0, sd=scale * bw.exp(h / 2)))
    y = dyn.sample(5000, seed=0)["y"]
    particles = bw.ParticleFilter(dyn, n=1000, seed=0)
    with pytest.raises(bw.ConvergenceError, match=r"time step \d+.*'scale' has too little noise"):
        particles.filter({"y": y})
    known = particles.filter({"y": y[:2000], "scale": [1] + [None] * 1999}) if drift == 0 else None
    assert known is None or np.allclose(known.mean("scale"), 1)


@pytest.mark.parametrize("model", [models.volatility, models.tracker, robust_walk])
def test_a_long_run_of_the_model_raises_no_alarm(model):
    dyn = model()
    run, seen = dyn.sample(3000, seed=0), dyn.names[-1]
    assert bw.ParticleFilter(dyn, n=1000, seed=0).filter({seen: run[seen]}).ess.min() >= 5
