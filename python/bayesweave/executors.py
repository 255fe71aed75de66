"""Spreads a sampler's call, or a table of cases, over a `concurrent.futures.Executor`."""

from __future__ import annotations

import functools
import math
import os
import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from bayesweave import _core, pickling, progress
from bayesweave.arguments import to_name
from bayesweave.errors import ModelError
from bayesweave.evidence import Evidence
from bayesweave.tables import to_arrays

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

    from bayesweave.engine import Recipe

_Result = TypeVar("_Result")
_CASES_IN_LANES = 8


def spread_orders(
    executor: Executor,
    recipe: Recipe,
    network: _core.Network,
    targets: list[str],
    evidence: Evidence | None,
    orders: list[bytes],
) -> Generator[bytes]:
    """The replies to a sampler's orders."""
    engine = pickle.dumps((recipe, network))
    seen = None if evidence is None else {to_name(key): value for key, value in evidence.items()}
    question = pickle.dumps((targets, seen))
    return _in_order(executor, _work, ((engine, question, order) for order in orders))


def _work(engine: bytes, question: bytes, order: bytes) -> bytes:
    reply: bytes = _built(engine).work(*pickle.loads(question), order)
    return reply


def spread_rows(
    executor: Executor,
    recipe: Recipe,
    network: _core.Network,
    table: Any,
    targets: list[str] | None,
    options: tuple[Any, ...] | None = None,
) -> _core.BatchPosterior:
    """The core's `query_batch`, a slice at a time. `options` are those of `QueryOptions`."""
    rows, arrays = to_arrays(network, table)
    _core.CaseTable(network, rows, arrays)  # a fault is reported by its row in the whole table
    layout = _core.make_layout(network, [] if targets is None else targets or network.names())
    batch = _core.make_batch(layout, rows, True, np.empty(0))
    values, log_evidence = batch.values(), batch.log_evidence()
    errors, has_log_evidence = np.empty(0), True

    size = _CASES_IN_LANES * (math.isqrt(rows) // 2 + 1)
    parts = [slice(first, min(first + size, rows)) for first in range(0, rows, size)]
    engine = pickle.dumps((recipe, network))
    calls = (
        (engine, targets, options, part, {name: array[part] for name, array in arrays.items()})
        for part in parts
    )
    with closing(_in_order(executor, _answer_rows, calls)) as answers:
        for part, answer in zip(parts, answers, strict=True):
            values[:, part], log_evidence[part], own_errors, is_whole = answer
            has_log_evidence &= is_whole
            if own_errors.size:
                errors = errors if errors.size else np.zeros((len(values) + 1, rows))
                errors[:, part] = own_errors.reshape(len(errors), -1)
            progress.tick(progress.Progress(part.stop, rows, "rows"))
    if has_log_evidence and not errors.size:
        return batch
    return pickling.batch_of(layout, values, log_evidence, errors, has_log_evidence)


def _answer_rows(
    engine: bytes,
    targets: list[str] | None,
    options: tuple[Any, ...] | None,
    part: slice,
    arrays: dict[str, NDArray[Any]],
) -> tuple[Any, ...]:
    core = _built(engine)
    cases = _core.CaseTable(core.network(), part.stop - part.start, arrays)
    more = []
    if options is not None:
        seed, tolerance, timeout = options
        more.append(_core.QueryOptions(seed, tolerance, timeout, first_row=part.start))
    batch = core.query_batch(targets, cases, *more)
    return batch.values(), batch.log_evidence(), batch.errors(), batch.has_log_evidence


@functools.lru_cache(maxsize=1)
def _built(engine: bytes) -> Any:
    """A worker keeps its last engine, and so its plans."""
    recipe, network = pickle.loads(engine)
    return recipe.build(network)


def _run(_nonce: bytes, function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Dask takes equal tasks for one, and would hand back an earlier call's, even if cancelled."""
    return function(*arguments)


def _in_order(
    executor: Executor, function: Callable[..., _Result], calls: Iterable[tuple[Any, ...]]
) -> Generator[_Result]:
    """Submits every call, and cancels those that are left if the caller stops."""
    from concurrent.futures import Executor, wait

    if not isinstance(executor, Executor):
        raise ModelError(
            "executor is a concurrent.futures.Executor, such as a Dask client's get_executor(), "
            f"not a {type(executor).__name__}"
        )
    futures: deque[Future[_Result]] = deque()
    try:
        nonce = os.urandom(16)
        futures.extend(executor.submit(_run, nonce, function, *arguments) for arguments in calls)
        while futures:
            # An executor that is shut down may cancel a future without waking those who wait.
            while not futures[0].done():
                wait([futures[0]], timeout=0.05)
                progress.tick()
            yield futures.popleft().result()
            progress.tick()
    finally:
        for future in futures:
            future.cancel()
