import json
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

import ipusim as package
from harness.command import assert_refusal, ipusim, succeed
from harness.models import Const, graph, node
from harness.trace_format import Trace

ROW_BYTES = 4 * 48  # of the ring_add example


def traced(program, *flags):
    files = ["--profile", "profile.json", "--trace", "trace.json"]
    succeed("run", program, "--random-inputs", *files, *flags)
    return Trace(Path("trace.json")), json.loads(Path("profile.json").read_text())


def cycles(slices):
    return sum(event["args"]["cycles"] for event in slices)


@pytest.fixture
def network(rng):
    nodes = [
        node("Conv", "x a", "features", '</script> "畳み込み"', pads=[1, 1, 1, 1]),
        node("Relu", "features", "positive", "=1+1"),
        node("Conv", "positive b", "mixed", "mix"),
        node("Softmax", "mixed", "y", "softmax"),
    ]
    a, b = (Const(rng.random((8, 8, size, size), np.float32)) for size in (3, 1))
    case = graph(nodes, "y", x=np.zeros((1, 8, 6, 6), np.float32), a=a, b=b)
    onnx.save(case.model, "network.onnx")
    return "network.onnx"


@pytest.mark.parametrize("machine", ["--tiles 5", "--tiles 4 --ipus 2", "--tiles 8 --target mk1"])
def test_a_model_s_trace_is_valid_and_adds_up(network, machine):
    trace, profile = traced(network, *machine.split(), "--trace-tiles", "all")
    total = profile["cycles"]["total"]
    for chip, record in enumerate(profile["ipus"]):
        parts = Counter()
        for event in trace.tracks[chip, "program"]:
            if event["name"] != "wait for other IPUs":
                parts[event["cat"]] += event["args"]["cycles"]
        assert parts + Counter(total=parts.total()) == +Counter(record["cycles"])
    assert (
        max(cycles(slices) for (_, name), slices in trace.tracks.items() if name == "program")
        == total
    )

    for tile, computing in enumerate(profile["tile_cycles"]["compute"]):
        chip = tile // profile["target"]["tiles"]
        steps = trace.tracks[chip, f"tile {tile}"]
        has_program = profile["memory"]["code_tile_bytes"][tile] > 0
        assert cycles(steps) == (cycles(trace.tracks[chip, "program"]) if has_program else 0)
        assert cycles(event for event in steps if event["cat"] == "compute") == computing
        for worker in range(6):
            for run in trace.tracks.get((chip, f"tile {tile} worker {worker}"), []):
                on_tile = {**run, "tid": steps[0]["tid"]}
                assert "compute" in [step["cat"] for step in trace.slices_at(on_tile)]
    assert {'</script> "畳み込み"', "=1+1"} & {e["args"].get("op") for e in trace.of("X")}


def test_flows_and_the_fabric_counter_agree_with_the_compiler(network):
    succeed("compile", network, "--tiles", 6, "-o", "network.ipux")
    trace, _ = traced("network.ipux", "--trace-tiles", "all")
    fabric = trace.counter("fabric")
    received = sum(sample["bytes_received"] for sample in fabric)
    assert received == sum(start["args"]["bytes"] for start, _ in trace.flows())
    assert 0 < sum(sample["bytes_sent"] for sample in fabric) <= received
    for flow in trace.flows():
        assert all("exchange" in [s["cat"] for s in trace.slices_at(end)] for end in flow)


def test_flows_follow_the_ring_between_the_chosen_tiles(ring_add):
    trace, _ = traced(ring_add(8), "--trace-tiles", "0-2,5,7")
    arrows = {(trace.track_of(a)[1], trace.track_of(b)[1]) for a, b in trace.flows()}
    assert arrows == {("tile 1", "tile 0"), ("tile 2", "tile 1"), ("tile 0", "tile 7")}
    assert {start["args"]["bytes"] for start, _ in trace.flows()} == {ROW_BYTES}
    idle = {"bytes_sent": 0, "bytes_received": 0}
    assert trace.counter("fabric") == [idle, dict.fromkeys(idle, 8 * ROW_BYTES), idle]


