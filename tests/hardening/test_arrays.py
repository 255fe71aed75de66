"""An array means the same whatever its type, byte order, layout and flags."""

import numpy as np
import pytest

import bayesweave as bw


def strided(array):
    wide = np.zeros([2 * size for size in array.shape], array.dtype)
    view = wide[(slice(None, None, -2),) * array.ndim]
    view[...] = array
    return view


def read_only(array):
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


LAYOUTS = [strided, read_only, unaligned, swapped, np.asfortranarray, np.ma.array]
TYPES = ["i1", "u1", ">i2", "u8", "f2", "f4", np.longdouble, object]
FORMS = LAYOUTS + [lambda array, kind=kind: strided(array.astype(kind)) for kind in TYPES]


def answers(form):
    """Every entry point that takes an array. No matrix but a covariance is symmetric."""

    def of(values):
        return form(np.array(values, float))

    vector, cov, matrix = [1, 2], [[4, 1], [1, 2]], [[1, 2], [0, 3]]
    rows, net = [[1, 0], [2, 5], [4, 1]], bw.Network()
    a = net.add("a", bw.Categorical([0, 1], logits=of(vector)))
    b = net.add("b", bw.Categorical([0, 1, 2], of([[0, 1, 0], [0, 0, 1]]), given=[a]))
    net.add("n", bw.NoisyMax([0, 1], given=[a], effects=[of([[1, 0], [0, 1]])], leak=of([1, 0])))
    x = net.add("x", bw.MultivariateNormal(of(vector) * b, cov=of(cov)))
    net.add("y", bw.MultivariateNormal(of(matrix) @ x + x @ of(matrix), precision=of(cov)))
    net.add("s", bw.Normal(of(vector) @ x, sd=1))
    yield net.query("x", {"y": of(vector)}).means()
    yield net.do({"x": of(vector)}).query("y").means()
    table = {"y": of(rows), "a": of([0, 1, 1]), "s": of([3, 1, 2])}
    yield net.query_batch(table, "x").mean("x")
    yield net.log_likelihood(table)
    columns = {"u": of([1, 2, 4, 7, 3]), "v": of([2, 1, 5, 9, 3]), "k": of([0, 1, 0, 0, 1])}
    fitted = bw.fit({"v": ["u", "k"]}, columns, discrete="k", weights=of([1, 2, 1, 3, 2]))
    yield fitted.report.log_likelihood

    pair = bw.MultivariateNormal(of(vector), cov=of(cov))
    yield pair.logpdf(of(rows))
    yield pair.affine(of(matrix), of(vector)).cov()
    yield pair.box_probability(of([0, 1]), of([2, 5]))
    for scalar in bw.Normal(0, sd=2), bw.Gamma(2, rate=1), bw.Categorical([1, 2], of([0, 1])):
        yield from (scalar.pdf(of(rows)), scalar.cdf(of(rows)), scalar.ppf(of([0, 1])))
    yield bw.Mixture(of([0, 1]), [pair, bw.PointMass(of(vector))]).mean()
    yield bw.Empirical(of(rows), of([1, 2, 3])).cov()

    dyn = bw.DynamicNetwork()
    walk = bw.MultivariateNormal(of(matrix) @ dyn.previous("x"), cov=of(cov))
    state = dyn.add("x", walk, initial=pair)
    dyn.add("y", bw.MultivariateNormal(state, cov=of(cov)))
    yield dyn.filter({"y": of(rows)}).mean("x")

    if form is not np.ma.array:  # Factors have no blanks, so they refuse masks.
        yield bw.Table(["a", "b"], of(rows)).values
        factor = bw.Canonical({"x": 2}, of(cov), of(vector), 0)
        sensor = bw.Canonical.linear_gaussian("y", ["x"], of(matrix), of(vector), of(cov))
        yield (factor * sensor).reduce({"y": of(vector)}).log_mass()


@pytest.mark.parametrize("form", FORMS)
def test_numbers(form):
    for found, expected in zip(answers(form), answers(np.array), strict=form is not np.ma.array):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "form", [*LAYOUTS, lambda array: array.astype(object), lambda array: array.astype("T")]
)
def test_labels(form):
    labels, net = np.array(["ab", "", "é", "ab", "b"]), bw.Network()
    net.add("a", bw.Categorical(form(np.array(["b", "é", "ab"])), [0.2, 0.3, 0.5]))
    assert np.exp(net.log_likelihood({"a": form(labels)})) == pytest.approx([0.5, 1, 0.3, 0.5, 0.2])
    fitted = bw.fit({"a": []}, {"a": form(labels)}).distribution("a")
    assert fitted.states == ("ab", "b", "é")
    assert fitted.probs == pytest.approx([0.5, 0.25, 0.25])
