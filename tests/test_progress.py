"""Callbacks and bars for long calls."""

import io
import sys

import numpy as np
import pytest

import bayesweave as bw
from bayesweave.cli import main


class Stop(Exception):
    pass


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Cell(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.fixture
def net():
    net = bw.examples.load("waste")
    net.add("loss", bw.LogNormal(mu=net["D"] / 4, sigma=0.3))
    return net


def blanks(net, rows):
    table = net.sample(rows, seed=0).to_pandas()[["W", "F", "E"]]
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.3)


@pytest.mark.parametrize(
    ("call", "unit", "total"),
    [
        (lambda net, **k: bw.PriorSampler(net, 12_345).query(**k), "draws", 12_345),
        (lambda net, **k: bw.RejectionSampler(net, 99).sample({"B": "stable"}, **k), "draws", 99),
        (lambda net, **k: bw.ImportanceSampler(net, 9999).query("D", {"L": 1}, **k), "draws", 9999),
        (lambda net, **k: bw.GibbsSampler(net, 640, chains=32).sample(**k), "sweeps", ...),
        (lambda net, **k: net.query("D", {"loss": 2}, tolerance=0.1, **k), "draws", ...),
        (lambda net, **k: net.probability({"loss": bw.Interval(2, 3)}, **k), "draws", ...),
        (lambda net, **k: net.sample(777, **k), "draws", 777),
        (lambda net, **k: net.query_batch(blanks(net, 1001), "L", **k), "rows", 1001),
        (lambda net, **k: net.log_likelihood({"loss": [1, 2]}, **k), "rows", 2),
        (lambda net, **k: bw.JunctionTree(net).query_batch({"L": [1]}, "W", **k), "rows", 1),
        (lambda net, **k: bw.fit({"E": ["W", "F"]}, blanks(net, 2000), **k), "iterations", None),
    ],
)
def test_the_last_report_is_of_the_finished_work(net, call, unit, total):
    reports = []
    call(net, progress=reports.append)
    last = reports[-1]
    assert last.unit == unit and last.done > 0
    assert total in (..., last.total) and last.total in (None, last.done)


def test_a_callback_sees_the_work_advance_and_can_stop_it(net):
    reports = []

    def watch(progress):
        reports.append(progress)
        net.sample(10)
        if len({report.done for report in reports}) == 3:
            raise Stop

    with pytest.raises(Stop):
        bw.PriorSampler(net, 10**14).query(progress=watch)
    assert reports == sorted(reports) and {report.total for report in reports} == {10**14}
    assert len(net.sample(5)) == 5


def test_a_call_with_no_stage_reports_no_earlier_one(net):
    net.sample(10)
    reports = []
    assert net.query("W", progress=reports.append).exact and reports == []
    with pytest.raises(bw.ModelError, match="progress is a function"):
        net.query("W", progress="yes")


@pytest.mark.parametrize(
    ("stream", "progress", "is_drawn"),
    [
        (Terminal, None, True),
        (Cell, None, True),
        (io.StringIO, None, False),
        (io.StringIO, True, True),
        (Terminal, False, False),
    ],
)
def test_a_bar_is_drawn_where_it_is_watched_or_asked_for(
    net, monkeypatch, stream, progress, is_drawn
):
    monkeypatch.setattr("bayesweave.progress._QUIET_SECONDS", 1e-9)
    monkeypatch.setattr(sys, "stderr", stream())
    net.query("D", {"loss": 2}, tolerance=1e-6, timeout=0.5, progress=progress)
    text = sys.stderr.getvalue()
    assert (" draws/s" in text) == is_drawn
    assert not text.rstrip("\r").rpartition("\r")[2].strip()


def test_the_score_command_counts_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("bayesweave.progress._QUIET_SECONDS", 1e-9)
    monkeypatch.setattr(sys, "stderr", Terminal())
    (tmp_path / "cases.csv").write_text("L\n" + "1.1\n" * 250)
    assert main(["score", "waste", f"{tmp_path}/cases.csv", "-o", f"{tmp_path}/out.csv"]) == 0
    assert " rows/s" in sys.stderr.getvalue()
