"""The commands and their flags."""

import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness.command import IPUSIM, ROOT, assert_refusal, ipusim, succeed
from harness.models import op

FOREVER = "forever: bri forever"


def test_help_and_version():
    assert all(name in succeed("--help").stdout for name in ["run", "compile", "asm", "targets"])
    assert re.fullmatch(r"ipusim \d+\.\d+\.\d+\n", succeed("--version").stdout)
    assert_refusal(ipusim(), "no command")
    assert_refusal(ipusim("simulate"), "simulate")


@pytest.mark.parametrize("command", ["run", "compile", "asm", "disasm"])
def test_every_flag_is_in_the_manual(command):
    flags = set(re.findall(r"(?<!,)--[a-z-]+", succeed(command, "--help").stdout))
    assert flags
    assert flags <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/cli.md").read_text()))


def test_targets_are_listed_and_printed():
    names = [line.split()[0] for line in succeed("targets").stdout.splitlines()]
    assert names == ["mk1", "mk2", "bow", "c600"]
    printed = succeed("targets", "mk1").stdout
    assert json.loads(printed)["tiles"] == 1216
    Path("mine.json").write_text(printed)
    assert succeed("targets", "mine.json").stdout == printed
    Path("mine.json").write_text(printed, "utf-16", newline="\r\n")  # as PowerShell redirects it
    assert succeed("targets", "mine.json").stdout == printed
    assert_refusal(ipusim("targets", "mk3"), "mk3", "mk2")


@pytest.mark.parametrize("tiles", [1, 4, 1472])
def test_assembly_example(ring_add, rng, tiles):
    x = rng.standard_normal((tiles, 48), np.float32)
    np.save("x.npy", x)
    succeed("run", ring_add(tiles), "--inputs", ".", "--output-dir", ".")
    np.testing.assert_array_equal(np.load("y.npy"), x + np.roll(x, -1, axis=0))


def test_the_manuals_assembly_program_adds_one(assemble):
    source = (ROOT / "docs/assembly.md").read_text().split("```asm")[1].split("```")[0]
    np.save("x.npy", np.array([41]))
    succeed("run", assemble(source, tiles=4), "--inputs", ".", "--output-dir", ".")
    assert list(np.load("y.npy")) == [42]


def test_failed_assembly_keeps_the_old_program(assemble):
    program = Path(assemble("exitz $mzero"))
    before = program.read_bytes()
    Path("bad.s").write_text("nop\n  frob\n")
    assert_refusal(ipusim("asm", "bad.s", "-o", program), "bad.s:2:3", "frob")
    assert program.read_bytes() == before
    assert_refusal(ipusim("asm", "program.s", "-o", "./program.s"), "overwrite")


def test_disasm(ring_add):
    program = ring_add(4)
    assert succeed("disasm", program).stdout.count("runall") == 4
    listing = succeed("disasm", program, "--tile", 2).stdout
    assert "delayxpic 0, 3" in listing
    assert listing.count("runall") == 1
    assert_refusal(ipusim("disasm", program, "--tile", 4), "no tile 4")
    assert_refusal(ipusim("disasm", "program.s"), "not an ipusim executable")


def test_damaged_program_is_refused(assemble):
    program = Path(assemble("exitz $mzero"))
    whole = program.read_bytes()
    for content, cause in [
        (whole[:-1], "cut short"),
        (whole[:-1] + b"!", "checksum"),
        (b"", "not"),
    ]:
        program.write_bytes(content)
        assert_refusal(ipusim("run", program), program.name, cause)


def test_entry_points(assemble):
    program = assemble(f".entry spin\n{FOREVER}\n.entry stop\nexitz $mzero")
    succeed("run", program, "--entry", "stop", "--max-cycles", 100)
    assert ipusim("run", program, "--max-cycles", 100).returncode == 3
    assert_refusal(ipusim("run", program, "--entry", "go"), "'spin', 'stop'")


