"""Runs a target on seeded cases under a cap on memory, and prints what is not one of our errors.

python -m hardening.fuzz TARGET[,TARGET...] FIRST_SEED COUNT [SECONDS]

A target takes a `random.Random`, and gives a description of its case and a function to run it.
"""

import faulthandler
import itertools
import json
import random
import resource
import signal
import sys
import time
import traceback
import warnings
from collections import Counter

import bayesweave as bw
from hardening import fuzz_calls, fuzz_files

TARGETS = fuzz_files.TARGETS | fuzz_calls.TARGETS
MEMORY = 2**31
CPU_SECONDS_OF_CASE = 5


class TooSlow(BaseException):
    """A case has run out of time."""


def _stop(*_):
    raise TooSlow


def fuzz(target, seeds, seconds):
    """Takes the seeds, then later ones until `seconds` of CPU time have passed."""
    outcomes, faults, end = Counter(), {}, time.process_time() + seconds
    for seed in itertools.count(seeds.start):
        if seed >= seeds.stop and time.process_time() >= end:
            break
        description, run = target(random.Random(seed))
        print(f"\rseed {seed}", end="", file=sys.stderr, flush=True)  # the last word of a crash
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_OF_CASE)
        try:
            run()
            outcomes["accepted"] += 1
        except bw.Error:
            outcomes["refused"] += 1
        except (Exception, TooSlow) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{type(error).__name__} at {frame.filename.rpartition('/')[2]}:{frame.lineno}"
            faults.setdefault(place, f"seed {seed}: {error!s:.100}: {description:.300}")
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    return {"outcomes": outcomes, "faults": faults}


if __name__ == "__main__":
    names, first, count, *seconds = sys.argv[1:]
    faulthandler.enable()
    signal.signal(signal.SIGPROF, _stop)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    warnings.simplefilter("error", RuntimeWarning)
    bw.set_threads(1)
    seeds = range(int(first), int(first) + int(count))
    for name in names.split(","):
        print(name, file=sys.stderr)
        print(json.dumps({"target": name} | fuzz(TARGETS[name], seeds, float(*seconds))))
