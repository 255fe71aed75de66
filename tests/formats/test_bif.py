import re

import pytest

from formats.samples import BIF, CONTENTS

ROWS = BIF[BIF.index("  (a0, b0)") : BIF.rindex("}")]
VARIABLES, TABLES = BIF[: BIF.index("probability")], BIF[BIF.index("probability") :]

DIALECTS = {
    "as bnlearn writes": BIF,
    "rows in any order": BIF.replace(ROWS, "\n".join(sorted(ROWS.splitlines(), reverse=True))),
    "flat table": BIF.replace(ROWS, "table .15 .25 .35 .45 .55 .65\n.85 .75 .65 .55 .45 3.5e-1;"),
    "default first": BIF.replace("(a0, b0)", "default"),
    "default last": BIF.replace("(a1, b2)", "default"),
    "default for a root": BIF.replace("table", "default"),
    "quoted": re.sub(r"\b([ABC]|[abc]\d)\b", r'"\1"', BIF),
    "quoted in places": BIF.replace("{ a0, a1 }", '{"a0""a1"}').replace("b1)", '"b1")'),
    "no bar or commas": BIF.replace("|", "").replace(",", ""),
    "no spaces": re.sub(r" *([,|(){}\[\]]) *", r"\1", BIF).replace("\n", ""),
    "no-break spaces": BIF.replace(" ", "\xa0"),
    "spaced keys": BIF.replace("(a", "( a").replace(") 0", " ) 0"),
    "upper case": re.sub(
        "network|variable|type|discrete|probability|table", lambda m: m[0].upper(), BIF
    ),
    "comments": "/* a {\n; */" + BIF.replace(";\n", '; // 5" of (rain); }\n').replace("|", "/**/|"),
    "properties": BIF.replace("{\n", '{\n property p = (1,\n 2);\n property "a;} // b";\n'),
    "properties without semicolons": BIF.replace("{\n", "{\n property by hand\n"),
    "tables first": TABLES + VARIABLES,
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects_mean_the_same(load, contents, dialect):
    assert contents(load("n.bif", DIALECTS[dialect])) == CONTENTS


@pytest.mark.parametrize(
    "label",
    [
        "Asy/Patch",
        "_35_45]",
        ">=7.5",
        "[0-5)",
        "(5-9]",
        "very low",
        "table",
        '"(0, 5]"',
        '"a;//{}"',
    ],
)
def test_awkward_labels(load, contents, label):
    text = BIF.replace("a0", label).replace("b2", label)
    found = contents(load("n.bif", text))
    assert found["A"][0] == [label.strip('"'), "a1"]
    assert found["C"] == CONTENTS["C"]


@pytest.mark.parametrize("name", ['"oil level"', "oil level", "variable", "property"])
def test_awkward_names(load, name):
    net = load("n.bif", BIF.replace(" A", f" {name}"))
    assert list(net.parents("C")) == [name.strip('"'), "B"]


def test_rounded_rows_are_renormalised(load):
    net = load("n.bif", BIF.replace("0.1, 0.2, 0.7", "0.33, 0.33, 0.32"))
    assert net.distribution("B").probs == pytest.approx([33 / 98, 33 / 98, 32 / 98], rel=1e-15)


def test_numbers_keep_double_precision(load):
    net = load("n.bif", BIF.replace("0.1, 0.2, 0.7", "1e-7, 0.123456789, 0.876543111"))
    assert net.distribution("B").probs == pytest.approx([1e-7, 0.123456789, 0.876543111], rel=1e-15)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("0.25, 0.75", "0.25, 0.72", 21, "'C' given A = a0, B = b1 sum to 0.97"),
        ("0.25, 0.75", "-0.25, 1.25", 21, "negative"),
        ("0.25, 0.75", "nan, 0.75", 21, "sum to nan"),
        ("0.25, 0.75", "+-0, 1", 21, "found '+-0'"),
        ("0.25, 0.75", "1e999, 0.75", 21, "sum to inf"),
        ("0.25, 0.75", "0.2_5, 0.75", 21, "found '0.2_5'"),
        ("0.25, 0.75", "0,25, 0,75", 21, "expected 2 numbers for 'C', found 4"),
        ("0.25, 0.75", "", 21, "expected 2 numbers for 'C', found 0"),
        ("0.25, 0.75;", "0.25, 0.75", 21, "numbers and ';'"),
        ("0.65, 0.35;", "0.65, 0.35", 24, "ends in ';'"),
        ("0.4, 0.6", "0.4, 0.5", 13, "'A' sum to 0.9"),
        ("0.4, 0.6", "0.4, 0.3, 0.3", 13, "expected 2 numbers for 'A', found 3"),
        ("0.4, 0.6;", "0.4, 0.6; table 0.5, 0.5;", 13, "a second 'table'"),
        ("  table 0.4, 0.6;", "", 12, "no probabilities for 'A'"),
        ("(a0, b1)", "(a0, b9)", 21, "'b9' is not a state of 'B'"),
        ("(a0, b1)", "(a0)", 21, "a state for each of (A, B)"),
        ("(a0, b1)", "(a0, b0)", 21, "two rows for 'C' given A = a0, B = b0"),
        ("(a0, b1) 0.25, 0.75;", "", 18, "no probabilities for 'C' given A = a0, B = b1"),
        ("(a0, b1)", "table", 19, "both a table and rows"),
        ("C | A, B", "C | A, Z", 18, "'Z' is not declared"),
        ("C | A, B", "C | A, A", 18, "has the parent 'A' twice"),
        ("C | A, B", "C, A | B", 18, "one variable before '|'"),
        ("( B )", "( A )", 15, "'A' has two distributions, the first on line 12"),
        ("( B )", "B", 15, "expected '( variable | parents )'"),
        ("( A ) {\n  table", "( A | C ) {\n  default", 12, "cycle: A -> C -> A"),
        ("( A ) {\n  table", "( A | A ) {\n  default", 12, "cycle: A -> A"),
        ("probability ( A ) {\n  table 0.4, 0.6;\n}", "", 3, "'A' has no distribution"),
        ("variable B", "variable A", 6, "declared twice, first on line 3"),
        ("variable B", 'variable "B', 6, "never closed"),
        ("variable B", "varible B", 6, "found 'varible B {'"),
        ("variable B", "/* variable B", 6, "never closed"),
        ("[ 3 ]", "[ 4 ]", 7, "declares 4 states and lists 3"),
        ("b0, b1, b2", "b0, b1, b1", 6, "has the state 'b1' twice"),
        ("discrete [ 3 ]", "continuous", 7, "expected 'type discrete"),
    ],
)
def test_refusals_name_the_line_and_cause(refused, old, new, line, cause):
    assert old in BIF
    refused("n.bif", BIF.replace(old, new), line, cause)


def test_lines_are_counted_through_comments_and_strings(refused):
    text = '/*\n\n*/ network "a\nb" { }\n' + BIF.replace("0.25, 0.75", "x")
    refused("n.bif", text, 25, "found 'x'")
