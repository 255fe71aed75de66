"""Loading and saving networks, in the native format and in other tools'."""

from __future__ import annotations

import gzip
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

from bayesweave import _core
from bayesweave.errors import FormatError
from bayesweave.formats import bif, hugin, pgmpy_json, uai, xdsl, xmlbif
from bayesweave.formats.libraries import from_pgmpy, from_pyagrum
from bayesweave.formats.source import MAX_BYTES, Source
from bayesweave.network import Network
from bayesweave.temporal import DynamicNetwork

__all__ = ["from_pgmpy", "from_pyagrum", "load", "load_evidence", "load_factors", "save"]

Path: TypeAlias = str | os.PathLike[str]
_Result = TypeVar("_Result")
_NATIVE = re.compile(r'"format"\s*+:\s*+"bayesweave"')


def from_native(text: str | bytes) -> Network | DynamicNetwork:
    core = _core.model_from_json(text)  # type: ignore[arg-type]
    return (
        Network._from_core(core)
        if isinstance(core, _core.Network)
        else DynamicNetwork._from_core(core)
    )


def _read_json(source: Source) -> Network | DynamicNetwork:
    text = source.decoded()
    if not _NATIVE.search(text):
        return pgmpy_json.read(source)
    # A guessed code page could change a label, so the core is left to refuse such bytes.
    return from_native(text if source.encoding().startswith("utf") else source.data)


_READERS: dict[str, Callable[[Source], Network | DynamicNetwork]] = {
    ".json": _read_json,
    ".bif": bif.read,
    ".dsc": bif.read_dsc,
    ".net": hugin.read,
    ".uai": uai.read,
    ".xdsl": xdsl.read,
    **dict.fromkeys([".xmlbif", ".bifxml", ".xml"], xmlbif.read),
}
_WRITERS: dict[str, Callable[[Any], str]] = {
    ".json": lambda network: _core.to_json(network._core),
    ".bif": bif.write,
    ".net": hugin.write,
    ".uai": uai.write,
    ".xdsl": xdsl.write,
    **dict.fromkeys([".xmlbif", ".bifxml", ".xml"], xmlbif.write),
}


def load(path: Path) -> Network | Any:
    """Reads a network, which is a `DynamicNetwork` if one was saved.

    The extension picks the format: .json, .bif, .xmlbif, .net, .xdsl, .uai or .dsc, in any letter
    case, with or without .gz. A file that cannot be read faithfully raises `FormatError` with the
    line and the cause.
    """
    extension = _extension(path, _READERS)
    return _read(path, _READERS[extension], _limit(extension))


def load_factors(path: Path) -> list[Any]:
    """The tables of a UAI file, MARKOV or BAYES, as factors for `eliminate`."""
    return _read(path, uai.read_factors)


def load_evidence(path: Path, network: Network | None = None) -> dict[str, Any]:
    """A UAI evidence file, as labels for `network` or, without one, as positions for factors."""
    return _read(path, lambda source: uai.read_evidence(source, network))


def save(network: Network | DynamicNetwork, path: Path) -> None:
    """Writes a network in the format that the extension picks, compressed if .gz follows it.

    Only .json holds every network; the others raise `FormatError` for what they cannot hold. The
    file is replaced in one step, so a failure leaves it as it was.
    """
    extension = _extension(path, _WRITERS)
    try:
        if isinstance(network, DynamicNetwork) and extension != ".json":
            raise FormatError(
                "the format holds no dynamic networks; unroll it, or save it as .json"
            )
        data = _WRITERS[extension](network).encode()
        if len(data) > _limit(extension):
            raise FormatError(f"more than the limit of {_limit(extension) >> 20} MiB of text")
    except FormatError as error:
        raise FormatError(f"{os.fspath(path)}: {error}") from None
    if os.fspath(path).lower().endswith(".gz"):
        data = gzip.compress(data, compresslevel=6, mtime=0)
    _core.replace_file(os.fsencode(path), data)


def _extension(path: Path, known: Mapping[str, object]) -> str:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise FormatError(f"{path!r:.80} is not the path of a file")
    extension = "." + os.fspath(path).lower().removesuffix(".gz").rpartition(".")[2]
    if extension not in known:
        raise FormatError(
            f"{os.fspath(path)}: cannot tell the format from the name; "
            f"it must end in one of {', '.join(known)}, with or without .gz"
        )
    return extension


def _limit(extension: str) -> int:
    return _core.MAX_NATIVE_BYTES if extension == ".json" else MAX_BYTES


def _read(path: Path, reader: Callable[[Source], _Result], limit: int = MAX_BYTES) -> _Result:
    try:
        # The bytes, the text and what is made of them are held together.
        return reader(Source.read(path, min(limit, _core.usable_memory() // 8)))
    except FormatError as error:
        joint = ", " if str(error).startswith("line ") else ": "
        raise FormatError(f"{os.fspath(path)}{joint}{error}") from None
