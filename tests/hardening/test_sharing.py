"""Results outlive what made them, and threads and processes share an engine."""

import gc
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import bayesweave as bw

ENGINES = {
    "net": lambda net: net,
    "elimination": bw.VariableElimination,
    "tree": bw.JunctionTree,
    "propagation": bw.BeliefPropagation,
    "weighting": partial(bw.LikelihoodWeighting, n=5000),
    "importance": partial(bw.ImportanceSampler, n=2000),
    "gibbs": partial(bw.GibbsSampler, n=2000),
}
EACH_ENGINE = pytest.mark.parametrize("make", ENGINES.values(), ids=ENGINES)


def query(engine, case):
    """Cases differ in their shape, so that plans are made and found at the same time."""
    known = [("W", "industrial"), ("C", -1.5 - case / 100), ("L", 1.5), ("B", "stable")]
    evidence = dict(pair for bit, pair in enumerate(known) if case >> bit & 1)
    seed = {"seed": case} if isinstance(engine, bw.engine.Sampler) else {}
    return engine.query([["F", "D"], ["D", "Mout", "F"]][case % 3 == 0], evidence, **seed)


def answer(engine, case):
    post = query(engine, case)
    return [*post["F"].probs, post["D"].mean(), post["D"].cdf(3)]


def churn():
    """Reuses whatever memory has been freed."""
    gc.collect()
    net = bw.examples.load("waste")
    return [net.query(None, {"L": 9}), net.sample(5000), [np.full(2**k, -1.0) for k in range(14)]]


@EACH_ENGINE
def test_a_marginal_outlives_its_result_engine_and_network(make):
    post = query(make(bw.examples.load("waste")), 5)
    probs, dust = post["F"].probs, post["D"]
    del post
    _held = churn()
    assert [*probs, dust.mean(), dust.cdf(3)] == answer(make(bw.examples.load("waste")), 5)


def views():
    net = bw.examples.load("waste")
    rows = net.query_batch({"L": np.arange(50.0) / 20}, ["F", "D"])
    post = net.query(["F", "D"])
    factor = bw.Canonical(["x", "y"], [[2, 1], [1, 2]], [3, 4], 0)
    dyn = bw.DynamicNetwork()
    dyn.add("x", bw.Normal(dyn.previous("x"), sd=1), initial=bw.Normal(0, sd=1))
    return [
        *(rows["F"], rows.mean("D"), rows.log_evidence, factor.K, factor.h),
        *(post.joint(["F", "B"]).values, post["D"].weights, net.distribution("F").probs),
        bw.Empirical([3, 1, 2]).draws,
        bw.GibbsSampler(net, n=640, seed=0).sample().by_chain("D"),
        dyn.filter({"x": [1, np.nan, 2]}).var("x"),
    ]


def test_arrays_outlive_their_owners():
    kept = views()
    copies = [array.copy() for array in kept]
    _held = churn()
    for array, copy, fresh in zip(kept, copies, views(), strict=True):
        np.testing.assert_array_equal(array, copy)
        np.testing.assert_array_equal(array, fresh)


@EACH_ENGINE
def test_many_threads_share_an_engine(make):
    bw.set_threads(3)
    cases = [*range(16)] * 2
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(partial(answer, make(bw.examples.load("waste"))), cases))
    alone = make(bw.examples.load("waste"))
    assert found == [answer(alone, case) for case in range(16)] * 2


def test_a_network_grows_while_threads_query_it():
    net = bw.examples.load("waste")
    expected = [answer(net, case) for case in range(16)]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(partial(answer, net), [*range(16)] * 10)
        for at in range(2000):
            net.add(f"extra {at}", bw.Normal(net["D"], sd=1))
        assert list(found) == expected * 10
    assert "extra 1999" in net.query("extra 1999")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes_get_engines_and_return_results(method):
    bw.set_threads(2)
    engines = [make(bw.examples.load("waste")) for make in ENGINES.values()]
    expected = [answer(engine, 5) for engine in engines]
    evidence = {"W": "industrial", "L": 1.5}
    with multiprocessing.get_context(method).Pool(1) as pool:
        for engine, numbers in zip(engines, expected, strict=True):
            seed = {"seed": 5} if isinstance(engine, bw.engine.Sampler) else {}
            post = pool.apply_async(engine.query, (["F", "D"], evidence), seed).get(timeout=60)
            assert [*post["F"].probs, post["D"].mean(), post["D"].cdf(3)] == numbers
