"""Work that is spread over an executor gives the answer of one machine."""

import multiprocessing
import os
import pickle
import signal
from concurrent.futures import Executor, Future, ProcessPoolExecutor

import numpy as np
import pytest

import bayesweave as bw

EVIDENCE = {"B": "unstable", "L": bw.Interval(0.5, 2), "W": {"industrial"}}


class Counting(Executor):
    """Runs each task at once, through a pickle, and may tamper with what it returns."""

    def __init__(self, tamper=lambda result: result):
        self.tasks, self.tamper = 0, tamper

    def submit(self, function, *arguments):
        self.tasks += 1
        function, arguments = pickle.loads(pickle.dumps((function, arguments)))
        future = Future()
        try:
            future.set_result(self.tamper(pickle.loads(pickle.dumps(function(*arguments)))))
        except Exception as error:
            future.set_exception(pickle.loads(pickle.dumps(error)))
        return future


@pytest.fixture
def net():
    net = bw.examples.load("waste")
    net.add("v", bw.MultivariateNormal([net["C"], net["D"]], cov=[[1, 0.5], [0.5, 1]]))
    net.add("loss", bw.LogNormal(mu=net["D"] / 4, sigma=0.3))
    return net


def everything(post):
    return [post.summary(name) for name in post], post.draws, post.ess, post.rhat, post.pareto_k


def cases(net, rows):
    table = net.sample(rows, seed=0).to_pandas()[["W", "B", "L"]]
    return table.mask(np.random.default_rng(0).random(table.shape) < [0.3, 0.3, 0])


SAMPLERS = [
    (bw.PriorSampler, {"n": 400_001}, EVIDENCE),
    (bw.RejectionSampler, {"n": 300_001}, {"W": "household"}),
    (bw.LikelihoodWeighting, {"n": 400_001}, EVIDENCE | {"loss": 2.0}),
    (bw.ImportanceSampler, {"n": 400_001}, {"L": 1.1, "loss": 2.0}),
    (bw.ImportanceSampler, {"n": 400_001, "rao_blackwellise": False}, {"L": 1.1}),
    (bw.GibbsSampler, {"n": 40_001, "chains": 70, "warmup": 100}, {"L": 1.1, "loss": 2.0}),
]


@pytest.mark.parametrize(("kind", "options", "evidence"), SAMPLERS)
def test_a_sampler_gives_the_same_bits(net, kind, options, evidence):
    executor = Counting()
    here = kind(net, seed=1, **options)
    there = kind(net, seed=1, executor=executor, **options)
    ours, theirs = here.query(None, evidence), there.query(None, evidence)
    assert executor.tasks > 1
    assert everything(ours) == everything(theirs)
    assert kind is bw.GibbsSampler or ours.log_evidence == theirs.log_evidence
    np.testing.assert_array_equal(ours["v"].cov(), theirs["v"].cov())
    assert ours["D"].ppf(0.9) == theirs["D"].ppf(0.9)

    executor.tasks = 0
    ours, theirs = here.sample(evidence), there.sample(evidence)
    assert executor.tasks > 1
    assert ours.to_pandas().equals(theirs.to_pandas())
    assert ours.ess == theirs.ess


def test_chains_that_need_several_attempts_give_the_same_bits():
    net = bw.Network()
    precision = net.add("precision", bw.Gamma(shape=0.001, rate=0.001))
    for at in range(4):
        net.add(f"y{at}", bw.Normal(0, var=1 / precision))
    evidence = {f"y{at}": value for at, value in enumerate([0.3, -1.2, 0.8, 2.0])}
    sampler = bw.GibbsSampler(net, 5000, chains=64, tolerance=0.005)
    executor = Counting()
    spread = sampler.query("precision", evidence, seed=0, executor=executor)
    assert executor.tasks > 2
    assert everything(spread) == everything(sampler.query("precision", evidence, seed=0))


@pytest.mark.parametrize("rows", [0, 1, 1003])
@pytest.mark.parametrize("engine", [lambda net: net, bw.JunctionTree])
def test_exact_rows_agree(engine, rows):
    net = bw.examples.load("waste")
    table = cases(net, 1003)[:rows]
    ours = engine(net).query_batch(table).to_pandas()
    theirs = engine(net).query_batch(table, executor=Counting()).to_pandas()
    assert list(ours) == list(theirs)
    np.testing.assert_allclose(ours, theirs, rtol=1e-11, atol=1e-13)
    np.testing.assert_allclose(
        net.log_likelihood(table, executor=Counting()), ours["log_evidence"], rtol=1e-11
    )


