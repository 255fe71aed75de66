"""Damaged files and command lines. What still loads must save, load again and answer."""

import atexit
import contextlib
import gzip
import json
import re
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import bayesweave as bw
from bayesweave import _core
from bayesweave.cli.evidence import parse_evidence
from formats import samples

FOLDER = tempfile.TemporaryDirectory()
atexit.register(FOLDER.cleanup)
NATIVE = Path(samples.__file__).with_name("version1.json").read_text(encoding="utf-8")
DYNAMIC = Path(samples.__file__).with_name("version1_dynamic.json").read_text(encoding="utf-8")
NUMBERS = ["0", "1", "2", "-1", "0.5", "1e-320", "1e-200", "1e308", "1e999", "32001", "nan", "inf"]
NUMBERS += [str(2**31), str(2**32 + 1), str(2**63), "9" * 5000, "-0", "1_0", "0x1", "\u0663"]
WORDS = [*"\"'\\/*%|,;(){}[]=-<>&#^?:.\0\r\n\t", "//", "/*", "<!--", "&#0;", "\\ud800", "é", '""']
WORDS += ["null", "true", "default", "table", "normal", "continuous", "\u0301", "\ufeff", "²", ""]
FUNCTIONS = "If Choose And Or Min Max Sum Abs Exp Ln Log10 Sqrt Pow Sin Cos Tanh Normal Bernoulli"
FUNCTIONS += " Uniform Beta Binomial Poisson"


def damage(rng, text):
    pieces = re.findall(r"[\w.]+|\s+|.", text)
    for _ in range(rng.choice([1, 1, 1, 2, 3, 8])):
        at = rng.randrange(len(pieces))
        span = slice(at, at + rng.choice([1, 2, 5, 30]))
        match rng.randrange(8):
            case 0:
                pieces[span] = [""]
            case 1:
                pieces[at:at] = pieces[span] * rng.choice([1, 1, 40, 3000])
            case 2:
                pieces[rng.randrange(len(pieces)) : 0] = pieces[span]
            case 3:
                pieces[at] = rng.choice(WORDS) + rng.choice(["", pieces[at]])
            case 4 | 5:
                places = [k for k, piece in enumerate(pieces) if piece[:1].isdigit()]
                pieces[rng.choice(places or [at])] = rng.choice(NUMBERS)
            case _:
                places = [k for k, piece in enumerate(pieces) if piece[:1].isalpha()] or [at]
                pieces[rng.choice(places)] = pieces[rng.choice(places)]
        if len(pieces) > 20_000:
            break
    return "".join(pieces)


def damage_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 1, len(data)])] = rng.randbytes(rng.randint(0, 2))
    return bytes(data)


def containers(value):
    if isinstance(value, dict | list) and value:
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


def damage_json(rng, text):
    """Keeps the syntax, and mostly gives a key a value that it has elsewhere."""
    document = json.loads(text)
    pairs = [p for each in containers(json.loads(text)) if type(each) is dict for p in each.items()]
    others = [0, 1, 2, -1, 0.5, 2**31, 1e308, 1e-200, "inf", "-inf", True, None, [], {}, "\ud800"]
    for place in rng.sample(list(containers(document)), rng.randint(1, 2)):
        key = rng.choice(list(place) if isinstance(place, dict) else range(len(place)))
        alike = [value for name, value in pairs if name == key] or others
        place[key] = rng.choice(rng.choice([alike, alike, [*others, {"term": 0}, {"term": 1}]]))
        if rng.random() < 0.15:
            del place[key]
    return json.dumps(document)


def equation(rng, depth=3):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(["X", "X", "A", "B", 'A="a0"', "1", "0.5", rng.choice(NUMBERS)])
    parts = [equation(rng, depth - 1) for _ in range(rng.choice([1, 1, 2, 2, 2, 3, 4]))]
    if rng.random() < 0.5:
        return f"{rng.choice(FUNCTIONS.split())}({','.join(parts)})"
    if len(parts) == 3:
        return "({} ? {} : {})".format(*parts)
    return f"(-{rng.choice([*'++-*/^=', '&lt;', '&gt;=', '&lt;&gt;']).join(parts)})"


def write(name, data):
    path = Path(FOLDER.name, name)
    path.unlink(missing_ok=True)  # overwriting makes some file systems wait for the disk
    path.write_bytes(data)
    return path


