"""Dynamic networks that several test files share, and their answers by unrolling."""

import numpy as np

import bayesweave as bw


def local_level():
    dyn = bw.DynamicNetwork()
    level = dyn.add(
        "level", bw.Normal(dyn.previous("level"), var=1469.1), initial=bw.Normal(0, var=1e7)
    )
    dyn.add("flow", bw.Normal(level, var=15099))
    return dyn


def tracker():
    """Constant velocity, with noise in the velocity alone and a sensor that may be faulty."""
    dyn = bw.DynamicNetwork()
    x = dyn.add(
        "x",
        bw.MultivariateNormal(
            np.array([[1, 1], [0, 1]]) @ dyn.previous("x"), cov=np.diag([0, 0.01])
        ),
        initial=bw.MultivariateNormal([0, 1], cov=np.eye(2)),
    )
    fault = dyn.add(
        "fault",
        bw.Categorical([False, True], [[0.95, 0.05], [0.3, 0.7]], given=[dyn.previous("fault")]),
        initial=bw.Categorical([False, True], [0.95, 0.05]),
    )
    dyn.add("z", bw.Normal(x[0], sd=bw.case(fault, {False: 0.5, True: 5})))
    return dyn


def volatility():
    dyn = bw.DynamicNetwork()
    h = dyn.add("h", bw.Normal(0.9 * dyn.previous("h"), sd=0.4), initial=bw.Normal(0, sd=1))
    dyn.add("y", bw.Normal(0, sd=bw.exp(h / 2)))
    return dyn


def random_dynamic(seed, discrete, continuous, *, carry=True, singular=True):
    """Nodes d0, d1, ... and then c0, c1, ..., with random parents in their slice and the last."""
    rng = np.random.default_rng(seed)
    counts = {f"d{at}": int(rng.integers(2, 4)) for at in range(discrete)}
    sizes = {f"c{at}": int(rng.choice([0, 0, 2, 3])) for at in range(continuous)}
    dyn = bw.DynamicNetwork()

    def parents(names, later, chance):
        found = [(dyn[name], name) for name in names if name in dyn]
        found += [(dyn.previous(name), name) for name in names if later]
        return [entry for entry in found if rng.random() < chance]

    def table(name, later):
        given = parents(counts, later, 0.45)[-3:]
        probs = rng.random([counts[parent] for _, parent in given] + [counts[name]]) + 0.1
        probs[..., 1:] *= rng.random(probs[..., 1:].shape) > 0.15
        probs /= probs.sum(axis=-1, keepdims=True)
        return bw.Categorical(range(counts[name]), probs, given=[handle for handle, _ in given])

    def gaussian(name, later):
        given, width = parents(sizes, later and carry, 0.6), sizes[name] or 1
        rank = width - (singular and rng.random() < 0.3)

        def one():
            mean = rng.normal(size=width)
            for handle, parent in given:
                weights = rng.normal(size=(width, sizes[parent] or 1)) / 2
                mean = mean + (weights @ handle if sizes[parent] else weights[:, 0] * handle)
            root = rng.normal(size=(width, rank + 2 * (rank == width)))
            if sizes[name]:
                return bw.MultivariateNormal(mean, cov=root @ root.T)
            return bw.Normal(mean[0], var=(root**2).sum())

        switch = parents(counts, later, 0.5)[:1]
        if not switch:
            return one()
        return bw.case(switch[0][0], {state: one() for state in range(counts[switch[0][1]])})

    for name in counts:
        dyn.add(name, table(name, True), initial=table(name, False))
    for name in sizes:
        dyn.add(name, gaussian(name, True), initial=gaussian(name, False))
    return dyn


def random_data(dyn, steps, seed, chance=0.4):
    """One run of the network, with each scalar seen by this chance."""
    rng, run, data = np.random.default_rng(seed), dyn.sample(steps, seed=seed), {}
    for name in dyn:
        values = run[name].astype(object if dyn.states(name) else float)
        values[rng.random(values.shape) > chance] = None if dyn.states(name) else np.nan
        data[name] = values
    return data


def evidence_of(data, end=None):
    return {
        f"{name}[{time}]": value
        for name, column in data.items()
        for time, value in enumerate(column[:end])
        if value is not None and (isinstance(value, str) or not np.isnan(value).all())
    }


def assert_matches(track, row, posterior, time, dyn, tolerance=1e-8):
    for name in dyn:
        marginal = posterior[f"{name}[{time}]"]
        if dyn.states(name):
            pairs = [(track.probs(name), marginal.probs)]
        else:
            spread = marginal.cov() if dyn[name].shape else marginal.var()
            pairs = [(track.mean(name), marginal.mean()), (track.cov(name), spread)]
        for ours, theirs in pairs:
            np.testing.assert_allclose(
                ours[row], theirs, rtol=tolerance, atol=tolerance, err_msg=f"{name}[{time}]"
            )


def assert_equals_unrolled(dyn, data, **options):
    """Filtering, smoothing, forecasting and the log evidence."""
    steps = len(next(iter(data.values())))
    engine = bw.JunctionTree(dyn.unroll(steps))
    filtered, smoothed = dyn.filter(data, **options), dyn.smooth(data, **options)
    assert filtered.exact and smoothed.exact
    for time in range(steps):
        posterior = engine.query(None, evidence_of(data, time + 1))
        assert_matches(filtered, time, posterior, time, dyn)
        total = filtered.log_likelihoods[: time + 1].sum()
        np.testing.assert_allclose(total, posterior.log_evidence, rtol=1e-8, atol=1e-8)
    for time in range(steps):
        assert_matches(smoothed, time, posterior, time, dyn)
    np.testing.assert_allclose([filtered.log_evidence, smoothed.log_evidence], total, atol=1e-10)
    ahead = dyn.forecast({name: column[:-2] for name, column in data.items()}, 2, **options)
    posterior = engine.query(None, evidence_of(data, steps - 2))
    for row, time in enumerate(ahead.times):
        assert_matches(ahead, row, posterior, time, dyn)


def jumps_among_outliers(chance):
    dyn = bw.DynamicNetwork()
    jump = dyn.add("jump", bw.Categorical([0, 1], [1 - chance, chance]))
    outlier = dyn.add("outlier", bw.Categorical([0, 1], [0.9, 0.1]))
    move = bw.Normal(dyn.previous("x"), sd=0.05 + 10 * jump)
    dyn.add("y", bw.Normal(dyn.add("x", move, initial=bw.Normal(0, sd=1)), sd=1 + 4 * outlier))
    return dyn
