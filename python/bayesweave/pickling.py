"""How the core's objects pickle. The public classes that hold them then need little or nothing.

A variable is an object of its own in a pickle, so the networks, handles and expressions that share
one share it again when they are loaded together.
"""

from __future__ import annotations

import contextlib
import copyreg
import functools
from collections.abc import Callable
from typing import Any, TypeAlias

from bayesweave import _core
from bayesweave.errors import ConvergenceError, Error

Origin: TypeAlias = Callable[[_core.Network, list[str], dict[str, Any]], _core.Posterior]
"""Answers a query as it was first answered. It must pickle."""

Step: TypeAlias = tuple[tuple[int, bool, int, list[float]], Any, list[int]]
"""A term's own fields, its variable, and the positions of its operands."""


def flattened(expression: _core.Expression) -> list[Step]:
    """Each distinct term once, operands first. A long sum is too deep for recursion."""
    steps: list[Step] = []
    positions: dict[int, int] = {}
    stack: list[tuple[Any, list[Any] | None]] = [(_core.term_parts(expression), None)]
    while stack:
        parts, operands = stack.pop()
        address, own, variable, terms = parts
        if operands is not None:
            positions[address] = len(steps)
            steps.append((own, variable, [positions[operand[0]] for operand in operands]))
        elif address not in positions:
            operands = list(map(_core.term_parts, terms))
            stack += [(parts, operands), *((operand, None) for operand in operands)]
    return steps


def rebuilt(steps: list[Step], argument: _core.Expression | None = None) -> _core.Expression:
    """The inverse of `flattened`, with `argument`, if given, in place of the variable."""
    terms: list[_core.Expression] = []
    for own, variable, operands in steps:
        if variable is not None and argument is not None:
            terms.append(argument)
        else:
            terms.append(_core.make_term(*own, variable, [terms[at] for at in operands]))
    return terms[-1]


def stored(posterior: _core.Posterior, origin: Origin) -> tuple[Any, ...]:
    """The arguments of `restored`."""
    layout, log_evidence = posterior.layout(), None
    with contextlib.suppress(Error):  # it is raised again if the copy is asked
        log_evidence = posterior.log_evidence()
    shapes = [
        _core.Shape.GAUSSIAN if layout.place(name)[0] else posterior.shape(name)
        for name in layout.names()
    ]
    numbers = posterior.values(), posterior.errors(), posterior.diagnostics()
    return layout, numbers, _core.evidence_of(posterior), shapes, log_evidence, origin


def restored(
    layout: _core.Layout,
    numbers: tuple[Any, Any, _core.Diagnostics],
    evidence: dict[str, Any],
    shapes: list[_core.Shape],
    log_evidence: float | None,
    origin: Origin,
) -> _core.Posterior:
    @functools.cache
    def again() -> Any:
        try:
            return origin(layout.network(), layout.names(), evidence)
        except ConvergenceError as error:  # the posterior was such an error's result
            if error.result is None:
                raise
            return error.result._core

    return _core.make_posterior(layout, *numbers, evidence, shapes, log_evidence, again)


def _call(function: str, *arguments: Any) -> Any:
    return getattr(_core, function)(*arguments)


def _reduce_network(network: _core.Network) -> tuple[Any, ...]:
    handles = list(map(network.handle, network.names()))
    return _call, ("network_from_json", _core.to_json(network), handles)


def _reduce_samples(samples: _core.Samples) -> tuple[Any, ...]:
    columns = list(map(samples.column, samples.network().names()))
    return _samples, (samples.network(), samples.size(), samples.log_weights(), columns)


def _samples(network: _core.Network, size: int, log_weights: Any, columns: list[Any]) -> Any:
    samples = _core.make_samples(network, size, log_weights)
    for name, column in zip(network.names(), columns, strict=True):
        samples.column(name)[...] = column
    return samples


def _reduce_batch(batch: _core.BatchPosterior) -> tuple[Any, ...]:
    numbers = batch.values(), batch.log_evidence(), batch.errors()
    return batch_of, (batch.layout, *numbers, batch.has_log_evidence)


def batch_of(
    layout: _core.Layout, values: Any, log_evidence: Any, errors: Any, has_log_evidence: bool
) -> _core.BatchPosterior:
    batch = _core.make_batch(layout, len(log_evidence), has_log_evidence, errors)
    batch.values()[...], batch.log_evidence()[...] = values, log_evidence
    return batch


def _reduce_track(track: _core.Track) -> tuple[Any, ...]:
    fields = len(track.rows()), track.start, track.log_evidence, track.method, track.exact
    return _track, (track.rows(), track.layout(), *fields)


def _track(rows: Any, *fields: Any) -> Any:
    track = _call("make_track", *fields)
    track.rows()[...] = rows
    return track


_REDUCERS: dict[type, Callable[[Any], Any]] = {
    _core.Variable: lambda variable: (_core.Variable, variable.parts()),
    _core.Handle: lambda handle: (_call, ("handle_of", _core.variable_of(handle))),
    _core.Expression: lambda expression: (rebuilt, (flattened(expression),)),
    _core.Network: _reduce_network,
    _core.DynamicNetwork: lambda core: (_core.DynamicNetwork, (core.initial(), core.transition())),
    _core.Layout: lambda layout: (_call, ("make_layout", layout.network(), layout.names())),
    _core.Diagnostics: lambda each: (_call, ("make_diagnostics", *_core.diagnostics_parts(each))),
    _core.Samples: _reduce_samples,
    _core.BatchPosterior: _reduce_batch,
    _core.Track: _reduce_track,
}
for _kind, _reducer in _REDUCERS.items():
    copyreg.pickle(_kind, _reducer)