def test_the_memory_counter_follows_live_tensors():
    nodes = [node("Softmax", "x", "large", "softmax"), node("TopK", "large k", "y i", "top")]
    case = graph(nodes, "y", x=np.zeros((16, 1024), np.float32), k=Const(np.array([1])))
    onnx.save(case.model, "model.onnx")
    trace, profile = traced("model.onnx", "--tiles", 4)
    samples = trace.counter("memory")
    assert samples[0]["chip_bytes"] >= case.inputs["x"].nbytes > 8 * samples[-1]["chip_bytes"]
    assert all(
        s["chip_bytes"] <= 4 * s["fullest_tile_bytes"] <= 4 * s["chip_bytes"] for s in samples
    )
    peak = max(profile["memory"]["peak_tile_bytes"])
    assert peak / 2 < max(sample["fullest_tile_bytes"] for sample in samples) < peak


def test_instructions_fill_their_worker_s_slice(ring_add):
    trace, profile = traced(ring_add(4), "--trace-tiles", 0, "--trace-instructions", 2)
    issued = [event for event in trace.of("X") if event["cat"] == "instruction"]
    assert {trace.track_of(event)[1] for event in issued} == {
        "tile 2 supervisor",
        *(f"tile 2 worker {worker}" for worker in range(6)),
    }
    assert 4 * sum(1 + event["name"].startswith("{") for event in issued) == profile["instructions"]
    run, *instructions = trace.tracks[0, "tile 2 worker 3"]
    assert (run["cat"], run["args"]["cycles"]) == ("worker", cycles(instructions))
    assert sum("f32v2add" in event["name"] for event in instructions) == 4
    assert instructions[-1]["name"].startswith("exitz")


def test_details_depend_on_neither_the_engine_nor_the_front_end(network):
    succeed("compile", network, "--tiles", 4, "-o", "network.ipux")
    flags = ["--trace-tiles", "0-1", "--trace-instructions", 3]
    trace, profile = traced("network.ipux", *flags, "--engine", "reference", "--threads", 1)
    assert profile == traced("network.ipux")[1]
    with package.Device(package.load("network.ipux")) as device:
        x = np.zeros((1, 8, 6, 6))
        for _ in range(2):
            device.run({"x": x}, trace="own.json", trace_tiles=[1, 0], trace_instructions=3)
        assert Trace(Path("own.json")).events == trace.events


def test_a_full_log_is_reported(assemble):
    program = assemble("""
        setzi $m0, 11000
        setzi $m1, worker
        again: runall $m1, $mzero, 0
        sync local
        sync internal
        brnzdec $m0, again
        exitz $mzero
        worker: exitz $mzero""")
    done = succeed("run", program, "--trace", "trace.json")
    assert "the trace is full: its worker tracks end at cycle" in done.stderr
    notes = json.loads(Path("trace.json").read_text())["otherData"]
    assert 0.9 * notes["total_cycles"] < notes["detail_cycles"]["workers"] < notes["total_cycles"]


def test_bad_requests(ring_add):
    run = ["run", ring_add(4), "--random-inputs", "--trace-instructions"]
    assert_refusal(ipusim(*run, 4, "--trace", "trace.json"), "no tile 4", "0 to 3")
    assert_refusal(ipusim(*run, 0), "--trace")
    x = {"x": np.zeros((4, 48))}
    with package.Device(package.load("program.ipux")) as device:
        for request, words in [
            ({"trace_instructions": 0}, "pass trace=PATH"),
            ({"trace": "trace.json", "trace_instructions": -1}, "no tile -1"),
            ({"trace": "trace.json", "trace_tiles": [9]}, "trace_tiles"),
            ({"trace": 3}, "must be a path"),
        ]:
            with pytest.raises(package.Error, match=words):
                device.run(x, **request)
        assert device.run(x).cycles > 0
    assert not Path("trace.json").exists()
