"""Writing other tools' formats, and what holds for every file that is saved."""

import resource
import signal

import numpy as np
import pytest

import bayesweave as bw
from bayesweave.formats import from_pgmpy, from_pyagrum, save
from formats.samples import BIF, CONTENTS, HYBRID_NET, UAI

EXTENSIONS = ["json", "bif", "xmlbif", "net", "xdsl", "uai"]


def pair(name, states):
    net = bw.Network()
    parent = net.add(name, bw.Categorical(states, [1e-7, 1 - 1e-7]))
    rows = [[0.123456789, 1 - 0.123456789], [1e-30, 1]]
    net.add("child", bw.Categorical(["a", "b"], rows, given=[parent]))
    return net


def exactly(net):
    return [(n, net.states(n), net.parents(n), net.distribution(n).probs.tolist()) for n in net]


@pytest.mark.parametrize("suffix", ["", ".GZ"])
@pytest.mark.parametrize("extension", EXTENSIONS)
def test_round_trip(load, contents, tmp_path, extension, suffix):
    save(load("n.bif", BIF), path := tmp_path / f"out.{extension}{suffix}")
    assert contents(bw.load(path)) == CONTENTS
    assert path.read_bytes().startswith(b"\x1f\x8b") == bool(suffix)


@pytest.mark.parametrize(
    ("name", "label", "refusing"),
    [
        ("level", "low", ""),
        ("level", "kühl", "xdsl"),
        ("level", "very low", "xdsl"),
        ("level", "5\xa0kg", "xdsl"),
        ("level", "(0, 5]", "bif xdsl"),
        ("level", "</a> & 5% #1", "xdsl"),
        ("level", 'say "\\"', "bif net xdsl"),
        ("level", "a//b", "bif xdsl"),
        ("oil level", "low", "bif net xdsl"),
        *[
            ("level", label, "bif xmlbif net xdsl uai")
            for label in ("", " a", "a\nb", "ku\u0308hl")
        ],
    ],
)
@pytest.mark.parametrize("extension", EXTENSIONS)
def test_the_same_labels_and_doubles_or_a_refusal(tmp_path, extension, name, label, refusing):
    net, path = pair(name, [label, "other"]), tmp_path / f"n.{extension}"
    if extension in refusing.split():
        with pytest.raises(bw.FormatError, match=r"level.*\.json"):
            save(net, path)
        assert not list(tmp_path.iterdir())
    else:
        save(net, path)
        assert exactly(bw.load(path)) == exactly(net)


def test_labels_become_text_unless_that_merges_them(tmp_path):
    save(pair("x", [1, True]), path := tmp_path / "n.bif")
    assert bw.load(path).states("x") == ["1", "True"]
    with pytest.raises(bw.FormatError, match="spelled alike"):
        save(pair("x", [1, "1"]), path)


def test_uai_keeps_its_numbers_and_needs_no_comment(load, tmp_path):
    net = load("n.uai", UAI.replace("3 0 1 2", "3 2 1 0").replace("\n1 0\n", "\n1 2\n"))
    save(net, path := tmp_path / "out.uai")
    assert "#" not in path.read_text()
    assert exactly(bw.load(path)) == exactly(net)


@pytest.mark.parametrize("extension", ["net", "xdsl"])
@pytest.mark.parametrize("model", ["waste", "hybrid"])
def test_linear_gaussians(load, tmp_path, extension, model):
    net = bw.examples.load("waste") if model == "waste" else load("n.net", HYBRID_NET)
    save(net, path := tmp_path / f"out.{extension}")
    evidence = {"L": 1.1} if model == "waste" else {"Y": 6.0}
    before, after = net.query(evidence=evidence), bw.load(path).query(evidence=evidence)
    assert after.exact
    assert after.log_evidence == pytest.approx(before.log_evidence, rel=1e-12)
    for name in net:
        if not net.states(name):
            assert after[name].mean() == pytest.approx(before[name].mean(), rel=1e-12)


