"""Included files on disk, and listings that assemble to the same file."""

import json
import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness.assembly import assembled
from harness.command import ROOT, assert_refusal, ipusim, succeed
from harness.models import Const, graph, node
from ipusim import Hyperparameter, Step, Training
from ipusim import compile as compile_model

ODD_NAMES = ['a "b" \\x41', "line\nbreak\r\t*/ //", "вход 輸入 😀", "no\u00a0break\ufeff", ".tiles"]
TARGET = {"base": "mk1", "name": 'my "chip" é', "tiles": 5, "workers": 4, "clock_hz": 1e9 / 3}


def round_trip(program):
    """Returns the listing."""
    listing = succeed("disasm", program).stdout
    Path("listing.s").write_text(listing, encoding="utf-8")
    succeed("asm", "listing.s", "-o", "again.ipux")
    assert Path("again.ipux").read_bytes() == Path(program).read_bytes()
    return listing


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("assembly/ring_add.s", "--tiles 7"),
        ("assembly/relay.s", "--tiles 2 --ipus 3"),
        ("vector_add/vector_add.s", "--target target.json"),
    ],
)
def test_hand_written_programs_survive_a_listing(source, flags):
    Path("target.json").write_text(json.dumps(TARGET))
    succeed("asm", ROOT / "examples" / source, "-o", "program.ipux", *flags.split())
    assert f'@ "{Path(source).name}":' in round_trip("program.ipux")


@pytest.mark.parametrize("flags", ["--tiles 64", "--tiles 48 --ipus 2 --precision fp16"])
def test_a_compiled_model_survives_a_listing(flags):
    succeed("compile", ROOT / "examples/edges/edges.onnx", "-o", "program.ipux", *flags.split())
    listing = round_trip("program.ipux")
    assert "\n.symbols variables=" in listing
    assert not re.search(r"source=\(files=|\*/ +\.word", listing)

    # One tile's listing is ordinary source, which gives the same instructions and data.
    def image(program):
        text = succeed("disasm", program, "--tile", 5).stdout
        Path("tile.s").write_text(text, encoding="utf-8")
        code = re.findall(r"^  (/\* .*?) *(?://.*)?$", text, re.MULTILINE)
        return code, re.findall(r"0x\w+", "".join(re.findall(r"^  \..*", text, re.MULTILINE)))

    before = image("program.ipux")
    succeed("asm", "tile.s", "-o", "tile.ipux", *flags.split()[:4])
    assert len(before[0]) > 500
    assert image("tile.ipux") == before


def test_odd_names_and_a_custom_target_survive_a_listing():
    nodes = [node("Relu", ["x"], [name], name) for name in ODD_NAMES]
    model = graph(nodes, "", x=np.ones(9, np.float32)).model
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, ODD_NAMES))
    onnx.save(model, "model.onnx")
    Path("target.json").write_text(json.dumps(TARGET))
    succeed("compile", "model.onnx", "-o", "program.ipux", "--target", "target.json")
    assert "вход 輸入 😀" in round_trip("program.ipux")


def test_training_on_several_chips_survives_a_listing(rng):
    nodes = [
        node("MatMul", "x v", "h", __ipu_number=0),
        node("MatMul", "h w", "y", __ipu_number=1),
        node("ReduceMean", "y", "loss", keepdims=0, __ipu_number=1),
    ]
    x, v, w = rng.normal(size=(3, 8, 8)).astype(np.float32)
    model = graph(nodes, "loss", x=x, v=Const(v), w=Const(w)).model
    training = Training("loss", "sgd", {"learning_rate": Hyperparameter(0.1), "momentum": 0.5})
    step = Step(2, training=training, replicas=2)
    compile_model(model, tiles=3, ipus=4, step=step).save("program.ipux")
    listing = round_trip("program.ipux")
    assert "\n.variables[1] " in listing
    assert "\n.link_transfers[1] " in listing


def test_an_edited_listing_runs_as_edited():
    succeed("asm", ROOT / "examples/vector_add/vector_add.s", "-o", "program.ipux", "--tiles", 1)
    listing = round_trip("program.ipux")
    assert "\nloop:\n" in listing
    Path("edited.s").write_text(listing.replace("f32v2add", "f32v2mul"))
    succeed("asm", "edited.s", "-o", "edited.ipux")
    a, b = np.arange(192, dtype=np.float32).reshape(2, 96)
    np.save("a.npy", a)
    np.save("b.npy", b)
    succeed("run", "edited.ipux", "--inputs", ".", "--output-dir", ".")
    np.testing.assert_array_equal(np.load("c.npy"), a * b)


def test_branches_in_a_listing_follow_an_insertion(assemble):
    def code(source):
        return succeed("disasm", assemble(source)).stdout

    edited = code("bri . + 12; nop; brz $m0, . - 8; exitz $mzero").replace("nop", "nop; nop")
    expected = code("bri . + 16; nop; nop; brz $m0, . - 12; exitz $mzero")
    assert code(edited) == expected.replace("peak_bytes=20", "peak_bytes=16")


def test_a_listing_keeps_its_target(assemble):
    round_trip(assemble("exitz $mzero", tiles=2))
    succeed("asm", "listing.s", "-o", "again.ipux", "--target", "mk2", "--tiles", 2)
    for flag, value in [("--tiles", 3), ("--ipus", 2), ("--target", "mk1")]:
        assert_refusal(ipusim("asm", "listing.s", "-o", "again.ipux", flag, value), flag)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_includes_are_found_beside_their_file_and_leave_no_path(tmp_path, encoding):
    def build(folder, encoding, newline):
        for name, text in {
            "main.s": '.include "my lib/библиотека.s"\n\tstop\n',
            "my lib/библиотека.s": '.INCLUDE "../日本.s"\n',
            "日本.s": ".MACRO Stop\n\tEXITZ\t$MZERO\n.ENDM",
        }.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding=encoding, newline=newline)
        succeed("asm", folder / "main.s", "-o", "program.ipux", "--tiles", 1)
        return Path("program.ipux").read_bytes()

    assert build(tmp_path / "a b", encoding, "\r\n") == build(Path("other"), "utf-8", "\n")
    assert '@ "日本.s":2' in round_trip("program.ipux")


def test_what_cannot_be_included_is_refused():
    os.mkfifo("pipe.s")
    Path("folder.s").mkdir()
    with Path("large.s").open("wb") as large:
        large.truncate(17 << 20)
    for name, cause in [
        ("missing.s", "No such file"),
        ("folder.s", "directory"),
        ("pipe.s", "not an ordinary file"),
        ("large.s", "more than 16 MiB"),
    ]:
        Path("main.s").write_text(f'nop\n.include "{name}"\n')
        assert_refusal(ipusim("asm", "main.s", "-o", "program.ipux"), "main.s:2:10", name, cause)


def test_the_output_may_not_replace_an_included_file():
    Path("main.s").write_text('.include "lib.s"\n')
    Path("lib.s").write_text("nop\n")
    assert_refusal(ipusim("asm", "main.s", "-o", "lib.s"), "overwrite")
    assert Path("lib.s").read_text() == "nop\n"


def test_an_output_that_is_never_sent_gets_a_warning():
    source = """\
.output y, i32[1], y
.output z, i32[1], y, transfer=0
        sync host
        // send
        exitz $mzero
.data
y:      .word 7
"""
    assert "never sent them: 'y'. " in succeed("run", assembled(Path(), source)).stderr
    source = source.replace("// send", "setzi $m0, 1; put $HOST_TRANSFER, $m0; sync host")
    assert succeed("run", assembled(Path(), source)).stderr == ""