def test_sampled_rows_keep_their_own_draws():
    net = bw.Network()
    rate = net.add("rate", bw.Gamma(shape=2, rate=1))
    net.add("count", bw.Poisson(rate=rate))
    table, executor = {"count": np.arange(26) % 3}, Counting()
    ours = net.query_batch(table, "rate", seed=0, tolerance=0.05)
    theirs = net.query_batch(table, "rate", seed=0, tolerance=0.05, executor=executor)
    assert executor.tasks > 1 and not theirs.exact
    assert len(set(theirs.mean("rate"))) == 26
    assert ours.to_pandas().equals(theirs.to_pandas())
    np.testing.assert_array_equal(ours.stderr("rate"), theirs.stderr("rate"))


def test_errors_are_those_of_one_machine(net):
    with pytest.raises(bw.EvidenceError, match="'L' is infinite in row 900"):
        net.query_batch({"L": [0.0] * 900 + [np.inf]}, executor=Counting())
    with pytest.raises(bw.ConvergenceError, match="rare or impossible"):
        bw.RejectionSampler(net, executor=Counting()).query("D", {"L": bw.Interval(90, 91)})
    with pytest.raises(bw.ModelError, match="get_executor"):
        bw.PriorSampler(net, executor=4).query()
    net.add("root", bw.Normal(0, var=net["L"]))
    with pytest.raises(bw.ModelError, match="node 'root'"):
        bw.PriorSampler(net, executor=Counting()).sample()


@pytest.mark.parametrize(
    "tamper", [lambda reply: reply[:-3], lambda reply: reply + b"more", lambda reply: b""]
)
def test_a_damaged_reply_is_refused(net, tamper):
    with pytest.raises(bw.Error, match=r"cut short|whole reply"):
        bw.PriorSampler(net, executor=Counting(tamper)).query()


def test_a_caller_that_stops_cancels_the_rest(net):
    class Idle(Executor):
        def submit(self, *_):
            futures.append(Future())
            return futures[-1]

    def stop(progress):
        raise KeyboardInterrupt

    futures = []
    sampler = bw.PriorSampler(net, 10**8, executor=Idle())
    with pytest.raises(KeyboardInterrupt):
        sampler.query(progress=stop)
    assert len(futures) > 1 and all(future.cancelled() for future in futures)
    assert pickle.loads(pickle.dumps(sampler))._executor is None


def test_a_pool_of_processes(net):
    sampler = bw.LikelihoodWeighting(net, 10**6)
    evidence = {net["L"]: 1.1, "v": np.array([np.nan, 3.0])}
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn")) as pool:
        spread = sampler.query(None, evidence, seed=0, executor=pool)
    assert everything(spread) == everything(sampler.query(None, evidence, seed=0))


def test_a_dask_cluster_survives_the_loss_of_a_worker(net):
    from dask.distributed import Client

    sampler = bw.LikelihoodWeighting(net, 2 * 10**7)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        client.run(bw.set_threads, 1)
        victim = min(client.run(os.getpid).values())
        killed_at = []

        def kill(progress):
            if progress.done and not killed_at:
                os.kill(victim, signal.SIGKILL)
                killed_at.append(progress.done / progress.total)

        executor = client.get_executor()
        spread = sampler.query(None, {"L": 1.1}, seed=0, executor=executor, progress=kill)
        assert killed_at[0] < 1
        assert victim not in client.run(os.getpid).values()
        table = cases(net, 500)
        rows = net.query_batch(table, "F", executor=executor)
    assert everything(spread) == everything(sampler.query(None, {"L": 1.1}, seed=0))
    np.testing.assert_allclose(rows["F"], net.query_batch(table, "F")["F"], rtol=1e-11)


def test_no_two_calls_submit_equal_tasks(net):
    class Recording(Counting):
        def submit(self, *task):
            tasks.append(pickle.dumps(task))
            return super().submit(*task)

    tasks = []
    for _ in range(2):
        bw.PriorSampler(net, 10, seed=0, executor=Recording()).query()
    assert len(set(tasks)) == 2
