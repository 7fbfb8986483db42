import os
import pty
import re
import signal
import subprocess

import numpy as np
import pytest

from harness.assembly import assembled, line_of
from harness.command import HANG_SECONDS, IPUSIM, ROOT, assert_refusal, ipusim, succeed, write_case
from harness.models import Const, graph, node
from harness.tutorials import run_tutorial

STRIPES = (ROOT / "examples/debug/stripes.s").read_text()
RING = (ROOT / "examples/assembly/ring_add.s").read_text()


def debug(folder, arguments, *commands):
    (folder / "commands.txt").write_text("\n".join(commands))
    return ipusim("debug", *arguments, "--commands", folder / "commands.txt")


def answers(folder, arguments, *commands):
    """What follows each command."""
    done = debug(folder, arguments, *commands)
    assert done.returncode == 0, done.stderr
    return [part.partition("\n")[2] for part in done.stdout.split("(ipusim) ")[1:]]


def values(answer):
    return [float(value) for line in answer.splitlines() for value in line.split()[1:]]


def test_the_manual_runs_as_written(tmp_path):
    run_tutorial(ROOT / "docs" / "debugging.md", tmp_path)


def test_a_script_finds_the_planted_bug(tmp_path):
    script = (ROOT / "examples/debug/find_bug.txt").read_text().splitlines()
    _, owner, culprit, trips_left, _ = answers(tmp_path, [assembled(tmp_path, STRIPES)], *script)
    assert "worker 1 wrote 0x50010 (stripes+16): 0x00000000 -> 0x00000001" in owner
    assert "worker 0 wrote 0x50010 (stripes+16): 0x00000001 -> 0x00000000" in culprit
    assert line_of(STRIPES, "st32step") in culprit
    assert trips_left == "$m2 = 0 (0x0)\n"

    fixed = assembled(tmp_path, STRIPES.replace("$m2, WIDTH", "$m2, WIDTH - 1"))
    *_, ending, _, stripes = answers(tmp_path, [fixed], *script)
    assert ending.startswith("The program ended")
    assert values(stripes) == np.repeat(range(6), 4).tolist()


@pytest.mark.parametrize(
    ("place", "stop"),
    [
        # `runall` issues in cycle 7, so worker 2 starts in 8, and worker 1 in 13.
        ("worker", "worker 2, cycle 8"),
        ("loop", "worker 2, cycle 26"),
        ("loop worker 1", "worker 1, cycle 31"),
        (line_of(STRIPES, "brnzdec"), "worker 2, cycle 32"),
        ("my/folder/" + line_of(STRIPES, "brnzdec"), "worker 2, cycle 32"),
        ("0x4c008", "supervisor, cycle 7"),
        ("cycle 40", "worker 4, cycle 40"),
        ("cycle 40 worker 3", "worker 3, cycle 45"),
        ("op write", "supervisor, cycle 104"),
    ],
)
def test_breakpoints_stop_in_the_cycles_on_paper(tmp_path, place, stop):
    _, stopped = answers(tmp_path, [assembled(tmp_path, STRIPES)], f"break {place}", "continue")
    assert stopped.startswith(f"Breakpoint 1: break {place}\ntile 0, {stop},")


def test_stepping_follows_one_worker_to_its_end(tmp_path):
    commands = ["b worker worker 4", "c", "delete", "step", "p $m0", "s 3", "r", "list", "s 99"]
    *_, first, number, later, registers, code, end = answers(
        tmp_path, [assembled(tmp_path, STRIPES)], *commands
    )
    assert "worker 4, cycle 16," in first
    assert number.startswith("$m0 = 4 ")
    assert "worker 4, cycle 34," in later
    assert re.search(r"\$m1 +0x00000004 +4\n", registers)
    assert re.search(r"\nloop:\n  .*st32step.*\n> .*brnzdec", code)
    assert end.startswith("Worker 4 has ended.")


def test_other_tiles_and_words_from_the_fabric(tmp_path, rng):
    x = rng.integers(1, 99, (4, 48)).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    arguments = [assembled(tmp_path, RING, tiles=4), "--inputs", tmp_path]
    commands = ["tile 2", "watch own", "watch next+8", "c", "print own", "c", "x next 3 f32"]
    commands += ["delete", "break tile 3", "c", "c", "tile 1", "print sum", "variables"]
    got = dict(enumerate(answers(tmp_path, arguments, *commands)))
    assert "the host or a link wrote" in got[3]
    assert values(got[4]) == x[2].tolist()
    assert "tile 3 sent" in got[5]
    assert values(got[6]) == x[3, :3].tolist()
    assert "\ntile 3, supervisor" in got[9]
    assert values(got[12]) == (x[1] + x[2]).tolist()
    assert [line.split()[-1] for line in got[13].splitlines()] == ["own", "next", "sum"]


def test_a_watchpoint_gives_each_sender_its_own_words(tmp_path):
    source = """\
.tiles 1, 2
        sync internal; delay 200 * TILE; send 1, word; sync receive; exitz $mzero
.data
word:   .word 10 * TILE
.tiles 0
        sync internal; delaypic 0, inbox + 4; delayxpic 0, 1; delay 280
        delaypic 0, inbox; delayxpic 0, 2; delay 200; sync receive; exitz $mzero
.data
inbox:  .word 1, 2
"""
    _, stopped = answers(tmp_path, [assembled(tmp_path, source, tiles=3)], "watch inbox", "c")
    assert sorted(stopped.splitlines()[:2]) == [
        "Watchpoint 1: tile 1 sent 0x50004 (inbox+4): 0x00000002 -> 0x0000000a",
        "Watchpoint 1: tile 2 sent 0x50000 (inbox): 0x00000001 -> 0x00000014",
    ]


