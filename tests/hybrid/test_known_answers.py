"""Gaussian and hybrid models whose answers are published or in closed form."""

import numpy as np
import pytest
from scipy import stats

import bayesweave as bw
import reference
from hybrid.checks import assert_agrees, close, query
from hybrid.tracker import tracker
from reference.published import WASTE_ANSWERS, WASTE_COLUMNS
from support import data_path, to_network


def switch(net, name, chance):
    return net.add(name, bw.Categorical([0, 1], [1 - chance, chance]))


@pytest.mark.parametrize("engine", [bw.JunctionTree, bw.VariableElimination])
@pytest.mark.parametrize(WASTE_COLUMNS, WASTE_ANSWERS)
def test_waste_incinerator(engine, evidence, means, sds, stable, intact, log_evidence):
    post = engine(to_network(reference.waste())).query(None, evidence)
    assert [post[name].mean() for name in ("E", "D", "Mout")] == close(means)
    assert [post[name].std() for name in ("E", "D", "Mout")] == close(sds)
    assert [post["B"].prob("stable"), post["F"].prob("intact")] == close([stable, intact])
    assert post.log_evidence == close(log_evidence)


def test_chain_with_evidence_and_with_an_intervention():
    net = bw.Network()
    x = net.add("X", bw.Normal(1, var=4))
    y = net.add("Y", bw.Normal(3 + 2 * x, var=1))
    net.add("Z", bw.Normal(-y, var=0.25))
    post = net.query(["X", "Y"], {"Z": -7})
    assert post.means() == close(np.array([133, 481]) / 69)
    assert post.variances() == close(np.array([20, 17]) / 69)
    post = net.do({"Y": 2}).query()
    assert [(post[name].mean(), post[name].var()) for name in "XZ"] == [(1, 4), (-2, 0.25)]


def exact_sums(order="ST", shift=0.0):
    net = bw.Network()
    total = net.add("X", bw.Normal(shift, var=1)) + net.add("W", bw.Normal(0, var=4))
    for name in order:
        net.add(name, total if name == "S" else 2 * total)
    return net


@pytest.mark.parametrize("evidence", [{"S": 3}, {"S": 3, "T": 6}])
def test_exact_sum(evidence):
    net = exact_sums()
    post = net.query(None, evidence)
    assert [post["X"].mean(), post["X"].var()] == close([0.6, 0.8])
    assert post.log_evidence == close(-2.62365748942)
    draws = net.sample(1000, evidence, seed=0)
    assert draws["X"] + draws["W"] == close(3, 1e-14)


@pytest.mark.parametrize("order", [None, ["X", "W"], ["W", "X"]])
def test_the_first_of_redundant_observations_carries_the_density(order):
    post = bw.JunctionTree(exact_sums("TS"), order=order).query(["X"], {"S": 3, "T": 6})
    assert post.log_evidence == close(stats.norm.logpdf(6, scale=np.sqrt(20)))


@pytest.mark.parametrize("shift", [0, 1e9])
def test_contradiction_is_told_from_rounding(shift):
    net = exact_sums(shift=shift)
    with pytest.raises(bw.ImpossibleEvidence):
        net.query(["X"], {"S": shift + 3, "T": 2 * shift + 7})
    post = net.query(["X"], {"S": shift + 0.1 + 0.2, "T": 2 * shift + 0.6})
    assert post["X"].var() == close(0.8)


def test_contradiction_at_the_end_of_a_long_exact_trend():
    net = bw.Network()
    x = [net.add(f"x{step}", bw.Normal(0, var=1)) for step in range(2)]
    for step in range(2, 301):
        x.append(net.add(f"x{step}", 2 * x[-1] - x[-2]))
    start = {"x0": 0.1, "x1": 0.3}
    assert net.query(["x150"], {**start, "x300": 60.1})["x150"].mean() == close(30.1)
    with pytest.raises(bw.ImpossibleEvidence):
        net.query(["x150"], {**start, "x300": 60.101})


def test_singular_covariance():
    net = bw.Network()
    net.add("x", bw.MultivariateNormal([0, 0, 0], cov=[[1, 2, 0], [2, 4, 0], [0, 0, 9]]))
    assert net.query(None, {"x": [1, 2, np.nan]}).log_evidence == close(stats.norm.logpdf(1))
    post = net.query(None, {"x": [np.nan, 2, np.nan]})
    assert post["x"].mean() == close([1, 2, 0])
    assert post["x"].cov() == close(np.diag([0, 0, 9]))
    with pytest.raises(bw.ImpossibleEvidence):
        net.query(None, {"x": [1, 2.001, 0]})


def sensor(mean, prior, noise):
    net = bw.Network()
    net.add("Y", bw.Normal(net.add("X", bw.Normal(mean, var=prior)), var=noise))
    return net


