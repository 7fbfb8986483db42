"""No failure or signal leaves half a file, or harms one that was there."""

import ctypes
import fcntl
import json
import os
import resource
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness.command import HANG_SECONDS, IPUSIM, ROOT, assert_refusal, succeed

FOREVER = "spin: bri spin"
RUN = "run model.onnx --tiles 2 --inputs data"
AUTO_REPORT = {"POPLAR_ENGINE_OPTIONS": '{"autoReport.all": true, "autoReport.directory": "out"}'}
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


def start(command, env=None, prepare=None, **streams):
    return subprocess.run(
        [IPUSIM, *command.split()],
        env={**os.environ, **(env or {})},
        preexec_fn=prepare,
        errors="replace",
        timeout=HANG_SECONDS,
        check=False,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams},
    )


def room_for(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def obey_permissions():
    """Even as root."""
    ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0)


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def needs_nameless_files():
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no O_TMPFILE")


@pytest.mark.parametrize(
    ("command", "env"),
    [
        (f"{RUN} --output-dir out", None),
        (f"{RUN} --profile out/file", None),
        (f"{RUN} --trace out/file", None),
        (f"{RUN} --report out/file", None),
        (f"{RUN} --instruction-profile out/file", None),
        (RUN, AUTO_REPORT),
        ("compile model.onnx --tiles 2 --dim batch=2 -o out/file", None),
        ("asm program.s --tiles 1 -o out/file", None),
        ("report profile.json -o out/file", None),
    ],
)
def test_a_disk_that_fills_up_changes_nothing(model, assemble, command, env):
    assemble(FOREVER)
    succeed(*RUN.split(), "--profile", "profile.json")
    assert_refusal(start(command, env, room_for(100)), "cannot write 'out/", "too large")
    assert not contents("out")
    succeed(*command.split(), env=env)
    for path in contents("out"):
        path.write_text("old")
    before = contents()
    assert_refusal(start(command, env, room_for(100)), "cannot write 'out/", "too large")
    assert contents() == before


@pytest.mark.parametrize(
    ("flags", "prepare", "cause"),
    [
        ("--profile new.json", room_for(0), "too large"),
        ("--profile locked/new.json", obey_permissions, "Permission denied"),
        ("--output-dir locked/deeper", obey_permissions, "Permission denied"),
        ("--trace read-only.json", obey_permissions, "Permission denied"),
        ("--report /proc/report.html", None, "/proc/report.html"),
        (f"--profile new/{'n' * 256}", None, "too long"),
        ("--profile loop", None, "symbolic links"),
        ("--profile /dev/fd/99", None, "/dev/fd/99"),
        ("--profile new/", None, "directory"),
    ],
)
def test_what_cannot_be_written_is_reported_before_the_run(assemble, flags, prepare, cause):
    Path("locked").mkdir(0o555)
    Path("read-only.json").touch(0o444)
    Path("loop").symlink_to("loop")
    command = f"run {assemble(FOREVER)} --max-cycles 1000 {flags}"
    before = contents()
    assert_refusal(start(command, prepare=prepare), cause)
    assert contents() == before


@pytest.mark.parametrize(
    ("flags", "env", "cause"),
    [
        ("--profile a --trace ./a", None, "both be written"),
        ("--profile a --trace a/b/c", None, "'a' cannot be both a result and a folder"),
        ("--output-dir a --profile a", None, "'a' cannot be both a result and a folder"),
        ("--trace out/profile.json", AUTO_REPORT, "both be written"),
        ("--trace out", AUTO_REPORT, "'out' cannot be both a result and a folder"),
    ],
)
def test_results_that_clash_are_reported_before_the_run(model, flags, env, cause):
    before = contents()
    assert_refusal(start(f"{RUN} --max-cycles 1 {flags}", env), cause)
    assert contents() == before


def test_a_flag_may_name_the_automatic_report_of_its_kind(model):
    flags = "--profile out/profile.json --trace ./out/trace.json --report out/report.html"
    succeed(*f"{RUN} {flags}".split(), env=AUTO_REPORT)
    assert json.loads(Path("out/profile.json").read_text())["format"] == "ipusim-profile"
    assert json.loads(Path("out/trace.json").read_text())["traceEvents"]


