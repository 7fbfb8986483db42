"""Each kind of report, from a faulty program and not from its correction."""

import re

import numpy as np
import pytest

import ipusim
from harness import command
from harness.assembly import assembled, line_of
from harness.package import assert_clean

PROGRAM = """\
.tiles 0
.output y, i32[6], y
.data
table:  .word 1, 2, 3, 4, 5, 6
zeros:  .zero 8
buffer: .space 24
y:      .zero 24
spare:  .zero 8
big:    .f32 60000, 70000
special: .f32 inf, 0
.text
.entry
.step work, op=the_op
.owns buffer, y
        setzi $m0, worker
        setzi $m1, table
{launch}
        setzi $m0, 1
        put $HOST_TRANSFER, $m0
.step write, host
        sync host
        exitz $mzero
worker: get $m0, $WSR
        setzi $m1, table
{body}
        exitz $mzero
"""
RUN_ALL = "runall $m0, $mzero, 0"


def address(label):
    return f"$m1, $mzero, ({label} - table) / 4"


def own(label):
    """The worker's own word of it, through $m2."""
    return f"setzi $m2, {label}; ", "$m2, $mzero, $m0"


def load_own(label):
    return "{}ld32 $m3, {}".format(*own(label))


def store_own(label):
    return "{}st32 $m3, {}".format(*own(label))


def floats(label, *code):
    return [f"setzi $m2, {label}; ld64 $a0:1, $m2, $mzero, 0", *code]


def findings(folder, body, launch=RUN_ALL):
    source = PROGRAM.format(body="\n".join(body), launch=launch)
    with ipusim.Device(ipusim.load(assembled(folder, source)), check=True) as device:
        return source, device.run().findings


# The line with "// here" is the culprit. Replacing the first text with the second corrects it.
CASES = {
    "a read before any write": (
        "unwritten memory",
        ["nop // first", load_own("buffer") + " // here"],
        ("nop // first", store_own("buffer")),
    ),
    "room in place of zeros": (
        "unwritten memory",
        [f"ld32 $m3, {address('buffer')} // here"],
        ("(buffer", "(zeros"),
    ),
    "half of a wide load, once it is used": (
        "unwritten memory",
        [
            "brnz $m0, done",
            f"st32 $m0, {address('buffer')}",
            "setzi $m2, buffer; ld64 $a0:1, $m2, $mzero, 0 // here",
            f"st32 $a1, {address('y')}",
            "done:",
        ],
        ("st32 $a1", "st32 $a0"),
    ),
    "a read ahead that reaches the host": (
        "unwritten memory",
        [".reads_ahead", load_own("buffer") + " // here", "shl $m3, $m3, 4", store_own("y")],
        ("shl $m3, $m3, 4", "and $m3, $m3, 0"),
    ),
    "room after zeros in one variable": (
        "unwritten memory",
        [f"ld32 $m3, {address('mixed')} + 1 // here", ".data; mixed: .zero 4; .space 4; .text"],
        ("4 + 1", "4"),
    ),
    "a read ahead that steers a branch": (
        "unwritten memory",
        [".reads_ahead", load_own("buffer") + " // here", "brz $m3, done; nop", "done:"],
        ("brz $m3", "brz $m0"),
    ),
    "a read ahead that passes through the accumulators": (
        "unwritten memory",
        [
            ".reads_ahead",
            "setzi $m2, buffer; ld32 $a0, $m2, $mzero, 0 // here",
            "f32mac $a0, $a1",
            "f32v2gina $a2:3, $azeros, 0",
            "setzi $m2, y; st32 $a2, $m2, $mzero, $m0",
        ],
        ("st32 $a2", "st32 $a3"),
    ),
    "two writers": (
        "race",
        [f"st32 $m0, {address('y')} // here"],
        (f"st32 $m0, {address('y')}", store_own("y")),
    ),
    "a read of a neighbour's result": (
        "race",
        [
            store_own("y"),
            "xor $m0, $m0, $m4; setzi $m4, 1; xor $m0, $m0, $m4",
            load_own("y") + " // here",
        ],
        ("setzi $m4, 1", "setzi $m4, 0"),
    ),
    "a write to what another has read": (
        "race",
        [
            f"ld32 $m3, {address('y')}",
            "brnz $m0, done",
            f"st32 $m3, {address('y')} // here",
            "done:",
        ],
        (f"ld32 $m3, {address('y')}", load_own("y")),
    ),
    "one word too far": (
        "stray write",
        ["add $m0, $m0, 1", store_own("y") + " // here"],
        ("add $m0, $m0, 1", "nop"),
    ),
    "zero times infinity": (
        "NaN",
        floats("special", "f32mul $a2, $a0, $a1 // here", "f32sub $a3, $a0, $a0"),
        ("special", "big"),
    ),
    "the same in an accumulator": (
        "NaN",
        floats("special", "f32mac $a0, $a1 // here"),
        ("$a0, $a1", "$a0, $a0"),
    ),
    "the same beside a NaN that is only passed on": (
        "NaN",
        floats("special", "orhi $a3, $azero, 0x7fc", "f32v2mac $a0:1, $a2:3 // here"),
        ("f32v2mac", "mov $a2, $a0; f32v2mac"),
    ),
    "the same after a NaN has entered another accumulator": (
        "NaN",
        floats("special", "orhi $a7, $azero, 0x7fc; f32v4acc $a4:7", "f32mac $a0, $a1 // here"),
        ("$a0, $a1", "$a0, $a0"),
    ),
    "narrowing": (
        "f16 overflow",
        floats("big", "f32tof16 $a2, $a1 // here"),
        ("$a2, $a1", "$a2, $a0"),
    ),
    "a sum in the aux half of a bundle": (
        "f16 overflow",
        floats("big", "f32tof16 $a2, $a0", "{ add $m3, $m3, 1", "f16v2add $a3, $a2, $a2 } // here"),
        ("f16v2add", "f16v2sub"),
    ),
}


