"""What the writers of other tools' formats share: refusing what a format cannot hold."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from bayesweave import _core
from bayesweave.errors import FormatError
from bayesweave.formats.definitions import Gaussians, LinearGaussian, Table, definition_of
from bayesweave.formats.source import composed
from bayesweave.network import Network


class Rule(NamedTuple):
    """What a format takes for a name or a label."""

    pattern: str
    description: str


IDENTIFIER = Rule(
    r"[A-Za-z][A-Za-z0-9_]*", "a letter and then letters, digits or underscores (ASCII)"
)
TEXT = Rule(
    r"(?!\s)[^\0-\x1f\x7f-\x9f\ufffe\uffff]+(?<!\s)",
    "text with no space at its ends and no control characters",
)


def definitions(
    network: Network, names: Rule | None, labels: Rule | None, *, gaussian: bool
) -> Iterator[tuple[str, Table | Gaussians]]:
    """Each node as plain data. Without rules, any name or label will do."""
    if not len(network):
        raise _refusal("the network has no variables")
    for name in network.names:
        if names:
            _check(name, names, f"the name {name!r}")
        if labels:
            spelled = list(map(str, network.states(name)))
            for label in spelled:
                _check(label, labels, f"the state {label!r} of {name!r}")
            if len(set(spelled)) < len(spelled):
                raise _refusal(
                    f"two states of {name!r} are spelled alike, and the format has only text"
                )
        node = definition_of(network, name)
        if not (isinstance(node, Table) or (node and gaussian)):
            kinds = "tables and scalar linear Gaussians" if gaussian else "tables"
            raise _refusal(f"{name!r} cannot be written: the format holds only {kinds}")
        yield name, node


def tables(network: Network, names: Rule | None, labels: Rule | None) -> dict[str, Table]:
    return cast(dict[str, Table], dict(definitions(network, names, labels, gaussian=False)))


def _check(text: str, rule: Rule, what: str) -> None:
    if not re.fullmatch(rule.pattern, text):
        raise _refusal(f"{what} cannot be written: the format takes {rule.description}")
    if composed(text) != text:
        raise _refusal(f"{what} would be read back with its accents composed")


def _refusal(cause: str) -> FormatError:
    return FormatError(f"{cause}; a .json file holds any network")


def numbers(values: NDArray[np.float64], separator: str = " ") -> str:
    """With the fewest digits that give the same doubles."""
    return _core.spell_numbers(values, separator)


def formula(branch: LinearGaussian) -> str:
    """The mean, as in 3.0 - 0.5 * D."""
    terms = branch.coefficients.items()
    return repr(branch.intercept) + "".join(
        f" {'-' if weight < 0 else '+'} {abs(weight)!r} * {parent}" for parent, weight in terms
    )


def nested(items: list[str], shape: Sequence[int], group: Callable[[int, list[str]], str]) -> str:
    """Groups the items of an array along each axis, from the last."""
    for axis, size in reversed(list(enumerate(shape))):
        items = [group(axis, items[start : start + size]) for start in range(0, len(items), size)]
    return items[0]
