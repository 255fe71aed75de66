"""The harness's arithmetic and verdicts, on contenders that report their own time."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.harness import Bench, Contender, Missing, Timed, with_memory


def taking(seconds, result=1.0, work=1):
    return Contender(lambda: Timed(seconds, result), work)


def test_ratios_are_to_the_fastest_peer_for_equal_work(capsys):
    with Bench().table("T", "ms", overall=3, each=3) as table:
        table.compare("a", taking(1), {"p": lambda: taking(9), "q": lambda: taking(4, work=2)})
        table.compare("b", taking(1), {"p": lambda: taking(8), "q": lambda: taking(9)})
    output = capsys.readouterr().out
    assert "; p 9,000 ±0%" in output and "| q 2,000 ±0%" in output and "| 2.00x |" in output
    assert "mean: 4.00x. Target 3x overall and 3x on each: missed on a." in output


def test_a_different_result_is_a_failure_and_has_no_ratio(capsys):
    bench = Bench()
    with bench.table("T", "s", overall=1) as table:
        table.compare("a", taking(1), {"p": lambda: taking(5, result=1.001)})
    assert bench.failures == ["T, a: results differ from p"]
    assert "5.00x" not in capsys.readouterr().out


def test_no_target_is_met_against_an_absent_peer(capsys):
    def absent():
        raise Missing("p is not installed")

    with Bench().table("T", "s", overall=1) as table:
        table.compare("a", taking(1), {"p": absent, "q": lambda: taking(5)})
    output = capsys.readouterr().out
    assert "not judged: p is not installed." in output
    assert ": met" not in output


def test_memory_is_the_peak_of_one_call():
    np.ones(2**23)
    _, megabytes = with_memory(lambda: np.ones(2**22).sum())
    if megabytes is None:
        pytest.skip("this system does not tell")
    assert 28 < megabytes < 40


def test_a_failing_suite_loses_no_other(tmp_path):
    (tmp_path / "networks").mkdir()
    (tmp_path / "networks" / "alarm.bif.gz").write_text("not a network")
    command = [sys.executable, "-m", "bench", "files", "algebra", "--quick"]
    command += ["--only", "alarm", "--only", "table sum", "--output", tmp_path]
    paths = {"BAYESWEAVE_DATA": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        command, cwd=Path(__file__).parents[1], env=os.environ | paths, capture_output=True
    )
    assert done.returncode == 1
    suites = json.loads((tmp_path / "results.json").read_text())["suites"]
    assert suites["files"]["failures"] == ["ended with an error"]
    assert suites["algebra"]["tables"][-1]["rows"][0]["peer"] == "NumPy"
    assert "**files failed**" in (tmp_path / "summary.md").read_text()
    assert (tmp_path / "chart.png").exists()
