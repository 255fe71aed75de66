"""pgmpy's JSON for linear Gaussian networks: "nodes", "arcs" and "cpds"."""

from __future__ import annotations

import json
import re
from typing import Any

from bayesweave.arguments import is_text
from bayesweave.formats.declarations import Declarations
from bayesweave.formats.definitions import LinearGaussian
from bayesweave.formats.source import Source, error_at
from bayesweave.network import Network

_INTERCEPT = "(Intercept)"
_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+"?)(\s*+:\s*+\{)?')


def read(source: Source) -> Network:
    text = source.text()
    document = _parse(text)
    if not (
        isinstance(document, dict)
        and _is_names(document.get("nodes"))
        and isinstance(document.get("cpds"), dict)
        and isinstance(document.get("arcs"), list)
        and all(_is_names(arc) and len(arc) == 2 for arc in document["arcs"])
    ):
        cause = (
            'expected "format": "bayesweave", or pgmpy\'s linear Gaussian JSON: '
            '"nodes" (names), "arcs" (pairs) and "cpds"'
        )
        raise error_at(1, cause)
    declarations, lines = Declarations(), _lines(text)
    for name in document["nodes"]:
        declarations.declare(name, None, lines[name])
    arcs: dict[tuple[str, ...], None] = {}
    for name, entry in document["cpds"].items():
        if not _is_names([name]):
            raise error_at(lines[name], f"{name!r} is not declared")
        branch = _branch(name, entry, lines[name])
        family = declarations.family(name, entry["parents"], lines[name])
        declarations.define_gaussians(family, [branch])
        arcs.update(dict.fromkeys((parent, name) for parent in family.parents))
    for parent, child in sorted(arcs.keys() ^ set(map(tuple, document["arcs"]))):
        cause = f'"arcs" and "cpds" disagree on whether {parent!r} is a parent of {child!r}'
        raise error_at(lines[child], cause)
    return declarations.to_network()


def _parse(text: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = {}
        for key, value in pairs:
            if key in result:
                raise error_at(_lines(text)[key], f"the key {key!r} is given twice")
            result[key] = value
        return result

    try:
        return json.loads(text, parse_int=float, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise error_at(error.lineno, f"not JSON: {error.msg} (column {error.colno})") from None
    except RecursionError:
        raise error_at(1, "the JSON is nested too deeply") from None


def _lines(text: str) -> dict[str, int]:
    """The line on which each string opens an object or, failing that, first appears."""
    lines: dict[str, int] = {}
    line, position = 1, 0
    for match in _STRING.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        string = json.loads(match[1]) if "\\" in match[1] else match[1][1:-1]
        if match[2] or string not in lines:
            lines[string] = line
    return lines


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(map(is_text, value))


def _branch(name: str, entry: Any, line: int) -> LinearGaussian:
    def number(value: Any, what: str) -> float:
        match value:
            case float(result) | [float(result)]:
                return result
        raise error_at(line, f"expected one number for the {what} of {name!r}")

    if not (
        isinstance(entry, dict)
        and _is_names(entry.get("parents"))
        and isinstance(entry.get("coefficients"), dict)
    ):
        raise error_at(line, f'expected "coefficients", "variance" and "parents" for {name!r}')
    values = {
        key: number(entry["coefficients"].get(key), f"coefficient {key!r}")
        for key in (_INTERCEPT, *entry["parents"], *entry["coefficients"])
    }
    return LinearGaussian(values.pop(_INTERCEPT), values, number(entry.get("variance"), "variance"))
