"""One function for each command. Its docstring is the command's help."""

import io
import json
import os
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import bayesweave as bw
from bayesweave import _core
from bayesweave.cli.cells import Cells, arrow
from bayesweave.cli.evidence import parse_evidence
from bayesweave.cli.table_reader import TableReader
from bayesweave.cli.table_writer import write_table
from bayesweave.progress import Progress, reporting
from bayesweave.report import as_text, posterior_parts, printable
from bayesweave.samples import label_array
from bayesweave.tables import unique_columns

SAMPLERS: dict[str, Any] = {
    "prior": bw.PriorSampler,
    "rejection": bw.RejectionSampler,
    "weighting": bw.LikelihoodWeighting,
    "importance": bw.ImportanceSampler,
    "gibbs": bw.GibbsSampler,
}
METHODS = {
    "elimination": bw.VariableElimination,
    "junction-tree": bw.JunctionTree,
    "propagation": bw.BeliefPropagation,
} | SAMPLERS


def _open_any(source: str) -> Any:
    if source in bw.examples.names() and not os.path.isfile(source):
        return bw.examples.load(source)
    return bw.load(source)


def _open(source: str) -> bw.Network:
    network = _open_any(source)
    if not isinstance(network, bw.Network):
        raise bw.ModelError(f"{source} is a dynamic network, which only `convert` takes")
    return network


def query(options: Namespace) -> None:
    """print posterior marginals"""
    network = _open(options.model)
    question = options.targets or None, parse_evidence(network, options.evidence)
    if options.method in SAMPLERS:
        size = {} if options.n is None else {"n": options.n}
        posterior = SAMPLERS[options.method](network, seed=options.seed, **size).query(*question)
    elif options.n is not None:
        raise bw.ModelError(f"-n needs --method to be one of {', '.join(SAMPLERS)}")
    elif options.method:
        posterior = METHODS[options.method](network).query(*question)
    else:
        posterior = network.query(*question, seed=options.seed)
    if not options.json:
        print(as_text(posterior_parts(posterior)))
        return
    report = {key: getattr(posterior, key) for key in ("method", "exact", "ess", "rhat")}
    try:
        report["log_evidence"] = posterior.log_evidence
    except (bw.TooLarge, bw.ModelError):
        report["log_evidence"] = None
    report["marginals"] = {name: posterior.summary(name) for name in posterior}
    print(json.dumps(report, indent=2))


def sample(options: Namespace) -> None:
    """write unweighted draws of every variable"""
    network = _open(options.model)
    draws = network.sample(options.n, parse_evidence(network, options.evidence), seed=options.seed)

    def labels(codes: Any, states: list[Any]) -> Any:
        array = label_array(states)
        if array.dtype.kind in "bi":
            return array.take(codes)
        return arrow().DictionaryArray.from_arrays(codes, [str(state) for state in states])

    write_table(options.output, [draws._columns(labels)])


def score(options: Namespace) -> None:
    """answer each row of a table of cases"""
    network = _open(options.model)
    states = {name: network.states(name) for name in network}
    for name in network:
        states |= {f"{name}[{at}]": [] for at in range(sum(network[name].shape))}
    reader = TableReader(options.table, [*states, *options.keep], options.encoding)
    cells = Cells(reader.separator, options.missing, options.decimal)
    if unknown := [
        name for name in reader.names if name not in states and name not in options.keep
    ]:
        raise bw.EvidenceError(f"the column {unknown[0]!r} is no variable; name it in --keep")
    reader.require(options.keep)

    def count(before: int, progress: Progress) -> None:
        call.report(Progress(before + progress.done, None, "rows"))

    def answers() -> Iterator[dict[str, Any]]:
        done = 0
        for batch in reader.batches():
            cases = {
                name: cells.labels(name, column, states[name])
                if states[name]
                else cells.numbers(name, column)
                for name, column in batch.items()
                if name in states
            }
            try:
                rows = network.query_batch(
                    cases, options.targets or None, seed=options.seed, progress=partial(count, done)
                )
            except bw.Error as error:
                raise type(error)(_by_case(str(error), done)) from None
            done += len(rows)
            kept = [(name, batch[name]) for name in options.keep]
            yield unique_columns([*kept, *rows.to_dict().items()])

    # A bar would tear rows that are printed.
    with reporting(None if options.output else False) as call:
        write_table(options.output, answers())


def _by_case(message: str, before: int) -> str:
    """Counts the row that a message names from one, and from the start of the file."""
    return re.sub(
        r"(^| in )row (\d+)",
        lambda row: f"{row[1]}case {before + int(row[2]) + 1}",
        message,
        count=1,
    )


def fit(options: Namespace) -> None:
    """fit a network to a table, and save it"""
    structure: dict[str, list[str]] = {}
    for family in options.families:
        child, _, parents = family.partition(":")
        structure.setdefault(child, []).extend(parents.split(",") if parents else [])
    names = list(dict.fromkeys([*structure, *(p for given in structure.values() for p in given)]))
    reader = TableReader(options.table, names, options.encoding)
    reader.require(names)
    cells = Cells(reader.separator, options.missing, options.decimal)
    table = {
        name: cells.typed(name, column, name in options.discrete)
        for name, column in reader.whole(names).items()
    }
    network = bw.fit(structure, table, discrete=options.discrete)
    network.save(options.output)
    print(network.report)


def convert(options: Namespace) -> None:
    """save a network in the format that the output's extension names"""
    _open_any(options.model).save(options.output)


def info(options: Namespace) -> None:
    """describe a network"""
    network = _open(options.model)
    kinds = Counter(map(network.kind, network))
    arcs = sum(len(network.parents(name)) for name in network)
    rows = [("variable", "kind", "values", "parents")]
    for name in network:
        states, parents = (
            ", ".join(map(printable, each))
            for each in (network.states(name), network.parents(name))
        )
        values = states or f"{sum(network[name].shape) or 1} real"
        rows.append((printable(name), network.kind(name), values, parents))
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
    print(as_text([f"{len(network):,} variables ({counts}), {arcs:,} arcs", rows]))


def plot(options: Namespace) -> None:
    """draw the network with its posteriors as PNG, SVG or PDF, or write its graph as DOT"""
    network = _open(options.model)
    kind = Path(options.output).suffix.lower()[1:]
    if kind not in ("png", "svg", "pdf", "dot"):
        raise bw.FormatError(f"{options.output}: the name must end in .png, .svg, .pdf or .dot")
    picture = io.BytesIO()
    if kind == "dot":
        picture.write(network.to_dot().encode())
    else:
        evidence = parse_evidence(network, options.evidence)
        posterior = network.query(options.target, evidence, seed=options.seed)
        ax = (
            bw.plot.marginal(posterior, options.target)
            if options.target
            else bw.plot.network(network, posterior)
        )
        figure: Any = ax.figure
        figure.savefig(picture, format=kind, dpi=150)
    _core.replace_file(os.fsencode(options.output), picture.getvalue())


def cmake_dir(options: Namespace) -> None:
    """print the folder for find_package(bayesweave)"""
    folder = Path(bw.__file__).parent / "lib" / "cmake" / "bayesweave"
    if not folder.is_dir():
        raise bw.Error("this is a source tree, not an installed package; use cmake --install")
    print(folder)