def test_small_variance_about_a_large_mean():
    post = sensor(1e9, 1e-6, 1e-6).query(["X"], {"Y": 1e9 + 2**-9})
    assert post["X"].mean() == 1e9 + 2**-10
    assert post["X"].var() == pytest.approx(5e-7, rel=1e-14, abs=0)
    assert post.log_evidence == close(4.68856883909)


@pytest.mark.parametrize("noise", [1e-12, 1e-150, 1e-300])
def test_vague_prior_and_precise_sensor(noise):
    post = sensor(0, 1 / noise, noise).query(["X"], {"Y": 1})
    assert [post["X"].mean(), post["X"].var() / noise] == close([1, 1])
    assert post.log_evidence == close(stats.norm.logpdf(1, scale=noise**-0.5))


def test_a_small_difference_of_vague_variables():
    net = sensor(0, 1e16, 1e-4)
    net.add("D", net["Y"] - net["X"])
    assert net.query()["D"].var() == pytest.approx(1e-4, rel=1e-12, abs=0)


def test_strong_correlation():
    r = 0.999999
    net = bw.Network()
    y = net.add("Y", bw.Normal(r * net.add("X", bw.Normal(0, var=1)), var=1 - r * r))
    net.add("E", bw.Normal(y, var=1))
    x = net.query(["X"], {"E": 3})["X"]
    assert [x.mean(), x.var()] == close([1.4999985, 0.5000009999995], 1e-12)


def test_partly_missing_vector():
    net = bw.Network()
    x = net.add("x", bw.MultivariateNormal([0, 0], cov=[[2, 1], [1, 2]]))
    net.add("z", bw.MultivariateNormal(x, cov=np.eye(2)))
    post = net.query(None, {"z": [3, np.nan]})
    assert post["x"].mean() == close([2, 1])
    assert post["x"].cov() == close(np.array([[2, 1], [1, 5]]) / 3)
    assert post["z"].mean() == close([3, 1])
    assert post["z"].cov() == close(np.diag([0, 8 / 3]))


def chain(length, slope, noise):
    net = bw.Network()
    x = net.add("x0", bw.Normal(0, var=1))
    for step in range(1, length):
        x = net.add(f"x{step}", bw.Normal(slope * x, var=noise))
    return net


def test_chain_of_100_000():
    first = chain(100_000, 1, 1e-4).query(["x0"], {"x99999": 5})["x0"]
    assert [first.mean(), first.var()] == close([0.454549586814, 0.909090082637])


@pytest.mark.parametrize("backwards", [False, True])
def test_evidence_fades_along_a_chain_without_overflow(backwards):
    net = chain(5000, 0.5, 0.75)
    order = net.names[::-1] if backwards else net.names
    post = bw.JunctionTree(net, order=order).query(None, {"x4999": 2})
    assert [post["x0"].mean(), post["x0"].var()] == close([0, 1])
    assert [post["x4998"].mean(), post["x4998"].var()] == close([1, 0.75])
    assert post.log_evidence == close(stats.norm.logpdf(2))


def test_a_variance_that_overflows_is_an_error():
    with pytest.raises(bw.ModelError, match=r"'x\d+'.*double precision"):
        bw.JunctionTree(chain(2000, 2, 1)).query()


def test_mixture_with_a_sensor():
    net = bw.Network()
    m = switch(net, "M", 0.1)
    x = net.add("X", bw.case(m, {0: bw.Normal(0, var=1), 1: bw.Normal(2, var=4)}))
    net.add("Y", bw.Normal(x, var=1))
    post = net.query(None, {"Y": 3})
    assert [post["M"].prob(1), post.log_evidence] == close([0.3762795, -3.1488196], 1e-7)
    assert post["X"].weights == close(post["M"].probs)
    parts = [[part.mean(), part.var()] for part in post["X"].components]
    assert np.array(parts) == close(np.array([[1.5, 0.5], [2.8, 0.8]]))


@pytest.mark.parametrize(("value", "chance"), [(0, 0), (1e-300, 1)])
def test_a_point_mass_outranks_a_density(value, chance):
    net = bw.Network()
    net.add("X", bw.case(switch(net, "M", 0.3), {0: bw.Normal(0, var=0), 1: bw.Normal(0, var=1)}))
    assert net.query(["M"], {"X": value})["M"].prob(1) == chance


def test_evidence_far_in_the_tail():
    net = bw.Network()
    m = switch(net, "M", 0.3)
    net.add("Y", bw.case(m, {0: bw.Normal(0, var=1), 1: bw.Normal(0.02, var=1)}))
    post = net.query(["M"], {"Y": 50})
    assert [post["M"].prob(1), post.log_evidence] == close([0.538051816191, -1250.50331093])


