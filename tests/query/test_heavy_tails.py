"""Draws always have a mean and a spread. A variable need not."""

import pickle

import numpy as np
import pytest
from scipy import stats

import bayesweave as bw

ASKERS = {
    "query": lambda net, *asked: net.query(*asked, seed=0),
    "weighting": lambda net, *asked: bw.LikelihoodWeighting(net, seed=0).query(*asked),
    "importance": lambda net, *asked: bw.ImportanceSampler(net, seed=0).query(*asked),
    "gibbs": lambda net, *asked: bw.GibbsSampler(net, seed=0).query(*asked),
}


def standard(net, name, mean=0):
    return net.add(name, bw.Normal(mean, sd=1))


def student(net, df):
    return net.add("t", bw.StudentT(df, loc=0, scale=1))


WITHOUT_MEAN = {
    "cauchy": lambda net: bw.StudentT(1, loc=0, scale=1),
    "swamped child": lambda net: bw.Normal(student(net, 1), sd=1e9),
    "square": lambda net: student(net, 2) ** 2,
    "ratio": lambda net: standard(net, "a") / standard(net, "b"),
    "child of a ratio": lambda net: bw.Normal(
        net.add("r", standard(net, "a") / standard(net, "b", 2)), sd=1
    ),
    "rare component": lambda net: bw.Mixture(
        [1 - 1e-6, 1e-6], [bw.Normal(0, sd=1), bw.StudentT(1, loc=0, scale=1)]
    ),
    "uncertain rate": lambda net: bw.Exponential(rate=net.add("r", bw.Exponential(rate=1))),
    "wide lognormal": lambda net: bw.LogNormal(mu=standard(net, "a"), sigma=4),
}


@pytest.mark.parametrize("asker", ASKERS)
@pytest.mark.parametrize("kind", WITHOUT_MEAN)
def test_a_moment_out_of_reach_is_refused_by_name(kind, asker):
    net = bw.Network()
    net.add("x", WITHOUT_MEAN[kind](net))
    net.add("other", bw.Gamma(shape=2, rate=1))
    posterior = ASKERS[asker](net, ["x", "other"])
    x = posterior["x"]
    for read in x.mean, x.var, posterior.means, lambda: posterior.stderr("x"):
        with pytest.raises(bw.ModelError, match=r"'x' has no (mean|variance)"):
            read()
    assert abs(posterior["other"].mean() - 2) < 4 * posterior.stderr("other")


def test_all_else_about_such_a_variable_works():
    net = bw.Network()
    net.add("x", standard(net, "a") / standard(net, "b"))
    net.add("pair", bw.MultivariateNormal([net["x"], net["a"]], cov=np.eye(2)))
    posterior = net.query(["x", "pair"], seed=0)
    for copy in posterior, pickle.loads(pickle.dumps(posterior)):
        x = copy["x"]
        assert x.ppf([0.25, 0.75]) == pytest.approx([-1, 1], abs=0.03)
        assert x.pdf(0) == pytest.approx(1 / np.pi, rel=0.05)
        assert copy.summary("x") == {"mean": None, "sd": None, "stderr": None}
        assert "undefined" in repr(copy) and "median" in repr(x)
        assert copy["pair"].marginal(1).var() == pytest.approx(2, rel=0.03)
        for read in x.mean, copy.joint(["a", "x"]).cov:
            with pytest.raises(bw.ModelError, match="'x'"):
                read()
        with pytest.raises(bw.ModelError, match="'pair'"):
            copy["pair"].marginal(0).mean()
    rows = net.query_batch({"b": [2.0, np.nan]}, ["x"], seed=0)
    assert rows.var("x")[0] == pytest.approx(0.25) and np.isnan(rows.mean("x")[1])


