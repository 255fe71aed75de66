"""JAGS, which runs one chain in a new process for each call."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import reference

from .harness import Missing, Timed


class Jags:
    """Takes a model in the BUGS language, and arrays by name. `start` should need no warm-up."""

    def __init__(
        self, code: str, data: Mapping[str, Any], start: Mapping[str, Any], modules: str = ""
    ) -> None:
        if not shutil.which("jags"):
            raise Missing("JAGS is not installed")
        self._folder = tempfile.TemporaryDirectory()
        self._path = Path(self._folder.name)
        (self._path / "model.bug").write_text(f"model {{\n{code}\n}}\n")
        (self._path / "data.R").write_text(_dump(data))
        generator = '".RNG.name" <- "base::Marsaglia-Multicarry"\n".RNG.seed" <- 1\n'
        (self._path / "start.R").write_text(_dump(start) + generator)
        self._setup = [f"load {name}" for name in modules.split()]
        self._setup += ['model in "model.bug"', 'data in "data.R"', "compile"]
        self._setup += ['parameters in "start.R"', "initialize", "adapt 200"]

    def update(self, sweeps: int) -> Timed:
        """Keeps no draws."""
        return Timed(self._run(f"update {sweeps}, by(0)"), None, elsewhere=True)

    def draws(self, names: list[str], sweeps: int) -> np.ndarray:
        """Scalars by sweeps."""
        self._run(*(f"monitor {name}" for name in names), f"update {sweeps}, by(0)", "coda *")
        return np.loadtxt(self._path / "CODAchain1.txt", usecols=1).reshape(-1, sweeps)

    def _run(self, *commands: str) -> float:
        """JAGS has no clock, so this times the gap between two printings of its folder."""
        (self._path / "script").write_text("\n".join([*self._setup, "pwd", *commands, "pwd\n"]))
        with subprocess.Popen(
            ["jags", "script"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=self._path,
            text=True,
        ) as process:
            lines = [(line, time.perf_counter()) for line in process.stdout or ()]
        marks = [moment for line, moment in lines if line.rstrip().endswith(self._path.name)]
        if process.returncode or len(marks) != 2:
            raise RuntimeError(f"JAGS said: {''.join(line for line, _ in lines)}")
        return marks[1] - marks[0]


def _dump(values: Mapping[str, Any]) -> str:
    lines = []
    for name, value in values.items():
        array = np.asarray(value, dtype=float)
        text = f"c({', '.join(map(repr, array.ravel(order='F').tolist()))})"
        if array.ndim > 1:
            text = f"structure({text}, .Dim = c({', '.join(map(str, array.shape))}))"
        lines.append(f'"{name}" <- {text}\n')
    return "".join(lines)


def to_bugs(model: reference.Model) -> tuple[str, dict[str, np.ndarray]]:
    """Code and tables for scalar nodes, named v0, v1, ... in order. States count from one."""
    index = {name: at for at, name in enumerate(model.names)}
    lines, data = [], {}
    for at, node in enumerate(model.nodes):
        is_discrete = isinstance(node, reference.Discrete)
        row = "".join(f"v{index[p]}, " for p in (node.parents if is_discrete else node.switches))
        if is_discrete:
            data[f"t{at}"] = node.table
            lines.append(f"v{at} ~ dcat(t{at}[{row}])")
            continue
        numbers = [1 / node.cov[..., 0], node.intercept, node.weights[..., 0, :]]
        data[f"t{at}"] = np.concatenate(numbers, axis=-1)
        terms = "".join(f" + t{at}[{row}{k + 3}] * v{index[p]}" for k, p in enumerate(node.parents))
        lines.append(f"v{at} ~ dnorm(t{at}[{row}2]{terms}, t{at}[{row}1])")
    return "\n".join(lines), data
