"""Each limit that the manual states, tried in a forked child with a cap on its memory.

python -m hardening.limits [quick | NAME...]
"""

import gzip
import json
import os
import resource
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import bayesweave as bw
from formats import samples

MEMORY = 4 * 2**30
CPU_SECONDS = 60
UNIT = bw.Normal(0, sd=1)


def add(node, net=None):
    (bw.Network() if net is None else net).add("new", node)


def coins(count):
    net = bw.Network()
    return net, [net.add(f"c{at}", bw.Categorical([0, 1], [0.5, 0.5])) for at in range(count)]


def load(name, content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return bw.load(path)


def nested_cases(depth, both=False):
    """With `both`, the cases double at each level."""
    (net, [coin]), node = coins(1), UNIT
    for _ in range(depth):
        node = bw.case(coin, {0: node, 1: node if both else UNIT})
    add(node, net)


def configurations(count):
    """The dict is never complete, so this only shows that it is refused in time."""
    net, parents = coins(count)
    add(bw.case(parents, {(0,) * count: UNIT}), net)


def table_product(axes):
    halves = [[f"{side}{at}" for at in range(size)] for side, size in [("a", 16), ("b", axes - 16)]]
    first, second = (bw.Table(names, np.ones([2] * len(names))) for names in halves)
    first * second


def joint_gaussian(size):
    net = bw.Network()
    for at in range(size):
        net.add(f"x{at}", UNIT)
    net.joint_gaussian()


def collapse(count):
    parts = [bw.Normal(at, sd=1) for at in range(count)]
    bw.Mixture(np.full(count, 1 / count), parts).collapse(2)


def padded(name, text, mebibytes):
    """A little short of that size once it is unpacked."""
    spaces = gzip.compress(b" " * (2**20 - 2048))
    load(name, gzip.compress(text.encode()) + spaces * mebibytes)


def bif_parents(states, count):
    names = [f"v{at}" for at in range(count)]
    listed, row = ", ".join("ab"[:states]), ", ".join(["1", "0"][:states])
    text = "".join(f"variable {n} {{ type discrete [{states}] {{{listed}}}; }}" for n in names)
    text += "".join(f"probability ({name}) {{ table {row}; }}" for name in names[1:])
    load("n.bif", f"{text} probability (v0 | {', '.join(names[1:])}) {{ default {row}; }}")


def equation(text):
    load("n.xdsl", samples.HYBRID_XDSL.replace('If(A="a0",2*X,-X)+Normal(3,0.5)', text))


def nested_xml(depth):
    nest = "<a>" * (depth - 2) + "</a>" * (depth - 2)
    load("n.xdsl", samples.XDSL.replace("</smile>", f"<extensions>{nest}</extensions></smile>"))


def native(nodes):
    load("n.json", json.dumps({"format": "bayesweave", "version": 1, "nodes": nodes}))


def point_masses(count, step):
    """Vectors of 4,000 and more, with no noise."""
    sizes = [4000 + step * at for at in range(count)]
    node = {"family": "PointMass"}
    native(
        [
            node | {"name": f"x{at}", "dimension": n, "parameters": [0] * n}
            for at, n in enumerate(sizes)
        ]
    )


def sums_of_coins(count):
    """Each node is a megabyte once it is spelled out for its 16 coins."""
    net, parents = coins(16)
    net.add("x", bw.Normal(sum(parents), sd=1))
    *tables, node = json.loads(bw._core.to_json(net._core))["nodes"]
    native(tables + [node | {"name": f"x{at}"} for at in range(count)])


def many_values(millions):
    head = b'{"format": "bayesweave", "version": 1, "nodes": ['
    load("n.json.gz", gzip.compress(head) + gzip.compress(b"0," * 10**6) * millions)


def fit_parents(child, count):
    table = {f"c{at}": [True, False] for at in range(count)}
    bw.fit({"y": list(table)}, table | {"y": child})


# A name, then a function, a size that works, one that is refused, and whether the first is quick.
# None stands for a size that the cap on memory would not allow.
LIMITS = {
    "states": (lambda n: add(bw.Categorical(range(n), np.full(n, 1 / n))), 32_000, 32_001, True),
    "components": (lambda n: add(bw.Mixture(np.full(n, 1 / n), [UNIT] * n)), 32_000, 32_001, True),
    "vector": (lambda n: add(bw.PointMass(np.zeros(n))), 10_000, 10_001, False),
    "configurations": (configurations, None, 32, True),
    "depth of cases": (nested_cases, 100, 101, True),
    "count of cases": (partial(nested_cases, both=True), 21, 22, False),
    "shape": (lambda shape: bw.Gamma(shape, rate=1).ppf(0.3), 1e15, 1.1e15, True),
    "least sd": (lambda sd: add(bw.Normal(0, sd=sd)), 1e-154, 9e-155, True),
    "greatest sd": (lambda sd: add(bw.Normal(0, sd=sd)), 1e154, 1.1e154, True),
    "table": (table_product, 27, 32, False),
    "table in memory": (table_product, 20, 31, True),
    "joint Gaussian": (joint_gaussian, 10_000, 10_001, False),
    "collapse": (collapse, 20_000, 20_001, False),
    "threads": (lambda n: [bw.set_threads(n), coins(9)[0].sample(10**6)], 1024, 1025, True),
    "file size": (partial(padded, "n.bif.gz", samples.BIF), 128, 129, False),
    "JSON size": (partial(padded, "n.json.gz", samples.JSON), 500, 1030, False),
    "JSON values": (many_values, None, 70, True),
    "entries in a file": (partial(bif_parents, 2), 25, 26, False),
    "parents in a file": (partial(bif_parents, 1), 32, 33, True),
    "depth of XML": (nested_xml, 100, 101, True),
    "depth of an equation": (lambda n: equation("(" * n + "X" + ")" * n), 99, 101, True),
    "outcomes": (
        lambda n: equation("+".join(f"{2**k}*Bernoulli(.5)" for k in range(n))),
        8,
        9,
        True,
    ),
    "equal point masses": (partial(point_masses, step=0), 40, None, True),
    "point masses": (partial(point_masses, step=1), 4, 40, False),
    "sums of coins": (sums_of_coins, 500, 2500, False),
    "fitted table": (partial(fit_parents, ["a", "b"]), 25, 26, False),
    "fitted regressions": (partial(fit_parents, [0.5, 1]), 18, 19, False),
}
SLOW_TO_REFUSE = {"file size", "JSON size", "JSON values"}  # They are unpacked first.


def attempt(function, size):
    """The outcome, the CPU seconds and the peak of memory in megabytes."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        try:
            function(size)
            outcome = "works"
        except bw.Error:
            outcome = "refused"
        except Exception as error:
            outcome = repr(error)
        os.write(writer, outcome[:200].encode())
        os._exit(0)
    os.close(writer)
    _, status, usage = os.wait4(child, 0)
    with os.fdopen(reader) as pipe:
        outcome = pipe.read() or f"ended with status {status}"
    return outcome, round(usage.ru_utime + usage.ru_stime, 2), usage.ru_maxrss // 1024


if __name__ == "__main__":
    quick, names = sys.argv[1:] == ["quick"], [name for name in sys.argv[1:] if name != "quick"]
    for name in names or LIMITS:
        function, below, past, is_quick = LIMITS[name]
        for size, expected in (below, "works"), (past, "refused"):
            is_slow = name in SLOW_TO_REFUSE if expected == "refused" else not is_quick
            if size is not None and not (quick and is_slow):
                print(json.dumps([name, size, expected, *attempt(function, size)]), flush=True)
