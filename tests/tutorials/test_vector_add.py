import json
import math
import re

from harness.command import succeed
from harness.tutorials import TUTORIALS, run_tutorial

PAGE = "vector-add.md"


def on_paper():
    """The table's rows, each checked against its working, and its total."""
    text = (TUTORIALS / PAGE).read_text(encoding="utf-8")
    *rows, (_, total) = re.findall(r"^\|.*\|(.*)\| \**([\d,]+)\** \|$", text, re.MULTILINE)
    python = str.maketrans({",": "", "×": "*", "⌈": "ceil(", "⌉": ")"})
    cycles = [int(stated.translate(python)) for _, stated in rows]
    assert [eval(working.translate(python), {"ceil": math.ceil}) for working, _ in rows] == cycles
    assert sum(cycles) == int(total.translate(python))
    return cycles


def test_the_page_runs_and_its_cycles_are_those_on_paper(tmp_path):
    folder = run_tutorial(PAGE, tmp_path)
    cycles = json.loads((folder / "out/profile.json").read_text())["cycles"]
    paper = on_paper()
    assert cycles["total"] == sum(paper)
    assert cycles["host"] == paper[1] + paper[6]

    source = folder / "examples/vector_add/vector_add.s"
    source.write_text(source.read_text().replace("PAIRS = 8", "PAIRS = 16"))
    succeed("asm", source, "-o", "longer.ipux", "--tiles", 1, cwd=folder)
    succeed("run", "longer.ipux", "--random-inputs", "--profile", "longer.json", cwd=folder)
    longer = json.loads((folder / "longer.json").read_text())["cycles"]
    assert longer["compute"] - cycles["compute"] == 192
