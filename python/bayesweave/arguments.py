"""Checks and conversions of the arguments that many calls share."""

import numbers
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from bayesweave import _core
from bayesweave.errors import EvidenceError, ModelError
from bayesweave.expressions import Expression, Handle

if TYPE_CHECKING:
    from numpy.random import Generator

Seed: TypeAlias = "int | Generator | None"
Name: TypeAlias = str | Handle
Names: TypeAlias = Name | Iterable[Name]


def is_iterable(value: Any) -> bool:
    """A scalar expression and an array without axes claim to be, and are not."""
    try:
        iter(value)
    except TypeError:
        return False
    return True


def is_real(value: object) -> bool:
    """NumPy counts a duration among the integers."""
    return isinstance(value, numbers.Real) and not isinstance(value, np.timedelta64)


def is_text(value: object) -> bool:
    """A string that UTF-8 can hold, which one with a lone surrogate is not."""
    return isinstance(value, str) and (
        value.isascii() or value.encode(errors="ignore").decode() == value
    )


def is_name(name: object) -> bool:
    return is_text(name) or isinstance(name, Handle)


def to_name(name: Any) -> str:
    if type(name) is str and name.isascii():
        return name
    if isinstance(name, Handle):
        return name.name
    if is_text(name):
        return cast(str, name)
    raise EvidenceError(f"a variable is named by a string or a handle, not by {name!r:.80}")


def list_names(names: Any) -> list[str]:
    """One name or several, as a list."""
    if type(names) is list or (not isinstance(names, (str, Expression)) and is_iterable(names)):
        return [to_name(name) for name in names]
    return [to_name(names)]


def to_names(names: Names | None) -> list[str]:
    """A list for the core, in which an empty one stands for every variable."""
    if names is None:
        return []
    if isinstance(names, dict):
        raise EvidenceError("a dict was given in place of names; pass it as evidence=")
    if listed := list_names(names):
        return listed
    raise EvidenceError("the list of variables is empty; None asks for all of them")


def to_count(value: float, what: str, least: int = 1) -> int:
    """A whole number, which may be written as a float such as 1e6."""
    if is_real(value) and least <= value < 2**62 and value == int(value):
        return int(value)
    raise ModelError(f"{what} must be a whole number of at least {least}, not {value!r}")


def to_number(value: float, what: str) -> float:
    if not is_real(value):
        raise ModelError(f"{what} must be a number, not {value!r:.80}")
    try:
        return float(value)
    except OverflowError:
        raise ModelError(f"{what} is too large") from None


def optional_number(value: float | None, what: str) -> float | None:
    return None if value is None else to_number(value, what)


def to_flag(value: bool, what: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ModelError(f"{what} is True or False, not {value!r:.80}")
    return bool(value)


def core_network(network: Any) -> _core.Network:
    core = getattr(network, "_core", None)
    if isinstance(core, _core.DynamicNetwork):
        raise ModelError("this takes a static network; unroll the dynamic one, or use a filter")
    if not isinstance(core, _core.Network):
        raise ModelError(f"expected a Network, as bw.load gives, not {network!r:.80}")
    return core


def to_seed(seed: Seed) -> int:
    """64 bits: the integer itself, the generator's next draw, or fresh ones for None."""
    if seed is None:
        return int.from_bytes(os.urandom(8))
    if isinstance(seed, int | np.integer):
        if is_real(seed) and 0 <= int(seed) < 2**64:
            return int(seed)
    elif isinstance(seed, np.random.Generator):
        return int(seed.integers(2**64, dtype=np.uint64))
    raise ModelError(f"a seed is an integer from 0 to 2**64 - 1 or a NumPy generator, not {seed!r}")


def optional_seed(seed: Seed) -> int | None:
    return None if seed is None else to_seed(seed)


_DEFAULT_OPTIONS = _core.QueryOptions(None, None, None)


def query_options(
    seed: Seed, tolerance: float | None = None, timeout: float | None = None
) -> _core.QueryOptions:
    if seed is None and tolerance is None and timeout is None:
        return _DEFAULT_OPTIONS
    return _core.QueryOptions(
        optional_seed(seed),
        optional_number(tolerance, "the tolerance"),
        optional_number(timeout, "the timeout"),
    )
