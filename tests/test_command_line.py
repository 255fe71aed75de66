import json

import numpy as np
import pandas
import pytest

import bayesweave as bw
from bayesweave.cli import main
from bayesweave.cli.commands import METHODS
from support import data_path

WASTE = ["query", "waste", "B", "Mout", "--evidence", "W=industrial", "C=-0.9", "L=1.1"]


def test_a_query_prints_a_table(python):
    result = python("-m", "bayesweave", *WASTE)
    assert result.returncode == 0
    assert "(exact)" in result.stdout
    assert ["Mout", "4.10767", "0.343772"] in [line.split() for line in result.stdout.splitlines()]


def test_a_sampled_query_prints_json(capsys):
    assert main([*WASTE, "--json", "--method", "weighting", "--seed", "0"]) == 0
    report = json.loads(capsys.readouterr().out)
    burning = report["marginals"]["B"]
    assert (report["method"], report["exact"], burning["states"]) == (
        "LikelihoodWeighting",
        False,
        ["stable", "unstable"],
    )
    assert burning["probs"][0] == pytest.approx(0.0122527598, abs=4 * burning["stderr"][0])


def test_a_query_on_a_file(capsys):
    alarm = str(data_path("networks", "alarm.bif.gz"))
    assert main(["query", alarm, "HISTORY", "-e", "LVFAILURE=TRUE", "BP=LOW,HIGH", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["marginals"]["HISTORY"]["probs"] == pytest.approx(
        [0.9, 0.1]
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.bif"], "missing.bif"),
        (["waste", "Q"], "no variable 'Q'"),
        (["waste", "-e", "W"], "NAME=VALUE"),
        (["waste", "-e", "W=farm"], "'industrial', 'household'"),
        (["waste", "-e", "C=low"], "not a number"),
        (["waste", "-e", "C=1", "C=2"], "two observations"),
        (["waste", "-e", "C=1", "--method", "rejection"], "LikelihoodWeighting"),
    ],
)
def test_an_error_is_one_line(capsys, arguments, cause):
    assert main(["query", *arguments]) == 1
    output = capsys.readouterr()
    assert output.out == "" and output.err.count("\n") == 1 and cause in output.err


@pytest.mark.parametrize("method", METHODS)
def test_every_method_answers(capsys, method):
    assert (
        main(
            [
                "query",
                "asia",
                "lung",
                "-e",
                "smoke=yes",
                "--method",
                method,
                "--json",
                "--seed",
                "0",
            ]
        )
        == 0
    )
    assert json.loads(capsys.readouterr().out)["marginals"]["lung"]["probs"][0] == pytest.approx(
        0.1, abs=0.005
    )


@pytest.fixture
def model(tmp_path):
    net = bw.Network()
    mode = net.add("mode", bw.Categorical(["None", "NA", "=1+1"], [0.5, 0.3, 0.2]))
    net.add(
        "flag", bw.Categorical(["TRUE", "FALSE"], [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]], given=mode)
    )
    net.add("größe", bw.Normal(1000 * (mode == "NA"), sd=500))
    net.save(tmp_path / "model.json")
    return net, str(tmp_path / "model.json")


