"""Values that look like data but are not, and data in less usual types."""

from decimal import Decimal
from fractions import Fraction
from types import MappingProxyType

import numpy as np
import pytest

import bayesweave as bw

HALF_MASKED = np.ma.array([3, 99], mask=[False, True])
UNIT = bw.Normal(0, sd=1)


@pytest.fixture
def net():
    net = bw.Network()
    x = net.add("x", bw.MultivariateNormal([0, 0], cov=[[2, 1], [1, 2]]))
    net.add("z", bw.MultivariateNormal(x, cov=np.eye(2)))
    net.add("first", x[0])
    net.add("label", bw.Categorical([1, True, "1", "TRUE"], [0.1, 0.2, 0.3, 0.4]))
    return net


def test_masked_parts_of_a_vector_are_missing(net):
    assert net.query("x", {"z": HALF_MASKED})["x"].mean() == pytest.approx([2, 1])


@pytest.mark.parametrize(
    "use",
    [
        lambda net: net.query("x", {"first": HALF_MASKED[1]}),
        lambda net: net.add("y", bw.MultivariateNormal(HALF_MASKED, cov=np.eye(2))),
        lambda net: net.do({"first": HALF_MASKED[1]}),
        lambda net: UNIT.cdf(HALF_MASKED),
        lambda net: bw.Table(["a"], HALF_MASKED),
    ],
)
def test_a_masked_entry_is_never_read_as_a_number(net, use):
    with pytest.raises(bw.Error):
        use(net)


@pytest.mark.parametrize(
    "build",
    [
        lambda: bw.Categorical({"a", "b"}, [0.3, 0.7]),
        lambda: bw.NoisyMax({"low", "high"}, given=[], effects=[]),
        lambda: bw.Mixture([0.3, 0.7], {UNIT, bw.PointMass(0)}),
        lambda: bw.Table({"a", "b"}, [[1, 2], [3, 4]]),
        lambda: bw.Table(["a"], [1, 2], states={"a": {"no", "yes"}}),
        lambda: bw.Canonical({"x", "y"}, np.eye(2), [0, 1]),
        lambda: bw.Canonical.linear_gaussian("y", {"w", "x"}, [1, 2], 0, 1),
    ],
)
def test_a_set_is_refused_where_order_matters(build):
    with pytest.raises(bw.ModelError, match="a list"):
        build()


@pytest.mark.parametrize("value", [Decimal("1.5"), Fraction(3, 2), np.longdouble(1.5)])
def test_any_real_number_is_evidence(net, value):
    assert net.query("x", {"first": value})["x"].mean() == pytest.approx([1.5, 0.75])


def test_mistaken_arguments_are_explained(net):
    with pytest.raises(bw.EvidenceError, match="'label' needs a dict"):
        net.query("label", {"label": bw.Likelihood([1, 2, 3, 4])})
    with pytest.raises(bw.EvidenceError, match="string or a handle"):
        net.query(net["x"][0])
    with pytest.raises(bw.EvidenceError, match="string or a handle"):
        bw.eliminate([bw.Table(["a"], [1, 2])], keep=None)


def test_a_result_tells_equal_labels_of_different_types_apart(net):
    marginal = net.query("label")["label"]
    chances = [marginal.prob(state) for state in (1, True, "1", "TRUE", np.int8(1))]
    assert chances == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.1])


def test_a_covariance_may_carry_the_rounding_of_single_precision(net):
    cov = np.float32([[1, 0.5], [np.nextafter(np.float32(0.5), np.float32(1)), 1]])
    net.add("y", bw.MultivariateNormal([0, 0], cov=cov))
    for normal in net.query("y")["y"], bw.MultivariateNormal([0, 0], cov=cov):
        assert normal.cov() == pytest.approx(cov)
        assert normal.cov()[0, 1] == normal.cov()[1, 0]


@pytest.mark.parametrize("sd", [1e-200, 1e200])
def test_an_sd_whose_square_is_out_of_range(sd):
    normal = bw.Normal(0, sd=sd)
    assert normal.std() == sd
    assert normal.entropy() == pytest.approx(UNIT.entropy() + np.log(sd))
    for use in [
        lambda: bw.Network().add("x", normal),
        lambda: normal.affine(2),
        lambda: bw.Mixture([0.5, 0.5], [normal, UNIT]).pdf(0),
    ]:
        with pytest.raises(bw.ModelError):
            use()


