"""The C++ in the manual is quoted from an example, which CTest compiles and runs."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def test_each_block_is_part_of_the_tour():
    tour = (ROOT / "cpp/examples/tour.cpp").read_text()
    page = (ROOT / "docs/cpp.md").read_text()
    blocks = re.findall(r"^```cpp\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert blocks
    assert [block for block in blocks if textwrap.indent(block, "  ") not in tour] == []
