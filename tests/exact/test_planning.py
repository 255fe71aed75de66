"""What the planner prunes, checks and refuses."""

import itertools
import signal
import time

import numpy as np
import pytest

import bayesweave as bw

from .networks import binary, grid

pytestmark = pytest.mark.parametrize("engine", [bw.VariableElimination, bw.JunctionTree])


def test_a_part_that_is_not_needed_does_not_count(engine):
    net = grid(40)
    binary(net, "Q", [0.2, 0.7], net["0,0"])
    solver = engine(net)
    assert solver.query("0,1")["0,1"].prob(1) == pytest.approx(0.304)
    post = solver.query("Q", {"0,0": 1, "39,39": 1})
    assert post.exact
    assert post["Q"].prob(1) == pytest.approx(0.7)
    with pytest.raises(bw.TooLarge):
        post.log_evidence  # noqa: B018


def test_zeros_are_propagated_through_a_part_that_is_too_large(engine):
    net = grid(40, leak=0)
    binary(net, "Q", [0.2, 0.7], net["0,0"])
    solver = engine(net)
    with pytest.raises(bw.ImpossibleEvidence, match=r"no state of '\d+,\d+'"):
        solver.query("Q", {"0,0": 0, "39,39": 1})
    assert solver.query("Q", {"0,0": 1, "39,39": 1})["Q"].prob(1) == pytest.approx(0.7)


def test_a_cheap_part_is_checked_in_full_beside_one_that_is_too_large(engine):
    """Three bits that all differ: propagating zeros cannot see that this is impossible."""
    net = grid(40, leak=0)
    bits = [binary(net, name, 0.5) for name in "abc"]
    evidence = {"39,39": 1}
    for one, other in itertools.combinations(bits, 2):
        evidence[binary(net, one.name + other.name, [[0, 1], [1, 0]], one, other).name] = 1
    binary(net, "Q", 0.2)
    with pytest.raises(bw.ImpossibleEvidence, match="'ab'"):
        engine(net).query("Q", evidence)
    assert engine(net).query("Q", evidence | {"ab": 0})["Q"].prob(1) == pytest.approx(0.2)


def test_targets_that_are_hopeless_together_are_answered_in_groups(engine):
    net = bw.Network()
    causes = [binary(net, f"C{at}", 0.1) for at in range(45)]
    for one, other in itertools.combinations(causes, 2):
        binary(net, f"{one.name} or {other.name}", [[0, 1], [1, 1]], one, other)
    post = engine(net).query(None, {"C0 or C1": 1})
    assert post["C0"].prob(1) == pytest.approx(0.1 / 0.19)
    assert post["C1 or C44"].prob(0) == pytest.approx(0.9 * 0.09 / 0.19)
    assert post["C7 or C8"].prob(1) == pytest.approx(0.19)
    assert all(post[name].probs.sum() == pytest.approx(1) for name in post)
    assert post.log_evidence == pytest.approx(np.log(0.19))


def test_the_memory_limit_is_the_reported_cost(engine):
    net, question = grid(12), ("0,0", {"11,11": 1})
    cost = engine(net).cost(*question)
    assert 2**12 < cost.largest_clique < cost.operations
    expected = engine(net).query(*question)["0,0"].probs
    fitting = engine(net, memory_limit=cost.bytes).query(*question)
    np.testing.assert_array_equal(fitting["0,0"].probs, expected)
    small = engine(net, memory_limit=cost.bytes - 1)
    for _ in range(2):
        with pytest.raises(bw.TooLarge, match="memory_limit"):
            small.query(*question)
    assert small.query("0,0")["0,0"].prob(1) == pytest.approx(0.3)


def test_the_order_is_followed(engine):
    net = bw.Network()
    hub = binary(net, "hub", 0.5)
    for leaf in range(12):
        binary(net, f"leaf{leaf}", [0.1, 0.8], hub)
    assert engine(net).cost().largest_clique == 4
    assert engine(net, order=[hub]).cost().largest_clique == 2**13


def test_a_joint_too_large_to_hold_is_refused(engine):
    net = bw.Network()
    for at in range(3000):
        binary(net, f"X{at}", 0.5)
    for count in (40, 3000):
        with pytest.raises(bw.TooLarge):
            engine(net).query("X0").joint(net.names[:count])


def test_other_kinds_of_node_are_refused_only_where_they_matter(engine):
    net = bw.Network()
    binary(net, "B", [0.2, 0.7], binary(net, "A", 0.5))
    x = net.add("x", bw.Normal(net["A"], sd=1))
    net.add("square", bw.Normal(x * x, sd=1))
    solver = engine(net)
    assert solver.query("B", {"A": 1, "square": 2.0})["B"].prob(1) == pytest.approx(0.7)
    with pytest.raises(bw.ModelError, match=r"'square'.*sampler"):
        solver.query("B", {"square": 2.0})
    with pytest.raises(bw.ModelError, match=r"'x'.*interval"):
        solver.query("B", {"x": bw.Interval(0, 1)})
    with pytest.raises(bw.ModelError, match="'x' is continuous"):
        solver.most_probable(targets=["A", "x"])


