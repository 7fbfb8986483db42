"""Text as editors on other systems save it, and paths and locales from anywhere."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness.command import ROOT, assert_refusal, ipusim, succeed

TARGET = """// café
{
\t"base": "mk1", /* the smaller one */
\t"name": "四分の一",
\t"clock_hz": 1.25e9
}"""
SAVED = [
    pytest.param(lambda text: text.encode("utf-8-sig"), id="BOM"),
    pytest.param(lambda text: text.replace("\n", "\r\n").encode(), id="CRLF"),
    pytest.param(lambda text: text.replace("\n", "\r").encode(), id="CR"),
    pytest.param(lambda text: text.replace("\n", "\r\n").encode("utf-16"), id="UTF-16"),
    pytest.param(lambda text: ("\ufeff" + text).encode("utf-16-be"), id="UTF-16BE"),
]


@pytest.mark.parametrize("save", SAVED)
def test_target_files(save):
    Path("t.json").write_bytes(save(TARGET))
    target = json.loads(succeed("targets", "t.json").stdout)
    assert (target["name"], target["tiles"], target["clock_hz"]) == ("四分の一", 1216, 1.25e9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'{"tile_byte": 65536}', "did you mean 'tile_bytes'?"),
        (b'{"TILES": 4}', "did you mean 'tiles'?"),
        (b'{"tiles": 4, "tiles": 8}', "'tiles' is given twice"),
        (b'{"clock_hz": 1,5e9}', "line 1"),
        (b'{"tiles": 1.472}', "whole number"),
        (b'{"name": "caf\xe9"}', "UTF-8"),
        (b'{}\0{"tiles": 4}', "UTF-8"),
    ],
)
def test_mistakes_in_target_files(text, cause):
    Path("t.json").write_bytes(text)
    assert_refusal(ipusim("targets", "t.json"), "t.json", cause)


@pytest.mark.parametrize("save", SAVED)
def test_profiles(ring_add, save):
    succeed("run", ring_add(2), "--random-inputs", "--profile", "a.json")
    Path("b.json").write_bytes(save(json.dumps(json.loads(Path("a.json").read_text()), indent=2)))
    assert succeed("diff", "a.json", "b.json").stdout == succeed("diff", "a.json", "a.json").stdout


def test_engine_options(ring_add):
    def run(text):
        return ipusim("run", program, "--random-inputs", env={"POPLAR_ENGINE_OPTIONS": text})

    program = ring_add(2)
    run('\ufeff// reports\r\n{"autoReport.all": true,\r\n"autoReport.directory": "a b"}\r')
    assert Path("a b/profile.json").exists()
    assert_refusal(run('{"autoReport.all": true,}'), "column 25")
    assert_refusal(run('{"autoReport.all": true, "autoReport.directory": null}'), "JSON null")
    assert_refusal(run(r'{"autoReport.all": true, "autoReport.directory": "a\u0000"}'), "null")


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    """A locale with a decimal comma, whose text is not UTF-8."""
    folder = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder / "de"], check=True)
    return {"LOCPATH": str(folder), "LC_ALL": "de"}


@pytest.fixture(params=["C", "C.UTF-8", "German"])
def locale(request):
    if request.param == "German":
        return request.getfixturevalue("german")
    return {"LC_ALL": request.param, "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture
def folder(model):
    """Holds the model, with its weights beside it, and its data. Its name is not UTF-8."""
    proto = onnx.load(model)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(3, "f4"), "w"))
    proto.graph.node[0].input[1] = "w"
    onnx.save(proto, "data/m.onnx", save_as_external_data=True, location="w", size_threshold=0)
    Path("data/t.json").write_text('{"tiles": 2, "clock_hz": 1250000000.5}')
    Path("data/r.s").write_bytes((ROOT / "examples/assembly/ring_add.s").read_bytes())
    return Path("data").rename(os.fsdecode("my 模型 {0} %s ".encode() + b"\xe9\xff"))


def test_the_command_takes_any_path_in_any_locale(folder, locale):
    def run(command):
        return succeed(*(word.replace("@", f"{folder}/") for word in command.split()), env=locale)

    run("compile @m.onnx --target @t.json --dim batch=2 -o @m.ipux --report @m.html")
    done = run("run @m.ipux --inputs @ --expect @ --rtol 0.5 --output-dir @o --profile @p.json")
    assert "matches exactly" in done.stdout
    assert (folder / "o/y.npy").read_bytes() == (folder / "y.npy").read_bytes()
    assert json.loads((folder / "p.json").read_bytes())["target"]["clock_hz"] == 1250000000.5
    run("report @p.json")
    run("diff @p.json @p.json")
    run("asm @r.s --tiles 2 -o @r.ipux")
    run("disasm @r.ipux")
    run("run @r.ipux --random-inputs --trace @r.json --trace-instructions 0 --report @r.html")
    assert json.loads((folder / "r.json").read_bytes())["traceEvents"]


PYTHON_PROGRAM = """
import json, locale, sys
from pathlib import Path
import numpy as np
import ipusim, popart
from ipusim.__main__ import main

locale.setlocale(locale.LC_ALL, "")
sys.stdout.reconfigure(errors="strict")  # as in en_US.UTF-8
folder = Path(sys.argv[1])
model, target = folder / "m.onnx", folder / "t.json"
inputs = {name: np.load(folder / f"{name}.npy") for name in "ab"}
options = {"availableMemoryProportion": 0.25}
ipusim.compile(model, target=target, dims={"batch": 2}, options=options).save(folder / "m.ipux")
reports = {"autoReport.all": True, "autoReport.directory": folder / "auto"}
with ipusim.Device(ipusim.load(folder / "m.ipux"), engine_options=reports) as device:
    result = device.run(inputs, trace=folder / "trace.json")
assert (result.outputs["y"] == np.load(folder / "y.npy")).all()
assert result.profile["target"]["clock_hz"] == 1250000000.5
assert result.profile == json.loads((folder / "auto/profile.json").read_bytes())
assert json.loads((folder / "trace.json").read_bytes())["traceEvents"]
assert ipusim.compare(model, inputs, target=target).first_divergence is None
popart.Builder(str(model)).saveModelProto(folder / "saved.onnx")
assert ipusim.model_inputs(folder / "saved.onnx").keys() == {"a", "b"}
sys.argv[1:] = map(str, ["sweep", model, "--vary", "tiles=1", "--inputs", folder, "-o", folder])
assert main() == 0
assert (folder / "sweep.csv").exists()
"""


def test_python_takes_any_path_in_any_locale(folder, locale):
    env = {**os.environ, **locale, "PYTHONPATH": str(ROOT / "python")}
    subprocess.run([sys.executable, "-c", PYTHON_PROGRAM, folder], env=env, check=True)
