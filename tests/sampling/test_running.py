"""Seeds, threads, processes, memory and the forms that draws come in."""

import gc
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bayesweave as bw


@pytest.fixture
def waste():
    return bw.examples.load("waste")


@pytest.mark.parametrize("sampler", [bw.PriorSampler, bw.RejectionSampler, bw.LikelihoodWeighting])
def test_one_seed_gives_the_same_result_at_any_thread_count(waste, sampler):
    results = []
    for threads in 1, 2, 7:
        bw.set_threads(threads)
        engine = sampler(waste, n=300_001, seed=3)
        evidence = {"B": "unstable", "W": bw.Likelihood({"industrial": 1, "household": 0.5})}
        draws, post = engine.sample(evidence), engine.query(None, evidence)
        results.append(
            (
                draws["D"].tobytes(),
                draws.log_weights.tobytes(),
                [post.summary(name) for name in post],
                post.log_evidence,
            )
        )
    assert results[0] == results[1] == results[2]


def test_the_stream_advances_and_a_seed_restarts_it(waste):
    sampler = bw.PriorSampler(waste, n=10, seed=1)
    first, second = sampler.sample()["D"], sampler.sample()["D"]
    assert not np.isin(first, second).any()
    np.testing.assert_array_equal(sampler.sample(seed=1)["D"], first)
    np.testing.assert_array_equal(sampler.sample()["D"], second)
    generator = np.random.default_rng(0)
    draws = [
        waste.sample(10, seed=seed)["D"][0]
        for seed in (generator, generator, np.random.default_rng(0), None)
    ]
    assert draws[0] == draws[2] and len(set(draws)) == 3


@pytest.mark.parametrize(
    "options", [{"n": 0}, {"n": 2.5}, {"n": "9"}, {"n": 1e18}, {"seed": -1}, {"seed": "s"}]
)
def test_bad_options_are_refused(waste, options):
    with pytest.raises(bw.ModelError, match=r"^(n must|a seed)"):
        bw.PriorSampler(waste, **options)


def test_more_draws_than_memory_are_refused(waste):
    with pytest.raises(bw.TooLarge, match="TB"):
        waste.sample(10**12)


def test_python_threads_share_a_sampler(waste):
    sampler = bw.LikelihoodWeighting(waste, n=200_000)
    with ThreadPoolExecutor(4) as pool:
        means = set(pool.map(lambda _: sampler.query("D", {"L": 1}, seed=5)["D"].mean(), range(12)))
    assert len(means) == 1


def mean_dust():
    return bw.PriorSampler(bw.examples.load("waste"), n=500_000, seed=0).query("D")["D"].mean()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_pool_survives_fork():
    bw.set_threads(4)
    expected = mean_dust()
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    child = context.Process(target=lambda: answers.put(mean_dust()), daemon=True)
    child.start()
    assert answers.get(timeout=60) == expected


def test_a_billion_draws_take_constant_memory(python):
    result = python(
        "-c",
        """
import resource, bayesweave as bw
net = bw.Network()
net.add("coin", bw.Categorical([0, 1], [0.25, 0.75]))
bw.PriorSampler(net, n=10**6).query()
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
post = bw.PriorSampler(net, n=10**9, seed=0).query()
print(post["coin"].prob(1), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / before)
""",
    )
    estimate, growth = map(float, result.stdout.split())
    assert estimate == pytest.approx(0.75, abs=6e-5)
    assert growth < 1.1


def test_ctrl_c_stops_a_run_and_leaves_the_sampler_usable(python):
    result = python(
        "-c",
        """
import os, signal, threading, bayesweave as bw
net = bw.examples.load("asia")
never = {"either": "no", "lung": "yes"}
rejection = bw.RejectionSampler(net, max_tries=10**17)
for run in bw.PriorSampler(net, n=10**14).query, lambda: rejection.sample(never):
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        run()
    except KeyboardInterrupt:
        print(len(net.sample(10**6)))
""",
    )
    assert result.stdout.split() == ["1000000"] * 2, result.stderr


def test_arrays_and_frames_share_the_draws_and_outlive_them(waste):
    waste.add("v", bw.MultivariateNormal([0, waste["D"]], cov=np.eye(2)))
    draws = bw.LikelihoodWeighting(waste, n=1001, seed=0).sample({"L": 1.1})
    pandas, polars = draws.to_pandas(), draws.to_polars()
    assert list(pandas) == polars.columns == [*waste.names[:-1], "v[0]", "v[1]", "log_weight"]
    for frame in pandas, polars:
        assert np.shares_memory(frame["D"].to_numpy(), draws["D"])
        assert np.shares_memory(frame["v[1]"].to_numpy(), draws["v"])
        assert frame["B"].to_list() == draws["B"].tolist()
    assert np.shares_memory(pandas["B"].array.codes, draws.codes("B"))
    view, copy = draws["v"], draws["v"].copy()
    del draws, pandas, polars, frame
    gc.collect()
    waste.sample(1001)
    np.testing.assert_array_equal(view, copy)


def test_a_long_chain_is_sampled_without_recursion():
    net = bw.Network()
    last = net.add("x0", bw.Normal(0, var=1))
    for at in range(1, 100_000):
        last = net.add(f"x{at}", bw.Normal(last, var=1e-4))
    assert bw.PriorSampler(net, n=512, seed=0).query(last)[last].var() == pytest.approx(
        11, rel=0.25
    )


def test_draws_print_as_a_table_whose_text_stays_text():
    net = bw.Network()
    net.add("<b>", bw.Categorical(["<script>"], [1]))
    net.add("x", bw.PointMass([0.5, 2]))
    draws = net.sample(1000)
    lines = repr(draws).splitlines()
    assert lines[0] == "1,000 draws of 2 variables" and len(lines) == 8
    assert [line.split() for line in lines[2:4]] == [
        ["<b>", "x[0]", "x[1]"],
        ["<script>", "0.5", "2"],
    ]
    assert "<td>&lt;script&gt;</td>" in draws._repr_html_() and "<b>" not in draws._repr_html_()
