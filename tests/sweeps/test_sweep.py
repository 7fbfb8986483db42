import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import psutil
import pytest

import ipusim
from harness import command
from harness.models import op
from ipusim._sweep import executors
from ipusim._sweep.table import Objective, mark_pareto_front

SMALL = {"tiles": 4, "dims": {"batch": 2}}


def direct(model, **settings):
    program = ipusim.compile(model, **settings)
    with ipusim.Device(program) as device:
        return device.run({"x": np.zeros(program.inputs["x"].shape)}).profile


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def sweep_command(*words):
    return subprocess.Popen(
        [sys.executable, "-m", "ipusim", "sweep", *words],
        env={**os.environ, "PYTHONPATH": str(command.ROOT / "python")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs start with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@pytest.fixture
def started(monkeypatch):
    """The tile counts of the points that got a process."""
    counts, run = [], executors.run_in_process

    def counting(job, settings, *others):
        counts.append(settings["target"]["tiles"])
        return run(job, settings, *others)

    monkeypatch.setattr(executors, "run_in_process", counting)
    return counts


def test_rows_are_what_single_runs_give(model):
    Path("slow.json").write_text('{"base": "mk1", /* a comment */ "sync_cycles": 999}')
    grid = {
        "target": [Path("slow.json")],
        "tiles": np.array([3, 8]),
        "clock_hz": [1e9],
        "batch_size": [1, 6],
        "precision": ["fp16"],
        "partialsType": ["half"],
    }
    rows = ipusim.sweep(model, grid).rows
    assert [(row["tiles"], row["batch_size"]) for row in rows] == [(3, 1), (3, 6), (8, 1), (8, 6)]
    for row in rows:
        profile = direct(
            model,
            target={"base": "mk1", "sync_cycles": 999, "tiles": row["tiles"], "clock_hz": 1e9},
            dims={"batch": row["batch_size"]},
            precision="fp16",
            options={"partialsType": "half"},
        )
        cycles = profile["cycles"]
        assert (row["status"], row["cycles"]) == ("ok", cycles.pop("total"))
        assert {part: row[f"cycles_{part}"] for part in cycles} == cycles
        assert row["peak_tile_bytes"] == max(profile["memory"]["peak_tile_bytes"])
        seconds = (row["cycles"] - cycles["host"]) / 1e9
        assert row["chip_microseconds"] == pytest.approx(seconds * 1e6)
        assert row["samples_per_second"] == pytest.approx(row["batch_size"] / seconds)
        assert row["tflops"] == pytest.approx(profile["flops"] / seconds / 1e12)


def test_given_inputs_fill_any_batch(model):
    grid = {"batch": [5], "batches_per_step": [1, 3]}
    for row in ipusim.sweep(model, grid, tiles=4, inputs={"x": np.ones((2, 96))}).rows:
        samples = row["samples_per_second"] * row["chip_microseconds"] / 1e6
        assert samples == pytest.approx(5 * row["batches_per_step"])


def test_an_input_of_another_shape_fails(model):
    (row,) = ipusim.sweep(model, {"batch": [2]}, tiles=4, inputs={"x": np.ones(5)}).rows
    assert row["status"] == "failed"
    assert "'x'" in row["reason"]


def test_a_failure_is_tried_again(model, monkeypatch):
    def status():
        return ipusim.sweep(model, {"tiles": [2]}, output_dir="out", **SMALL).rows[0]["status"]

    monkeypatch.setenv("IPUSIM_VECTOR_LEVEL", "avx3")
    assert status() == "failed"
    monkeypatch.delenv("IPUSIM_VECTOR_LEVEL")
    assert status() == "ok"


def test_inputs_that_fix_shapes():
    case = op("TopK", np.ones(50, np.float32), np.array([3]), outputs=2)
    assert ipusim.sweep(case.model, {"tiles": [2]}, inputs=case.inputs).rows[0]["status"] == "ok"


def test_failures_are_rows(model):
    grid = {"tile_bytes": [16384, 100, 262144], "sync_cycles": [10**6]}
    settings = {"tiles": 1, "dims": {"batch": 1}, "max_cycles": 10**5}
    result = ipusim.sweep(model, grid, output_dir="out", **settings)
    rows = read_csv("out/sweep.csv")
    assert [row["status"] for row in rows] == ["does not fit", "failed", "failed"]
    for row, words in zip(rows, ["16,384", "tile_bytes is 100", "100000 cycles"], strict=True):
        assert words in row["reason"]
        assert (row["cycles"], row["pareto"]) == ("", "False")
    assert result.pareto_front == []


def test_a_killed_point_is_a_row_and_is_tried_again(model, monkeypatch):
    run = executors.run_in_process

    def killing(job, settings, threads, watch):
        return run(job, settings, threads, lambda c: settings["target"]["tiles"] == 2 and c.kill())

    with monkeypatch.context() as patch:
        patch.setattr(executors, "run_in_process", killing)
        rows = ipusim.sweep(model, {"tiles": [2, 3]}, output_dir="out", **SMALL).rows
    assert [row["status"] for row in rows] == ["crashed", "ok"]
    assert "signal 9" in rows[0]["reason"]
    assert len(list(Path("out/points").iterdir())) == 1


def test_resuming_runs_only_what_is_missing(model, started):
    def interrupt(row):
        raise KeyboardInterrupt

    def run(tiles, **settings):
        started.clear()
        grid = {"tiles": tiles}
        return ipusim.sweep(model, grid, output_dir="out", jobs=1, **{**SMALL, **settings}).rows

    with pytest.raises(KeyboardInterrupt):
        run([2, 3], on_row=interrupt)
    assert not psutil.Process().children()
    (first,) = Path("out/points").iterdir()
    rows = run([2, 3])
    assert started == [3]
    first.write_text('{"status": "ok"')
    assert run([2, 3]) == rows
    assert started == [2]
    run([3], dims={"batch": 3})
    assert started == [3]


def test_user_text_stays_text(model):
    texts = ["=1+1", '@x,"y"\nz', "</text>$\\frac$", "精度"]
    for name in texts[2:]:
        Path(name.replace("/", "")).write_text("{}")
    targets = [name.replace("/", "") for name in texts]
    ipusim.sweep(model, {"target": targets, "turn_cycles": [-1, 2]}, output_dir="out", **SMALL)
    rows = read_csv("out/sweep.csv")
    assert [row["target"] for row in rows[::2]] == ["'=1+1", "'" + texts[1], *targets[2:]]
    assert rows[0]["turn_cycles"] == "-1"
    words = " ".join(ElementTree.parse("out/sweep.svg").getroot().itertext())
    assert all(text in words for text in [*targets[2:], "Pareto front", "2 of 8 points ran"])


@pytest.mark.parametrize("maximize", [False, True])
def test_the_pareto_front_against_its_definition(rng, maximize):
    costs = rng.integers(0, 12, 80)
    gains = (costs + rng.integers(0, 4, 80)) * (1 if maximize else -1)
    rows = [{"status": "ok", "x": x, "y": y} for x, y in zip(costs, gains, strict=True)]
    mark_pareto_front(rows, Objective("x", False), Objective("y", maximize))
    losses = np.stack([costs, -gains if maximize else gains], 1)
    beaten = [((losses <= own).all(1) & (losses < own).any(1)).any() for own in losses]
    assert [not row["pareto"] for row in rows] == beaten


@pytest.mark.parametrize(
    ("grid", "settings", "words"),
    [
        ({}, {}, "dict of lists"),
        ({"tiles": 4}, {}, "list of values"),
        ({"tiles": []}, {}, "no values"),
        ({"tiles": [4, 4]}, {}, "twice"),
        ({"clock_hz": [float("nan")]}, {}, "finite"),
        ({"tiles": range(10**9)}, {}, "100,000"),
        ({"tile": [4]}, {}, "did you mean 'tiles'"),
        ({"colour": [4]}, {}, "partialsType"),
        ({"batch_size": [1.5]}, {}, "whole numbers"),
        ({"batch_size": [2], "batch": [1, 64]}, {}, "same dimension"),
        ({"tiles": [4]}, {"x": "watts"}, "chip_cycles"),
        ({"tiles": [4]}, {"jobs": 0}, "jobs"),
        ({"tiles": [4]}, {"executor": 8}, "address"),
        ({"tiles": [4]}, {"target": "mk9"}, "mk9"),
        ({"tiles": [4]}, {"output_dir": "model.onnx/out"}, "model.onnx"),
    ],
)
def test_bad_sweeps_are_refused_before_any_point_runs(model, started, grid, settings, words):
    with pytest.raises(ipusim.Error, match=words):
        ipusim.sweep(model, grid, **settings)
    assert started == []


def test_a_fixed_batch_is_refused():
    with pytest.raises(ipusim.Error, match="symbolic batch"):
        ipusim.sweep(op("Relu", np.ones((1, 4), np.float32)).model, {"batch_size": [2]})


def test_the_command(model):
    np.save("x.npy", np.ones((3, 96), np.float32))
    flags = ["--input", "x=x.npy", "--target", "bow"]
    axes = ["--vary", "tiles=4,0", "--vary", "enableConvDithering=true"]
    process = sweep_command(model, *axes, *flags, "-o", "out")
    out, log = process.communicate()
    assert process.returncode == 0, log
    assert "1 of 2 points ran" in out
    assert "tiles=0, enableConvDithering=True: failed" in log
    single = ["--tiles", 4, "--option", "enableConvDithering=true", "--profile", "profile.json"]
    command.succeed("run", model, *flags, *single)
    total = json.loads(Path("profile.json").read_text())["cycles"]["total"]
    assert read_csv("out/sweep.csv")[0]["cycles"] == str(total)
    assert Path("out/sweep.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_s_refusals(model):
    process = sweep_command(model, "--vary", "tiles", "-o", "out")
    assert "--vary takes" in process.communicate()[1]
    assert process.returncode == 2
    command.assert_refusal(command.ipusim("sweep", model, "--vary", "tiles=1"), "Python package")


def test_ctrl_c_keeps_finished_points(model):
    axis = "tiles=" + ",".join(map(str, range(1, 99)))
    process = sweep_command(model, "--vary", axis, "--dim", "batch=1", "-o", "out", "--jobs", "1")
    assert process.stderr.readline().startswith("[1/98]")
    process.send_signal(signal.SIGINT)
    assert "resumes" in process.communicate()[1]
    assert process.returncode == -signal.SIGINT
    kept = [json.loads(path.read_text()) for path in Path("out/points").iterdir()]
    assert {outcome["status"] for outcome in kept} == {"ok"}