def test_a_fault_names_its_place_and_writes_nothing(assemble):
    program = assemble("ld32 $m0, $mzero, $mzero, 0")
    done = ipusim("run", program, "--profile", "out/profile.json", "--output-dir", "out")
    assert (done.returncode, done.stdout) == (3, "")
    assert "tile 0" in done.stderr
    assert "ld32" in done.stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "flags",
    [
        "--precision fp16",
        "--ipus 2",
        "--frobnicate",
        "--engine turbo",
        "--threads 0",
        "--threads 1.5",
        "--max-cycles -1",
        "--seed 99999999999999999999",
        "--rtol nan --expect .",
        "--atol 1",
        "--trace-tiles all",
        "--trace-tiles 0-1 --trace t.json",
        "--tiles 4",
        "--target mk1",
        "--dim n=2",
        "--option partialsType=half",
    ],
)
def test_bad_flag_is_refused_by_name(assemble, flags):
    assert_refusal(ipusim("run", assemble(FOREVER), *flags.split()), flags.split()[0])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--profile .", "directory"),
        ("--trace program.s/trace.json", "directory"),
        ("--output-dir program.s", "directory"),
        ("--profile a.json --trace ./a.json", "both"),
        ("--profile program.ipux", "overwrite"),
        ("--report program.ipux", "overwrite"),
    ],
)
def test_output_paths_are_checked_before_the_run(assemble, flags, cause):
    assert_refusal(ipusim("run", assemble(FOREVER), *flags.split()), cause)


def test_progress_shows_on_a_terminal_and_ctrl_c_leaves_nothing(assemble):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [IPUSIM, "run", assemble(FOREVER), "--trace", "out/trace.json"],
        stderr=theirs,
        env={**os.environ, "TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(theirs)
        shown = os.read(ours, 1000)
        process.send_signal(signal.SIGINT)
    os.close(ours)
    assert b"simulating: cycle" in shown
    assert process.returncode == -signal.SIGINT
    assert not Path("out").exists()


def test_run_on_a_model_infers_its_dimensions(model):
    done = succeed("run", model, "--tiles", 4, "--inputs", "data", "--expect", "data")
    assert "'y' f32[2,3] matches exactly" in done.stdout
    assert done.stderr == ""


def test_compiled_program_runs_without_its_model_and_gives_the_same_profile(model):
    flags = ["--target", "mk1", "--tiles", 4, "--dim", "batch=2"]
    succeed("run", model, *flags, "--inputs", "data", "--profile", "direct.json")
    for name in ("one.ipux", "two.ipux"):
        succeed("compile", model, "-o", name, *flags)
    Path(model).unlink()
    succeed("run", "one.ipux", "--inputs", "data", "--expect", "data", "--profile", "saved.json")
    assert Path("one.ipux").read_bytes() == Path("two.ipux").read_bytes()
    assert Path("saved.json").read_bytes() == Path("direct.json").read_bytes()


def test_input_overrides_the_folder_and_random_inputs_fill_the_rest(model):
    np.save("low.npy", np.full((2, 3), -100, "f4"))
    for rest in (["--inputs", "data"], ["--random-inputs"]):
        succeed("run", model, "--tiles", 4, "--input", "a=low.npy", *rest, "--output-dir", "out")
        assert np.load("out/y.npy").tolist() == [[0, 0, 0]] * 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--random-inputs", "batch"),
        ("--inputs data --dim batch=5", "batch"),
        ("--inputs data --dim width=5", "width"),
        ("--inputs data --dim batch", "NAME=N"),
        ("--inputs data --dim batch=two", "two"),
        ("--inputs data --option speed=11", "speed"),
        ("--inputs data --tiles 0", "--tiles"),
        ("--inputs data --target absent.json", "absent.json"),
    ],
)
def test_bad_compile_flag(model, flags, cause):
    assert_refusal(ipusim("run", model, *flags.split()), cause)


def test_an_input_that_fixes_a_shape_is_compiled_in():
    case = op("Reshape", np.arange(6, dtype="f4"), np.array([3, 2]))
    onnx.save(case.model, "model.onnx")
    np.save("shape.npy", case.inputs["x1"])
    assert_refusal(ipusim("run", "model.onnx", "--random-inputs"), "--input x1=FILE")
    succeed("compile", "model.onnx", "-o", "p.ipux", "--tiles", 2, "--input", "x1=shape.npy")
    assert "f32[3,2]" in succeed("run", "p.ipux", "--random-inputs").stdout


def test_wrong_kind_of_file(assemble):
    program = assemble("exitz $mzero")
    assert_refusal(ipusim("run", "absent.onnx"), "absent.onnx")
    assert_refusal(ipusim("run", "program.s"), "ipusim asm")
    assert_refusal(ipusim("compile", program, "-o", "again.ipux"), "compiled already")
