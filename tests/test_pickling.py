"""Networks, distributions, engines, results and errors survive a pickle."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import bayesweave as bw

EVIDENCE = {"L": 1.1, "W": "industrial", "B": bw.Likelihood({"stable": 0.3, "unstable": 0.9})}
SAMPLERS = [
    bw.PriorSampler,
    bw.RejectionSampler,
    bw.LikelihoodWeighting,
    bw.ImportanceSampler,
    bw.GibbsSampler,
]


def again(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture
def waste():
    return bw.examples.load("waste")


def test_handles_and_expressions_stay_valid_in_their_network(waste):
    long_sum = sum([waste["D"]] * 5000) / 5000
    noisy = bw.Normal(long_sum + bw.where(waste["B"] == "stable", 1, 0), sd=1)
    changed = waste.do({"F": "intact"})
    net, other, level, node = again((waste, changed, waste["L"], noisy))
    for each in net, other:
        each.add("twice", 2 * level)
        each.add("noisy", node)
    before, after = waste.query(), net.query()
    assert after["twice"].mean() == pytest.approx(2 * before["L"].mean())
    assert after["noisy"].mean() == pytest.approx(before["D"].mean() + 0.85)
    with pytest.raises(bw.ModelError, match="another network"):
        waste.add("stranger", level + 1)
    waste.add("own", copy.deepcopy(noisy))


def test_a_dynamic_network_with_its_handles():
    dyn = bw.DynamicNetwork()
    before = dyn.previous("x")
    x = dyn.add("x", bw.Normal(before, var=1), initial=bw.Normal(3, var=2))
    dyn, x, before = again((dyn, x, before))
    dyn.add("change", x - before, initial=0.0)
    post = dyn.unroll(3).query()
    assert (post["x[2]"].var(), post["change[2]"].var()) == pytest.approx((4, 1))


@pytest.mark.parametrize("particles", [False, True])
def test_a_filter_goes_on_from_where_it_was(particles):
    dyn = bw.DynamicNetwork()
    x = dyn.add("x", bw.Normal(dyn.previous("x"), var=1), initial=bw.Normal(3, var=2))
    dyn.add("y", bw.Normal(x, var=1))
    running = bw.ParticleFilter(dyn, n=500, rao_blackwellise=False) if particles else dyn.online()
    track = running.extend({"y": [2.0, 3.0]})
    np.testing.assert_equal(again(track).to_dict(), track.to_dict())
    assert (again(track).method, again(track).log_evidence) == (track.method, track.log_evidence)
    twin = again(running)
    assert again(twin.step({"y": 4.0})).mean("x") == running.step({"y": 4.0}).mean("x")
    assert (twin.time, twin.log_evidence) == (3, running.log_evidence)


def test_distributions(waste):
    post = waste.query(evidence=EVIDENCE)
    sampled = bw.LikelihoodWeighting(waste, n=2000, seed=0).query(evidence=EVIDENCE)
    curved = bw.Normal(0, sd=1).transform(lambda x: bw.exp(x / 2) + x)
    for each in bw.Normal(1, var=2), bw.Uniform(0, 3), curved, post["D"], sampled["D"]:
        assert again(each).cdf(2.5) == pytest.approx(each.cdf(2.5), rel=1e-12)
    assert again(post["F"]).prob("intact") == post["F"].prob("intact")
    both = post.joint(["F", "D"])
    np.testing.assert_array_equal(again(both).table.values, both.table.values)


@pytest.mark.parametrize("kind", SAMPLERS)
def test_a_sampler_goes_on_from_where_it_was(waste, kind):
    sampler, seen = kind(waste, n=2000), {"F": "intact"}
    first = sampler.sample(seen)["D"]
    waste.add("later", 1.0)
    twin = again(sampler)
    second = sampler.sample(seen)
    assert twin.sample(seen)["D"].tolist() == second["D"].tolist() != first.tolist()
    assert "later" not in twin.sample(seen).names
    np.testing.assert_array_equal(again(second)["B"], second["B"])
    assert again(second).ess == second.ess


def test_an_engine_keeps_its_options(waste):
    engine = bw.JunctionTree(waste)
    assert engine.query(["D"])["D"].mean() == again(engine).query(["D"])["D"].mean()
    with pytest.raises(bw.TooLarge):
        again(bw.VariableElimination(waste, memory_limit=8)).query()


@pytest.mark.parametrize(
    "make",
    [
        lambda net: net,
        bw.VariableElimination,
        lambda net: bw.LikelihoodWeighting(net, n=5000),
        lambda net: bw.ImportanceSampler(net, n=5000),
        lambda net: bw.GibbsSampler(net, n=20_000, seed=0),
    ],
)
def test_a_posterior_keeps_its_shapes_and_joints(waste, make):
    evidence = dict(EVIDENCE)
    post = make(waste).query(["D", "F"], evidence)
    evidence["L"] = 5.0
    twin = again(again(post))
    assert repr(twin) == repr(post)
    assert (twin.log_evidence, twin.stderr("D")) == (post.log_evidence, post.stderr("D"))
    assert sorted(twin.observed) == sorted(EVIDENCE)
    assert twin["D"].ppf(0.1) == post["D"].ppf(0.1)
    np.testing.assert_array_equal(twin.joint(["B", "F"]).values, post.joint(["B", "F"]).values)


def test_an_answer_that_the_network_sampled(waste):
    waste.add("loss", bw.LogNormal(waste["D"] / 4, sigma=0.4))
    post = waste.query(["loss"], EVIDENCE, seed=np.random.default_rng(0), tolerance=0.02)
    assert not post.exact
    assert again(post)["loss"].ppf(0.9) == post["loss"].ppf(0.9)


def test_propagation_keeps_its_report():
    post = again(bw.BeliefPropagation(bw.examples.load("asia"))).query(evidence={"dysp": "yes"})
    twin = again(post)
    assert twin.convergence == post.convergence
    assert post.convergence.iterations > 0
    assert (
        twin.joint(["tub", "lung"]).values.tolist() == post.joint(["tub", "lung"]).values.tolist()
    )


def test_weighted_vector_samples_and_batches(waste):
    waste.add("v", bw.MultivariateNormal([waste["D"], 0], cov=np.eye(2)))
    draws = bw.LikelihoodWeighting(waste, n=777, seed=0).sample({"L": 1.1})
    np.testing.assert_array_equal(again(draws)["v"], draws["v"])
    np.testing.assert_array_equal(again(draws).log_weights, draws.log_weights)
    rows = waste.query_batch({"L": [1.1, np.nan, 0.5]}, ["B", "v"])
    np.testing.assert_equal(again(rows).to_dict(), rows.to_dict())


def test_errors_keep_their_results(waste):
    with pytest.raises(bw.ConvergenceError) as caught:
        bw.LikelihoodWeighting(waste, n=500, seed=0).query(["D"], {"L": -1.0, "C": 1.0})
    twin = again(caught.value)
    assert str(twin) == str(caught.value)
    assert twin.result["D"].median() == caught.value.result["D"].median()


def test_another_process_loads_it(waste):
    post = waste.query(["D"], EVIDENCE)
    code = (
        f"import pickle, sys; sys.path = {sys.path!r};"
        "print(pickle.load(sys.stdin.buffer)['D'].cdf(3))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(post))
    assert float(output) == post["D"].cdf(3)


def test_an_unseeded_answer_keeps_its_draws():
    net = bw.Network()
    rate = net.add("rate", bw.Gamma(shape=2, rate=1))
    net.add("reading", bw.Normal(bw.log(rate), sd=1))
    twin = posterior = net.query("rate", {"reading": 1.0}, tolerance=0.02)
    for _ in range(2):
        twin = pickle.loads(pickle.dumps(twin))
        assert twin["rate"].ppf(0.9) == posterior["rate"].ppf(0.9)
