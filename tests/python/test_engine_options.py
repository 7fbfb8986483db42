"""autoReport writes the same files under the package and the command."""

import json

import numpy as np
import pytest

import ipusim
from harness import command
from harness.models import op

CASE = op("Relu", np.float32([1, -2, 3]))
VARIABLE = "POPLAR_ENGINE_OPTIONS"


def device(**settings):
    return ipusim.Device(ipusim.compile(CASE.model, tiles=4), **settings)


def everything_into(folder):
    return {"autoReport.all": "true", "autoReport.directory": str(folder)}


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*")}


def test_variable_and_argument_write_what_the_flags_write(tmp_path, monkeypatch):
    arguments = command.write_case(CASE, tmp_path)
    flags = tmp_path / "flags"
    command.succeed(
        *arguments, "--profile", flags / "profile.json", "--trace", flags / "trace.json"
    )
    command.succeed(*arguments, env={VARIABLE: json.dumps(everything_into(tmp_path / "command"))})
    device(engine_options=everything_into(tmp_path / "argument")).run(CASE.inputs)
    monkeypatch.setenv(VARIABLE, json.dumps(everything_into(tmp_path / "variable")))
    device(engine_options=everything_into(tmp_path / "overridden")).run(CASE.inputs)
    for name in ("command", "argument", "variable"):
        assert files(tmp_path / name).items() >= files(flags).items()
    assert not (tmp_path / "overridden").exists()


@pytest.mark.parametrize(
    ("options", "written"),
    [
        ({"debug.instrument": True}, set()),
        ({"autoReport.outputGraphProfile": True}, {"profile.json"}),
        ({"autoReport.outputExecutionProfile": True}, {"profile.json", "trace.json"}),
        ({"autoReport.all": True, "autoReport.outputExecutionProfile": False}, {"profile.json"}),
    ],
)
def test_switches(options, written, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    device(engine_options=options).run(CASE.inputs)
    assert {path.name for path in tmp_path.glob("*.json")} == written


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("autoReport.all=true", "JSON object"),
        ('{"autoReport.all": "yes"}', "true or false"),
        ('{"autoReport.dirctory": "out"}', "autoReport.dirctory"),
        ('{"debug.nanOverflowMode": true}', "debug.nanOverflowMode"),
        (json.dumps(everything_into(f"{__file__}/out")), "autoReport.directory"),
    ],
)
def test_mistakes_are_refused_before_a_run(text, words, tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, text)
    command.assert_refusal(command.ipusim(*command.write_case(CASE, tmp_path)), words)
    with pytest.raises(ipusim.Error, match=words):
        device()
