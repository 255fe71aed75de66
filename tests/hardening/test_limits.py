"""Just below a stated limit the work is done, and just past it the work is refused cheaply."""

import json

from hardening.limits import LIMITS, SLOW_TO_REFUSE


def test_each_limit_under_a_cap_on_memory(python):
    result = python("-m", "hardening.limits", "quick")
    assert result.returncode == 0, result.stderr
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert {row[0] for row in rows} >= set(LIMITS) - SLOW_TO_REFUSE
    for name, size, expected, outcome, _, megabytes in rows:
        assert outcome == expected, (name, size)
        assert megabytes < 700, (name, size)