def test_too_many_components_are_refused_unless_the_query_avoids_them():
    net = bw.Network()
    x = net.add("X0", bw.Normal(0, var=1))
    for step in range(1, 31):
        steps = {0: bw.Normal(x, var=0.25), 1: bw.Normal(x + 1, var=1)}
        x = net.add(f"X{step}", bw.case(switch(net, f"S{step}", 0.3), steps))
    net.add("Y", bw.Normal(x, var=1))
    engine = bw.JunctionTree(net, memory_limit=2**32)
    with pytest.raises(bw.TooLarge, match="memory limit"):
        engine.query(["S1"], {"Y": 20})
    assert engine.query(["X3"])["X3"].mean() == close(0.9)
    assert engine.query(None, {f"X{step}": step / 2 for step in range(0, 31, 3)}).exact


def test_switching_tracker():
    post = query(tracker(4), {f"z{step}": z for step, z in enumerate([0, 1, 10, 3])})
    faults = [post[f"fault{step}"].prob("yes") for step in range(4)]
    assert faults == close([0.01903, 0.12236, 1, 0.43487], 1e-5)
    assert post["x3"].mean() == close([3.25588, 1.08453], 1e-5)


@pytest.mark.parametrize(
    "evidence", [{}, {"D": 0}, {"D": 0.5}, {"T": 3000}, {"I": 110, "O": 200, "C": "mild"}]
)
def test_healthcare(evidence):
    from bench.models import read_model

    path = data_path("networks", "healthcare.net")
    expected = reference.posterior(read_model(path), evidence)
    assert_agrees(bw.load(path).query(None, evidence), expected)


def test_a_sum_of_many_unknowns_needs_no_large_clique():
    count, rng = 5000, np.random.default_rng(0)
    means, variances, slopes = rng.uniform(0.5, 2, (3, count))
    net = bw.Network()
    terms = [
        slopes[at] * net.add(f"x{at}", bw.Normal(means[at], var=variances[at]))
        for at in range(count)
    ]
    net.add("twice", 2 * net.add("total", sum(terms)))
    prior = stats.norm(slopes @ means, np.sqrt(slopes**2 @ variances))
    seen = prior.mean() + 100
    evidence = {"total": seen, "twice": 2 * seen}
    post = bw.JunctionTree(net, memory_limit=10**7).query(None, evidence)
    gains = slopes * variances / prior.var()
    names = net.names[:count]
    assert [post[name].mean() for name in names] == close(means + 100 * gains)
    assert [post[name].var() for name in names] == close(variances * (1 - gains * slopes))
    assert post.log_evidence == close(prior.logpdf(seen))
    assert net.most_probable(evidence)["x7"] == close(post["x7"].mean())
    draws = net.sample(50, evidence, seed=0)
    assert slopes @ [draws[name] for name in names] == close(seen)
    rows = net.query_batch({"total": [seen, np.nan]}, ["x7"])
    assert rows.mean("x7") == close([post["x7"].mean(), means[7]])


def test_a_sum_of_many_vectors_with_a_switch():
    count, turn = 300, np.array([[1, 2], [0, 1]])
    net = bw.Network()
    parts = [net.add(f"x{at}", bw.MultivariateNormal([1, 0], cov=np.eye(2))) for at in range(count)]
    total = sum(parts)
    branches = {0: total + 1, 1: turn @ total}
    net.add("y", bw.case(switch(net, "M", 0.25), branches))
    y = bw.JunctionTree(net, memory_limit=10**6).query(["y"])["y"]
    assert y.mean() == close([count + 0.75, 0.75])
    assert y.cov() == close(count * (0.75 * np.eye(2) + 0.25 * turn @ turn.T) + 0.75 * 0.25)


@pytest.mark.parametrize("rank", [150, 140])
def test_a_long_vector_with_a_long_parent(rank):
    rng, net = np.random.default_rng(0), bw.Network()
    root, slopes = rng.normal(size=(150, rank)), rng.normal(size=(150, 70))
    x = net.add("x", bw.MultivariateNormal(np.ones(70), cov=np.eye(70)))
    net.add("y", bw.MultivariateNormal(slopes @ x, cov=root @ root.T))
    mean, cov = slopes.sum(axis=1), root @ root.T + slopes @ slopes.T
    seen, values = [3, 77, 149], np.full(150, np.nan)
    values[seen] = mean[seen] + [4, -9, 2]
    gain = np.linalg.solve(cov[np.ix_(seen, seen)], cov[seen]).T
    mean, cov = mean + gain @ [4, -9, 2], cov - gain @ cov[seen]
    post = net.query(None, {"y": values})["y"]
    assert np.allclose(post.mean(), mean, atol=1e-6) and np.allclose(post.cov(), cov, atol=1e-6)

    weighted = bw.LikelihoodWeighting(net, 20_000, seed=0).sample({"y": values})
    for draws in net.sample(20_000, {"y": values}, seed=0), weighted:
        weights = np.exp(draws.log_weights - draws.log_weights.max())
        error = 6 * np.sqrt(2 / draws.ess) * cov.max()
        assert np.allclose(np.cov(draws["y"].T, aweights=weights), cov, rtol=0, atol=error)
        assert np.allclose(np.average(draws["y"], 0, weights), mean, atol=error / cov.max() ** 0.5)
