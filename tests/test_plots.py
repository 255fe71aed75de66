import itertools

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import bayesweave as bw
from support import data_path

matplotlib.use("agg")
HOSTILE = '$\\bad{$ <b>"x"</b> & \\N'


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize(
    ("name", "evidence"),
    [
        ("asia", {"xray": "yes"}),
        ("waste", {"W": "industrial", "C": -0.9}),
        ("alarm", {"BP": "LOW"}),
    ],
)
def test_no_labels_overlap_and_the_evidence_is_marked(name, evidence):
    net = (
        bw.load(data_path("networks", "alarm.bif.gz"))
        if name == "alarm"
        else bw.examples.load(name)
    )
    ax = bw.plot.network(net, posterior=net.query(None, evidence))
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert set(net) <= {text.get_text() for text in ax.texts}
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    frames = [patch for patch in ax.patches if isinstance(patch, matplotlib.patches.FancyBboxPatch)]
    assert [
        name
        for name, frame in zip(net, frames, strict=True)
        if frame.get_facecolor() != (1, 1, 1, 1)
    ] == list(evidence)


@pytest.fixture
def net():
    net = bw.Network()
    m = net.add(HOSTILE, bw.Categorical([HOSTILE, "b", "c"], [0.2, 0.5, 0.3]))
    x = net.add("x", bw.case(m, {HOSTILE: 0, "b": bw.Normal(1, sd=1), "c": bw.Normal(4, sd=0.5)}))
    net.add("v", bw.MultivariateNormal([x, -x], cov=np.eye(2)))
    net.add("count", bw.Poisson(rate=2))
    return net


def test_a_marginal_holds_all_the_probability(net):
    for post in net.query(["x", "v"]), bw.PriorSampler(net, n=20_000, seed=0).query():
        shown = bw.plot.data.marginal(post, "x")
        assert shown["atoms"].tolist() == [0] and shown["masses"] == pytest.approx([0.2], abs=0.01)
        assert np.trapezoid(shown["density"], shown["x"]) == pytest.approx(0.8, abs=0.02)
        assert bw.plot.marginal(post, "v[1]").get_xlabel() == "v[1]"
        with pytest.raises(bw.EvidenceError, match=r"v\[0\]"):
            bw.plot.marginal(post, "v")
    counts = bw.plot.data.marginal(post, "count")
    assert counts["masses"][0] == pytest.approx(np.exp(-2), abs=0.01) and not len(counts["x"])


def test_a_joint_has_an_ellipse_for_each_component(net):
    shown = bw.plot.data.joint(net.query("x"), "v[1]", "x")
    np.testing.assert_allclose(shown["weights"], [0.5, 0.3, 0.2])
    np.testing.assert_allclose(shown["covariances"][0], [[2, -1], [-1, 1]])
    assert len(bw.plot.joint(net.query("x"), "v[1]", "x").lines) == 6


def test_a_running_estimate_ends_at_the_answer(net):
    evidence = {"v": [1, np.nan]}
    truth = net.query("x", evidence)["x"].mean()
    for sampler in bw.LikelihoodWeighting, bw.GibbsSampler:
        draws = sampler(net, n=20_000, seed=0).sample(evidence)
        shown = bw.plot.data.convergence(draws, "x")
        assert shown["estimate"][-1] == pytest.approx(truth, abs=4 * shown["stderr"][-1])
        assert 0.002 < shown["stderr"][-1] < 0.05
        assert bw.plot.convergence(draws, HOSTILE, "b").get_xscale() == (
            "linear" if sampler is bw.GibbsSampler else "log"
        )
    assert len(bw.plot.trace(draws, "v[0]").lines) == 8


def test_a_track_and_its_band():
    dyn = bw.DynamicNetwork()
    dyn.add(
        "y",
        bw.Normal(
            dyn.add("x", bw.Normal(dyn.previous("x"), var=1), initial=bw.Normal(0, var=1)), var=1
        ),
    )
    ax = pyplot.subplots()[1]
    assert (
        bw.plot.track(dyn.filter({"y": [np.nan, np.nan, 2]}), "x", observed=[None, None, 2], ax=ax)
        is ax
    )
    assert ax.lines[0].get_ydata() == pytest.approx([0, 0, 1.5])
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(
        1.5 + 1.96 * 0.75**0.5, abs=1e-3
    )


def test_names_stay_text(net):
    prior, post = net.query([HOSTILE, "x", "v"]), net.query([HOSTILE, "x", "v"], {"v": [1, 1]})
    for ax in bw.plot.network(net, post), bw.plot.prior_posterior(prior, post, HOSTILE):
        ax.figure.canvas.draw()
    for result in post, net.query_batch({"x": [1]}, HOSTILE):
        assert "<b>" not in result._repr_html_() and "&lt;b&gt;" in result._repr_html_()
    assert r'n0 [label="$\\bad{$ <b>\"x\"</b> &amp; \\N", shape=box];' in net.to_dot()
    assert list(net.to_networkx().edges) == [(HOSTILE, "x"), ("x", "v")]


def test_bars_are_paired_by_label():
    first, second = bw.Network(), bw.Network()
    first.add("s", bw.Categorical(["a", "b"], [0.9, 0.1]))
    second.add("s", bw.Categorical(["b", "a"], [0.1, 0.9]))
    ax = bw.plot.prior_posterior(first.query(), second.query(), "s")
    assert {(round(bar.get_center()[1]), bar.get_width()) for bar in ax.patches} == {
        (0, 0.9),
        (1, 0.1),
    }


@pytest.mark.parametrize("n", [2000, 8000, 100_000])
def test_a_running_estimate_has_readable_labels(n):
    ax = bw.plot.convergence(bw.GibbsSampler(bw.examples.load("waste"), n, seed=0).sample(), "F")
    ax.figure.canvas.draw()
    labels = [label for label in ax.get_xticklabels(which="both") if label.get_text()]
    boxes = [label.get_window_extent() for label in labels]
    assert boxes and not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert ax.get_ylabel() == "P(F = defect)"


def test_boxes_tell_long_names_and_large_means_apart():
    net = bw.Network()
    net.add("patient_blood_pressure_reading_morning", bw.Normal(101325.4, sd=0.3))
    net.add("patient_blood_pressure_reading_evening", bw.Normal(2024, sd=3))
    texts = {text.get_text() for text in bw.plot.network(net, net.query()).texts}
    assert {"101325.4 ± 0.3", "2024 ± 3"} < texts and len(texts) == 5
