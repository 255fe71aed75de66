"""What can be asked of a network, of a time series and of the command line."""

import contextlib
import functools
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import bayesweave as bw

from ..discrete import pyagrum_engines, pyagrum_marginals
from ..harness import Timed
from ..peers import module, to_pyagrum
from . import Operation
from .shapes import Shape, deep_chain

DRAWS, ROWS = 1000, 64
# Nodes. It also takes minutes on a wide star, and underflows on heavy evidence.
LARGEST_FOR_PYAGRUM = 1000


def core(shape: Shape) -> Iterator[Operation]:
    """Every engine is new, so planning is included."""
    net, evidence, work, solving = shape
    names = net.names
    hidden = [name for name in names if name not in evidence] or names
    yield Operation("sample", _drawing(shape), lambda: net.sample(DRAWS, seed=0))
    if any(net.kind(name) == "general" for name in names):
        yield Operation("query", work, lambda: net.copy().query(hidden[0], evidence, seed=0))
        return
    yield _query(shape)
    exact = {
        "one target": lambda: bw.VariableElimination(net).query(hidden[0], evidence),
        "most_probable": lambda: bw.JunctionTree(net).most_probable(evidence),
    }
    yield from (Operation(name, solving, call) for name, call in exact.items())
    yield Operation(
        "sample with evidence",
        solving + _drawing(shape),
        lambda: net.copy().sample(DRAWS, evidence, seed=0),
    )
    draws = net.sample(ROWS, seed=0)
    table = {name: draws[name] for name in evidence}
    yield Operation("query_batch", ROWS * solving, lambda: bw.JunctionTree(net).query_batch(table))


def rest(shape: Shape) -> Iterator[Operation]:
    net, evidence, work, solving = shape
    names, size = net.names, len(net.names)
    first, last = names[0], names[-1]
    draws = net.sample(DRAWS, seed=0)
    frame, structure = draws.to_pandas(), {name: net.parents(name) for name in names}
    event = {first: draws[first][0] if net.states(first) else bw.Interval(0, np.inf)}
    seen = {name: draws[name][:ROWS] for name in evidence}

    def estimate(kind: Any, **options: Any) -> Any:
        with contextlib.suppress(bw.ConvergenceError):
            return kind(net, **options).query(None, evidence)

    with tempfile.TemporaryDirectory() as folder:
        calls: dict[str, tuple[float, Callable[[], Any]]] = {
            "explain": (work, lambda: net.copy().explain(None, evidence)),
            "probability": (solving, lambda: net.copy().probability(event, evidence, seed=0)),
            "joint": (solving, lambda: net.copy().query(first, evidence).joint(names[:2])),
            "log_likelihood": (ROWS * solving, lambda: net.copy().log_likelihood(seen, seed=0)),
            "mutual_information": (solving, lambda: net.copy().mutual_information(first)),
            "d_separated": (size, lambda: net.copy().d_separated(first, last)),
            "markov_blanket": (size, lambda: net.copy().markov_blanket(first)),
            "do": (size, lambda: net.do({first: draws[first][0]})),
            "factors": (work, net.factors),
            "eliminate": (solving, lambda: bw.eliminate(net.factors(), [first])),
            "joint_gaussian": (size * work, net.joint_gaussian),
            "to_dot": (size, net.to_dot),
            "to_networkx": (size, net.to_networkx),
            "pickle": (work, lambda: pickle.loads(pickle.dumps(net))),
            "to_pandas": (frame.size, draws.to_pandas),
            "fit": (_drawing(shape), lambda: bw.fit(structure, frame, pseudocount=1)),
            "BeliefPropagation": (solving, lambda: estimate(bw.BeliefPropagation)),
        }
        for kind in bw.LikelihoodWeighting, bw.ImportanceSampler, bw.GibbsSampler:
            calls[kind.__name__] = _drawing(shape), lambda k=kind: estimate(k, n=DRAWS, seed=0)
        only_tables = all(net.kind(name) == "table" for name in names)
        for suffix in ["json", *["bif", "net", "xdsl", "xmlbif", "uai"] * only_tables]:
            path = Path(folder, f"model.{suffix}")
            calls[f"save {suffix}"] = work, lambda path=path: net.save(path)
            calls[f"load {suffix}"] = work, functools.partial(_load, net, path)
        yield from (Operation(name, *call) for name, call in calls.items())


def _drawing(shape: Shape) -> float:
    """A draw reads one row of a table, but every coefficient of other nodes."""
    net = shape.net
    only_tables = all(net.kind(name) == "table" for name in net)
    return shape.work + DRAWS * (len(net) if only_tables else shape.work)


def _load(net: bw.Network, path: Path) -> bw.Network:
    if not path.exists():  # saving may have been left out as too slow
        net.save(path)
    return bw.load(path)


