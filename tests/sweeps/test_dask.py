"""A real scheduler and workers, each a process that uses only the loopback address."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import distributed
import psutil
import pytest

import ipusim
from harness.command import HANG_SECONDS, ROOT
from harness.package import time_limit
from ipusim._sweep import executors

LOOPBACK = "127.0.0.1"
# Dask serves health checks over HTTP even with no dashboard, by default on every interface.
PRIVATE = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]


@pytest.fixture
def cluster(tmp_path):
    """A client, the scheduler's process, and the workers' by name."""
    folder = tmp_path / "cluster"  # the model's files are not here
    folder.mkdir()
    with ExitStack() as stack, time_limit(HANG_SECONDS):

        def start(program, *flags):
            process = subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.{program}", *PRIVATE, *flags],
                env={**os.environ, "PYTHONPATH": str(ROOT / "python"), "TMPDIR": str(folder)},
                cwd=folder,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        scheduler = start("dask_scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        file = folder / "scheduler.json"
        while not (file.exists() and file.read_text().rstrip().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        assert address.startswith(f"tcp://{LOOPBACK}:")
        flags = [address, "--no-nanny", "--nthreads", "1", "--name"]
        workers = {name: start("dask_worker", *flags, name) for name in ("first", "second")}
        client = stack.enter_context(distributed.Client(address, timeout=5, set_as_default=False))
        client.wait_for_workers(2)
        yield client, scheduler, workers


def test_losing_a_worker_changes_no_row(model, cluster):
    client, scheduler, workers = cluster
    for process in (scheduler, *workers.values()):
        for link in psutil.Process(process.pid).net_connections():
            assert {end.ip for end in (link.laddr, link.raddr) if end} == {LOOPBACK}
    killed = []

    def kill_a_busy_worker(row):
        busy = [address for address, tasks in client.processing().items() if tasks]
        if busy and not killed:
            killed.append(client.scheduler_info()["workers"][busy[0]]["name"])
            workers[killed[0]].kill()

    grid = {"tile_bytes": [16384, 65536], "tiles": [1, 2, 4, 8]}
    settings = {"dims": {"batch": 2}}
    address = client.scheduler.address
    ipusim.sweep(model, grid, address, output_dir="dask", on_row=kill_a_busy_worker, **settings)
    assert killed
    assert len(client.nthreads()) == 1

    local = ipusim.sweep(model, grid, output_dir="local", **settings)
    assert {row["status"] for row in local.rows} == {"ok", "does not fit"}
    assert Path("dask/sweep.csv").read_bytes() == Path("local/sweep.csv").read_bytes()

    # A caller's client works too, and losing the scheduler is an error that keeps what was done.
    def kill_the_scheduler(row):
        scheduler.kill()

    with pytest.raises(ipusim.Error, match="the sweep on Dask stopped"):
        ipusim.sweep(model, grid, client, output_dir="cut", on_row=kill_the_scheduler, **settings)
    assert list(Path("cut/points").iterdir())


def test_an_absent_scheduler(model, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{deaf.getsockname()[1]}"
        with pytest.raises(ipusim.Error, match="cannot reach a Dask scheduler"):
            ipusim.sweep(model, {"tiles": [1]}, address)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(ipusim.Error, match=r"ipusim\[dask\]"):
            ipusim.sweep(model, {"tiles": [1]}, address)
