"""The `bayesweave` command."""

import argparse
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NoReturn

import bayesweave as bw
from bayesweave.cli import commands


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {_one_line(message)}; see --help\n")


def _one_line(message: object) -> str:
    return " ".join(str(message).split())


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="bayesweave", description=bw.__doc__)
    parser.add_argument("--version", action="version", version=bw.__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(run: Callable[[argparse.Namespace], None], *shared: str) -> argparse.ArgumentParser:
        command = subparsers.add_parser(run.__name__.replace("_", "-"), help=run.__doc__)
        command.set_defaults(run=run)
        for option in shared:
            flags, settings = _SHARED[option]
            command.add_argument(*flags, **settings)  # type: ignore[arg-type]
        return command

    query = add(commands.query, "model", "targets", "evidence", "seed")
    query.add_argument("--method", choices=commands.METHODS, help="default: exact if possible")
    query.add_argument("-n", type=float, help="draws, if the method is a sampler")
    query.add_argument("--json", action="store_true")
    add(commands.sample, "model", "evidence", "seed", "output").add_argument(
        "-n", type=float, default=1000
    )
    score = add(commands.score, "model", "table", "targets", "seed", "output", *_READING)
    score.add_argument("--keep", nargs="+", default=[], metavar="COLUMN", help="copy to the output")
    fit = add(commands.fit, "table", "file", *_READING)
    fit.add_argument("families", nargs="+", metavar="CHILD[:PARENT,...]")
    fit.add_argument(
        "--discrete", nargs="+", default=[], metavar="COLUMN", help="numbers as states"
    )
    add(commands.convert, "model").add_argument("output", metavar="OUTPUT")
    add(commands.info, "model")
    add(commands.plot, "model", "evidence", "seed", "file").add_argument(
        "--target", help="draw one marginal in place of the network"
    )
    add(commands.cmake_dir)
    return parser


_READING = "missing", "decimal", "encoding"
_SHARED: dict[str, tuple[list[str], dict[str, object]]] = {
    "model": (["model"], {"metavar": "FILE-OR-EXAMPLE"}),
    "table": (["table"], {"metavar": "TABLE", "help": "a CSV or Parquet file"}),
    "targets": (["targets"], {"nargs": "*", "metavar": "TARGET", "help": "default: all"}),
    "evidence": (
        ["--evidence", "-e"],
        {
            "nargs": "+",
            "action": "extend",
            "default": [],
            "metavar": "NAME=VALUE",
            "help": "a state, states a,b, a number, a range 3..inf, or a vector 1,,2",
        },
    ),
    "seed": (["--seed"], {"type": int}),
    "output": (["--output", "-o"], {"help": "a CSV or Parquet file; default: CSV, printed"}),
    "file": (["--output", "-o"], {"required": True}),
    "missing": (
        ["--missing"],
        {"nargs": "+", "default": [], "metavar": "TEXT", "help": "marks a blank"},
    ),
    "decimal": (["--decimal"], {"choices": [".", ","], "help": "if the table leaves it in doubt"}),
    "encoding": (["--encoding"], {"help": "of a CSV file; default: found from its first MiB"}),
}


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """SIGTERM unwinds as Ctrl-C does, which removes a half-written file."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        with _stopping_cleanly():
            arguments.run(arguments)
    except BrokenPipeError:
        return 1
    except (bw.Error, OSError, ImportError, UnicodeError) as error:
        print("bayesweave:", _one_line(error), file=sys.stderr)
        return 1
    except MemoryError:
        print("bayesweave: out of memory", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