@pytest.mark.parametrize(("kind", "body", "correction"), CASES.values(), ids=CASES)
def test_a_mistake_is_reported_until_it_is_corrected(tmp_path, kind, body, correction):
    source, (finding,) = findings(tmp_path, body)
    assert (finding.kind, finding.op, finding.codelet) == (kind, "the_op", "test")
    assert (finding.tile, finding.source) == (0, line_of(source, "// here"))
    assert f"{kind} on tile 0, worker {finding.worker}, at cycle {finding.cycle}" in str(finding)
    assert finding.cycle % 6 == finding.worker

    corrected = [line.replace(*correction) for line in body]
    assert corrected != body
    assert findings(tmp_path, corrected)[1] == []


def test_the_cycle_and_the_worker_are_those_on_paper(tmp_path):
    # `runall` issues in cycle 6. Worker 1 comes first, in cycle 7, and its third slot is cycle 19.
    _, (finding,) = findings(tmp_path, [f"st32 $m0, {address('y')}"])
    assert (finding.worker, finding.cycle) == (2, 20)
    assert "4 bytes at 0x50038 (y), which worker 1 wrote at cycle 19 (test.s:25)" in finding.text


@pytest.mark.parametrize(
    ("launch", "races"),
    [
        ("run $m0, $mzero, 0; run $m0, $mzero, 0", True),
        ("run $m0, $mzero, 0; sync local; run $m0, $mzero, 0", False),
        (f"st32 $m0, {address('y')}; run $m0, $mzero, 0", False),
        (f"run $m0, $mzero, 0; st32 $m0, {address('y')}", True),
        (f"run $m0, $mzero, 0; sync local; ld32 $m2, {address('y')}", False),
    ],
)
def test_launches_and_syncs_put_accesses_in_order(tmp_path, launch, races):
    _, found = findings(tmp_path, [f"st32 $m0, {address('y')}"], launch)
    assert [finding.kind for finding in found] == ["race"] * races


def test_a_read_by_the_supervisor_hides_no_workers_read(tmp_path):
    load = f"ld32 $m3, {address('y')}"
    launch = f"run $m0, $mzero, 0; delay 50; {load}; run $m0, $mzero, 0"
    body = [load + " // first", "setzi $m2, 50", "wait: brnzdec $m2, wait", "brz $m0, done"]
    body += [f"st32 $m3, {address('y')}", "done:"]
    source, (finding,) = findings(tmp_path, body, launch)
    assert (finding.kind, finding.worker) == ("race", 1)
    assert f"worker 0 read at cycle 24 ({line_of(source, '// first')})" in finding.text