@pytest.mark.parametrize("extension", EXTENSIONS[1:])
def test_other_nodes_are_refused_and_the_old_file_stays(tmp_path, extension):
    (path := tmp_path / f"n.{extension}").write_text("old")
    vector, curved, dynamic = bw.Network(), pair("x", ["a", "b"]), bw.DynamicNetwork()
    vector.add("odd", bw.MultivariateNormal([0, 0], cov=np.eye(2)))
    curved.add("odd", bw.exp(curved.add("z", bw.Normal(0, sd=1))))
    for net, cause in (
        (vector, "'odd'"),
        (curved, "'(odd|z)'"),
        (dynamic, "dynamic"),
        (bw.Network(), "no var"),
    ):
        with pytest.raises(bw.FormatError, match=cause):
            save(net, path)
    assert path.read_text() == "old"


def test_a_write_that_fails_leaves_the_old_file_and_no_other(tmp_path):
    (path := tmp_path / "n.json").write_text("old")
    net, limits = bw.examples.load("asia"), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"n\.json"):
            save(net, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    with pytest.raises(FileNotFoundError):
        save(net, tmp_path / "absent" / "n.json")


def test_links_and_permissions_are_kept(tmp_path):
    (real := tmp_path / "real.json").touch(0o640)
    (link := tmp_path / "link.json").symlink_to(real.name)
    save(bw.examples.load("asia"), link)
    assert link.is_symlink()
    assert (len(bw.load(real)), real.stat().st_mode & 0o777) == (8, 0o640)


def assert_same_marginals(net, other):
    one, two = net.query(), other.query()
    for name in net:
        assert other.states(name) == net.states(name)
        np.testing.assert_allclose(two[name].probs, one[name].probs, atol=1e-6)


@pytest.mark.parametrize("extension", ["bif", "bifxml", "net"])
def test_pyagrum_reads_it(load, tmp_path, extension):
    gum = pytest.importorskip("pyagrum")
    save(net := load("n.bif", BIF), path := tmp_path / f"out.{extension}")
    assert_same_marginals(net, from_pyagrum(gum.loadBN(str(path))))


@pytest.mark.parametrize("extension", ["xdsl", "uai"])
def test_pyagrum_reads_it_where_parents_have_no_order(tmp_path, extension):
    """It takes several parents in reverse, in other tools' files of these formats too."""
    gum = pytest.importorskip("pyagrum")
    save(net := pair("x", ["a", "b"]), path := tmp_path / f"out.{extension}")
    other = from_pyagrum(gum.loadBN(str(path)))
    table = other.distribution(other.names[1]).probs
    np.testing.assert_allclose(table, net.distribution("child").probs, atol=1e-6)


@pytest.mark.parametrize("extension", ["bif", "xmlbif", "net", "xdsl"])
def test_pgmpy_reads_it(load, tmp_path, extension):
    readers = pytest.importorskip("pgmpy.readwrite")
    save(net := load("n.bif", BIF), path := tmp_path / f"out.{extension}")
    model = getattr(readers, f"{extension.upper()}Reader")(str(path)).get_model()
    assert_same_marginals(net, from_pgmpy(model))


def test_from_pgmpy_gaussian():
    models = pytest.importorskip("pgmpy.models")
    cpd = pytest.importorskip("pgmpy.factors.continuous").LinearGaussianCPD
    model = models.LinearGaussianBayesianNetwork([("x", "y")])
    model.add_cpds(cpd("y", [1, -2], 3, ["x"]))
    with pytest.raises(bw.ModelError, match="'x' has no CPD"):
        from_pgmpy(model)
    model.add_cpds(cpd("x", [5], 2))
    y = from_pgmpy(model).query()["y"]
    assert (y.mean(), y.var()) == pytest.approx((-9, 25))


@pytest.mark.parametrize("convert", [from_pgmpy, from_pyagrum])
def test_other_objects_are_refused(convert):
    with pytest.raises(bw.ModelError, match="not a dict"):
        convert({})


def test_numbers_are_spelled_as_python_spells_them():
    rng = np.random.default_rng(0)
    edges = [0, -0.0, 1, 1e-4, 9.9e-5, 5e-324, 1e15, 1e16, -2.2250738585072014e-308]
    values = np.concatenate([edges, rng.normal(size=2000) * 10.0 ** rng.integers(-8, 18, 2000)])
    assert bw.formats.writing.numbers(values).split() == [*map(repr, values.tolist())]
