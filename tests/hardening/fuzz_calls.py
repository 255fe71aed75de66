"""Valid calls of the interface, in which some argument, or a part of one, is then replaced."""

import contextlib
import datetime
import operator
from decimal import Decimal
from fractions import Fraction
from functools import partial

import numpy as np

import bayesweave as bw

NET = bw.Network()
A = NET.add("a", bw.Categorical(["no", "yes"], [0.9, 0.1]))
K = NET.add("k", bw.Categorical([1, 2], [[0.5, 0.5], [0, 1]], given=[A]))
X = NET.add("x", bw.case(A, {"no": bw.Normal(0, sd=1), "yes": bw.Normal(2, var=4)}))
V = NET.add("v", bw.MultivariateNormal([X, 1], cov=np.eye(2)))
NET.add("g", bw.Gamma(2, rate=bw.exp(X)))
UNIT, PAIR = bw.Normal(0, sd=1), bw.MultivariateNormal([0, 1], cov=[[2, 1], [1, 2]])
TABLE, FORM = bw.Table(["a", "k"], [[1, 2], [3, 4]]), bw.Canonical(["x", "y"], np.eye(2), [0, 1], 0)
EVIDENCE = {"k": 2, "v": [0.5, np.nan], "a": bw.Likelihood({"no": 1, "yes": 0.5})}
CASES = {"a": ["no", None, "yes", "no"], "x": [0.5, 1, np.nan, 3], "k": [1, 2, 2, 1]}

ODD = [None, True, 0, 1, -1, 3, 2.5, -0.0, 5e-324, 1e-200, 1e308, -1e308, np.inf, -np.inf, np.nan]
ODD += [2**63, -(2**63) - 1, 10**400, 1j, Decimal("0.5"), Decimal("sNaN"), Fraction(1, 3)]
ODD += ["", "a", "x", "yes", "1", "\ud800", "\0", b"a", ..., slice(1), object(), len, bw.Normal]
ODD += [[], [[]], [None], ["a"], ["a", "a"], [[1], [1, 2]], [0.5, 0.5], [1, "a"], [10**400, 1], ()]
ODD += [{}, {"a": "no"}, {1: 2}, {None: None}, set(), {"no"}, range(2), datetime.date(2000, 1, 1)]
ODD += [np.float32(1), np.uint8(200), np.array(1.0), np.empty((0, 2)), np.ones((2, 2, 2))]
ODD += [np.array([1j, 1]), np.array(["a", "b"]), np.array([0, 1], "M8[D]"), np.zeros(2, "f8,i4")]
ODD += [
    np.ma.array([1, 2], mask=[0, 1]),
    np.ma.masked,
    np.array([np.inf, 1]),
    np.timedelta64(1, "s"),
]
ODD += [A, K, X, V, X * X, X > 0, [X, A], bw.examples.load("asia")["tub"], NET, UNIT, PAIR, TABLE]
ODD += [FORM, bw.Interval(0, 1), bw.Interval(1, 0), bw.Interval("a", None), bw.Likelihood(3)]


def call(function, *arguments, **options):
    return function, list(arguments), options


def _methods(owner, names, *arguments, **options):
    return [call(getattr(owner, name), *arguments, **options) for name in names.split()]


def _building():
    rows = {"no": [1, 0], "yes": [0.5, 0.5]}
    yield call(bw.Categorical, ["p", "q"], [[0.5, 0.5], [1, 0]], given=[A])
    yield call(bw.Categorical, [0, 1], rows, given=A)
    yield call(bw.Categorical, [0, 1], [0.5, 0.5])
    yield call(bw.Categorical, [False, True], logits=[0, X])
    yield call(bw.NoisyMax, [0, 1], given=[A, K], effects=[rows, {2: 0.3}], leak=0.01)
    yield call(bw.NoisyMax, [0, 1], given=[A], effects={"a": [[1, 0], [0, 1]]})
    yield call(bw.case, [A, K], {(a, k): UNIT for a in A.states for k in K.states})
    yield call(bw.case, A, {"no": 1, "yes": X})
    yield call(bw.Mixture, [0.5, 0.5], [UNIT, bw.PointMass(1)])
    yield call(bw.Mixture, [0.5, 0.5], [PAIR, PAIR])
    yield call(bw.Empirical, [[1, 2], [3, 5], [0, 1]], [1, 2, 1])
    yield call(bw.Empirical, [1, 2, 4])
    for mean in 0.5, X:
        yield call(bw.Normal, mean, sd=2)
        yield call(bw.Normal, mean, var=2)
        yield call(bw.MultivariateNormal, [mean, 0], cov=[[2, 1], [1, 2]])
        yield call(bw.MultivariateNormal, [mean, 0], precision=[[2, 1], [1, 2]])
        yield call(bw.PointMass, mean)
        yield call(bw.LogNormal, mean, sigma=1)
        yield call(bw.StudentT, 5, mean, scale=1)
        yield call(bw.Laplace, mean, scale=1)
        yield call(bw.TruncatedNormal, mean, sd=1, low=0, high=2)
    yield from [call(family, 1, 2) for family in (bw.Uniform, bw.Beta)]
    yield from [call(bw.Binomial, 5, 0.5), call(bw.Gamma, 2, rate=1), call(bw.Weibull, 2, scale=1)]
    yield from [call(bw.Poisson, 2), call(bw.Exponential, rate=2)]
    for name in ("add", "sub", "mul", "truediv", "pow", "lt", "eq", "ne", "and_", "matmul"):
        function = getattr(operator, name)
        yield from (call(partial(function, own), other) for own, other in [(X, 2), (V, [1, 2])])
    yield call(partial(operator.eq, A), "yes")
    yield call(V.__getitem__, 0)
    yield from [call(partial(bw.maximum, X), 1), call(partial(bw.where, X > 0), V, [1, 2])]
    yield call(lambda name, node: NET.copy().add(name, node), "new", UNIT)
    yield call(NET.do, {"a": "yes", "x": 1.5, "v": [1, 2], "g": UNIT})
    yield from _methods(NET, "__getitem__ __contains__ states parents distribution kind", "x")


