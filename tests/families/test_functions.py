"""The vectorized functions of expressions, against NumPy's."""

import numpy as np
import pytest

import bayesweave as bw


def evaluate(function, *scales):
    """The function of widely spread draws, in a network and in NumPy."""
    net = bw.Network()
    inputs = [net.add(f"x{i}", bw.Normal(0, sd=scale)) for i, scale in enumerate(scales)]
    net.add("y", function(*inputs))
    draws = bw.PriorSampler(net, n=20_003, seed=0).sample()
    return draws["y"], function(*(draws[x.name] for x in inputs))


def assert_close(ours, theirs, ulps=4):
    assert np.max(np.abs(ours - theirs) / np.spacing(np.abs(theirs))) <= ulps


@pytest.mark.parametrize("function", [np.sin, np.cos, np.tanh])
@pytest.mark.parametrize("scale", [1e-150, 1e-3, 1, 30, 3e5, 1e20])
def test_bounded_functions(function, scale):
    assert_close(*evaluate(function, scale))


@pytest.mark.parametrize("scale", [1e-3, 1, 150])
def test_exp(scale):
    assert_close(*evaluate(np.exp, scale), ulps=2)
    assert_close(*evaluate(lambda x: np.exp(-700 - abs(x)), scale), ulps=2)


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_log(scale):
    assert_close(*evaluate(lambda x: np.log(abs(x)), scale), ulps=2)
    assert_close(*evaluate(lambda x: np.log(abs(x) * 1e-162), scale), ulps=2)


@pytest.mark.parametrize("scales", [(1, 1), (1e-9, 1), (1e100, 1), (0, 1), (1, 0)])
def test_arctan2(scales):
    assert_close(*evaluate(np.arctan2, *scales))


@pytest.mark.parametrize("exponent", [3, 4, 8, 9, -2])
def test_whole_powers(exponent):
    assert_close(*evaluate(lambda x: x**exponent, 5), ulps=6)


@pytest.mark.parametrize("x", [0.0, np.pi, -np.pi / 2, 355, 103993 * np.pi])
def test_near_a_zero_of_the_sine(x):
    for function in np.sin, np.cos:
        assert_close(*evaluate(lambda zero, function=function: function(zero + x), 0))
