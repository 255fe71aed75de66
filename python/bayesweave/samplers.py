"""Samplers that draw each node after its parents."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bayesweave import _core
from bayesweave.arguments import Seed, core_network, to_count, to_flag
from bayesweave.engine import Sampler
from bayesweave.evidence import Evidence
from bayesweave.progress import Reporter
from bayesweave.samples import Samples

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from bayesweave.network import Network

DEFAULT_DRAWS = 100_000


class ForwardSampler(Sampler):
    def sample(
        self,
        evidence: Evidence | None = None,
        *,
        seed: Seed = None,
        progress: Reporter = None,
        executor: Executor | None = None,
    ) -> Samples:
        """Draws of every variable."""
        return Samples(self._sample(evidence, seed, progress, executor))


class PriorSampler(ForwardSampler):
    """Makes `n` draws from the prior, and uses those that agree with the evidence."""

    def __init__(
        self,
        network: Network,
        n: int = DEFAULT_DRAWS,
        *,
        seed: Seed = None,
        executor: Executor | None = None,
    ) -> None:
        super().__init__(seed, executor)
        self._build(_core.PriorSampler, core_network(network), to_count(n, "n"), None)


class RejectionSampler(ForwardSampler):
    """Drops a draw once it contradicts the evidence, and tries until `n` agree.

    It gives up as soon as it is clear that `max_tries` will not do: by default 10,000 for each
    draw, and at least 10 million.
    """

    def __init__(
        self,
        network: Network,
        n: int = DEFAULT_DRAWS,
        *,
        seed: Seed = None,
        max_tries: int | None = None,
        executor: Executor | None = None,
    ) -> None:
        tries = None if max_tries is None else to_count(max_tries, "max_tries")
        super().__init__(seed, executor)
        self._build(_core.RejectionSampler, core_network(network), to_count(n, "n"), tries)


class LikelihoodWeighting(ForwardSampler):
    """Fixes the observed nodes, and weights each of `n` draws by their probability or density."""

    def __init__(
        self,
        network: Network,
        n: int = DEFAULT_DRAWS,
        *,
        seed: Seed = None,
        executor: Executor | None = None,
    ) -> None:
        super().__init__(seed, executor)
        self._build(_core.LikelihoodWeighting, core_network(network), to_count(n, "n"), None)


class ImportanceSampler(ForwardSampler):
    """Makes `n` weighted draws from a proposal that it first tunes to the evidence.

    With `rao_blackwellise`, the exact engine takes over the parts that it can solve cheaply.
    """

    def __init__(
        self,
        network: Network,
        n: int = DEFAULT_DRAWS,
        *,
        seed: Seed = None,
        rao_blackwellise: bool = True,
        executor: Executor | None = None,
    ) -> None:
        super().__init__(seed, executor)
        self._build(
            _core.ImportanceSampler,
            core_network(network),
            to_count(n, "n"),
            to_flag(rao_blackwellise, "rao_blackwellise"),
        )