def load_and_use(name, data):
    try:
        net = bw.load(write(name, data))
    except bw.Error as error:
        assert isinstance(error, bw.FormatError), error
        assert re.search(r", line \d+: |gzip|not text", str(error)), error
        raise
    text = _core.to_json(net._core)
    assert _core.to_json(_core.model_from_json(text)) == text
    with contextlib.suppress(bw.ModelError):  # A parameter may be out of range for some draw.
        use(net.unroll(2) if isinstance(net, bw.DynamicNetwork) else net)


def use(net):
    """Every other value of a draw is evidence that can be met."""
    names = net.names
    draw = net.sample(1, seed=0)
    assert all(np.isfinite(draw[name]).all() for name in names if not net.states(name))
    evidence = {name: draw[name][0] for name in names[len(str(names)) % 2 :: 2]}
    net.add("apart from all", bw.Categorical([0, 1], [0.5, 0.5]))
    try:
        assert bw.JunctionTree(net).query("apart from all", evidence).exact
    except bw.ImpossibleEvidence as error:
        raise AssertionError(error) from None


def file_case(name, texts, rng):
    text = rng.choice(texts)
    text = (damage_json if name == "n.json" and rng.random() < 0.7 else damage)(rng, text)
    data = text.encode(rng.choice(["utf-8"] * 18 + ["utf-16", "cp1252"]), "replace")
    data = damage_bytes(rng, data) if rng.random() < 0.1 else data
    return name, partial(load_and_use, name, data)


def equation_case(rng):
    text = damage(rng, equation(rng)) if rng.random() < 0.2 else equation(rng)
    xdsl = samples.HYBRID_XDSL.replace("<parents>X A<", "<parents>X A B<")
    xdsl = xdsl.replace('If(A="a0",2*X,-X)+Normal(3,0.5)', text)
    return text, partial(load_and_use, "n.xdsl", xdsl.encode())


def gzip_case(rng):
    name, text = rng.choice([("n.bif.gz", samples.BIF), ("n.json.gz", DYNAMIC)])
    data = gzip.compress(text.encode(), rng.choice([0, 6]), mtime=0)
    return name, partial(load_and_use, name, damage_bytes(rng, data))


def uai_case(rng):
    net = bw.load(write("n.uai", samples.UAI.encode()))
    read, text = rng.choice(
        [
            (bw.formats.load_factors, samples.UAI.replace("BAYES", "MARKOV")),
            (partial(bw.formats.load_evidence, network=rng.choice([net, None])), "1\n2 0 1 1 2\n"),
        ]
    )
    text = damage(rng, text)
    return repr(text), lambda: read(write("n.txt", text.encode()))


def evidence_case(rng):
    net = bw.examples.load("waste")
    net.add("v", bw.MultivariateNormal([net["D"], 0], cov=np.eye(2)))
    items = ["W=industrial", "B=stable,unstable", "C=-0.9", "L=1..2.5", "v=1,", "Min=..0"]
    items = [rng.choice([damage(rng, item), item]) for item in rng.sample(items, 2)]
    if rng.random() < 0.02:
        items[0] += "\udcff"  # how Python spells a byte of an argument that is not UTF-8

    def run():
        post = net.query("F", parse_evidence(net, items), seed=0, tolerance=0.1, timeout=0.5)
        assert np.isfinite(post["F"].probs).all()

    return repr(items), run


TARGETS = {
    "native": partial(file_case, "n.json", [NATIVE]),
    "dynamic": partial(file_case, "n.json", [DYNAMIC]),
    "bif": partial(file_case, "n.bif", [samples.BIF]),
    "dsc": partial(file_case, "n.dsc", [samples.DSC]),
    "net": partial(file_case, "n.net", [samples.NET, samples.HYBRID_NET]),
    "xmlbif": partial(file_case, "n.xmlbif", [samples.XMLBIF]),
    "xdsl": partial(file_case, "n.xdsl", [samples.HYBRID_XDSL]),
    "equation": equation_case,
    "uai": partial(file_case, "n.uai", [samples.UAI]),
    "uai-other": uai_case,
    "pgmpy": partial(file_case, "n.json", [samples.JSON]),
    "gzip": gzip_case,
    "evidence": evidence_case,
}
