import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from harness.command import ROOT, succeed


def recorded(program, *flags):
    files = ["--profile", "profile.json", "--trace", "trace.json"]
    done = succeed("run", program, "--random-inputs", *files, *flags)
    profile, trace = (json.loads(Path(name).read_text()) for name in files[1::2])
    return profile, trace["traceEvents"], done.stdout


def tracks(events):
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices = {name: [] for name in names.values()}
    for event in events:
        if event["ph"] == "X":
            slices[names[event["tid"]]].append(event)
    return slices


def test_profile_trace_and_summary_agree(ring_add):
    profile, events, summary = recorded(ring_add(64))
    assert (profile["format"], profile["version"]) == ("ipusim-profile", 1)
    assert profile["target"]["tiles"] == len(profile["memory"]["peak_tile_bytes"]) == 64
    assert [(op["name"], op["flops"], op["tiles"]) for op in profile["ops"]] == [
        ("ring_add", 64 * 48, 64)
    ]
    named = [step["name"] for step in profile["steps"] if "unmarked" not in step["name"]]
    assert named == ["read", "pass_rows", "add_rows", "write"]

    parts = dict(profile["cycles"])
    total = parts.pop("total")
    on_program_track = Counter()
    for event in tracks(events)["program"]:
        on_program_track[event["cat"]] += event["args"]["cycles"]
    assert on_program_track == parts
    assert sum(step["cycles"] for step in profile["steps"]) == total - parts["sync"]
    whole = [slices for name, slices in tracks(events).items() if "worker" not in name]
    for slices in whole:
        assert sum(event["args"]["cycles"] for event in slices) == total
        assert abs(slices[-1]["ts"] + slices[-1]["dur"] - total / 1330) < 0.001
    assert all(f"{cycles:,}" in summary for cycles in profile["cycles"].values())
    assert "ring_add" in summary


def test_files_do_not_depend_on_the_engine_or_the_threads(ring_add):
    program = ring_add(64)
    assert recorded(program, "--threads", 1) == recorded(program, "--engine", "reference")


def test_traced_tiles(assemble):
    program = assemble("delay 10 + 500 * (TILE == 77); sync internal; exitz $mzero", tiles=100)
    sample = tracks(recorded(program)[1])
    assert "tile 77" in sample
    assert len(sample) < 20
    assert len(tracks(recorded(program, "--trace-tiles", "all")[1])) == 101
    chosen = tracks(recorded(program, "--trace-tiles", "2-3,9")[1])
    assert list(chosen) == ["program", "tile 2", "tile 3", "tile 9"]


def test_a_loop_is_one_step(assemble):
    profile, _, _ = recorded(
        assemble("""
            setzi $m0, 999
            .step body, flops=3
            again: nop
            sync internal
            brnzdec $m0, again
            exitz $mzero""")
    )
    (body,) = [step for step in profile["steps"] if step["name"] == "body"]
    assert (body["count"], profile["flops"], profile["supersteps"]) == (1000, 3000, 1001)


def form_of_examples(folder):
    """The keys of each kind of trace event, and the modules that log."""
    trace = json.loads((folder / "trace.json").read_text())
    events = {(e["ph"], *sorted(e), *sorted(e["args"])) for e in trace["traceEvents"]}
    log = (folder / "poplibs.log").read_text()
    return sorted(trace), events, set(re.findall(r"^\S+Z PL:(\w+) +[\d.]+ D: ", log, re.MULTILINE))


def test_the_kept_examples_have_the_form_of_new_ones(tmp_path):
    kept = ROOT / "traces" / "examples"
    subprocess.run([sys.executable, kept / "make.py", tmp_path], check=True)
    form = form_of_examples(tmp_path)
    assert form_of_examples(kept) == form
    assert form[-1] == {"POPLIN", "POPOPS"}
