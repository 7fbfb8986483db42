"""Each of the packages' writers leaves the old file whole when the disk fills up."""

import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import ipusim
import popart
import poptorch
from harness.command import ROOT
from harness.models import op
from harness.popart_sessions import dot_product, run, session
from harness.torch_models import on_ipu

X = np.arange(64, dtype=np.float32)
MODEL = op("Relu", X).model


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture(scope="module")
def writers():
    program = ipusim.compile(MODEL, tiles=2)
    builder, y, loss = dot_product(X)
    swept = ipusim.sweep(MODEL, {"tiles": [1]})

    def auto_report(path):
        options = {"autoReport.all": True, "autoReport.directory": path.parent}
        ipusim.Device(program, engine_options=options).run({"x0": X})

    return {
        "program.ipux": program.save,
        "run.json": lambda path: ipusim.Device(program).run({"x0": X}, trace=path),
        "profile.json": auto_report,
        "model.onnx": builder.saveModelProto,
        "checkpoint.onnx": session(builder, [y], loss).modelToHost,
        "table.csv": swept.write_csv,
        "plot.svg": swept.write_plot,
    }


@pytest.mark.parametrize(
    "name",
    [
        "program.ipux",
        "run.json",
        "profile.json",
        "model.onnx",
        "checkpoint.onnx",
        "table.csv",
        "plot.svg",
    ],
)
def test_writer(writers, tmp_path, name):
    link, file = tmp_path / name, tmp_path / "file"
    link.symlink_to(file)
    file.write_text("old")
    file.chmod(0o640)
    errors = ipusim.Error, popart.popart_exception
    with pytest.raises(errors, match=f"{name}.*too large"), room_for(50):
        writers[name](link)
    assert set(tmp_path.iterdir()) == {link, file}
    assert file.read_text() == "old"
    writers[name](link)
    assert link.is_symlink()
    assert file.stat().st_size > 50
    assert file.stat().st_mode & 0o777 == 0o640


def test_a_sweep_reports_a_full_disk_before_its_first_point(tmp_path):
    rows = []
    with pytest.raises(ipusim.Error, match=r"sweep\.csv.*too large"), room_for(0):
        ipusim.sweep(MODEL, {"tiles": [1]}, output_dir=tmp_path, on_row=rows.append)
    assert not rows
    assert not list(tmp_path.iterdir())


def test_a_sweep_keeps_its_files_when_stdout_fails(tmp_path):
    def sweep(stdout):
        command = [sys.executable, "-m", "ipusim", "sweep", "m.onnx", "--vary", "tiles=1", "-o."]
        env = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
        done = subprocess.run(
            command, cwd=tmp_path, env=env, stdout=stdout, stderr=subprocess.PIPE, check=False
        )
        assert b"Traceback" not in done.stderr
        Path(tmp_path, "sweep.csv").unlink()
        return done

    onnx.save(MODEL, tmp_path / "m.onnx")
    with open("/dev/full", "w") as full:
        done = sweep(full)
    assert (done.returncode, b"standard output: No space" in done.stderr) == (2, True)
    ours, theirs = os.pipe()
    os.close(ours)
    assert sweep(theirs).returncode == -signal.SIGPIPE
    os.close(theirs)


def test_names_that_are_not_utf8_reach_reports(tmp_path, monkeypatch):
    monkeypatch.setenv("POPTORCH_SMALL_IPU_MODEL", "1")
    odd = tmp_path / os.fsdecode(b"caf\xe9 1")
    codelet = odd.with_suffix(".s")
    codelet.write_text("exitz $mzero")
    graph = ipusim.poplar.Graph(tiles=1)
    compute_set = graph.add_compute_set("set")
    graph.add_vertex(compute_set, graph.add_codelet(codelet, {}), 0, {})
    reports = {"autoReport.all": True, "autoReport.directory": odd / "poplar"}
    program = graph.compile(ipusim.poplar.Execute(compute_set))
    result = ipusim.Device(program, engine_options=reports).run(
        trace=odd / "t.json", trace_instructions=0
    )
    assert "caf" in str(result.profile["steps"])

    builder, y, _ = dot_product(X)
    reports = {"autoReport.all": "true", "autoReport.directory": str(odd / "popart")}
    run(session(builder, [y], engineOptions=reports), {"x": X})
    on_ipu(torch.relu, poptorch.Options().enableProfiling(odd / "poptorch"))(torch.ones(4))
    for front_end in ("poplar", "popart", "poptorch"):
        assert json.loads((odd / front_end / "trace.json").read_bytes())["traceEvents"]


@pytest.mark.parametrize(
    ("trace", "listing"), [("a", "a"), ("a", "a/b"), ("profile.json", "a"), ("a", "trace.json")]
)
def test_results_that_clash_are_refused_before_the_run(tmp_path, trace, listing):
    options = {"autoReport.all": True, "autoReport.directory": tmp_path}
    device = ipusim.Device(ipusim.compile(MODEL, tiles=2), engine_options=options)
    with pytest.raises(ipusim.Error, match="both"):
        device.run({"x0": X}, trace=tmp_path / trace, instruction_profile=tmp_path / listing)
    assert not list(tmp_path.iterdir())