def test_an_idle_worker_has_no_code_to_list(tmp_path):
    done = debug(tmp_path, [assembled(tmp_path, STRIPES)], "worker 3", "list")
    assert_refusal(done, "worker 3 is idle")


def test_accumulators_and_the_scene_of_a_fault(tmp_path):
    source = """\
.entry
        setzi $m0, worker; run $m0, $mzero, 0; exitz $mzero
worker: setzi $m0, pair; ld64 $a0:1, $m0, $mzero, 0; f32mac $a0, $a1
        ld32 $m1, $m0, $mzero, 1; ld32 $m1, $m1, $mzero, 0
.data
pair:   .f32 1.5, 3, 1e-40
"""
    commands = ["c", "accumulators", "p $a1", "p $m1 hex", "p pair f32", "threads"]
    done = debug(tmp_path, [assembled(tmp_path, source)], *commands)
    assert done.returncode == 3
    for text in ["fault: bad address", "W[0]  4.5 ", "$a1 = 3 ", "$m1 = 0x40400000", "3 1e-40\n"]:
        assert text in done.stdout
    assert re.search(r"> worker 0 .*test.s:4\): ld32 \$m1, \$m1", done.stdout)


def test_a_model_by_its_own_names(tmp_path, rng):
    x = rng.integers(-9, 9, (8, 16)).astype(np.float32)
    nodes = [node("Relu", "x", "r", "my relu"), node("MatMul", "r w", "y", "dense")]
    case = graph(nodes, "y", x=x, w=Const(np.eye(16, dtype=np.float32)))
    arguments = write_case(case, tmp_path, tiles=1)[1:]
    commands = ['break op "my relu"', "c", "p x", "delete 1", "b op dense", "c", "p r"]
    _, relu, given, _, _, dense, result = answers(tmp_path, arguments, *commands)
    assert "of Relu 'my relu'" in relu
    assert sorted(values(given)) == sorted(x.flat)
    assert "of MatMul 'dense'" in dense
    assert sum(values(result)) == np.maximum(x, 0).sum()


def test_stopping_changes_no_cycle(tmp_path):
    arguments = [assembled(tmp_path, RING, tiles=4), "--random-inputs"]
    total = re.search(r"Total +([\d,]+)", succeed("run", *arguments).stdout)[1]
    *_, ending = answers(tmp_path, arguments, "b loop tile 2", "c", "s 5", "delete", "c")
    assert ending == f"The program ended after {total} cycles.\n"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("jump", "no command 'jump'"),
        ("break nowhere", "there are 'loop', 'worker'"),
        ("break test.s:22", "line 22 of 'test.s' has no instruction; try line 21 or 23."),
        ("break test.s:99", "try line 28."),
        ("break other.s:22", "is no label, codelet, or FILE:LINE"),
        ("break op nothing", "there are 'paint', 'write'"),
        ("break 0x1000", "no tile has such code"),
        ("break 0x4c002", "no instruction can start at 0x4c002"),
        ("break loop tile 1", "tile 1 has no program"),
        ("break loop now", "'now' was not expected"),
        ("worker 6", "from 0 to 5"),
        ("print stripe", "it has 'stripes'"),
        ("print $a0", "the supervisor has no aux registers"),
        ("print stripes f64", "must be f32"),
        ("memory 0x4bffc", "outside memory"),
        ("memory stripes 600000", "outside memory"),
        ("watch stripes+99999999999", "no variable"),
        ('print "stripes', "never closed"),
        ("delete 7", "no breakpoint 7"),
        ("step 0", "from 1 up"),
    ],
)
def test_a_wrong_command_in_a_script_names_its_line(tmp_path, command, words):
    done = debug(tmp_path, [assembled(tmp_path, STRIPES, tiles=2)], "help", command)
    assert_refusal(done, "commands.txt:2: ", words)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_script_as_editors_save_it(tmp_path, encoding, line_end):
    text = line_end.join(["BREAK\tloop", "", "Continue", ""])
    script = (text if encoding == "utf-8-sig" else "\ufeff" + text).encode(encoding)
    (tmp_path / "script").write_bytes(script)
    arguments = ["debug", assembled(tmp_path, STRIPES)]
    printed = succeed(*arguments, "-x", tmp_path / "script").stdout
    assert "worker 2, cycle 26" in printed
    piped = subprocess.check_output([IPUSIM, *arguments], input=script, timeout=HANG_SECONDS)
    assert piped.decode() == printed


def test_at_a_terminal_mistakes_and_ctrl_c_return_to_the_prompt(tmp_path):
    keyboard, terminal = pty.openpty()
    arguments = [IPUSIM, "debug", assembled(tmp_path, "spin: bri spin")]
    pipes = {"stdin": terminal, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(arguments, **pipes) as process:
        os.write(keyboard, b"nonsense\ncontinue\n")
        os.set_blocking(process.stdout.fileno(), False)
        printed = b""
        for _ in range(10 * HANG_SECONDS):
            printed += process.stdout.read() or b""
            if b"Interrupted." in printed:
                break
            if b"nonsense" in printed:
                process.send_signal(signal.SIGINT)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
        os.write(keyboard, b"quit\n")
        assert process.wait(HANG_SECONDS) == 0
    os.close(keyboard)
    os.close(terminal)
    assert b"bri" in printed
