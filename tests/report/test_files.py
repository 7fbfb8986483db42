"""The profile's contents, the schemas, and the commands that read profiles."""

import copy
import json
import re

import jsonschema
import numpy as np
import pytest

import ipusim
import popart
from harness import command
from harness.command import ROOT, assert_refusal, succeed, write_case
from harness.models import op
from harness.reports import ODD_NAMES, SMALL_TILES, network, profiled, too_large


def validator(path):
    schema = json.loads((ROOT / path).read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


PROFILE = validator("traces/profile.schema.json")
TARGET = validator("isa/target.schema.json")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def profile(folder):
    return profiled(network(ODD_NAMES), folder, tiles=8)


def undeclared(value, schema):
    if "$ref" in schema:
        schema = PROFILE.schema["$defs"][schema["$ref"].split("/")[-1]]
    if isinstance(value, list):
        return {key for item in value for key in undeclared(item, schema["items"])}
    if not isinstance(value, dict):
        return set()
    known = schema["properties"]
    inner = (undeclared(value[key], known[key]) for key in known)
    return set(value).difference(known).union(*inner)


def test_profiles_obey_their_schema_and_it_has_every_key(profile, tmp_path):
    for each in (profile, profiled(network(), tmp_path, "--ipus", 2)):
        PROFILE.validate(each)
        TARGET.validate(each["target"])
        assert undeclared(each, PROFILE.schema) <= set(TARGET.schema["properties"])


def test_target_schema_has_the_presets_and_the_limits_of_ipusim(tmp_path):
    fields = TARGET.schema["properties"]
    presets = [line.split()[0] for line in succeed("targets").stdout.splitlines()]
    assert fields["base"]["enum"] == presets
    for preset in presets:
        target = json.loads(succeed("targets", preset).stdout)
        TARGET.validate(target)
        assert {"base", *target} == set(fields)
    for name in set(fields) - {"format", "version", "base", "name"}:
        (tmp_path / "target.json").write_text(json.dumps({name: -1e18}))
        message = command.ipusim("targets", tmp_path / "target.json").stderr
        limits = [float(x) for x in re.search(r"from (\S+) to (\S+)$", message).groups()]
        allowed = fields[name].get("enum") or [fields[name]["minimum"], fields[name]["maximum"]]
        assert limits == [allowed[0], allowed[-1]], name
    TARGET.validate({"base": "mk2", "tiles": 368, "tile_bytes": 262144, "clock_hz": 1.0e9})
    for bad in ({"tile": 4}, {"tiles": 1.5}, {"base": "mk3"}, {"exchange_bytes_per_cycle": 3}):
        assert not TARGET.is_valid(bad)


def test_timeline_and_memory_plan_agree_with_the_totals(profile):
    (timeline,), (plan,) = profile["timelines"], profile["memory"]["plans"]
    supersteps, cycles = timeline["supersteps"], profile["cycles"]
    assert len(supersteps) == profile["supersteps"]
    assert sum(each["release"] for each in supersteps) == cycles["total"]
    assert sum(timeline["path"]["cycles"]) == cycles["total"] - cycles["sync"]
    computing = sum(np.subtract(each["arrivals"], each["exchange_ends"]) for each in supersteps)
    assert list(computing) == profile["tile_cycles"]["compute"]
    parts = [plan["tiles"][f"{part}_bytes"] for part in ("variable", "code", "state")]
    assert list(np.sum(parts, axis=0)) == profile["memory"]["peak_tile_bytes"]


def test_bytes_are_those_that_must_move(profile):
    streamed = sum(step["bytes"] for step in profile["steps"] if step["kind"] == "host")
    assert streamed == 4 * (8 * 24 * 24 + 16 * 22 * 40)
    exchanged = sum(step["bytes"] for step in profile["steps"] if step["kind"] == "exchange")
    assert 0 < sum(op["exchanged_bytes"] for op in profile["ops"]) <= exchanged
    assert exchanged <= 4 * sum(profile["tile_cycles"]["exchange"])


def test_every_way_gives_the_same_report(profile, folder, tmp_path, monkeypatch):
    succeed("report", folder / "profile.json", "-o", tmp_path / "again.html")
    options = {"autoReport.all": "true", "autoReport.directory": str(tmp_path)}
    monkeypatch.setenv("POPLAR_ENGINE_OPTIONS", json.dumps(options))
    case = network(ODD_NAMES)
    ipusim.Device(ipusim.compile(case.model, tiles=8)).run(case.inputs)
    paths = (folder / "report.html", tmp_path / "again.html", tmp_path / "report.html")
    assert len({path.read_bytes() for path in paths}) == 1


def test_engine_options_report_a_model_that_does_not_fit(tmp_path):
    def options(name):
        return {"autoReport.all": "true", "autoReport.directory": str(tmp_path / name)}

    arguments = write_case(too_large(), tmp_path, target=SMALL_TILES)
    done = command.ipusim(*arguments, env={"POPLAR_ENGINE_OPTIONS": json.dumps(options("a"))})
    assert_refusal(done, "does not fit")
    with pytest.raises(ipusim.OutOfMemoryError):
        ipusim.compile(too_large().model, SMALL_TILES, 4, engine_options=options("b"))
    assert (tmp_path / "a/report.html").read_bytes() == (tmp_path / "b/report.html").read_bytes()
    with pytest.raises(ipusim.OutOfMemoryError, match=r"(?s)does not fit.*no report"):
        ipusim.compile(too_large().model, SMALL_TILES, 4, engine_options=options("model.onnx"))

    settings = popart.SessionOptions()
    settings.engineOptions = options("c")
    session = popart.InferenceSession(
        too_large(elements=400_000).model.SerializeToString(),
        popart.DataFlow(1, ["y"]),
        popart.DeviceManager().createIpuModelDevice({"tilesPerIPU": 4}),
        userOptions=settings,
    )
    with pytest.raises(Exception, match="does not fit"):
        session.prepareDevice()
    assert "does not fit" in (tmp_path / "c/report.html").read_text()


def changed(profile, path, value):
    """A value of ... removes the key."""
    result = place = copy.deepcopy(profile)
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in parents:
        place = place[key]
    if value is ...:
        del place[last]
    else:
        place[last] = value
    return result


def assert_both_commands_refuse(text, words, folder, tmp_path):
    bad = tmp_path / "bad.json"
    bad.write_text(text)
    assert_refusal(command.ipusim("report", bad), "bad.json", words)
    assert_refusal(command.ipusim("diff", folder / "profile.json", bad), "bad.json", words)
    assert list(tmp_path.iterdir()) == [bad]


@pytest.mark.parametrize(
    ("path", "value", "breaks_schema", "words"),
    [
        ("version", 2, True, "use a newer ipusim"),
        ("version", "1", True, "version"),
        ("format", 7, True, "not a profile"),
        ("ops", ..., True, "ops is missing"),
        ("ops.1.cycles", "many", True, 'ops[1].cycles is "many"'),
        ("ops.1.cycles", -1, True, "minimum"),
        ("flops", 2**63, True, "maximum"),
        ("steps.0.kind", "nap", True, "steps[0].kind"),
        ("memory.plans.0.tiles.largest.0.0", [], True, "minItems"),
        ("cycles.total", 1, False, "add up"),
        ("target.clock_hz", 0, False, "clock_hz"),
        ("target.tiles", 9, False, "has 8 entries, but needs 9"),
        ("steps.0.op_index", 3, False, "op_index is 3"),
        ("memory.plans.0.fullest_tile", 8, False, "fullest_tile"),
        ("timelines.0.path.steps.0", 999, False, "999"),
        ("timelines.0.supersteps.0.arrivals", [], False, "arrivals"),
    ],
)
def test_damaged_fields(path, value, breaks_schema, words, profile, folder, tmp_path):
    damaged = changed(profile, path, value)
    assert PROFILE.is_valid(damaged) != breaks_schema
    assert_both_commands_refuse(json.dumps(damaged), words, folder, tmp_path)


def test_a_target_field_from_a_later_release_is_allowed(profile, tmp_path):
    (tmp_path / "later.json").write_text(json.dumps(changed(profile, "target.new_field", 1)))
    succeed("report", tmp_path / "later.json")
    assert (tmp_path / "later.html").exists()


def test_damaged_files(profile, folder, tmp_path):
    text, deep = json.dumps(profile), "[" * 200_000 + "]" * 200_000
    for bad, words in (
        ("", "damaged"),
        (text[:5000], "damaged"),
        (text + "\0</p>", "not text"),
        ('{"traceEvents": []}', "it is a trace"),
        (deep, "not a profile"),
        (text.replace('"workers": 6', f'"workers": {deep}'), "is an array"),
    ):
        assert_both_commands_refuse(bad, words, folder, tmp_path)
    path = folder / "profile.json"
    assert_refusal(command.ipusim("report", path, "-o", path), "overwrite")


def test_diff_lists_the_largest_change_first(profile, folder, tmp_path):
    other = profiled(network(ODD_NAMES), tmp_path, tiles=16)
    text = succeed("diff", folder / "profile.json", tmp_path / "profile.json").stdout
    assert "tiles: 8 -> 16" in text
    before, after = profile["cycles"]["total"], other["cycles"]["total"]
    assert re.search(rf"{before:,} +{after:,} +{after - before:,} +\S+ %  total cycles", text)
    pairs = zip(profile["ops"], other["ops"], strict=True)
    expected = [
        (f"{a['cycles']:,}", f"{b['cycles']:,}", a["name"])
        for a, b in sorted(pairs, key=lambda pair: -abs(pair[0]["cycles"] - pair[1]["cycles"]))
    ]
    assert re.findall(r"(?m)^ +([\d,]+) +([\d,]+) .*%  (.*) \(\w+\)$", text) == expected


def test_diff_of_the_same_run_and_of_another_model(profile, folder, tmp_path):
    path = folder / "profile.json"
    assert "No op changed" in succeed("diff", path, path).stdout
    profiled(op("Relu", np.float32([1, -1])), tmp_path)
    text = succeed("diff", path, tmp_path / "profile.json").stdout
    assert "the_node (Relu), added" in text
    assert "=1+1 (Relu), removed" in text


def test_diff_matches_ops_of_one_name_in_order(profile, tmp_path):
    twins = {**profile, "ops": [{**profile["ops"][0], "cycles": n} for n in (10, 20, 30)]}
    (tmp_path / "a.json").write_text(json.dumps(twins))
    (tmp_path / "b.json").write_text(json.dumps(changed(twins, "ops.1.cycles", 25)))
    text = succeed("diff", tmp_path / "a.json", tmp_path / "b.json").stdout
    assert re.search(r"20 +25 +\+5 +\+25.0 %.*\nUnchanged: 2 ops", text)
