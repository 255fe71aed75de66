"""Evidence on a node that exact inference cannot take, and that the targets do not need."""

import numpy as np
import pytest

import bayesweave as bw


@pytest.mark.parametrize("engine", [bw.JunctionTree, bw.VariableElimination])
@pytest.mark.parametrize(
    ("make", "possible", "impossible"),
    [
        (lambda x, m: bw.Poisson(rate=3), [0, 10**6], [-1, 1.5, bw.Interval(1.2, 1.8)]),
        (lambda x, m: bw.Poisson(rate=bw.exp(x)), [7, bw.Interval(-np.inf, 0)], [-1]),
        (lambda x, m: bw.Binomial(5, 1 / (1 + x * x)), [0, 5], [6]),
        (lambda x, m: bw.Binomial(m + 1, 1), [1, 2], [-1]),
        (lambda x, m: bw.Uniform(1, 2 + x * x), [1, 50], [0.5]),
        (lambda x, m: bw.TruncatedNormal(x, sd=1, low=0, high=2), [2], [bw.Interval(3, np.inf)]),
        (lambda x, m: bw.case(m, {0: bw.Uniform(0, 1), 1: bw.Uniform(2, 3)}), [1, 2], [1.5]),
        (lambda x, m: bw.Mixture([0.5, 0.5], [bw.PointMass(-1), bw.Beta(2, 2)]), [-1, 0.5], [-0.5]),
    ],
)
def test_it_must_lie_in_the_support(engine, make, possible, impossible):
    net = bw.Network()
    net.add("apart", bw.Categorical([0, 1], [0.3, 0.7]))
    x = net.add("x", bw.Normal(0, sd=1))
    net.add("seen", make(x, net.add("m", bw.Categorical([0, 1], [0.5, 0.5]))))
    for value in possible:
        assert engine(net).query("apart", {"seen": value})["apart"].prob(1) == pytest.approx(0.7)
    for value in impossible:
        with pytest.raises(bw.ImpossibleEvidence, match="'seen'"):
            engine(net).query("apart", {"seen": value})


def test_evidence_that_an_expression_rules_out():
    net = bw.Network()
    net.add("apart", bw.Categorical([0, 1], [0.3, 0.7]))
    x, u = net.add("x", bw.Normal(0, sd=1)), net.add("u", bw.Uniform(1, 2))
    dice = net.add("dice", bw.Categorical([1, 2, 3], [0.5, 0.5, 0]))
    high = net.add("high", (x > 1) & (u * u < 9))
    net.add("alarm", bw.Categorical([0, 1], [[1, 0], [0.1, 0.9]], given=[high]))
    net.add("square", x * x)
    net.add("grown", bw.exp(u))
    net.add("large", bw.Binomial(dice, 0.5))
    net.add("wait", bw.Uniform(0, bw.case(dice, {1: u, 2: 2 * u, 3: 99})))
    net.add("fixed", 0.1 + 0.2)
    tree = bw.JunctionTree(net)
    for possible, impossible in [
        ({"square": 0}, {"square": -1e-9}),
        ({"square": 0.01, "x": 0.1}, {"square": 0.011, "x": 0.1}),
        ({"fixed": 0.3, "grown": 7}, {"fixed": 0.31, "grown": 7}),
        ({"grown": 7}, {"grown": bw.Interval(8, np.inf)}),
        ({"high": True, "x": 2}, {"high": True, "x": 1}),
        ({"high": False, "x": 1}, {"high": False, "x": bw.Interval(2, 3)}),
        ({"alarm": 0, "x": 0}, {"alarm": 1, "x": 0}),
        ({"large": 2}, {"large": 3}),
        ({"large": 1, "dice": 1}, {"large": 2, "dice": 1}),
        ({"wait": 3.9}, {"wait": 4.1}),
    ]:
        assert tree.query("apart", possible)["apart"].prob(1) == pytest.approx(0.7)
        with pytest.raises(bw.ImpossibleEvidence, match=f"'{next(iter(impossible))}'"):
            tree.query("apart", impossible)
