"""Mutual information against its definition, by sums and by quadrature on a grid."""

import numpy as np
import pytest
from scipy import stats

import bayesweave as bw
import reference
from hybrid.checks import close
from support import to_evidence, to_network


def ranked(net, *arguments):
    return net.mutual_information(*arguments)


def of_table(table):
    table = table / table.sum()
    return sum(stats.entropy(table.sum(axis=axis)) for axis in (0, 1)) - stats.entropy(
        table.ravel()
    )


def grid(expected, name, count):
    parts = expected.components(name)
    ends = [p.mean.item() + z * np.sqrt(p.cov.item()) for p in parts for z in (-9, 9)]
    return np.linspace(min(ends), max(ends), count)


def test_discrete_networks():
    for seed in range(15):
        model = reference.random_discrete(seed, zeros=0.2, max_states=6)
        evidence = reference.random_evidence(model, seed, soft=True)
        expected, net = reference.posterior(model, evidence), to_network(model)
        values = ranked(net, "d3", None, to_evidence(evidence))
        observed = {name for name, value in evidence.items() if isinstance(value, str)}
        assert set(values) == set(model.names) - observed - {"d3"}
        assert list(values.values()) == sorted(values.values(), reverse=True)
        for name, value in values.items():
            assert value == close(of_table(expected.joint(["d3", name])))
            assert ranked(net, name, "d3", to_evidence(evidence))["d3"] == close(value)


def test_gaussian_networks():
    for seed in range(15):
        model = reference.random_gaussian(seed, vectors=True)
        evidence = reference.random_evidence(model, seed, among=model.names[4:])
        expected = reference.posterior(model, evidence)
        for name, value in ranked(to_network(model), "x3", None, evidence).items():
            logs = [
                np.linalg.slogdet(expected.cov(*at))[1] for at in (["x3"], [name], ["x3", name])
            ]
            assert value == close((logs[0] + logs[1] - logs[2]) / 2)


def test_exact_and_nearly_exact_relations():
    net = bw.Network()
    x = net.add("x", bw.Normal(0, var=1e12))
    w = net.add("w", bw.Normal(0, var=1e12))
    net.add("precise", bw.Normal(x, var=1e-12))
    net.add("total", 0.3 * x + 0.7 * w)
    net.add("fixed", 0.9 * x + 2.1 * w)
    values = ranked(net, "x", None, {"total": 1})
    assert values == {"w": np.inf, "precise": close(np.log(1e24 * 49 / 58) / 2), "fixed": 0}


def test_a_continuous_sensor_for_a_discrete_fault():
    for seed in range(8):
        model = reference.random_hybrid(seed, 2, 4)
        evidence = reference.random_evidence(model, seed, 1, among=["x3"])
        expected, net = reference.posterior(model, evidence), to_network(model)
        values = ranked(net, "d0", ["x0", "x1", "x2"], evidence)
        for name, value in values.items():
            points, table = grid(expected, name, 3000), []
            for state, chance in zip(model["d0"].states, expected.probs("d0"), strict=True):
                parts = reference.posterior(model, {**evidence, "d0": state}).components(name)
                densities = [
                    p.weight * stats.norm.pdf(points, p.mean.item(), np.sqrt(p.cov.item()))
                    for p in parts
                ]
                table.append(chance * sum(densities))
            assert value == close(of_table(np.array(table)))
            assert ranked(net, name, "d0", evidence)["d0"] == close(value)


def test_two_scalars_of_a_mixture():
    for seed in range(5):
        model = reference.random_hybrid(seed, 2, 3, max_states=2)
        expected = reference.posterior(model)
        points = np.stack(np.meshgrid(grid(expected, "x1", 300), grid(expected, "x2", 300)), -1)
        table = sum(
            part.weight * stats.multivariate_normal.pdf(points, part.mean, part.cov)
            for part in expected.components("x1", "x2")
        )
        assert ranked(to_network(model), "x1", "x2")["x2"] == close(of_table(table), 1e-3)


def test_vectors_point_masses_and_extreme_scales():
    net = bw.Network()
    fault = net.add("fault", bw.Categorical([0, 1], [0.7, 0.3]))

    def add(name, *branches):
        return net.add(name, bw.case(fault, dict(enumerate(branches))))

    scalar = add("scalar", bw.Normal(0, sd=1), bw.Normal(5, sd=1))
    add("shifted", bw.Normal(1e12, sd=1), bw.Normal(1e12 + 5, sd=1))
    add("vector", *(bw.MultivariateNormal(mean, cov=np.eye(2)) for mean in ([0, 0], [3, 4])))
    net.add("line", np.array([1.0, -3.0]) * scalar)
    add("stuck", bw.Normal(0, sd=0), bw.Normal(0, sd=1))
    add("narrow", bw.Normal(0, sd=1), bw.Normal(1, sd=1e-20))
    add("constant", bw.Normal(2, sd=0), bw.Normal(2, sd=0))
    values, entropy = ranked(net, "fault"), stats.entropy([0.7, 0.3])
    assert 0.5 < values["scalar"] < entropy - 0.01
    assert [values["shifted"], values["line"]] == close([values["scalar"]] * 2)
    assert values["vector"] == close(values["scalar"], 1e-3)
    assert [values["stuck"], values["narrow"], values["constant"]] == close([entropy, entropy, 0])
    assert ranked(net, "scalar", ["line", "stuck"]) == {
        "line": np.inf,
        "stuck": close(values["scalar"], 1e-3),
    }


def test_bad_arguments():
    net = to_network(reference.waste())
    with pytest.raises(bw.EvidenceError, match="'B' is the target"):
        ranked(net, "B", ["C", "B"])
    with pytest.raises(bw.EvidenceError, match="nothing"):
        ranked(net, "B", ["nothing"])


def test_an_observed_count_is_no_obstacle_to_exact_questions():
    net = bw.Network()
    fault = net.add("fault", bw.Categorical(["no", "yes"], [0.9, 0.1]))
    net.add("alarms", bw.case(fault, {"no": bw.Poisson(rate=1), "yes": bw.Poisson(rate=4)}))
    net.add("copy", bw.Categorical(["no", "yes"], np.eye(2), given=[fault]))
    weights = np.array([0.9 * np.exp(-1), 0.1 * 4**4 * np.exp(-4)])
    chances = weights / weights.sum()
    entropy = -chances @ np.log(chances)
    assert net.mutual_information("fault", None, {"alarms": 4}) == {"copy": pytest.approx(entropy)}
    assert net.most_probable({"alarms": 4}) == {"fault": "yes", "alarms": 4, "copy": "yes"}
    assert net.most_probable({"alarms": 3})["fault"] == "no"
