"""Damaged files and misused calls. BAYESWEAVE_FUZZ_SECONDS is the CPU time for each target."""

import json
import os

from hardening.fuzz import TARGETS


def test_only_our_own_errors_come_out(python):
    seconds = float(os.environ.get("BAYESWEAVE_FUZZ_SECONDS", "0"))
    arguments = ",".join(TARGETS), 0, 120, seconds
    result = python("-m", "hardening.fuzz", *arguments, timeout=120 + 10 * seconds * len(TARGETS))
    print(result.stdout)
    assert result.returncode == 0, result.stderr[-3000:]
    reports = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(reports) == len(TARGETS)
    for report in reports:
        assert not report["faults"], report
        assert min(report["outcomes"]["accepted"], report["outcomes"]["refused"]) > 0, report