def test_bad_options(engine):
    for limit in (0, -1, float("nan"), "1 GB"):
        with pytest.raises(bw.ModelError, match="memory_limit"):
            engine(grid(2), memory_limit=limit)
    with pytest.raises(bw.EvidenceError, match="nowhere"):
        engine(grid(2), order=["nowhere"])


def test_an_engine_keeps_the_network_as_it_was(engine):
    net = bw.Network()
    empty = engine(net)
    binary(net, "A", 0.25)
    assert len(empty.query()) == 0
    assert empty.most_probable() == {}
    assert engine(net).query()["A"].prob(1) == 0.25


def test_large_cliques_give_the_same_bits_at_any_thread_count(engine):
    solver, answers = engine(grid(14)), []
    assert solver.cost().largest_clique > 2**18
    try:
        for threads in (1, 2, 5):
            bw.set_threads(threads)
            post = solver.query(None, {"13,13": 1})
            answers.append([post[name].prob(1) for name in post])
    finally:
        bw.set_threads(None)
    assert answers[0] == answers[1] == answers[2]
    # Each cell copies a random parent but for the leak, so its prior mean is linear in theirs.
    prior = solver.query()
    expected = 0.01 + 0.98 * (prior["12,13"].prob(1) + prior["13,12"].prob(1)) / 2
    assert prior["13,13"].prob(1) == pytest.approx(expected, rel=1e-12)


def test_underflow_on_another_thread_is_noticed(engine):
    solver, weights = engine(grid(13)), {0: 1.0, 1: 3.0}
    names = [f"{at},{12 - at}" for at in range(13)]
    tiny = {state: weight * 1e-60 for state, weight in weights.items()}
    try:
        bw.set_threads(3)
        plain = solver.query(None, dict.fromkeys(names, bw.Likelihood(weights)))
        scaled = solver.query(None, dict.fromkeys(names, bw.Likelihood(tiny)))
    finally:
        bw.set_threads(None)
    assert scaled["6,6"].prob(1) == pytest.approx(plain["6,6"].prob(1), rel=1e-11)
    assert scaled.log_evidence == pytest.approx(plain.log_evidence + 13 * np.log(1e-60))


def test_an_interrupt_stops_a_query_and_leaves_the_engine_usable(engine):
    net, states = bw.Network(), range(1500)
    even = np.full((1500, 1500), 1 / 1500)
    a = net.add("A", bw.Categorical(states, even[0]))
    b, c = (net.add(name, bw.Categorical(states, even, given=[a])) for name in "BC")
    binary(net, "D", even, b, c)
    solver = engine(net)
    assert solver.cost().operations > 5e9

    def stop(*_):
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, stop)
    try:
        start = time.process_time()
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            solver.query()
        assert time.process_time() - start < 1.5
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert solver.query("B")["B"].prob(7) == pytest.approx(1 / 1500)


def test_subtrees_run_side_by_side_to_the_same_bits(engine):
    rng, net, states = np.random.default_rng(0), bw.Network(), range(151)
    tables = {"x1": rng.dirichlet(np.ones(151))}
    net.add("x1", bw.Categorical(states, tables["x1"]))
    for at in range(2, 64):
        tables[f"x{at}"] = table = rng.dirichlet(np.full(151, 0.1), 151)
        net.add(f"x{at}", bw.Categorical(states, table, given=[net[f"x{at // 2}"]]))
    solver, answers = engine(net), []
    # The product of the two likelihoods underflows within a subtree.
    for weight in 1, 1e-200:
        evidence = {name: bw.Likelihood(dict.fromkeys(states, weight)) for name in ("x62", "x63")}
        for threads in 1, 2, 5:
            bw.set_threads(threads)
            post = solver.query(None, evidence)
            answers.append([post[name].probs for name in post])
            assert post.log_evidence == pytest.approx(2 * np.log(weight), abs=1e-9)
        assert np.array_equal(answers[-3], answers[-2]) and np.array_equal(*answers[-2:])
    expected = [tables["x1"]]
    for at in range(2, 64):
        expected.append(expected[at // 2 - 1] @ tables[f"x{at}"])
    assert np.allclose(answers, expected, rtol=1e-9, atol=0)


def test_a_variable_with_thousands_of_states(engine):
    rng, net = np.random.default_rng(0), bw.Network()
    prior, table = rng.dirichlet(np.ones(5003)), rng.dirichlet(np.ones(3), 5003)
    cause = net.add("cause", bw.Categorical(range(5003), prior))
    for name in "seen", "asked":
        net.add(name, bw.Categorical(range(3), table, given=[cause]))
    expected = prior * table[:, 1] / (prior @ table[:, 1])
    post, rows = engine(net).query(None, {"seen": 1}), engine(net).query_batch({"seen": [1, None]})
    assert np.allclose([post["cause"].probs, rows["cause"][0]], expected, rtol=1e-12, atol=0)
    assert np.allclose([post["asked"].probs, rows["asked"][0]], expected @ table)
