import signal

import numpy as np
import pytest

import bayesweave as bw
import reference
from bayesweave.gibbs import GibbsSampler
from exact.networks import binary, grid
from gibbs import models
from support import to_network


def test_one_seed_gives_the_same_draws_at_any_thread_count():
    net, evidence = models.switching_walk(12)
    runs = []
    for threads in (1, 3):
        bw.set_threads(threads)
        sampler = GibbsSampler(net, 40_000, chains=100, blocks=False, seed=7)
        draws = sampler.sample(evidence)
        runs.append((draws["X3"].tolist(), draws["S2"].tolist(), draws.rhat, draws.ess))
    assert runs[0] == runs[1]
    assert sampler.sample(evidence)["X3"].tolist() != runs[0][0]
    assert sampler.sample(evidence, seed=7)["X3"].tolist() == runs[0][0]


@pytest.mark.parametrize(("n", "chains"), [(1, None), (10, 3), (1000, 1), (5000, 70)])
def test_sample_returns_n_draws_by_sweep(n, chains):
    net, evidence = models.exclusive_or(0)
    draws = GibbsSampler(net, n, chains=chains, blocks=False, seed=0).sample(evidence)
    assert len(draws) == n
    assert np.all(draws["A"] ^ draws["B"] == 1)
    stuck = draws.by_chain("A")
    assert stuck.shape == (draws.chains, n // draws.chains)
    assert np.all(stuck == stuck[:, :1])
    assert f"from {draws.chains} chains" in repr(draws)


def test_joints_and_shapes_come_from_the_same_chains():
    model = reference.random_hybrid(2, 4, 3)
    evidence = {"x1": 0.5}
    expected = reference.posterior(model, evidence)
    posterior = GibbsSampler(to_network(model), blocks=False, seed=0).query("x0", evidence)
    table = posterior.joint(["d3", "d0"])
    np.testing.assert_allclose(table.values, expected.joint(["d3", "d0"]), atol=0.01)
    assert posterior["x0"].cdf(0.3) == pytest.approx(expected.cdf("x0", 0.3), abs=0.01)
    assert (posterior.method, posterior.exact) == ("GibbsSampler", False)
    assert posterior.log_evidence == pytest.approx(expected.log_evidence)


def test_one_state_and_many():
    net = bw.Network()
    only = net.add("only", bw.Categorical(["it"], [1]))
    wide = net.add("wide", bw.Categorical(range(300), np.full((1, 300), 1 / 300), given=[only]))
    binary(net, "seen", np.linspace(0, 1, 300), wide)
    for blocks in (True, False):
        posterior = GibbsSampler(net, 20_000, blocks=blocks, seed=0).query(None, {"seen": 1})
        np.testing.assert_allclose(posterior["wide"].probs, np.linspace(0, 1, 300) / 150)
        assert posterior["only"].prob("it") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must"),
        ({"chains": 0}, "chains must"),
        ({"n": 5, "chains": 6}, "chains must"),
        ({"warmup": -1}, "warmup must"),
        ({"scan": "sideways"}, "scan is"),
        ({"blocks": ["A", "B"]}, "lists of names"),
        ({"blocks": 3}, "lists of names"),
        ({"blocks": [[]]}, "must name"),
        ({"blocks": [["A", "C"]]}, "'C'"),
        ({"tolerance": 0}, "positive"),
        ({"timeout": float("nan")}, "positive"),
        ({"tolerance": "small"}, "a number"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(bw.Error, match=message):
        GibbsSampler(models.exclusive_or(0)[0], **options)


def test_a_block_that_is_too_wide_is_refused():
    net = grid(40)
    with pytest.raises(bw.TooLarge, match="split it"):
        GibbsSampler(net, blocks=[net.names]).query("0,0", {"39,39": 1})


def test_an_interrupt_stops_the_chains():
    net, evidence = models.correlated(0.5)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            GibbsSampler(net, 1e13, chains=64).query("X", evidence)
    finally:
        signal.signal(signal.SIGALRM, previous)
