"""The public operations, in groups that share an input. A group is a function of a size."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..harness import close


class Operation(NamedTuple):
    """`work` is the numbers read and written or, where that is more, the multiplications needed.

    Without a peer, the yardstick is a copy of that many doubles.
    """

    name: str
    work: float
    ours: Callable[[], Any]
    peer: str = ""
    theirs: Callable[[], Any] | None = None
    check: Callable[[Any, Any], bool] = close
