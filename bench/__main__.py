"""Times bayesweave beside other libraries, and writes tables, a JSON file and a chart."""

import argparse
import json
import multiprocessing
import os
import pkgutil
import sys
import time
from pathlib import Path

# Numerical libraries read these when they are first imported; other interpreters inherit them.
os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")})

from . import report, suites
from .harness import Bench, describe_machine, run_suite

LONGEST_SUITE = 240  # seconds, without --full
LAST = ["operations", "cpp"]  # they have no targets


def main() -> int:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    names = [name for name in names if name not in LAST] + LAST
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"default: {' '.join(names)}")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--quick", action="store_true", help="small sizes and fewer runs")
    size.add_argument("--full", action="store_true", help="the slow cases too, and more runs")
    parser.add_argument(
        "--only", action="append", default=[], metavar="NAME", help="a case to run; may be repeated"
    )
    parser.add_argument("--output", type=Path, default=Path("build/bench"), metavar="FOLDER")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(names):
        parser.error(f"no suite {', '.join(sorted(unknown))}; the suites are {', '.join(names)}")

    options.output.mkdir(parents=True, exist_ok=True)
    results = {"machine": describe_machine(), "suites": {}}
    print(results["machine"], flush=True)
    for name in options.suites or names:
        log = options.output / "running.json"
        results["suites"][name] = _run(name, Bench(options.quick, options.full, options.only, log))
        (options.output / "results.json").write_text(json.dumps(results, indent=1))
        (options.output / "summary.md").write_text(report.summary(results))
        report.draw(results, options.output / "chart.png")
    print(f"\n{report.summary(results)}\nThe results are in {options.output}.")
    if any(suite["failures"] for suite in results["suites"].values()):
        return 1
    seen = {case for suite in results["suites"].values() for case in suite["cases"]}
    if unknown := set(options.only) - seen:
        parser.error(f"no case {', '.join(sorted(unknown))} in these suites")
    return 0


def _run(name: str, bench: Bench) -> dict:
    """In a process of its own, so that a crash or a hang loses no finished row."""
    bench.save()
    start = time.monotonic()
    process = multiprocessing.get_context("spawn").Process(target=run_suite, args=(name, bench))
    process.start()
    process.join(None if bench.full else LONGEST_SUITE)
    fault = f"stopped after {LONGEST_SUITE} s" if process.is_alive() else "ended with an error"
    process.kill()
    process.join()
    suite = json.loads(bench.log.read_text())
    bench.log.unlink()
    if process.exitcode:
        suite["failures"].append(fault)
    return suite | {"seconds": round(time.monotonic() - start)}


sys.exit(main())
