"""Tables that the command line could misread, and the files that it writes."""

import gzip
import os
import re
import shlex
import signal
from pathlib import Path

import numpy as np
import pandas
import pytest

import bayesweave as bw
from bayesweave.cli import main


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command, content=None):
    if isinstance(content, str | bytes):
        Path("in.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    elif content is not None:
        content.to_parquet("in.parquet")
    return main(command.split())


def values_of_l(content, options=""):
    """As `score` read them; an unobserved cell gives the prior mean."""
    name = "in.parquet" if isinstance(content, pandas.DataFrame) else "in.csv"
    assert run(f"score waste {name} L -o out.csv {options}", content) == 0
    means = pandas.read_csv("out.csv")["L.mean"]
    prior = bw.examples.load("waste").query("L")["L"].mean()
    return [None if mean == pytest.approx(prior) else mean for mean in means]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("L\n1,5\n1,25\n", "", [1.5, 1.25]),
        ("L\n1.250\n2\n", "", [1.25, 2]),
        ("L;C\n1,5;-1\n1.25;-1\n", "", [1.5, 1.25]),
        ("L;C\n1,5;-1\n1.250;-1\n", "", [1.5, 1250]),
        ('L,C\n"1,5",-1\n"1,250",-1\n', "", [1.5, 1.25]),
        ("W, L and C survey\nL;id\n1,5;a\n", "--keep id", [1.5]),
        ("L\n-999.0\n1\n", "--missing -999", [None, 1]),
        ('L,id\n1,a\n2,"b\nc"\n', "--keep id", [1, 2]),
        ("L,id\n1,é\n".encode("cp850"), "--keep id --encoding cp850", [1]),
        (pandas.DataFrame({"L": [-999, 1]}), "--missing -999 none", [None, 1]),
        (pandas.DataFrame({"L": [-99.9, 1]}, dtype="float32"), "--missing -99.9", [None, 1]),
        (pandas.DataFrame({"L": [1.0, 2, 3]}, index=[5, 1, 9]), "", [1, 2, 3]),
        (pandas.DataFrame({"L": [1], "W": pandas.Categorical([" Household"])}), "", [1]),
    ],
)
def test_numbers_are_read_as_they_were_meant(content, options, expected):
    assert values_of_l(content, options) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("L;C\n1,5;-1.250\n1.25;-1,2\n", "-1.250 may be thousands"),
        ('L,C\n"1,5",-1\n1.250,-1\n', "1.250 may be thousands"),
        ('L,id\n1,"a\n2,b\n3,c\n', "quote is not closed"),
        ("L\n" + "1.125\n" * 300_000 + "inf\n", "infinite in case 300001"),
        (("L,id\n" + "1,abcdefghij\n" * 100_000 + "1,é\n").encode("cp1252"), "--encoding"),
        (pandas.DataFrame({"W": [["a"]]}), "'W' holds list"),
        (pandas.DataFrame({"L": [1], "id": [[1]]}), "'id' is not text"),
        (pandas.DataFrame({"L": [1], "id": [b"\xff"]}), "'id' is not text"),
    ],
    ids=range(8),
)
def test_a_doubtful_table_is_refused_in_one_line(capsys, content, cause):
    name = "in.parquet" if isinstance(content, pandas.DataFrame) else "in.csv"
    keep = "--keep id" if "id" in str(content)[:200] else ""
    assert run(f"score waste {name} F -o out.csv {keep}", content) == 1
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1
    assert os.listdir() == [name]


def test_a_blank_case_in_one_column_is_noted(capsys):
    assert values_of_l("L\n1\n\n2\n") == [1, 2]
    assert "passed over 1 rows" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cells", "states"),
    [
        ("1.1 1.10 01234 1234", {"1.1", "1.10", "01234", "1234"}),
        ("1 2 None NA", {"1", "2", "None"}),
        ("1.0 2.0 NA 2.0", {1, 2}),
    ],
)
def test_codes_of_states_stay_apart(cells, states):
    content = "code,other,other\n" + "".join(f"{cell},a,b\n" for cell in cells.split())
    assert run("fit in.csv code --discrete code -o net.json", content) == 0
    assert set(bw.load("net.json").states("code")) == states


def test_the_name_picks_the_form_of_the_output(capsys):
    for name in "a.csv", "a.csv.gz", "a.tsv", os.devnull:
        assert run(f"sample waste -n 5 --seed 0 -o {name}") == 0
    assert gzip.decompress(Path("a.csv.gz").read_bytes()) == Path("a.csv").read_bytes()
    assert pandas.read_csv("a.tsv", sep="\t").equals(pandas.read_csv("a.csv"))
    assert run("sample waste -o a.xlsx") == run("sample waste -o nowhere/a.csv") == 1
    assert "'nowhere/a.csv'" in capsys.readouterr().err


def test_a_terminated_command_leaves_no_file(monkeypatch):
    def terminate(*_, **__):
        os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(bw.Network, "query_batch", terminate)
    with pytest.raises(SystemExit, match="143"):
        run("score waste in.csv -o out.csv", "L\n1\n")
    assert os.listdir() == ["in.csv"]


def test_control_characters_stay_text(capsys):
    from xml.etree import ElementTree

    net = bw.Network()
    net.add("a\x1b[2J", bw.Categorical(["x\x01", "y\n"], [0.5, 0.5]))
    net.save("net.json")
    assert main(["info", "net.json"]) == 0
    assert all(line.isprintable() for line in capsys.readouterr().out.split("\n"))
    for target in [], ["--target", net.names[0]]:
        assert main(["plot", "net.json", "-o", "a.svg", *target]) == 0
        ElementTree.parse("a.svg")


def test_the_manuals_commands_run():
    Path("patients.csv").write_text("id,xray\n7,yes\n")
    columns = np.random.default_rng(0).random((2, 20))
    shells = {"Sex": ["M", "F"] * 10, "Length": columns[0], "Rings": columns[1]}
    pandas.DataFrame(shells).to_csv("abalone.csv", index=False)
    page = Path(__file__).parents[1] / "docs/command-line.md"
    commands = re.findall(r"^bayesweave (.*)", page.read_text(), re.MULTILINE)
    assert [main(shlex.split(command)) for command in commands] == [0] * 5


def test_a_row_of_totals_is_not_fitted(capsys):
    assert run("fit in.csv x -o net.json", "id,x\na,1\nb,2\nTotal,3\n") == 1
    assert "row of totals" in capsys.readouterr().err
    assert run("fit in.csv loss -o net.json", "loss\ntotal\npartial\ntotal\n") == 0
