"""The native format: every network to the bit, old files for ever, and no trust in a file."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import bayesweave as bw
from bayesweave import _core

# These two were written by the first release, and must never be written again.
KEPT = Path(__file__).with_name("version1.json")
KEPT_DYNAMIC = Path(__file__).with_name("version1_dynamic.json")


def every_kind():
    """What version1.json means."""
    net = bw.Network()
    add = net.add
    odd = add(
        "oil level",
        bw.Categorical(["(0, 5]", "kühl", 'a"\\\n\0'], [1e-7, 0.123456789, 0.876543111]),
    )
    count = add("count", bw.Categorical([-(2**63), 1, "1"], np.full((3, 3), 1 / 3), given=[odd]))
    flag = add("flag", bw.Categorical([False, True], [0.25, 0.75]))
    dice = add("dice", bw.Categorical([1, 2], [0.5, 0.5]))
    x = add("x", bw.Normal(-0.0, sd=0.1))
    y = add(
        "y",
        bw.case(
            [flag, dice],
            {(f, d): bw.Normal(d * x + f, var=d / 3) for f in (False, True) for d in (1, 2)},
        ),
    )
    v = add("v", bw.MultivariateNormal([x, 1e300], cov=[[1, 1], [1, 1]]))
    add("w", bw.MultivariateNormal([v[0], 0], precision=[[2, 1], [1, 2]]))
    add("varying", bw.MultivariateNormal([0, 0], cov=[[bw.exp(x), 0], [0, 5e-324]]))
    add("pair", np.array([[1.0, 0], [2, 0]]) @ v)
    shared = bw.sin(x) * bw.cos(y) / (1 + bw.abs(x)) ** 0.5
    add(
        "curve",
        bw.arctan2(shared, bw.tanh(shared)) + bw.log(bw.sqrt(bw.maximum(bw.minimum(y, np.inf), 1))),
    )
    high = add("high", ((x < y) & (x <= 1)) | (odd == "kühl") | (dice == count))
    add("picked", bw.where(x, bw.case(odd, dict(zip(odd.states, [1, x, dice], strict=True))), flag))
    add("logits", bw.Categorical(["a", "b"], logits=[-np.inf, x]))
    add("chances", bw.Categorical(["a", "b"], [dice / 4, 1 - dice / 4]))
    add(
        "noisy",
        bw.NoisyMax([0, 1], given=[flag, high], effects=[{True: 0.3}, {True: 0.6}], leak=0.01),
    )
    rate = add("uniform", bw.Uniform(1, 2 + x * x))
    add("log normal", bw.LogNormal(mu=x, sigma=0.4))
    add("exponential", bw.Exponential(rate=rate))
    add("gamma", bw.Gamma(shape=2, rate=rate))
    share = add("beta", bw.Beta(2, rate))
    add("student", bw.StudentT(5, loc=x, scale=2))
    add("laplace", bw.Laplace(loc=1, scale=rate))
    add("weibull", bw.Weibull(shape=1.5, scale=rate))
    add("truncated", bw.TruncatedNormal(x, sd=1, low=0, high=np.inf))
    add("poisson", bw.Poisson(rate=rate))
    add("binomial", bw.Binomial(7, share))
    add("mixture", bw.Mixture([share, 1 - share], [bw.PointMass(0), bw.Gamma(shape=1, rate=2)]))
    return net


def dynamic():
    """What version1_dynamic.json means."""
    dyn = bw.DynamicNetwork()
    stay = bw.Categorical(["a", "b"], [[0.9, 0.1], [0.2, 0.8]], given=[dyn.previous("mode")])
    mode = dyn.add("mode", stay, initial=bw.Categorical(["a", "b"], [0.3, 0.7]))
    drift = dyn.previous("level") + bw.case(mode, {"a": 0, "b": 0.1})
    level = dyn.add("level", bw.Normal(drift, var=0.5), initial=bw.Normal(0, var=1e7))
    dyn.add("flow", bw.Normal(level, sd=2))
    return dyn


def text_of(net):
    return _core.to_json(net._core)


def draws(net):
    samples = bw.PriorSampler(net, n=64, seed=0).sample()
    return {name: (net.states(name), net.kind(name), samples[name].tolist()) for name in net}


def test_every_kind_of_node_to_the_bit(tmp_path):
    net = every_kind()
    net.save(path := tmp_path / "n.json")
    for other in bw.load(path), bw.load(KEPT), pickle.loads(pickle.dumps(net)):
        assert text_of(other) == text_of(net)
        assert draws(other) == draws(net)
    assert np.signbit(bw.load(path).distribution("x").mean())
    families = set(re.findall(r'"family": "(\w+)"', KEPT.read_text(encoding="utf-8")))
    assert {name.lower() for name in families} == {
        f.name.lower().replace("_", "") for f in _core.Family
    }
    assert (
        len(
            {
                term["operation"]
                for node in json.loads(text_of(net))["nodes"]
                for term in node.get("terms", [])
            }
        )
        == 21
    )


def test_dynamic_networks(tmp_path):
    dynamic().save(path := tmp_path / "n.json.gz")
    for other in bw.load(path), bw.load(KEPT_DYNAMIC):
        assert draws(other.unroll(3)) == draws(dynamic().unroll(3))


def test_any_double_and_any_row_keep_their_bits(load):
    rng, net = np.random.default_rng(0), bw.Network()
    values = rng.integers(2**64, size=2000, dtype=np.uint64).view(float)
    values = np.concatenate([values[np.isfinite(values)], 2.0 ** np.arange(50, 70) + 1024])
    for at, part in enumerate(np.array_split(values, 100)):
        net.add(f"v{at}", part)
    parent = net.add("p", bw.Categorical(range(200), np.full(200, 0.005)))
    net.add(
        "t", bw.Categorical(range(300), rng.dirichlet(np.ones(300), 200) * (1 + 9e-7), given=parent)
    )
    other = load("n.json", text_of(net))
    found = np.concatenate([other.distribution(f"v{at}").mean() for at in range(100)])
    assert found.tobytes() == values.tobytes()
    assert other.distribution("t").probs.tobytes() == net.distribution("t").probs.tobytes()


def test_deep_and_shared_expressions_stay_small(load):
    net = bw.Network()
    deep = shared = net.add("x", bw.Normal(1, var=1))
    for _ in range(100_000):
        deep = deep + 1
    for _ in range(200):
        shared = (shared + shared) / 2
    net.add("y", deep + shared)
    assert len(text := text_of(net)) < 10**7
    assert load("n.json", text).query(["y"])["y"].mean() == 100_002


def test_an_empty_network_and_the_deepest_cases(load):
    net = bw.Network()
    assert len(load("n.json", text_of(net))) == 0
    only, node = net.add("only", bw.Categorical([0], [1])), bw.Normal(0, sd=1)
    for _ in range(100):
        node = bw.case(only, {0: node})
        node._conditional()
    net.add("nested", node)
    assert text_of(load("n.json", text_of(net))) == text_of(net)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_was_laid_out_again(load, encoding):
    document = json.loads(text_of(net := every_kind()))
    text = json.dumps(document, indent=1, sort_keys=True).replace("\n", "\r\n")
    assert text_of(load("n.json", text.encode(encoding))) == text_of(net)


SMALL = """\
{"format": "bayesweave", "version": 1, "nodes": [
 {"name": "d", "family": "Categorical", "form": "table", "states": [0, 1], "numbers": [0.5, 0.5]},
 {"name": "v", "family": "MultivariateNormal", "form": "covariance", "dimension": 1,
  "parameters": [0], "numbers": [1]},
 {"name": "x", "family": "Normal", "form": "sd", "parameters": [{"term": 2}, 1], "terms": [
  {"operation": "lookup", "variable": "d", "numbers": [0, 1]},
  {"operation": "value", "variable": "v", "component": 0},
  {"operation": "select", "operands": [{"term": 0}, 4, {"term": 1}]}]}]}
