"""Building a dynamic network, and unrolling it."""

import copy

import numpy as np
import pytest

import bayesweave as bw


def moments(dyn, steps, name):
    marginal = bw.JunctionTree(dyn.unroll(steps)).query([name])[name]
    return marginal.mean()


def test_previous_works_before_its_variable_is_added():
    dyn = bw.DynamicNetwork()
    mode, x = dyn.previous("mode"), dyn.previous("x")
    turn = np.array([[0.0, 1.0], [2.0, 0.0]])
    mean = turn @ x
    turn[:] = 0
    drift = bw.case(mode, {"a": 10, "b": x[1]}) + (mode == "b") + x.sum() + np.exp(0 * x)[0] * 0
    dyn.add("drift", bw.case(mode, {"a": 10, "b": x[1]}) + (mode == "b") + x.sum(), initial=0)
    dyn.add("bent", drift, initial=0)
    dyn.add("x", bw.MultivariateNormal(mean, cov=np.eye(2)), initial=[3, 4])
    dyn.add(
        "mode",
        bw.Categorical(["a", "b"], {"a": [1, 0], "b": [0.5, 0.5]}, given=[mode]),
        initial=bw.Categorical(["a", "b"], [0.25, 0.75]),
    )
    assert moments(dyn, 2, "x[1]") == pytest.approx([4, 6])
    assert moments(dyn, 2, "drift[1]") == pytest.approx(0.25 * 10 + 0.75 * 5 + 7)
    assert dyn.unroll(3).parents("mode[2]") == ["mode[1]"]
    assert dyn.unroll(2).kind("bent[1]") == "general"


def test_a_long_sum_of_a_later_variable_needs_no_recursion():
    dyn = bw.DynamicNetwork()
    dyn.add("total", sum(dyn.previous("x") for _ in range(3000)), initial=0)
    dyn.add("x", bw.Normal(2, sd=1))
    assert moments(dyn, 2, "total[1]") == pytest.approx(6000)


@pytest.mark.parametrize(
    ("later", "initial", "message"),
    [
        (lambda d: bw.Normal(d.previous("y"), sd=1), None, "needs an initial"),
        (lambda d: bw.Normal(d.previous("x"), sd=1), None, "needs an initial"),
        (lambda d: bw.Normal(d.previous("y"), sd=-1), 0, "standard deviation"),
        (lambda d: bw.Normal(d.previous("y"), sd=1), [0, 0], "scalar"),
        (lambda d: bw.Categorical([0, 1], [0.5, 0.5]), 0, "same states"),
        (lambda d: d.previous("y")[3], [0, 0], "indexed"),
        (lambda d: bw.Network().add("x", 0), 0, "another network"),
    ],
)
def test_a_malformed_node_is_named_and_leaves_the_network_alone(later, initial, message):
    dyn = bw.DynamicNetwork()
    dyn.add("x", bw.Normal(0, sd=1))
    with pytest.raises(bw.ModelError, match=f"'y'.*{message}"):
        dyn.add("y", later(dyn), initial=initial)
    dyn.add("y", dyn.previous("y") + 1, initial=5)
    assert dyn.names == ["x", "y"]
    assert moments(dyn, 3, "y[2]") == 7


def test_a_previous_that_is_never_added_is_refused_at_first_use():
    dyn = bw.DynamicNetwork()
    dyn.add("x", dyn.previous("typo"), initial=0)
    with pytest.raises(bw.ModelError, match=r"'x' mentions previous\(typo\)"):
        dyn.unroll(2)
    with pytest.raises(bw.ModelError, match="by index"):
        _, _ = dyn.previous("typo")
    dyn.add("typo", 3)
    assert moments(dyn, 2, "x[1]") == 3


def test_slices_rebuild_the_network():
    dyn = bw.DynamicNetwork()
    x = dyn.add("x", bw.Normal(2 * dyn.previous("x"), sd=1), initial=bw.Normal(1, sd=1))
    dyn.add("y", bw.Normal(x + 1, sd=1))
    assert dyn.slices()[1].names == ["previous(x)", "x", "y"]
    for twin in bw.DynamicNetwork.from_slices(*dyn.slices()), copy.deepcopy(dyn):
        assert moments(twin, 4, "y[3]") == pytest.approx(9)
    with pytest.raises(bw.TooLarge):
        dyn.unroll(10**12)


def test_a_bad_transition_takes_its_node_back_and_old_handles_stay_valid():
    dyn = bw.DynamicNetwork()
    x = dyn.add("x", bw.Normal(dyn.previous("y"), sd=1), initial=0)
    with pytest.raises(bw.ModelError, match="same states"):
        dyn.add("y", bw.Categorical([0, 1], [0.5, 0.5]), initial=0)
    assert dyn.names == ["x"]
    dyn.add("y", x + 1)
    assert list(dyn.forecast(None, 3).mean("y")) == [1, 2, 3]
