import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import bayesweave as bw

# A shell starts a background job with this signal ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def default_threads():
    yield
    bw.set_threads(None)


@pytest.fixture
def python():
    """Runs a fresh interpreter that imports the package under test."""

    def run(*arguments, timeout=120, **environment):
        path = os.pathsep.join([str(Path(bw.__file__).parents[1]), str(Path(__file__).parent)])
        environment = os.environ | {"PYTHONPATH": path} | environment
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=timeout
        )

    return run
