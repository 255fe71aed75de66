import numpy as np
import pytest
from scipy import integrate, special, stats

import bayesweave as bw
import reference
from support import data_path, to_evidence, to_network


@pytest.mark.parametrize("rao_blackwellise", [True, False])
@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 6, 7, 8, 9, 16, 21, 52])
def test_random_networks_with_much_evidence(seed, rao_blackwellise):
    model = reference.random_hybrid(
        seed, 5, 4 * (seed % 3) if seed < 5 else 8, zeros=0.2, vectors=True
    )
    evidence = reference.random_evidence(model, seed, count=4, soft=True)
    expected = reference.posterior(model, evidence)
    sampler = bw.ImportanceSampler(
        to_network(model), n=100_000, seed=seed, rao_blackwellise=rao_blackwellise
    )
    post = sampler.query(None, to_evidence(evidence))
    for node in model.nodes:
        discrete = isinstance(node, reference.Discrete)
        gap = (
            post[node.name].probs - expected.probs(node.name)
            if discrete
            else post[node.name].mean() - expected.mean(node.name)
        )
        assert np.all(abs(gap) <= 4.5 * post.stderr(node.name) + 1e-12)
    assert post.log_evidence == pytest.approx(
        expected.log_evidence, abs=4.5 * post.log_evidence_stderr
    )


