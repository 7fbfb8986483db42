"""Threads, signals, forks and exits. What could wreck pytest runs in a process of its own."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ipusim
from harness.command import HANG_SECONDS, ROOT, succeed
from harness.models import graph, node, op

X = np.arange(-50, 50, dtype=np.float32)

SPIN = ".entry stop\nexitz $mzero\n.entry forever\nspin: bri spin"
PRELUDE = """
import os, signal, sys, threading, time
import ipusim

program = ipusim.load("spin.ipux")
device = ipusim.Device(program)

def assert_usable(device):
    assert device.run().cycles == cycles

def spin_in_a_thread(device):
    threading.Thread(target=lambda: device.run(entry_point="forever"), daemon=True).start()
    while not device._busy:
        time.sleep(0.01)

def assert_ctrl_c_stops(work):
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        work()
    except KeyboardInterrupt:
        return
    sys.exit("it was not interrupted")

def in_a_child(work):
    if os.fork() == 0:
        work()
        sys.exit(0)
    assert os.wait()[1] == 0

signal.signal(signal.SIGINT, signal.default_int_handler)
cycles = device.run().cycles
"""


@pytest.fixture
def script(tmp_path):
    """Runs Python code, which must end well and quietly."""
    (tmp_path / "spin.s").write_text(SPIN)
    succeed("asm", "spin.s", "-o", "spin.ipux", "--tiles", 4, cwd=tmp_path)

    def run(code):
        done = subprocess.run(
            [sys.executable, "-W", "ignore", "-c", PRELUDE + textwrap.dedent(code)],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(ROOT / "python")},
            capture_output=True,
            text=True,
            timeout=HANG_SECONDS,
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")

    return run


@pytest.mark.parametrize("shared", [False, True])
def test_threads_get_their_own_results(shared):
    model = op("Relu", X).model
    common = ipusim.Device(ipusim.compile(model, tiles=8))

    def work(offset):
        device = common if shared else ipusim.Device(ipusim.compile(model, tiles=8))
        return device.run({"x0": X + offset})

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(60)))
    for offset, result in enumerate(results):
        np.testing.assert_array_equal(result.outputs["y0"], np.maximum(X + offset, 0))
    assert len({result.cycles for result in results}) == 1


def test_many_devices_live_at_once():
    program = ipusim.compile(op("Relu", X).model, tiles=4)
    devices = [ipusim.Device(program) for _ in range(200)]
    for offset, device in reversed(list(enumerate(devices))):
        assert device.run({"x0": X + offset}).outputs["y0"][-1] == X[-1] + offset


def test_ctrl_c_stops_a_run(script):
    script("""
        assert_ctrl_c_stops(lambda: device.run(entry_point="forever"))
        assert_usable(device)
    """)


def test_ctrl_c_stops_the_wait_for_another_thread(script):
    script("""
        spin_in_a_thread(device)
        assert_ctrl_c_stops(device.run)
        assert_usable(ipusim.Device(program))
    """)


def test_ctrl_c_stops_compiling(script, tmp_path):
    # It would never fit, but finding that out takes far longer than the wait for the signal.
    nodes = [node("Conv", f"x{i} w", f"x{i + 1}", pads=[1, 1, 2, 2]) for i in range(900)]
    ones = np.ones((16, 16, 3, 3), np.float32)
    case = graph(nodes, "x900", x0=ones, w=ones)
    (tmp_path / "slow.onnx").write_bytes(case.model.SerializeToString())
    script("""
        assert_ctrl_c_stops(lambda: ipusim.compile("slow.onnx"))
        assert_usable(device)
    """)


def test_signal_handler_may_use_other_devices_but_not_the_running_one(script):
    script("""
        def handler(*_):
            assert_usable(ipusim.Device(program))
            try:
                device.run()
            except ipusim.Error as error:
                assert "signal handler" in str(error)
                device.close()
                raise KeyboardInterrupt from None

        signal.signal(signal.SIGINT, handler)
        assert_ctrl_c_stops(lambda: device.run(entry_point="forever"))
    """)


def test_forked_child_uses_idle_devices_and_is_told_about_busy_ones(script):
    script("""
        def child():
            assert_usable(device)
            assert_usable(ipusim.Device(program))
            try:
                busy.run()
            except ipusim.Error as error:
                assert "forked" in str(error)
            assert busy.closed

        busy = ipusim.Device(program)
        spin_in_a_thread(busy)
        for _ in range(3):
            in_a_child(child)
        assert_usable(device)
    """)


def test_interpreter_exits_while_daemon_threads_work(script):
    script("""
        def churn():
            while True:
                ipusim.Device(program).run()

        sys.setswitchinterval(1e-6)  # so that the end finds threads at any point
        spin_in_a_thread(device)
        for _ in range(3):
            threading.Thread(target=churn, daemon=True).start()
        time.sleep(0.1)
    """)