@pytest.mark.parametrize(
    "value", [np.datetime64(5, "ns"), np.array([1, 2], "M8[D]"), np.array([1j, 2]), ["1", "2"]]
)
def test_what_numpy_would_cast_to_a_number_is_no_evidence(value):
    net = bw.Network()
    net.add("x", bw.PointMass([1, 2]) if np.ndim(value) else UNIT)
    with pytest.raises(bw.EvidenceError, match="'x' cannot take"):
        net.query("x", {"x": value})


def test_a_categorical_of_numbers_transforms():
    image = bw.Categorical([3, 1, 2], [0.2, 0.5, 0.3]).transform(lambda x: 6 / x)
    assert image.cdf([1.9, 2, 3, 6]) == pytest.approx([0, 0.2, 0.5, 1])
    assert image.mean() == pytest.approx(4.3)
    with pytest.raises(bw.ModelError, match="not numbers"):
        bw.Categorical(["a", "b"], [0.5, 0.5]).transform(bw.exp)


def test_a_case_prints_its_options(net):
    coin = net.add("coin", bw.Categorical([0, 1], [0.5, 0.5]))
    assert "1: Normal(0, sd=1)" in repr(bw.case(coin, {0: 2, 1: UNIT}))


def test_draws_of_labels_that_a_data_frame_would_confuse(net):
    draws = net.sample(50, seed=0)
    assert list(map(repr, draws.to_pandas()["label"])) == list(map(repr, draws["label"]))
    with pytest.raises(bw.ModelError, match="apart"):
        draws.to_polars()


def test_a_truth_value_is_no_value_of_a_continuous_variable():
    net = bw.Network()
    net.add("x", UNIT)
    for use in net.do, net.factors()[0].reduce, lambda evidence: net.query("x", evidence):
        with pytest.raises(bw.EvidenceError, match="'x'"):
            use({"x": True})


def test_a_factor_takes_evidence_as_a_query_does():
    factor = bw.Canonical({"x": 2}, [[2, 1], [1, 2]], [0, 0])
    assert factor.reduce(MappingProxyType({"x": HALF_MASKED})).h.tolist() == [-3]


def test_two_signs_make_no_number(net):
    net.add("signed", bw.Categorical([-1, 1], [0.5, 0.5]))
    assert net.query("signed", {"signed": "+1"})["signed"].prob(1) == 1
    with pytest.raises(bw.EvidenceError, match="no state"):
        net.query("signed", {"signed": "+-1"})


def test_a_node_left_general_for_its_size_is_refused_for_that():
    net = bw.Network()
    coins = [net.add(f"c{at}", bw.Categorical([0, 1], [0.5, 0.5])) for at in range(23)]
    net.add("vote", bw.Categorical([0, 1], logits=[0, sum(coins)]))
    with pytest.raises(bw.ModelError, match=r"'vote'.* 8388608 configurations"):
        bw.JunctionTree(net).query("vote")


def test_labels_are_found_among_many_states_as_among_few():
    net, states = bw.Network(), [*map(str, range(200)), 7, "TRUE", "0.5"]
    probs = np.arange(1, 204) / np.arange(1, 204).sum()
    net.add("a", bw.Categorical(states, probs))
    for value, position in [(5, 5), ("7", 7), (7, 200), (True, 201), (0.5, 202), (9.0, 9)]:
        assert np.exp(net.log_likelihood({"a": [value]})) == pytest.approx(probs[position])
        assert net.query("a", {"a": {value}})["a"].probs[position] == 1
    for value, cause in [(7.0, "several"), (200, "no state"), (np.nan, "no state")]:
        with pytest.raises(bw.EvidenceError, match=cause):
            net.query("a", {"a": {value}})


def test_a_variance_of_minus_zero_hides_no_indefinite_matrix():
    with pytest.raises(bw.ModelError, match="semidefinite"):
        bw.MultivariateNormal([0, 0], cov=[[2, 1], [1, -0.0]]).sample(1)