def regression(features=6, rows=60):
    """Logistic, with correlated features: the posterior is far narrower than the prior."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, features)) + rng.normal(size=(rows, 1))
    y = rng.random(rows) < special.expit(x[:, 0] - x[:, 1])
    net = bw.Network()
    w = net.add("w", bw.MultivariateNormal(np.zeros(features), cov=9 * np.eye(features)))
    evidence = {
        net.add(f"y{at}", bw.Categorical([False, True], logits=[0, x[at] @ w])): y[at]
        for at in range(rows)
    }
    return (
        net,
        evidence,
        lambda ws: (
            special.log_expit((2 * y - 1) * (ws @ x.T)).sum(axis=1)
            + stats.norm.logpdf(ws, 0, 3).sum(axis=1)
        ),
    )


def test_the_proposal_adapts_where_weighting_degenerates():
    net, evidence, log_density = regression()
    with pytest.raises(bw.ConvergenceError):
        bw.LikelihoodWeighting(net, n=30_000, seed=0).query("w", evidence)
    post = bw.ImportanceSampler(net, n=30_000, seed=0).query("w", evidence)
    assert post.ess > 10_000 and post.pareto_k < 0.7
    wide = stats.multivariate_t(post["w"].mean(), 1.3 * post["w"].cov(), df=8, seed=0)
    ws = wide.rvs(100_000)
    log_weights = log_density(ws) - wide.logpdf(ws)
    assert post.log_evidence == pytest.approx(
        special.logsumexp(log_weights) - np.log(len(ws)), abs=0.03
    )
    np.testing.assert_allclose(post["w"].mean(), special.softmax(log_weights) @ ws, atol=0.025)


def test_error_bars_cover_at_their_rate():
    net = bw.Network()
    rate = net.add("rate", bw.Exponential(rate=1))
    evidence = {net.add(f"k{at}", bw.Poisson(rate=rate)): 6 for at in range(3)}
    log_evidence = special.gammaln(19) - 19 * np.log(4) - 3 * special.gammaln(7)
    sampler = bw.ImportanceSampler(net, n=3000, seed=0)
    posts = [sampler.query("rate", evidence) for _ in range(300)]
    scores = np.array(
        [
            [
                (p["rate"].mean() - 19 / 4) / p.stderr("rate"),
                (p.log_evidence - log_evidence) / p.log_evidence_stderr,
            ]
            for p in posts
        ]
    )
    assert 0.91 < np.mean(abs(scores[:, 0]) < 1.96) < 0.99
    assert np.mean(abs(scores[:, 1]) < 1.96) > 0.92 > np.mean(abs(scores[:, 0] + 1) < 1.96)


def test_both_modes_are_kept():
    net = bw.Network()
    x = net.add("x", bw.Normal(0.1, sd=1))
    net.add("y", bw.Normal(x * x, sd=0.3))
    found = net.probability({"x": bw.Interval(0, np.inf)}, {"y": 9}, seed=0)
    masses = [
        integrate.quad(
            lambda x: stats.norm.pdf(x, 0.1) * stats.norm.pdf(9, x * x, 0.3), at - 0.5, at + 0.5
        )[0]
        for at in (3, -3)
    ]
    assert found.value == pytest.approx(masses[0] / sum(masses), abs=4 * found.stderr)
    post = net.query("x", {"y": 9}, seed=0)
    assert post["x"].sf(0) == pytest.approx(masses[0] / sum(masses), abs=0.01)


def test_what_lies_below_the_general_nodes_is_solved_exactly():
    net = bw.Network()
    level = net.add("level", bw.Uniform(0, 4))
    mode = net.add("mode", bw.Categorical([0, 1], [0.5, 0.5]))
    x = net.add("x", bw.MultivariateNormal([level + 2 * mode, level], cov=np.eye(2)))
    net.add("y", bw.Normal(x[0] + x[1], var=1e-20))
    net.add("after", bw.exp(x[0]))
    post = bw.ImportanceSampler(net, n=20_000, seed=0).query(["x", "level", "mode"], {"y": 7})
    levels = (np.arange(4000)[:, None] + 0.5) / 1000
    weights = stats.norm.pdf(7, 2 * levels + [0, 2], 2**0.5) / 8000
    assert post.ess > 10_000
    assert post.log_evidence == pytest.approx(
        np.log(weights.sum()), abs=4 * post.log_evidence_stderr
    )
    chance = weights[:, 1].sum() / weights.sum()
    assert post["mode"].prob(1) == pytest.approx(chance, abs=4 * post.stderr("mode")[1])
    assert post["level"].mean() == pytest.approx(
        (weights * levels).sum() / weights.sum(), abs=4 * post.stderr("level")
    )
    assert post["x"].mean() == pytest.approx(
        [3.5 + chance, 3.5 - chance], abs=4 * post.stderr("x")[0]
    )
    np.testing.assert_allclose(
        post["x"].cov(), (0.5 + chance * (1 - chance)) * np.array([[1, -1], [-1, 1]]), atol=0.005
    )
    shape = chance * stats.norm.cdf(4, 4.5, 0.5**0.5) + (1 - chance) * stats.norm.cdf(
        4, 3.5, 0.5**0.5
    )
    assert post["x"].marginal([0]).cdf([4]) == pytest.approx(shape, abs=0.005)
    with pytest.raises(bw.EvidenceError, match="'after'"):
        post.joint(["after"])


def test_what_lies_above_them_is_drawn_exactly():
    net = bw.Network()
    last = net.add("x0", bw.Normal(0, sd=1))
    for at in range(1, 200):
        net.add(f"y{at}", bw.Normal(last, sd=0.01))
        last = net.add(f"x{at}", bw.Normal(last, sd=1))
    net.add("loss", bw.exp(last))
    evidence = {f"y{at}": np.sin(at) for at in range(1, 200)}
    post, exact = net.query("loss", evidence, seed=0), net.query(last, evidence)
    assert post.ess == pytest.approx(post.draws)
    assert post["loss"].mean() == pytest.approx(
        np.exp(exact[last].mean() + exact[last].var() / 2), abs=4 * post.stderr("loss")
    )
    assert post.log_evidence == pytest.approx(exact.log_evidence)


def test_a_heavy_tail_is_refused():
    """Two far modes in each of many dimensions are beyond one Gaussian proposal."""
    net = bw.Network()
    seen = {
        net.add(f"y{at}", bw.Normal(net.add(f"x{at}", bw.Normal(0, sd=1)) ** 2, sd=0.5)): 4
        for at in range(12)
    }
    sampler = bw.ImportanceSampler(net, n=20_000, seed=0)
    for call in sampler.sample, lambda evidence: sampler.query("x0", evidence):
        with pytest.raises(bw.ConvergenceError, match=r"worth only|heavy tail") as error:
            call(seen)
        assert error.value.result.ess < 200


def test_the_tail_diagnostic_finds_a_known_shape():
    """Under N(0, 1) draws, weights exp(k z^2 / 2) have a Pareto tail of shape about k."""
    for shape in 0.2, 0.8:
        net = bw.Network()
        z = net.add("z", bw.Categorical([0], [1]))
        # With evidence of its own and no table, the level follows the prior, unadapted.
        levels = stats.norm.isf(np.geomspace(0.5, 1e-7, 400))
        chances = -np.diff(np.r_[stats.norm.sf(levels), 0]) * 2
        level = net.add(
            "level",
            bw.Categorical(range(400), list(chances + 0 * (z + net.add("u", bw.Uniform(0, 1))))),
        )
        net.add(
            "y", bw.Exponential(rate=bw.case(level, dict(enumerate(np.exp(shape * levels**2 / 2)))))
        )
        evidence = {"y": 0, "level": set(range(400))}
        shapes, failures = [], []
        for seed in range(5):
            try:
                post = bw.ImportanceSampler(net, n=100_000, seed=seed).query("level", evidence)
            except bw.ConvergenceError as error:
                post = error.result
                failures.append(str(error))
            shapes.append(post.pareto_k)
        assert any("heavy tail" in text for text in failures) if shape > 0.7 else not failures
        assert np.median(shapes) == pytest.approx(0.9 * shape, abs=0.13)


@pytest.mark.parametrize(
    ("formula", "low", "truth"),
    [
        (lambda x, y, e: x * x + y * y, 28, np.exp(-14)),
        (lambda x, y, e: bw.maximum(x, y), 5, 2 * stats.norm.sf(5)),
        (lambda x, y, e: abs(x + y), 12, 2 * stats.norm.sf(12 / 2**0.5)),
        (lambda x, y, e: sum(e), 33, stats.gamma.sf(33, 10)),
    ],
)
def test_rare_events(formula, low, truth):
    net = bw.Network()
    x, y = (net.add(name, bw.Normal(0, sd=1)) for name in "xy")
    net.add("f", formula(x, y, [net.add(f"e{at}", bw.Exponential(rate=1)) for at in range(10)]))
    found = net.probability({"f": bw.Interval(low, np.inf)}, seed=0)
    assert 0 < found.stderr <= 0.01 * found.value
    assert found.value == pytest.approx(truth, abs=4 * found.stderr)


def test_no_seed_loses_one_of_two_rare_regions():
    net = bw.Network()
    x, y = (net.add(name, bw.Normal(0, sd=1)) for name in "xy")
    net.add("worst", bw.maximum(x, y - 0.5))
    truth = stats.norm.sf([5, 5.5]).sum()
    for seed in range(25):
        found = net.probability({"worst": bw.Interval(5, np.inf)}, seed=seed)
        assert found.value == pytest.approx(truth, abs=4 * found.stderr)


@pytest.mark.parametrize("evidence", [{}, {"alarm": 0}])
def test_a_rare_cause_that_dominates_a_mean_is_drawn(evidence):
    net = bw.Network()
    burst = net.add("burst", bw.Categorical([False, True], [1 - 1e-9, 1e-9]))
    net.add("alarm", bw.Categorical([0, 1], [[1, 0], [0.5, 0.5]], given=burst))
    net.add("loss", bw.Exponential(rate=bw.where(burst, 1e-12, 1)))
    post = net.query("loss", evidence, seed=0)
    truth = 501 if evidence else 1001
    assert post["loss"].mean() == pytest.approx(truth, abs=4 * post.stderr("loss"))
    assert post.stderr("loss") < 0.1 * truth


def test_draws_without_evidence_weigh_alike():
    assert bw.ImportanceSampler(bw.examples.load("waste"), n=500).sample().ess == 500


def test_draws_and_threads():
    net, evidence, _ = regression(3, 20)
    results = []
    for threads in 1, 3:
        bw.set_threads(threads)
        sampler = bw.ImportanceSampler(net, n=40_000, seed=1)
        post, draws = sampler.query("w", evidence), sampler.sample(evidence)
        results.append((post.summary("w"), post.pareto_k, draws["w"].tobytes()))
    assert results[0] == results[1]
    mean = special.softmax(draws.log_weights) @ draws["w"]
    np.testing.assert_allclose(mean, post["w"].mean(), atol=6 * post.stderr("w").max())


@pytest.mark.parametrize("name", ["andes", "pathfinder"])
def test_published_networks_with_every_leaf_observed(name):
    net = bw.load(data_path("networks", f"{name}.bif.gz"))
    inner = {parent for child in net for parent in net.parents(child)}
    draw = net.sample(1, seed=0)
    evidence = {leaf: draw[leaf][0] for leaf in net if leaf not in inner}
    post = bw.ImportanceSampler(net, seed=0, rao_blackwellise=False).query(None, evidence)
    exact = net.query(None, evidence)
    assert all(
        np.all(abs(post[n].probs - exact[n].probs) <= 5 * post.stderr(n) + 1e-12) for n in inner
    )
    assert post.log_evidence == pytest.approx(exact.log_evidence, abs=5 * post.log_evidence_stderr)
