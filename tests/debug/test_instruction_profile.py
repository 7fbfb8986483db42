import re

import numpy as np

import ipusim
from harness.assembly import assembled
from harness.command import assert_refusal, succeed
from harness.command import ipusim as command
from harness.models import op
from harness.package import compile_case

SOURCE = """\
.entry
        setzi $m0, worker
        runall $m0, $mzero, TILE
        exitz $mzero
worker: setzi $m0, 5
        { rpt $m0, 1; fnop }
loop:   { nop; f32sqrt $a0, $a0 }
        { nop; f32add $a0, $a0, $a0 }
        exitz $mzero
        trap 0
"""


def rows(listing):
    """Slots, issues and source."""
    found = re.findall(r"^ +([\d,]+) +[\d.]+% +([\d,]+)  (\S+)", listing, re.MULTILINE)
    return [(int(a.replace(",", "")), int(b.replace(",", "")), line) for a, b, line in found]


def test_slots_are_those_on_paper(tmp_path):
    succeed("run", assembled(tmp_path, SOURCE, tiles=3), "--instruction-profile", tmp_path / "p")
    listing = (tmp_path / "p").read_text()
    workers = 3 * 6
    issues = [3, 3, 3, workers, workers, 5 * workers, 5 * workers, workers, 0]
    slots = [1, 1, 1, 1, 1, 5, 1, 1, 1]
    expected = [
        (n * each, n, f"test.s:{i + 2}")
        for i, (n, each) in enumerate(zip(issues, slots, strict=True))
    ]
    assert rows(listing) == expected
    assert "test: 603 slots (100.0%) on 3 tiles" in listing
    assert re.search(r"loop:\n.*f32sqrt", listing)


def test_code_that_differs_between_tiles_says_whose_is_listed(tmp_path):
    source = ".tiles 0\nexitz $mzero\n.tiles 1..2\ndelay TILE\nexitz $mzero"
    succeed("run", assembled(tmp_path, source, tiles=3), "--instruction-profile", tmp_path / "p")
    assert re.findall("^test: .*", (tmp_path / "p").read_text(), re.MULTILINE) == [
        "test: 7 slots (87.5%) on 2 tiles, as tile 1 holds it",
        "test: 1 slot (12.5%) on 1 tile, as tile 0 holds it",
    ]


def test_the_amp_slots_of_a_product_are_its_useful_work(tmp_path):
    x = np.ones((600, 16), np.float16)
    case = op("MatMul", x, x[:16])
    program, _ = compile_case(case, tiles=1)
    plain = ipusim.Device(program).run(case.inputs)
    with ipusim.Device(program, check=True) as device:
        watched = device.run(
            case.inputs,
            instruction_profile=tmp_path / "p",
            trace=tmp_path / "t",
            trace_instructions=0,
        )
    assert watched.profile == plain.profile
    lines = [line for line in (tmp_path / "p").read_text().splitlines() if "amp $" in line]
    products = sum(slots for slots, _, _ in rows("\n".join(lines))) * (
        64 if "v4amp" in lines[0] else 32
    )
    assert 600 * 16 * 16 <= products < 1.1 * 600 * 16 * 16


def test_a_path_that_cannot_be_written_is_refused_first(tmp_path):
    done = command("run", assembled(tmp_path, "spin: bri spin"), "--instruction-profile", tmp_path)
    assert_refusal(done, str(tmp_path))
