"""Finding the other libraries, and handing them our networks."""

import functools
import importlib
import json
import os
import shutil
import subprocess
import weakref
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

import bayesweave as bw

from .harness import Missing, Timed


def module(name: str) -> ModuleType:
    """Imports a peer that lives in this interpreter."""
    try:
        return importlib.import_module(name)
    except ImportError:
        raise Missing(f"{name} is not installed") from None


@functools.cache
def interpreter(peer: str, variable: str, default: str, *probe: str) -> str:
    """The program that the environment `variable` names, if running it with `probe` succeeds."""
    program = shutil.which(os.environ.get(variable, default))
    if (
        not program
        or subprocess.run([program, *probe], capture_output=True, check=False).returncode
    ):
        raise Missing(f"{peer} is not installed (set {variable})")
    return program


def rscript() -> str:
    """An Rscript that has bnlearn."""
    return interpreter("bnlearn", "BAYESWEAVE_RSCRIPT", "Rscript", "-e", "library(bnlearn)")


def compiled_knowledge_python() -> str:
    """A Python that has compiled-knowledge."""
    return interpreter("compiled-knowledge", "BAYESWEAVE_CK_PYTHON", "python3", "-c", "import ck")


class Worker:
    """A peer in another process, which stays up so that its runs can alternate with ours.

    It answers each line of its input with one line of JSON: [seconds, result].
    """

    def __init__(self, command: Sequence[str]) -> None:
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )
        weakref.finalize(self, self._process.communicate)

    def ask(self, request: str) -> Timed:
        print(request, file=self._process.stdin)
        answer = self._process.stdout.readline() if self._process.stdout else ""
        if not answer:
            raise RuntimeError(f"{self._process.args!r} ended without an answer")
        return Timed(*json.loads(answer), elsewhere=True)


def pyagrum() -> ModuleType:
    """pyAgrum, on one thread."""
    gum = module("pyagrum")
    gum.setNumberOfThreads(1)
    return gum


def to_pyagrum(net: bw.Network) -> Any:
    """A discrete network, built in code because pyAgrum reads files in single precision.

    Variables keep their names and their order. States are labelled by position.
    """
    gum = pyagrum()
    result = gum.BayesNet()
    for name in net.names:
        result.add(gum.LabelizedVariable(name, name, len(net.states(name))))
        # pyAgrum's first axis changes fastest, and each new arc adds a slower one.
        for parent in reversed(net.parents(name)):
            result.addArc(parent, name)
        result.cpt(name).fillWith(np.ravel(net.distribution(name).probs).tolist())
    return result
