"""The layers, the separation of instruction sets, and the manual's code."""

import re
import subprocess
from pathlib import Path

import pytest

import bayesweave as bw

ROOT = Path(__file__).resolve().parents[1]


def allowed_layers():
    """From the table in docs/architecture.md, whose last column names what a layer may use."""
    allowed = {}
    text = (ROOT / "docs/architecture.md").read_text()
    for layer, uses in re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", text, re.MULTILINE):
        allowed[layer] = {layer}.union(*(allowed[used] for used in re.findall(r"`(\w+)`", uses)))
    return allowed


def test_each_layer_includes_only_what_it_may_use():
    allowed = allowed_layers()
    faults, seen = [], set()
    for top in ROOT / "cpp/src", ROOT / "cpp/include/bayesweave":
        for path in top.glob("*/**/*.?pp"):
            layer = path.relative_to(top).parts[0]
            seen.add(layer)
            for public, used in re.findall(r'#include "(bayesweave/)?(\w+)/', path.read_text()):
                if used not in allowed[layer] or (top.name == "bayesweave" and not public):
                    faults.append(f"{path.relative_to(ROOT)} includes {used}")
    assert seen == set(allowed)
    assert faults == []


def test_no_symbol_of_a_higher_instruction_set_can_replace_another():
    objects = list(ROOT.glob("build/CMakeFiles/bayesweave_avx*.dir/**/*.o"))
    if not objects:
        pytest.skip("no kernels above the baseline were built in build/")
    for path in objects:
        level = re.search(r"bayesweave_(avx\d+)", str(path))[1]
        listing = subprocess.check_output(["nm", "-C", "-g", "--defined-only", path], text=True)
        own = rf"{level}::|kernels::Level\)[1-9]|DW\.ref\.__gxx_personality|__clang_call_terminate"
        assert [line for line in listing.splitlines() if not re.search(own, line)] == [], path


def test_the_instruction_set_can_be_chosen(python):
    code = "import bayesweave as bw; print(bw.build_info()['isa'])"
    for isa in bw.build_info()["available"]:
        assert python("-c", code, BAYESWEAVE_ISA=isa).stdout.strip() == isa
    assert "BAYESWEAVE_ISA is 'vax'" in python("-c", code, BAYESWEAVE_ISA="vax").stderr


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name
)
def test_the_manual_runs_and_its_links_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text = page.read_text()
    namespace = {"__name__": "manual"}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        exec(compile(block, page.name, "exec"), namespace)
    prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.DOTALL)
    links = re.findall(r"\]\((?!http)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_import_leaves_heavy_modules_for_later(python):
    code = "import sys, bayesweave as bw; print(*sys.modules); bw.load; print(*sys.modules)"
    first, later = (set(line.split()) for line in python("-c", code).stdout.splitlines())
    heavy = {"matplotlib", "narwhals", "pandas", "pyarrow", "tqdm", "concurrent", "xml", "gzip"}
    assert first & heavy == set() and "bayesweave.formats" in later - first