def test_a_family_on_its_own_has_its_closed_forms():
    net = bw.Network()
    net.add("loss", bw.LogNormal(mu=0, sigma=4))
    student(net, 2)
    posterior = net.query(seed=0)
    assert posterior["loss"].mean() == pytest.approx(np.exp(8))
    assert posterior["loss"].var() == pytest.approx(stats.lognorm.var(4))
    assert posterior["t"].mean() == posterior.stderr("t") == 0
    with pytest.raises(bw.ModelError, match="'t' has no variance"):
        posterior["t"].var()


@pytest.mark.parametrize("asker", ASKERS)
def test_evidence_may_thin_a_tail_or_leave_it(asker):
    net = bw.Network()
    t = student(net, 1)
    net.add("reading", bw.Normal(t, sd=1))
    net.add("sign", bw.Categorical([0, 1], logits=[0, t]))
    grid = np.linspace(-10, 12, 4001)
    truth = np.average(grid, weights=stats.cauchy.pdf(grid) * stats.norm.pdf(1, grid))
    thinned = ASKERS[asker](net, "t", {"reading": 1})
    assert abs(thinned["t"].mean() - truth) < 4 * thinned.stderr("t")
    with pytest.raises(bw.ModelError, match="'t'"):
        ASKERS[asker](net, "t", {"sign": 1})["t"].mean()


def test_a_target_that_is_summed_out():
    net = bw.Network()
    level = standard(net, "level")
    ratio = net.add("ratio", standard(net, "a") / standard(net, "b"))
    net.add("x", bw.Normal(ratio + level, sd=1))
    net.add("y", bw.Normal(net.add("near", bw.Normal(net["a"] * net["b"], sd=1)), sd=1))
    posterior = net.query(["x", "near"], {"y": 0}, seed=0)
    with pytest.raises(bw.ModelError, match="'x'"):
        posterior["x"].mean()
    assert abs(posterior["x"].median()) < 0.1
    assert abs(posterior["near"].mean()) < 4 * posterior.stderr("near")


def test_tails_that_cancel_or_are_cut_keep_their_moments():
    net = bw.Network()
    t = student(net, 1)
    net.add("error", net.add("reading", bw.Normal(t, sd=2)) - t)
    net.add("capped", bw.minimum(bw.abs(t), 1))
    rare = bw.Mixture([0.999, 0.001], [bw.Normal(0, sd=1), bw.Normal(1e6, sd=1)])
    net.add("scaled", net.add("rare", rare) * net.add("factor", bw.Uniform(1, 2)))
    posterior = net.query(["error", "capped", "scaled"], seed=0)
    assert posterior["error"].var() == pytest.approx(4, rel=0.03)
    for name, truth in ("capped", 0.5 + np.log(2) / np.pi), ("scaled", 1500):
        assert abs(posterior[name].mean() - truth) < 4 * posterior.stderr(name)


@pytest.mark.parametrize("sigma", [1.5, 2, 2.5])
def test_the_error_of_a_skewed_mean_is_honest(sigma):
    net = bw.Network()
    net.add("x", bw.exp(sigma * standard(net, "z")))
    sampler, scores = bw.PriorSampler(net, 10_000, seed=0), []
    for _ in range(300):
        found = sampler.query("x").summary("x")
        if found["mean"] is not None:
            scores.append((found["mean"] - np.exp(sigma**2 / 2)) / found["stderr"])
    assert sigma > 1.5 or len(scores) == 300
    assert np.sum(np.abs(scores) > 2.5) <= 3


def test_a_bounded_risk_keeps_its_variance():
    net = bw.Network()
    net.add("risk", 1 / (1 + bw.exp(-net.add("score", bw.Normal(-8, sd=2)))))
    post = net.query("risk", seed=0)
    nodes, weights = np.polynomial.hermite_e.hermegauss(100)
    risks = 1 / (1 + np.exp(8 - 2 * nodes))
    assert post["risk"].mean() == pytest.approx(
        np.average(risks, weights=weights), abs=4 * post.stderr("risk")
    )
    assert post["risk"].var() == pytest.approx(np.cov(risks, aweights=weights, ddof=0), rel=0.4)
