"""Networks of about `size` parameters, or as much arithmetic, each with some evidence."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import bayesweave as bw


class Shape(NamedTuple):
    """`work` is the numbers in the network, and `solving` the multiplications of a query."""

    net: bw.Network
    evidence: dict[str, Any]
    work: float
    solving: float


def _discrete(parents: list[list[int]], states: int, seen: Any) -> Shape:
    net, nodes, rng = bw.Network(), [], np.random.default_rng(len(parents))
    work = sum(states ** (len(own) + 1) for own in parents)
    labels, rows = [f"s{at}" for at in range(states)], 0.1 + rng.random((work // states, states))
    rows /= rows.sum(axis=1, keepdims=True)
    for at, own in enumerate(parents):
        count = states ** len(own)
        table, rows = rows[:count].reshape((states,) * (len(own) + 1)), rows[count:]
        given = [nodes[parent] for parent in own]
        nodes.append(net.add(f"x{at}", bw.Categorical(labels, table, given=given)))
    return Shape(net, {f"x{at}": labels[at % states] for at in seen}, work, work)


def _count(size: int) -> int:
    return max(size // 100, 4)


def deep_chain(size: int, states: int = 3) -> Shape:
    return _discrete([[], *([at] for at in range(_count(size) - 1))], states, [_count(size) - 1])


def wide_star(size: int) -> Shape:
    return _discrete([[]] + [[0]] * _count(size), 3, [1, 2])


def many_states(size: int) -> Shape:
    return deep_chain(600, max(round((size / 5) ** 0.5), 2))


def many_parents(size: int) -> Shape:
    count = max(round(np.log(size) / np.log(3)) - 1, 2)
    return _discrete([[]] * count + [list(range(count))], 3, [count])


def heavy_evidence(size: int) -> Shape:
    """A chain whose every link has nine observed children."""
    count = max(_count(size) // 10, 2)
    parents = [[], *([at] for at in range(count - 1)), *([at // 9] for at in range(9 * count))]
    return _discrete(parents, 3, range(count, 10 * count))


def _gaussian(count: int, reach: int, switched: bool = False) -> Shape:
    net, nodes, rng = bw.Network(), [], np.random.default_rng(count)
    shift = net.add("mode", bw.Categorical(range(4), [0.25] * 4)) if switched else 0
    for at in range(count):
        given = nodes[-reach:]
        terms = (rng.uniform(-1, 1) / len(given) ** 0.5 * node for node in given)
        nodes.append(net.add(f"x{at}", bw.Normal(sum(terms, shift), sd=rng.uniform(0.5, 2))))
    evidence = {f"x{at}": rng.normal() for at in (count // 2, count - 1)}
    return Shape(net, evidence, count * (reach + 2), count * (reach + 1) ** 2)


def gaussian_chain(size: int) -> Shape:
    return _gaussian(_count(size), 2)


def switched_chain(size: int) -> Shape:
    return _gaussian(_count(size), 1, switched=True)


def dense_gaussian(size: int) -> Shape:
    count = max(round(2 * size ** (1 / 3)), 4)
    return _gaussian(count, count)


def _vectors(count: int, width: int) -> Shape:
    net, rng, mean = bw.Network(), np.random.default_rng(width), np.zeros(width)
    for at in range(count):
        root = rng.normal(size=(width, 2 * width))
        node = net.add(f"x{at}", bw.MultivariateNormal(mean, cov=root @ root.T / width))
        if at + 1 < count:
            mean = 0.9 * np.linalg.qr(root[:, :width])[0] @ node
    seen = np.where(np.arange(width) % 2, rng.normal(size=width), np.nan)
    return Shape(net, {node.name: seen}, count * width**2, count * width**3)


def long_vector(size: int) -> Shape:
    return _vectors(1, max(round(4 * size ** (1 / 3)), 3))


def vector_chain(size: int) -> Shape:
    return _vectors(max(size // 3000, 2), 2 if size < 3000 else 12)


def other_families(size: int) -> Shape:
    net, count = bw.Network(), max(_count(size) // 10, 1)
    for at in range(count):
        rate = net.add(f"rate{at}", bw.Gamma(3, rate=1))
        net.add(f"x{at}", bw.Poisson(rate * net.add(f"share{at}", bw.Beta(2, 2))))
    return Shape(net, {"x0": 2}, 6 * count, 6 * count)


SHAPES: list[Callable[[int], Shape]] = [
    *(deep_chain, wide_star, many_states, many_parents, heavy_evidence, gaussian_chain),
    *(switched_chain, dense_gaussian, long_vector, vector_chain, other_families),
]