CASES = {
    "mode": ["NA", None, "None", None],
    "flag": [True, False, None, True],
    "größe": [None, 1234.5, 0.25, None],
}
SAVED = {
    "plain": "id,mode,flag,größe\na,NA,TRUE,\nb,,FALSE,1234.5\nc,None,,0.25\nd,,TRUE,NA\n".encode(),
    "semicolons": "\ufeffCases;;;\r\n\r\nID;Mode;flag ;größe\r\n"
    "a;NA;true;\r\nb;;False;1.234,5\r\n;;;\r\nc;None;NA;0,25\r\nd;;TRUE;\r\n".encode(),
    "windows": "id,mode,flag,größe,\n"
    'a,NA,TRUE,,\nb,,FALSE,"1,234.5",\nc,None,?,.25,\nd,,TRUE,,'.encode("cp1252"),
    "unicode text": "id\tmode\tflag\tgröße\n"
    "a\tNA\tTRUE\t\nb\t\tFALSE\t1234,5\nc\tNone\t\t0,25\nd\t\tTRUE\t\n".encode("utf-16"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_scoring_a_file_as_it_was_saved(model, tmp_path, saved):
    (tmp_path / "cases.csv").write_bytes(SAVED[saved])
    assert (
        main(
            [
                "score",
                model[1],
                str(tmp_path / "cases.csv"),
                "mode",
                "--keep",
                "id",
                "-o",
                str(tmp_path / "out.parquet"),
            ]
        )
        == 0
    )
    scores = pandas.read_parquet(tmp_path / "out.parquet")
    assert list(scores.pop("id")) == list("abcd")
    pandas.testing.assert_frame_equal(scores, model[0].query_batch(CASES, "mode").to_pandas())


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_sample_then_score_then_fit(model, tmp_path, capsys, extension):
    draws, scores, fitted = (
        str(tmp_path / name) for name in (f"draws.{extension}", "scores.csv", "fitted.json")
    )
    assert main(["sample", model[1], "-n", "70000", "--seed", "0", "-o", draws]) == 0
    assert main(["score", model[1], draws, "flag", "-o", scores]) == 0
    expected = model[0].log_likelihood(model[0].sample(70_000, seed=0).to_pandas())
    np.testing.assert_allclose(pandas.read_csv(scores).log_evidence, expected, rtol=1e-12)
    assert main(["fit", draws, "flag:mode", "größe:mode", "-o", fitted]) == 0
    assert bw.load(fitted).query("größe", {"mode": "NA"})["größe"].mean() == pytest.approx(
        1000, abs=15
    )
    assert set(bw.load(fitted).states("mode")) == {"None", "NA", "=1+1"}


def test_text_in_a_spreadsheet_stays_text(model, capfd):
    assert main(["sample", model[1], "-n", "1", "-e", "mode==1+1"]) == 0
    assert capfd.readouterr().out.splitlines()[1].startswith('"\'=1+1"')


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("flag\nTRUE\nmaybe\n", "case 2, column 'flag'"),
        ("größe\n1\nlarge\n", "case 2, column 'größe'"),
        ('größe\n"1,234"\n', "--decimal"),
        ("flag,flg\nTRUE,1\n", "--keep"),
        ("flag,mode\nTRUE\n", "Expected 2 columns"),
        ("a,b\n1,2\n", "names any"),
        ("flag,Flag\nTRUE,TRUE\n", "two columns"),
    ],
)
def test_a_bad_table_leaves_the_output_as_it_was(model, tmp_path, capsys, content, cause):
    (tmp_path / "cases.csv").write_text(content, encoding="utf-8")
    (tmp_path / "out.csv").write_text("old")
    assert (
        main(["score", model[1], str(tmp_path / "cases.csv"), "-o", str(tmp_path / "out.csv")]) == 1
    )
    assert cause in capsys.readouterr().err
    assert (tmp_path / "out.csv").read_text() == "old" and len(list(tmp_path.iterdir())) == 3


def test_convert_info_and_plot(tmp_path, capsys):
    assert main(["convert", "waste", str(tmp_path / "waste.net")]) == 0
    assert main(["info", str(tmp_path / "waste.net")]) == 0
    assert "9 variables (3 table, 6 linear gaussian), 10 arcs" in capsys.readouterr().out
    for name, start in ("a.png", b"\x89PNG"), ("a.dot", b"digraph"):
        assert main(["plot", "sprinkler", "-o", str(tmp_path / name)]) == 0
        assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("arguments", [[], ["ask"], ["query", "waste", "--method", "guess"]])
def test_a_misspelt_command_gets_one_line(capsys, arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert capsys.readouterr().err.count("\n") == 1