def _distributions():
    mixture = bw.Mixture([0.5, 0.5], [UNIT, bw.Gamma(2, rate=1)])
    labels = bw.Categorical([1, 2], [0.5, 0.5])
    for scalar in (
        UNIT,
        mixture,
        labels,
        bw.Poisson(3),
        bw.Empirical([1, 2]),
        UNIT.transform(bw.exp),
    ):
        yield from _methods(scalar, "pdf logpdf cdf sf ppf", [0.5, 1])
        yield from [call(scalar.sample, 3, seed=0), call(scalar.transform, bw.exp)]
    for vector in PAIR, bw.Mixture([0.5, 0.5], [PAIR, PAIR]):
        yield from _methods(vector, "pdf cdf marginal", [0, 1])
        yield from [call(vector.condition, {1: 0.5}), call(vector.box_probability, [0, 0], 1)]
    yield from [call(labels.prob, 1), call(mixture.collapse, 1), call(PAIR.kl_divergence, PAIR)]
    yield call(PAIR.affine, [[1, 2]], [0])
    yield from [call(bw.independent_sum, UNIT, UNIT), call(bw.independent_joint, PAIR, UNIT)]
    yield call(bw.Table, ["a"], [1, 2], states={"a": ["no", "yes"]}, log=False)
    yield call(bw.Canonical, {"x": 2}, [[2, 0], [0, 2]], [0, 1], 0.5)
    yield call(bw.Canonical.linear_gaussian, "y", ["x"], [[2]], [3], [[1]])
    yield call(bw.Canonical.from_normal, ["x", "y"], PAIR)
    yield call(bw.ConditionalCanonical, ["a"], [FORM, FORM], states={"a": ["no", "yes"]})
    yield from _methods(TABLE, "marginalize maximize reorder", ["k", "a"])
    yield from _methods(FORM, "marginalize reorder", ["y", "x"])
    yield from _methods(TABLE * FORM, "marginalize collapse", ["a"])
    yield from [call(TABLE.reduce, {"a": 1}), call((TABLE * FORM).reduce, {"a": 1, "x": 0.5})]
    yield call(bw.eliminate, [TABLE, FORM], keep=["a"])