def test_each_automatic_report_is_checked_before_the_run(assemble):
    Path("out/trace.json").mkdir(parents=True)
    done = start(f"run {assemble(FOREVER)} --max-cycles 1000", AUTO_REPORT)
    assert_refusal(done, "autoReport.directory", "trace.json")


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        ("--profile data/a.npy", None),
        ("--profile link", None),
        ("--trace weights.bin", None),
        ("--report target.json --target target.json", None),
        ("--expect data --output-dir data", None),
        ("--expect all.npz --profile all.npz", None),
        ("", {"POPLIBS_LOG_LEVEL": "TRACE", "POPLIBS_LOG_DEST": "model.onnx"}),
    ],
)
def test_no_file_that_the_run_reads_is_overwritten(model, flags, env):
    proto = onnx.load(model)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(3, "f4"), "w"))
    proto.graph.node[0].input[1] = "w"
    onnx.save(proto, model, save_as_external_data=True, location="weights.bin", size_threshold=0)
    Path("target.json").write_text("{}")
    Path("link").symlink_to(model)
    np.savez("all.npz", y=np.zeros((2, 3), "f4"))
    before = contents()
    assert_refusal(start(f"{RUN} {flags}", env), "overwrite")
    assert contents() == before


def test_links_and_permissions_stay(model):
    Path("private.json").touch(0o600)
    Path("to-old").symlink_to("private.json")
    Path("to-new").symlink_to("elsewhere/new.json")
    flags = "--profile to-old --trace to-new"
    assert start(f"{RUN} {flags}", prepare=lambda: os.umask(0o002)).returncode == 0
    assert Path("to-old").is_symlink()
    assert Path("to-new").is_symlink()
    for name, key, mode in (
        ("private.json", "cycles", 0o600),
        ("elsewhere/new.json", "traceEvents", 0o664),
    ):
        assert key in json.loads(Path(name).read_text())
        assert stat.S_IMODE(Path(name).stat().st_mode) == mode


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "link"])
def test_a_file_sent_to_stdout_has_it_to_itself(model, name):
    succeed(*RUN.split(), "--profile", "profile.json")
    profile = Path("profile.json").read_text()
    Path("link").symlink_to("/dev/stdout")
    command = f"{RUN} --profile {name}"
    piped = start(command)
    assert piped.stdout == profile
    assert "Output 'y'" in piped.stderr
    with open("redirected", "wb", buffering=0) as file:
        file.write(b"before ")
        start(command, stdout=file)
        file.write(b"after")
    assert Path("redirected").read_text() == f"before {profile}after"
    ours, theirs = socket.socketpair()
    with ours, theirs:
        start(command, stdout=theirs)
        assert ours.recv(len(profile) + 1, socket.MSG_DONTWAIT).decode() == profile


@pytest.mark.parametrize("command", ["--help", "--version", "targets", RUN])
def test_a_full_stdout_is_an_error(model, command):
    with open("/dev/full", "w") as full:
        assert_refusal(start(command, stdout=full), "standard output", "No space")


def test_a_full_device_or_log_is_an_error(model):
    assert_refusal(start(f"{RUN} --profile /dev/full"), "/dev/full", "No space")
    logs = {"POPLIBS_LOG_LEVEL": "TRACE", "POPLIBS_LOG_DEST": "/dev/full"}
    assert_refusal(start(RUN, logs), "POPLIBS_LOG_DEST", "No space")


@pytest.mark.parametrize(
    "command",
    [
        f"{RUN} --output-dir out --profile out/p --trace out/t --report out/r",
        "compile model.onnx --tiles 2 --dim batch=2 -o out/p --report out/r",
    ],
)
def test_a_closed_pipe_costs_no_file(model, command):
    succeed(*command.split())
    whole = contents("out")
    for path in whole:
        path.unlink()
    ours, theirs = os.pipe()
    os.close(ours)
    done = start(command, stdout=theirs)
    os.close(theirs)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, "")
    assert contents("out") == whole


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_while_writing_lets_the_files_finish(model, number):
    command = "run model.onnx --tiles 1472 --inputs data --trace t.json --report r.html --profile"
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDWR)  # a small pipe holds the run in the midst of its writing
    fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
    with (
        subprocess.Popen(
            [IPUSIM, *command.split(), "pipe"],
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        ) as process,
        open("pipe", "rb", buffering=0) as pipe,
    ):
        first = pipe.read(1)
        os.close(reader)
        process.send_signal(number)
        assert "cycles" in json.loads(first + pipe.read())
    assert process.returncode == -number
    assert "traceEvents" in json.loads(Path("t.json").read_text())
    assert Path("r.html").read_text().rstrip().endswith("</html>")


@pytest.mark.parametrize("exists", [False, True])
def test_a_kill_while_writing_leaves_nothing_behind(model, exists):
    needs_nameless_files()
    Path("out").mkdir()
    if exists:
        Path("out/p.ipux").write_text("old")
    before = contents("out")
    # The kernel ends the process, with no chance to tidy up, when 100 bytes are written.
    script = """if True:
        import ipusim, resource, signal
        program = ipusim.compile("model.onnx", tiles=2, dims={"batch": 2})
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        program.save("out/p.ipux")"""
    env = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    done = subprocess.run([sys.executable, "-c", script], env=env, check=False)
    assert done.returncode == -signal.SIGXFSZ
    assert contents("out") == before
