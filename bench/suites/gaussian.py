"""Exact Gaussian and hybrid inference. A query plans, runs, and reads every mean and variance."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

import bayesweave as bw
import reference
from hybrid.tracker import tracker
from support import to_network

from ..data import networks
from ..harness import Bench, Contender
from ..models import read_model
from ..peers import module

Evidence = dict[str, Any]
Parents = Callable[[int, np.random.Generator], Any]

# The parents of each node, by its index.
SHAPES: dict[str, Parents] = {
    "chain": lambda at, _: [at - 1] if at else [],
    "star": lambda at, _: [0] if at else [],
    "sparse": lambda at, rng: at - 1 - rng.choice(min(at, 20), min(at, 3), replace=False),
    "grid": lambda at, _: [at - 1] * (at % 100 > 0) + [at - 100] * (at >= 100),
    "dense": lambda at, _: range(at),
}


def run(bench: Bench) -> None:
    large = ["chain", "star", "sparse", "grid"]
    with bench.table("Large sparse Gaussian networks", "ms", each=8) as table:
        cases = [f"{shape}-{1000 if bench.quick else 10_000}" for shape in large]
        for case in bench.select(cases, slow=["grid-10000"]):
            model = _model(case)
            evidence = _evidence(model)
            peers = {"GTSAM": lambda m=model, e=evidence: _gtsam(m, e)}
            table.compare(case, _ours(model, evidence), peers, _agree)

    small = ["ecoli70", "magic-niab", "sparse-200", "dense-30", "dense-100", "dense-300"]
    with bench.table("Small or dense Gaussian networks", "us", each=2) as table:
        for case in bench.select(small if bench.quick else [*small, "dense-1000"]):
            model = _model(case)
            evidence = _evidence(model)
            peers = {"NumPy": lambda m=model, e=evidence: _numpy(m, e)}
            table.compare(case, _ours(model, evidence), peers, _agree)

    with bench.table("Switching tracker", "ms", each=10) as table:
        for case in bench.select(f"tracker-{n}" for n in ([8] if bench.quick else [8, 14])):
            model = tracker(int(case.split("-")[1]), position_variance=0.01)
            sensors = [name for name in model.names if name.startswith("z")]
            evidence = reference.random_evidence(model, 0, len(sensors), among=sensors)
            peers = {"GTSAM": lambda m=model, e=evidence: _gtsam_hybrid(m, e)}
            table.compare(case, _ours_hybrid(model, evidence), peers, _agree)

    with bench.table("Gaussian cases with 30% blanks", "us a row") as table:
        for case in bench.select(["ecoli70", "magic-niab", "waste", "healthcare"]):
            batch, singly = _batches(_model(case), 2000 if bench.quick else 20_000)
            table.compare(case, batch, {"a query a row": lambda peer=singly: peer}, _agree)


def _model(case: str) -> reference.Model:
    shape, _, size = case.partition("-")
    if shape not in SHAPES:
        return read_model(networks()[case])
    rng, nodes = np.random.default_rng(0), []
    for at in range(int(size)):
        parents = tuple(f"x{parent}" for parent in SHAPES[shape](at, rng))
        weights = rng.uniform(-1, 1, (1, len(parents))) / np.sqrt(max(len(parents), 1))
        intercept, variance = rng.normal(size=1), rng.uniform(0.5, 2, (1, 1))
        nodes.append(reference.Gaussian(f"x{at}", intercept, weights, variance, parents, (), False))
    return reference.Model(nodes)


def _evidence(model: reference.Model) -> Evidence:
    return reference.random_evidence(model, 0, len(model.names) // 10)


def _agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return np.allclose(ours, theirs, rtol=1e-8, atol=1e-9)


def _ours(model: reference.Model, evidence: Evidence) -> Contender:
    net = to_network(model)
    free = [name not in evidence for name in model.names]

    def query() -> Any:
        post = bw.JunctionTree(net).query(None, evidence)
        return post.means(), post.variances()

    return Contender(query, summary=lambda result: np.array(result)[:, free])


def _numpy(model: reference.Model, evidence: Evidence) -> Contender:
    """Conditions the joint Gaussian, forming only the covariances that the answer needs."""
    position = {name: at for at, name in enumerate(model.names)}
    system = np.eye(len(position))
    for at, node in enumerate(model.nodes):
        system[at, [position[name] for name in node.parents]] = -node.weights[0]
    intercepts = np.array([node.intercept.item() for node in model.nodes])
    sds = np.sqrt([node.cov.item() for node in model.nodes])
    free = [name not in evidence for name in model.names]

    def query() -> Any:
        seen = np.array([position[name] for name in evidence])
        inverse = np.linalg.inv(system)
        mean, root = inverse @ intercepts, inverse * sds
        cross = root[seen] @ root.T
        gain = np.linalg.solve(cross[:, seen], cross)
        residual = np.array(list(evidence.values())) - mean[seen]
        return mean + residual @ gain, (root * root).sum(axis=1) - (gain * cross).sum(axis=0)

    return Contender(query, summary=lambda result: np.array(result)[:, free])


def _jacobian(model: reference.Model, evidence: Evidence, name: str, state: Any = ()) -> Any:
    """A node with independent noises as a GTSAM factor; None if nothing in it is unknown."""
    gtsam, node = module("gtsam"), model[name]
    ends = np.cumsum([model[parent].size for parent in node.parents], dtype=int)
    blocks = [np.eye(node.size), *np.split(-node.weights[state], ends, axis=1)[:-1]]
    terms, constant = [], node.intercept[state]
    for other, block in zip([name, *node.parents], blocks, strict=True):
        if other in evidence:
            constant = constant - block @ np.atleast_1d(evidence[other])
        else:
            terms.append((_key(other), block))
    noise = gtsam.noiseModel.Diagonal.Variances(np.diag(node.cov[state]))
    if len(terms) > 3:
        return gtsam.GaussianConditional(terms, 1, constant, noise)
    return gtsam.JacobianFactor(*itertools.chain(*terms), constant, noise) if terms else None


def _key(name: str) -> int:
    return int(module("gtsam").symbol(name[0], int("".join(filter(str.isdigit, name)))))


def _gtsam(model: reference.Model, evidence: Evidence) -> Contender:
    graph = module("gtsam").GaussianFactorGraph()
    for factor in filter(None, (_jacobian(model, evidence, name) for name in model.names)):
        graph.add(factor)
    keys = [_key(name) for name in model.names if name not in evidence]

    def query() -> Any:
        tree = graph.eliminateMultifrontal()
        return tree.optimize(), [tree.marginalCovariance(key) for key in keys]

    return Contender(
        query, summary=lambda result: [[result[0].at(key)[0] for key in keys], np.ravel(result[1])]
    )


def _ours_hybrid(model: reference.Model, evidence: Evidence) -> Contender:
    net = to_network(model)
    return Contender(
        lambda: bw.JunctionTree(net).query(None, evidence),
        summary=lambda post: np.array([post[node.name].probs for node in model.discrete]),
    )


def _gtsam_hybrid(model: reference.Model, evidence: Evidence) -> Contender:
    """Only its elimination is timed: it has no call for the moments of a mixture."""
    gtsam = module("gtsam")
    graph = gtsam.HybridGaussianFactorGraph()
    for node in model.discrete:
        keys = [(_key(name), 2) for name in (*node.parents, node.name)]
        graph.push_back(gtsam.DecisionTreeFactor(keys, node.table.ravel().tolist()))
    for node in model.continuous:
        if node.switches:
            branches = [
                (_jacobian(model, evidence, node.name, state), np.log(cov.item()) / 2)
                for state, cov in enumerate(node.cov)
            ]
            graph.push_back(gtsam.HybridGaussianFactor((_key(node.switches[0]), 2), branches))
        else:
            graph.push_back(_jacobian(model, evidence, node.name))

    def summary(net: Any) -> np.ndarray:
        discrete, values = net.discreteMarginal(), gtsam.DiscreteValues()
        joint = np.zeros([2] * len(model.discrete))
        for states in np.ndindex(joint.shape):
            for node, state in zip(model.discrete, states, strict=True):
                values[_key(node.name)] = state
            joint[states] = discrete.evaluate(values)
        return np.array([np.einsum(joint, range(joint.ndim), [at]) for at in range(joint.ndim)])

    return Contender(graph.eliminateSequential, summary=summary)


def _batches(model: reference.Model, rows: int) -> tuple[Contender, Contender]:
    net, rng, few = to_network(model), np.random.default_rng(0), 100
    draws = net.sample(rows, seed=0)
    names = [node.name for node in model.continuous]
    table = {name: np.where(rng.random(rows) < 0.3, np.nan, draws[name]) for name in names}
    cases = [
        {name: cells[row] for name, cells in table.items() if not np.isnan(cells[row])}
        for row in range(few)
    ]
    batch = Contender(
        lambda: net.query_batch(table, names),
        rows,
        lambda answers: np.array([answers.mean(name)[:few] for name in names]).T,
    )
    singly = Contender(
        lambda: [bw.JunctionTree(net).query(names, case).means() for case in cases], few
    )
    return batch, singly