def test_code_that_starts_with_an_included_macro_keeps_its_own_name(tmp_path):
    (tmp_path / "macros.s").write_text(".macro point\nsetzi $m0, x\n.endm")
    source = (
        '.include "macros.s"\npoint; ld32 $m0, $m0, $mzero, 0; exitz $mzero\n.data\nx: .space 4'
    )
    path = assembled(tmp_path, source)
    with ipusim.Device(ipusim.load(path), check=True) as device:
        (finding,) = device.run().findings
    assert (finding.codelet, finding.source) == ("test", "test.s:2")
    (tmp_path / "listing.s").write_text(command.succeed("disasm", path).stdout)
    command.succeed("asm", tmp_path / "listing.s", "-o", tmp_path / "again.ipux")
    assert (tmp_path / "again.ipux").read_bytes() == path.read_bytes()


def test_a_nan_that_is_only_passed_on_and_an_f32_overflow_are_no_mistakes(tmp_path):
    body = ["orhi $a0, $azero, 0x7fc; f32add $a1, $a0, $a0; f32mac $a0, $a0; f32toi32 $a1, $a0"]
    body += ["orhi $a0, $azero, 0x7f0; f32mul $a1, $a0, $a0"]
    body += ["orhi $a0, $azero, 0x7f9; f32add $a1, $a0, $a0"]  # signalling NaNs
    body += ["orhi $a0, $azero, 0x7d0; f16v2mul $a1, $a0, $a0"]
    assert findings(tmp_path, body)[1] == []
    # An accumulator that holds infinity takes NaN times infinity.
    for sign in ("f32add", "f32sub"):
        body = floats("special", f"{sign} $a2, $azero, $a0; f32mac $a2, $a0")
        body += ["orhi $a2, $azero, 0x7fc; f32mac $a2, $a0"]
        assert findings(tmp_path, body)[1] == []


def test_reads_ahead_holds_for_code_beyond_an_org(tmp_path):
    body = [".reads_ahead", "bri far", ".org 0x4d000", "far:", load_own("buffer")]
    assert findings(tmp_path, body)[1] == []
    assert [finding.kind for finding in findings(tmp_path, body[1:])[1]] == ["unwritten memory"]


@pytest.mark.parametrize(("example", "flags"), [("ring_add", []), ("relay", ["--ipus", 2])])
def test_unwritten_words_stay_so_between_tiles_and_chips(tmp_path, example, flags):
    source = (command.ROOT / "examples" / "assembly" / f"{example}.s").read_text()
    run = ["run", assembled(tmp_path, source, *flags, tiles=4), "--random-inputs", "--check"]
    assert "Check: 0 reports" in command.succeed(*run).stdout

    if example == "ring_add":
        source = source.replace("send ROW, own", "send ROW, sum")
    else:
        source = source.replace("x, i32[16]", "x, i32[15]")
    assembled(tmp_path, source, *flags, tiles=4)
    done = command.ipusim(*run, "--output-dir", tmp_path)
    assert (done.returncode, (tmp_path / "y.npy").exists()) == (3, True)
    assert re.match(r"check: unwritten memory .*(\(next|element 15 of output 'y')", done.stderr)


def test_a_fault_comes_with_the_reports_that_may_explain_it(tmp_path):
    source = PROGRAM.format(body=load_own("buffer") + "; ld32 $m3, $m3, $mzero, 0", launch=RUN_ALL)
    path = assembled(tmp_path, source)
    done = command.ipusim("run", path, "--check")
    assert done.returncode == 3
    assert re.search(r"check: unwritten memory.*\nfault: ", done.stderr, re.DOTALL)
    assert done.stderr.count("source: " + line_of(source, "$m3, $m3")) == 2
    with pytest.raises(ipusim.Fault) as raised:
        ipusim.Device(ipusim.load(path), check=True).run()
    assert "unwritten memory" in raised.value.__notes__[0]


def test_memory_stays_written_from_run_to_run(tmp_path):
    source = """\
.tiles 0
.variable kept, i32[1], kept
.entry read
        setzi $m0, kept; ld32 $m1, $m0, $mzero, 0; ld32 $m1, $m0, $mzero, 1; exitz $mzero
.entry write
        setzi $m0, kept; st32 $m0, $m0, $mzero, 1; exitz $mzero
.data
kept:   .space 8
"""
    device = ipusim.Device(ipusim.load(assembled(tmp_path, source)), check=True)
    assert "(kept)" in device.run().findings[0].text
    device.write_variable("kept", np.array([7], np.int32))
    (finding,) = device.run().findings
    assert (finding.worker, "(kept+4)" in finding.text) == (-1, True)
    assert_clean(device.run(entry_point="write"))
    assert_clean(device.run())
    np.testing.assert_array_equal(device.read_variable("kept"), [7])