def _asking():
    loose = {"seed": 0, "tolerance": 0.1, "timeout": 0.2}
    yield from _methods(NET, "query explain", ["a", "x"], EVIDENCE, **loose)
    yield call(NET.query, "x", {"g": bw.Interval(1, 2)}, **loose)
    yield call(NET.probability, {"a": {"no"}, "x": bw.Interval(0, 1)}, {"k": 2}, **loose)
    yield call(NET.query_batch, CASES, ["a", "v"], **loose)
    yield call(NET.log_likelihood, {"v": [[1, 2], None], "k": [1, 2]}, **loose)
    yield call(NET.sample, 5, EVIDENCE, seed=0)
    yield call(NET.most_probable, EVIDENCE, targets=["a"])
    yield call(NET.mutual_information, "a", ["x"], {"k": 2})
    yield from [call(NET.d_separated, "k", ["x"], given="a"), call(NET.markov_blanket, "x")]
    yield call(bw.JunctionTree, NET, memory_limit=1e8, order=["x"])
    yield call(bw.BeliefPropagation, NET, damping=0.5, tolerance=0.1, components=2)
    yield call(bw.BeliefPropagation, NET, max_iterations=9, largest_cluster=100)
    yield from (call(kind, NET, 200, seed=0) for kind in (bw.PriorSampler, bw.ImportanceSampler))
    yield call(bw.RejectionSampler, NET, 200, max_tries=10**5)
    yield call(bw.GibbsSampler, NET, 200, chains=2, warmup=9, scan="random", blocks=[["a", "x"]])
    yield call(bw.GibbsSampler, NET, 200, tolerance=0.5, timeout=0.2)
    tree = bw.JunctionTree(NET)
    yield from [*_methods(tree, "query cost", "x", EVIDENCE), call(tree.log_evidence, EVIDENCE)]
    for kind in bw.LikelihoodWeighting, bw.GibbsSampler:
        yield call(kind(NET, 200).query, "x", EVIDENCE, seed=0)
    post = NET.query(["a", "x", "v"])
    yield from _methods(post, "__getitem__ __contains__ get stderr summary", "x")
    yield from [call(post.joint, ["a", "x"]), call(post.joint(["a", "x"]).given, {"a": "no"})]
    yield from _methods(NET.query_batch(CASES, ["a", "x"]), "__getitem__ mean cov stderr", "x")
    yield from _methods(NET.sample(3, seed=0), "__getitem__ codes", "a")
    yield call(bw.fit, {"x": ["a", "k"]}, CASES, discrete=["k"], weights=[1, 2, 1, 1], prior=1)
    yield call(bw.fit, {"x": ["h"]}, CASES, hidden=["h"], states={"h": 2}, starts=2, tolerance=0.1)
    yield call(bw.fit, {"a": []}, CASES, states={"a": ["yes", "no"]}, pseudocount=1, seed=0)
    yield from [call(bw.examples.load, "asia"), call(bw.from_pgmpy, NET), call(bw.load, "x")]


def replaced(rng, value):
    """The value with one part changed."""
    if rng.random() < 0.7 and type(value) in (list, tuple, dict) and value:
        return changed(rng, value)
    if rng.random() < 0.7 and isinstance(value, bw.Interval | bw.Likelihood):
        return type(value)(*changed(rng, list(vars(value).values())))
    return rng.choice(ODD)


def changed(rng, parts):
    if not isinstance(parts, dict):
        at = rng.randrange(len(parts))
        return type(parts)([*parts[:at], replaced(rng, parts[at]), *parts[at + 1 :]])
    items = list(parts.items())
    key, value = items.pop(rng.randrange(len(items)))
    if rng.random() < 0.3:
        with contextlib.suppress(TypeError):  # not everything can be a key
            return dict([*items, (replaced(rng, key), value)])
    return dict([*items, (key, replaced(rng, value))])


def _not_nan(value):
    assert not np.any(np.asarray(value) != np.asarray(value)), f"NaN in {value}"


def uses(result):
    """What a user would do next, since many arguments are checked at first use."""
    yield lambda: repr(result)
    if isinstance(result, bw.Distribution | bw.Expression):
        yield lambda: _as_node(result)
    if isinstance(result, bw.Distribution) and hasattr(result, "mean"):
        yield from (lambda f=f: _not_nan(f()) for f in (result.mean, result.var, result.std))
        yield from (lambda f=f: _not_nan(f(1)) for f in (result.pdf, result.cdf, result.sample))
        yield lambda: _not_nan(result.ppf(0.3))
    elif hasattr(result, "query"):
        yield lambda: repr(result.query("x", {"k": 2}))
    elif hasattr(result, "log_mass"):
        yield lambda: _not_nan(result.log_mass())
    elif isinstance(result, bw.Posterior):
        yield lambda: _not_nan([result.log_evidence, *result.means(), *result.variances()])
    elif isinstance(result, float | bw.Probability):
        yield lambda: _not_nan(float(result))


def _as_node(result):
    net = NET.copy()
    try:
        net.add("new", result)
    except bw.Error:
        assert net.names == NET.names
        raise
    _not_nan(net.sample(20, seed=0)["new"])


def call_case(calls, rng):
    function, arguments, options = rng.choice(calls)
    values = [*arguments, *options.values()]
    for _ in range(rng.choice([1, 1, 1, 2])):
        values = changed(rng, values)
    arguments, options = (
        values[: len(arguments)],
        zip(options, values[len(arguments) :], strict=True),
    )

    def run():
        for use in uses(function(*arguments, **dict(options))):
            with contextlib.suppress(bw.Error):
                use()

    return ascii([getattr(function, "__qualname__", function), values]), run


TARGETS = {
    calls.__name__[1:]: partial(call_case, list(calls()))
    for calls in (_building, _distributions, _asking)
}