"""


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ('"version": 1', '"future": {}, "version": 2', 1, "version 2 of the format"),
        ('"version": 1', '"version": 0', 1, "the version must be"),
        ("[0.5, 0.5]", "[0.5, 0.6]", 2, "node 'd': the sum of the probabilities is 1.1"),
        ("[0.5, 0.5]", "[0.5, 0.5,]", 2, "not JSON"),
        ("[0.5, 0.5]", "[1e999, 0]", 2, "not JSON"),
        ('"states": [0, 1]', '"states": [0, 1.5]', 2, "for a state"),
        ('"name": "v"', '"name": "d"', 3, "already has a node"),
        ('"name": "v"', '"name": "v", "name": "u"', 3, "given twice"),
        ('"dimension": 1', '"dimension": 2', 3, "must be the mean"),
        ('"dimension": 1', '"dimension": 4294967297', 3, "the dimension must be"),
        ('"Normal"', '"Cauchy"', 5, "node 'x': there is no family 'Cauchy'"),
        ('"sd"', '"table"', 5, "does not suit a Normal"),
        ('"sd"', '"sd", "given": ["d"]', 5, "'given' does not belong"),
        ('"d", "numbers": [0, 1]', '"d", "numbers": [0]', 6, "a number for each state"),
        ('"d", "numbers": [0, 1]', '"d", "numbers": [0, 2]', 8, "position of an option"),
        ('"d", "numbers": [0, 1]', '"d", "numbers": [0, -1]', 8, "position of an option"),
        ('"variable": "v"', '"variable": "x"', 7, "no earlier node is called 'x'"),
        ('"variable": "v"', '"variable": "d"', 7, "needs a lookup"),
        ('"component": 0', '"component": 1', 7, "from 0 to 0"),
        ('[{"term": 0}, 4', '[{"term": 1}, 4', 8, "position of an option"),
        ('[{"term": 0}, 4', '[{"term": 2}, 4', 8, "an earlier term"),
        ('"select"', '"exp"', 8, "expected 1 operands, found 3"),
        ('"select"', '"sum"', 8, "a weight for each operand"),
        ('"select"', '"eval"', 8, "no operation 'eval'"),
    ],
)
def test_refusals(load, refused, old, new, line, cause):
    assert load("n.json", SMALL).query(["x"])["x"].mean() == 2
    refused("n.json", SMALL.replace(old, new), line, cause)


def test_bytes_that_are_not_utf_8_are_not_guessed_at(refused):
    refused("n.json", SMALL.replace('"v"', '"é"').encode("cp1252"), 3, "UTF-8")