def _query(shape: Shape) -> Operation:
    """All marginals, beside pyAgrum or, for a lone vector, beside conditioning it in NumPy."""
    net, evidence, _, solving = shape
    names = net.names
    query = Operation("query", solving, lambda: bw.JunctionTree(net).query(None, evidence))
    if all(net.kind(name) == "table" for name in names):
        if (
            len(names) > LARGEST_FOR_PYAGRUM
            or len(evidence) > 100
            or len(net.markov_blanket("x0")) > 30
        ):
            return query
        theirs, make = to_pyagrum(net), pyagrum_engines()["pyAgrum lazy"]
        case = {name: net.states(name).index(label) for name, label in evidence.items()}
        return query._replace(
            peer="pyAgrum",
            theirs=lambda: pyagrum_marginals(make(theirs), case, names),
            check=lambda post, found: np.allclose([post[name].probs for name in names], found),
        )
    if len(names) > 1:
        return query
    joint, values = net.joint_gaussian(), evidence["x0"]
    seen = ~np.isnan(values)
    mean, cov = joint.mean(), joint.cov()

    def condition() -> Any:
        gain = np.linalg.solve(cov[np.ix_(seen, seen)], cov[seen])
        return mean + (values - mean)[seen] @ gain, (cov - cov[seen].T @ gain).diagonal()

    return query._replace(
        peer="NumPy",
        theirs=condition,
        check=lambda post, found: np.allclose([post.means(), post.variances()], found),
    )


def series(size: int) -> Iterator[Operation]:
    steps = max(size // 100, 3)
    for kind in "discrete", "Gaussian", "switching":
        dyn, mode = bw.DynamicNetwork(), 0
        if kind != "Gaussian":
            stay = bw.Categorical([0, 1], [[0.9, 0.1], [0.2, 0.8]], given=[dyn.previous("mode")])
            level = mode = dyn.add("mode", stay, initial=bw.Categorical([0, 1], [0.5, 0.5]))
        if kind != "discrete":
            drift = bw.Normal(0.8 * dyn.previous("level") + mode, sd=1)
            level = dyn.add("level", drift, initial=bw.Normal(0, sd=1))
        dyn.add("y", bw.Normal(level, sd=1))
        data = {"y": dyn.sample(steps, seed=0)["y"]}
        calls = {
            "sample": lambda dyn=dyn: dyn.sample(steps, seed=0),
            "filter": lambda dyn=dyn, data=data: dyn.filter(data),
            "smooth": lambda dyn=dyn, data=data: dyn.smooth(data),
            "forecast": lambda dyn=dyn: dyn.online().forecast(steps),
        }
        yield from (Operation(f"{kind} {name}", 10 * steps, call) for name, call in calls.items())


def commands(size: int) -> Iterator[Operation]:
    """Whole processes. The peer only starts Python, and reads or writes the same table."""
    csv = module("pyarrow.csv")
    net, rows = deep_chain(2000).net, max(size // 10, 10)
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # an installed package has its own
    with tempfile.TemporaryDirectory() as folder:

        def python(*arguments: str) -> Timed:
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, *arguments], env=environment, check=True, capture_output=True
            )
            return Timed(time.perf_counter() - start, 0, elsewhere=True)

        model, large, table, out = (
            str(Path(folder, name)) for name in ("m.json", "l.json", "t.csv", "o")
        )
        net.save(model)
        deep_chain(size).net.save(large)
        csv.write_csv(module("pyarrow").table(net.sample(rows, seed=0).to_pandas()), table)
        read = f"import numpy, pyarrow.csv as c; t = c.read_csv({table!r})"
        copy, parse = (
            f"{read}; c.write_csv(t, {out!r})",
            f"import numpy, json; json.load(open({large!r}))",
        )
        if size < 100:
            yield Operation(
                "import",
                size,
                lambda: python("-c", "import bayesweave"),
                "NumPy",
                lambda: python("-c", "import numpy"),
            )
        lines = {
            "query": ([large, "x0", "--evidence", "x3=s1"], parse),
            "info": ([large], parse),
            "convert": ([large, f"{out}.bif"], parse),
            "sample": ([model, "-n", str(rows), "-o", f"{out}.csv"], copy),
            "score": ([model, table, "x0", "-o", f"{out}.csv"], copy),
            "fit": ([table, "x1:x0", "x2:x1,x0", "-o", f"{out}.json"], read),
        }
        for name, (arguments, script) in lines.items():
            yield Operation(
                name,
                size,
                lambda name=name, own=arguments: python("-m", "bayesweave", name, *own),
                "json" if script == parse else "pyarrow",
                lambda script=script: python("-c", script),
            )
