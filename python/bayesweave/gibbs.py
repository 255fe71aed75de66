"""Gibbs sampling."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from bayesweave import _core
from bayesweave.arguments import (
    Name,
    Names,
    Seed,
    core_network,
    is_iterable,
    list_names,
    optional_number,
    to_count,
    to_number,
)
from bayesweave.engine import Sampler
from bayesweave.errors import ModelError
from bayesweave.evidence import Evidence
from bayesweave.progress import Reporter
from bayesweave.samplers import DEFAULT_DRAWS
from bayesweave.samples import Chains

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from bayesweave.network import Network


class GibbsSampler(Sampler):
    """Markov chains that redraw variables, or blocks of them, given their Markov blankets.

    `n` counts the kept sweeps of all chains together, and `warmup` those that each chain discards.
    `blocks` is True to find the tied variables, False for one variable at a time, or lists of
    names. With a `tolerance`, a query runs longer until no standard error is above it, or for
    `timeout` seconds. A query raises if the chains disagree.
    """

    def __init__(
        self,
        network: Network,
        n: int = DEFAULT_DRAWS,
        *,
        chains: int | None = None,
        warmup: int | None = None,
        scan: Literal["systematic", "random"] = "systematic",
        blocks: bool | Iterable[Names] | None = True,
        tolerance: float | None = None,
        timeout: float = 60,
        seed: Seed = None,
        executor: Executor | None = None,
    ) -> None:
        if not isinstance(scan, str) or scan not in ("systematic", "random"):
            raise ModelError(f'scan is "systematic" or "random", not {scan!r}')
        super().__init__(seed, executor)
        self._build(
            _core.GibbsSampler,
            core_network(network),
            to_count(n, "n"),
            None if chains is None else to_count(chains, "chains"),
            None if warmup is None else to_count(warmup, "warmup", least=0),
            scan == "random",
            _to_blocks(blocks),
            optional_number(tolerance, "the tolerance"),
            to_number(timeout, "the timeout"),
        )

    def sample(
        self,
        evidence: Evidence | None = None,
        *,
        seed: Seed = None,
        progress: Reporter = None,
        executor: Executor | None = None,
    ) -> Chains:
        """Draws of every variable, whether or not the chains agree."""
        return Chains(*self._sample(evidence, seed, progress, executor))


def _to_blocks(blocks: bool | Iterable[Names] | None) -> list[list[str]] | None:
    if blocks is None or isinstance(blocks, bool):
        return [] if blocks is False else None
    listed: list[Any] = list(blocks) if is_iterable(blocks) else [blocks]
    if any(isinstance(block, Name) or not is_iterable(block) for block in listed):
        raise ModelError('blocks is True, False, or lists of names such as [["a", "b"]]')
    return [list_names(block) for block in listed]
