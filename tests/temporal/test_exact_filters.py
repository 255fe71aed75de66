"""Exact filters, against known answers, the unrolled network and plain recursions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesweave as bw
from support import data_path
from temporal import models
from temporal.models import assert_equals_unrolled, evidence_of, random_data, random_dynamic

KINDS = {
    "discrete": {"discrete": 5, "continuous": 0},
    "emissions": {"discrete": 2, "continuous": 3, "carry": False},
    "gaussian": {"discrete": 0, "continuous": 4},
    "switching": {"discrete": 2, "continuous": 2},
}


def test_missing_observations_still_advance_time():
    dyn = bw.DynamicNetwork()
    x = dyn.add("x", bw.Normal(dyn.previous("x"), var=1), initial=bw.Normal(0, var=1))
    dyn.add("y", bw.Normal(x, var=1))
    track = dyn.filter({"y": [np.nan, None, 2]})
    assert (track.mean("x")[2], track.var("x")[2]) == pytest.approx((1.5, 0.75))
    assert track.log_evidence == pytest.approx(-2.1120857, abs=1e-7)
    assert (track.method, track.exact) == ("kalman", True)


def test_a_tracker_with_a_faulty_sensor():
    track = models.tracker().smooth({"z": [0, 1, 10, 3]})
    assert_allclose(track.probs("fault")[:, 1], [0.01903, 0.12236, 1, 0.43487], atol=6e-6)
    assert_allclose(track.mean("x")[-1], [3.25588, 1.08453], atol=6e-6)
    assert track.exact


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", KINDS)
def test_equals_the_unrolled_network(kind, seed):
    dyn = random_dynamic(seed, **KINDS[kind])
    assert_equals_unrolled(dyn, random_data(dyn, 4, seed), components=1000)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", KINDS)
def test_the_most_probable_path_is_that_of_the_unrolled_network(kind, seed):
    dyn = random_dynamic(seed, **KINDS[kind], singular=kind == "gaussian")
    data = random_data(dyn, 4, seed)
    path = dyn.most_probable(data, components=1000)
    best = bw.JunctionTree(dyn.unroll(4)).most_probable(evidence_of(data))
    assert path.exact
    # Paths may tie, so they are compared by their density, unless there is only one peak.
    if kind != "gaussian":
        engine = bw.JunctionTree(dyn.unroll(4))
        assert engine.log_evidence(evidence_of(path)) == pytest.approx(engine.log_evidence(best))
    for name in dyn if kind == "gaussian" else ():
        assert_allclose(path[name], [best[f"{name}[{t}]"] for t in range(4)], atol=1e-8)


def test_the_nile_agrees_with_statsmodels():
    api = pytest.importorskip("statsmodels.tsa.statespace.structural")
    flow = np.loadtxt(data_path("tables", "nile.csv"), delimiter=",", skiprows=1)[:, 1]
    flow[20:40] = np.nan
    model = api.UnobservedComponents(flow, "local level", loglikelihood_burn=0)
    model.ssm.initialize_known(np.zeros(1), np.array([[1e7]]))
    model.ssm.tolerance = 0
    theirs = model.smooth([15099, 1469.1])
    filtered, smoothed = (
        run({"flow": flow}) for run in (models.local_level().filter, models.local_level().smooth)
    )
    assert_allclose(filtered.mean("level"), theirs.filtered_state[0], rtol=1e-10)
    assert_allclose(filtered.var("level"), theirs.filtered_state_cov[0, 0], rtol=1e-10)
    assert_allclose(smoothed.mean("level"), theirs.smoothed_state[0], rtol=1e-10)
    assert_allclose(smoothed.var("level"), theirs.smoothed_state_cov[0, 0], rtol=1e-9)
    assert_allclose(filtered.log_likelihoods, theirs.llf_obs, rtol=1e-10)


def test_a_moving_average_is_smoothed_stably():
    dyn = bw.DynamicNetwork()
    shock = dyn.add("shock", bw.Normal(0, sd=1))
    dyn.add("y", shock + 0.4 * dyn.previous("shock"), initial=bw.Normal(shock, sd=0.4))
    y = dyn.sample(1200, seed=0)["y"]
    loadings = np.eye(1200) + 0.4 * np.eye(1200, k=-1)
    cov = loadings @ loadings.T
    cov[0, 0] += 0.16
    solved = np.linalg.solve(cov, y)
    track = dyn.smooth({"y": y})
    assert_allclose(track.mean("shock"), loadings.T @ solved, atol=1e-10)
    expected = -(y @ solved + np.linalg.slogdet(2 * np.pi * cov)[1]) / 2
    assert track.log_evidence == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("form", ["cov", "precision"])
def test_coefficients_and_noise_may_depend_on_known_inputs(form):
    def build(step_at):
        def move(x, dt):
            cov = [[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]]
            precision = [[12 / dt**3, -6 / dt**2], [-6 / dt**2, 4 / dt]]
            return bw.MultivariateNormal(
                [x[0] + dt * x[1], x[1]], **{form: cov if form == "cov" else precision}
            )

        return step_at(move, bw.MultivariateNormal([0, 1], cov=np.eye(2)))

    def dynamic(move, initial):
        dyn = bw.DynamicNetwork()
        dt = dyn.add("dt", bw.Normal(1, sd=1))
        x = dyn.add("x", move(dyn.previous("x"), dt), initial=initial)
        dyn.add("z", bw.Normal(x[0], sd=dt))
        return dyn

    def fixed(move, initial):
        net = bw.Network()
        for t, dt in enumerate(gaps):
            x = net.add(f"x{t}", move(net[f"x{t - 1}"], dt) if t else initial)
            net.add(f"z{t}", bw.Normal(x[0], sd=dt))
        return net

    gaps, z = np.array([1, 0.5, 2, 0.1]), [0, 1, 2, 2.5]
    track = build(dynamic).smooth({"dt": gaps, "z": z})
    posterior = build(fixed).query(None, {f"z{t}": value for t, value in enumerate(z)})
    assert_allclose(track.mean("x"), [posterior[f"x{t}"].mean() for t in range(4)], atol=1e-9)
    assert_allclose(track.cov("x"), [posterior[f"x{t}"].cov() for t in range(4)], atol=1e-9)
    inputs = bw.Normal(1, sd=1).logpdf(gaps).sum()
    assert track.log_evidence == pytest.approx(posterior.log_evidence + inputs)
    with pytest.raises(bw.ModelError, match=r"time step 1, 'dt' is not observed.*ParticleFilter"):
        build(dynamic).filter({"dt": [1, None], "z": [0, 1]})
    with pytest.raises(bw.ModelError, match=r"time step 1, node 'x'"):
        build(dynamic).filter({"dt": [1, -1], "z": [0, 1]})


def test_a_covariance_may_be_picked_by_a_mode():
    dyn = bw.DynamicNetwork()
    mode = dyn.add("mode", bw.Categorical(["a", "b"], [0.6, 0.4]))
    cov = bw.case(mode, {"a": [[2, 1, 0], [1, 2, 1], [0, 1, 3]], "b": np.ones((3, 3))})
    start = bw.MultivariateNormal(np.zeros(3), cov=np.eye(3))
    x = dyn.add("x", bw.MultivariateNormal(dyn.previous("x"), cov=cov), initial=start)
    dyn.add("y", bw.MultivariateNormal(x[:2], cov=np.eye(2)))
    assert_equals_unrolled(dyn, {"y": [[0, 1], [np.nan, 2], [3, 1], [2, 2]]}, components=16)


def test_a_point_mass_that_is_later_ruled_out_gives_way_to_a_density():
    for carried in 0, 1:
        dyn = bw.DynamicNetwork()
        stuck = dyn.add(
            "stuck", dyn.previous("stuck"), initial=bw.Categorical([False, True], [0.5, 0.5])
        )
        x = dyn.add(
            "x", bw.Normal(dyn.previous("x") if carried else 0, sd=1), initial=bw.Normal(0, sd=1)
        )
        dyn.add("y", bw.case(stuck, {False: bw.Normal(x, sd=1), True: bw.PointMass(0)}))
        assert_equals_unrolled(dyn, {"y": [0, 0, 1, 0]})


def test_collapsing_is_labelled_and_comes_close():
    dyn = models.tracker()
    data = {"z": dyn.sample(13, seed=3)["z"]}
    engine = bw.JunctionTree(dyn.unroll(13))
    posterior = engine.query(None, evidence_of(data))
    means = [posterior[f"x[{t}]"].mean() for t in range(13)]
    errors = []
    for components in 1, 8, 32:
        track = dyn.smooth(data, components=components)
        assert not track.exact and "approximate" in repr(track)
        errors.append(
            np.abs(track.mean("x") - means).max() + abs(track.log_evidence - posterior.log_evidence)
        )
    assert errors[0] < 0.5 and errors[1] < 0.02 and errors[2] < errors[1] < errors[0]
    path = dyn.most_probable(data, components=2)
    best = engine.most_probable(evidence_of(data))
    assert not path.exact
    assert list(path["fault"]) == [best[f"fault[{t}]"] for t in range(13)]


def test_a_switching_autoregression_needs_no_collapsing():
    dyn = bw.DynamicNetwork()
    mode = dyn.add(
        "mode",
        bw.Categorical([0, 1], [[0.9, 0.1], [0.2, 0.8]], given=[dyn.previous("mode")]),
        initial=bw.Categorical([0, 1], [0.5, 0.5]),
    )
    dyn.add(
        "y", bw.Normal((0.9 - mode) * dyn.previous("y"), sd=1 + mode), initial=bw.Normal(0, sd=1)
    )
    assert_equals_unrolled(dyn, {"y": dyn.sample(12, seed=0)["y"]}, components=1)


def coin(stay):
    dyn = bw.DynamicNetwork()
    moves = [[stay, 1 - stay], [1 - stay, stay]]
    bias = dyn.add(
        "bias",
        bw.Categorical(["tails", "heads"], moves, given=[dyn.previous("bias")]),
        initial=bw.Categorical(["tails", "heads"], [0.5, 0.5]),
    )
    dyn.add("toss", bw.Categorical([0, 1], [[0.9, 0.1], [0.1, 0.9]], given=[bias]))
    return dyn


def test_a_state_far_below_the_range_of_doubles_can_come_back():
    data = {"toss": np.repeat([0, 1], [2000, 2001])}
    track = coin(1).smooth(data)
    assert_allclose(track.probs("bias"), np.tile([0.1, 0.9], (4001, 1)), rtol=1e-9)
    assert track.log_evidence == pytest.approx(2000 * np.log(0.09) + np.log(0.5))
    assert set(coin(1).most_probable(data)["bias"]) == {"heads"}


def test_a_million_steps_neither_drift_nor_underflow():
    steps, q, r = 10**6, 1469.1, 15099
    track = models.local_level().smooth({"flow": np.full(steps, 1000.0)})
    predicted = (q + np.sqrt(q * q + 4 * q * r)) / 2
    middle = slice(200, -200)
    assert_allclose(track.mean("level")[middle], 1000, rtol=1e-13)
    assert_allclose(track.var("level")[middle], q * r / np.sqrt(q * q + 4 * q * r), rtol=1e-13)
    assert_allclose(
        track.log_likelihoods[middle], -np.log(2 * np.pi * (predicted + r)) / 2, rtol=1e-13
    )

    track = coin(0.8).smooth({"toss": np.ones(steps, int)})
    values, vectors = np.linalg.eig(np.array([[0.8, 0.2], [0.2, 0.8]]) * [0.1, 0.9])
    belief = vectors[:, values.argmax()] ** 2 * [0.1, 0.9]
    assert_allclose(track.probs("bias")[middle, 1], belief[1] / belief.sum(), rtol=1e-13)
    assert_allclose(track.log_likelihoods[middle], np.log(values.max()), rtol=1e-13)


def test_exact_motion_stays_consistent_for_a_long_time():
    dyn = bw.DynamicNetwork()
    turn = np.array([[np.cos(0.1), -np.sin(0.1)], [np.sin(0.1), np.cos(0.1)]])
    x = dyn.add("x", turn @ dyn.previous("x"), initial=bw.MultivariateNormal([0, 0], cov=np.eye(2)))
    dyn.add("y", 3 * x[0])
    run = dyn.sample(5000, seed=1)
    track = dyn.smooth({"y": run["y"]})
    assert_allclose(track.mean("x"), run["x"], atol=1e-9)
    assert not track.var("x").any()
    with pytest.raises(bw.ImpossibleEvidence, match=r"time step 4999.*'y'"):
        dyn.filter({"y": run["y"] + 1e-6 * (np.arange(5000) == 4999)})


def test_any_table_will_do():
    dyn, z = models.tracker(), [0.0, None, 10.0]
    expected = dyn.filter({"z": z, "fault": [False, None, None]}).to_pandas()
    for library, maker in ("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "table"):
        table = getattr(pytest.importorskip(library), maker)({"z": z, "fault": [False, None, None]})
        assert dyn.filter(table).to_pandas().equals(expected)
    assert expected["fault=True"][0] == 0 and "x[1].var" in expected
    assert len(dyn.smooth({"z": []})) == len(dyn.most_probable({"z": []})["x"]) == 0
    assert len(coin(0.5).smooth({})) == len(coin(0.5).most_probable({})["toss"]) == 0
    with pytest.raises(bw.EvidenceError, match="'y'"):
        dyn.filter({"y": z})


def test_what_is_too_large_is_refused():
    dyn = bw.DynamicNetwork()
    for at in range(60):
        chain = bw.Categorical([0, 1], [[0.9, 0.1], [0.2, 0.8]], given=[dyn.previous(f"s{at}")])
        dyn.add(f"s{at}", chain, initial=bw.Categorical([0, 1], [0.5, 0.5]))
    with pytest.raises(bw.TooLarge, match="ParticleFilter"):
        dyn.online()
    with pytest.raises(bw.TooLarge):
        models.local_level().forecast(None, 10**14)


@pytest.mark.parametrize("with_level", [False, True])
def test_an_unobserved_leaf_of_another_family_has_its_moments(with_level):
    dyn = coin(0.8)
    if with_level:
        dyn.add("level", bw.Normal(dyn.previous("level"), sd=1), initial=0)
    rain = bw.Mixture([0.25, 0.75], [bw.PointMass(0), bw.Gamma(shape=2, rate=0.5)])
    dyn.add("rain", bw.case(dyn["bias"], {"tails": rain, "heads": bw.Normal(1, sd=2)}))
    dyn.add("wild", bw.StudentT(1, loc=0, scale=1))
    track = dyn.forecast({"rain": [0]}, 1)
    assert_allclose(track.probs("bias"), [[0.8, 0.2]])
    assert track.mean("rain")[0] == pytest.approx(0.8 * 3 + 0.2)
    assert track.var("rain")[0] == pytest.approx(0.8 * 18 + 0.2 * 5 - 2.6**2)
    assert track.log_evidence == pytest.approx(np.log(0.5 * 0.25))
    with pytest.raises(bw.ModelError, match=r"time step 1.*'wild'"):
        track.mean("wild")
    with pytest.raises(bw.ModelError, match=r"time step 1, 'rain'.*peak"):
        dyn.most_probable({"rain": [0, None], "wild": [0, 0]})
    assert list(dyn.most_probable({"rain": [0, -1], "wild": [0, 0]})["bias"]) == ["tails", "heads"]


def test_collapsing_does_not_unsettle_the_smoother_of_a_switching_moving_average():
    dyn = coin(0.9)
    heads = dyn["bias"] == "heads"
    shock = dyn.add("shock", bw.Normal(0, sd=1 + heads))
    y = shock + (0.3 + 0.2 * heads) * dyn.previous("shock")
    dyn.add("y", y, initial=bw.Normal(shock, sd=0.4))
    run = dyn.sample(200, seed=0)
    for components in 1, 8:
        track = dyn.smooth({"y": run["y"]}, components=components)
        assert np.std(track.mean("shock") - run["shock"]) < 0.2
        assert track.std("shock").max() < 1
    assert_equals_unrolled(dyn, {"y": run["y"][:5]}, components=32)


@pytest.mark.parametrize(("chance", "gap"), [(1e-7, 3), (1e-12, 4)])
def test_collapsing_keeps_a_rare_jump_that_looks_like_outliers_at_first(chance, gap):
    dyn = models.jumps_among_outliers(chance)
    data = {"y": np.random.default_rng(1).normal(size=60) + gap * (np.arange(60) >= 25)}
    close = dyn.filter(data, components=48)
    assert close.mean("x")[-1] == pytest.approx(gap, abs=0.5)
    assert_allclose(dyn.filter(data).mean("x"), close.mean("x"), atol=0.25)
    assert dyn.smooth(data).mean("x")[[20, 30]] == pytest.approx([0, gap], abs=0.5)


def test_a_track_prints_its_first_and_last_steps():
    dyn = coin(0.8)
    dyn.add("<b>", bw.StudentT(1, loc=0, scale=1))
    track = dyn.filter({"toss": np.ones(1000, int)})
    headline, _, header, *rows = repr(track).splitlines()
    assert headline.startswith("1,000 steps, forward-backward (exact), log evidence -")
    assert header.split()[:3] == ["step", "bias=tails", "bias=heads"]
    assert [row.split()[0] for row in rows] == [*"0123", "996", "997", "998", "999"]
    assert rows[0].split()[1:3] == ["0.1", "0.9"]
    assert "&lt;b&gt;.mean" in track._repr_html_() and "<b>" not in track._repr_html_()
    assert repr(dyn.filter({})).startswith("0 steps")


@pytest.mark.parametrize("floor", [0, 1e-200, 1e-50, 1e-3])
def test_sharp_sensors_and_sparse_moves_equal_sums_of_logs(floor):
    count, rng = 40, np.random.default_rng(0)
    moves = 0.7 * np.eye(count) + 0.3 * np.roll(np.eye(count), 1, axis=1) + floor
    moves /= moves.sum(axis=1, keepdims=True)
    dyn = bw.DynamicNetwork()
    state = bw.Categorical(range(count), moves, given=[dyn.previous("s")])
    dyn.add(
        "y", bw.Normal(dyn.add("s", state, initial=bw.Categorical(range(count), moves[0])), sd=0.1)
    )
    y = np.r_[dyn.sample(20, seed=0)["y"], rng.uniform(0, count, 20)]
    fits = bw.Normal(0, sd=0.1).logpdf(y[:, None] - np.arange(count))
    with np.errstate(divide="ignore"):
        logs = np.log(moves)
    ahead, best, behind = [logs[0] + fits[0]], logs[0] + fits[0], [np.zeros(count)]
    for fit, later in zip(fits[1:], fits[:0:-1], strict=True):
        ahead.append(np.logaddexp.reduce(ahead[-1][:, None] + logs) + fit)
        best = (best[:, None] + logs).max(axis=0) + fit
        behind.append(np.logaddexp.reduce(logs + behind[-1] + later, axis=1))
    total, track = np.logaddexp.reduce(ahead[-1]), dyn.smooth({"y": y})
    assert track.log_evidence == pytest.approx(total, rel=1e-12)
    expected = np.exp(np.add(ahead, behind[::-1]) - total)
    assert_allclose(track.probs("s"), expected, rtol=1e-7, atol=1e-140)
    path = dyn.most_probable({"y": y})["s"]
    score = logs[np.r_[0, path[:-1]], path].sum() + fits[np.arange(40), path].sum()
    assert score == pytest.approx(best.max(), rel=1e-12)
