"""Runs and checks cases: through build/ipusim, or the package where that shows as much."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.package import compile_case, run_case, time_limit
from harness.reference import onnxruntime_outputs

ROOT = Path(__file__).parent.parent.parent
IPUSIM = Path(os.environ.get("IPUSIM", ROOT / "build" / "ipusim"))
HANG_SECONDS = 300
ENGINES = ("fast", "reference")


@dataclass
class Result:
    outputs: list
    profile: dict
    log: str

    def op(self, name="the_node"):
        (found,) = [op for op in self.profile["ops"] if op["name"] == name]
        return found

    @property
    def tile_bytes(self):
        return np.array(self.profile["memory"]["peak_tile_bytes"])


def ipusim(*arguments, env=None, cwd=None):
    return subprocess.run(
        [IPUSIM, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        capture_output=True,
        errors="replace",
        timeout=HANG_SECONDS,
        check=False,
    )


def succeed(*arguments, **settings):
    done = ipusim(*arguments, **settings)
    assert done.returncode == 0, done.stderr + done.stdout
    return done


def write_case(case, folder, tiles=4, target="mk2", options=None, precision=None):
    """Returns the arguments that run it. `target` is a preset, or the fields of a target file."""
    (folder / "model.onnx").write_bytes(case.model.SerializeToString())
    if isinstance(target, dict):
        (folder / "target.json").write_text(json.dumps(target))
        target = folder / "target.json"
    arguments = ["run", folder / "model.onnx", "--target", target, "--tiles", tiles]
    for name, value in case.inputs.items():
        np.save(folder / f"{name}.npy", value.copy(order="C"))
        arguments += ["--input", f"{name}={folder / name}.npy"]
    for name, value in (options or {}).items():
        arguments += ["--option", f"{name}={value}"]
    return arguments + (["--precision", precision] if precision else [])


def assert_same_bits(actual, expected):
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    bits = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(bits), expected.view(bits))


def assert_same_values(actual, expected):
    """Any NaN equals any other, and the two zeros are equal."""
    np.testing.assert_array_equal(actual, np.asarray(expected), strict=True)


def _run_engine(case, arguments, folder, engine, env):
    out = folder / engine
    files = ["--output-dir", out, "--profile", out / "profile.json"]
    done = succeed(*arguments, "--engine", engine, *files, env=env)
    outputs = [np.load(out / f"{name}.npy") for name in case.output_names]
    return Result(outputs, json.loads((out / "profile.json").read_text()), done.stderr)


def _through_command(case, env, _excused, **machine):
    with tempfile.TemporaryDirectory() as name:
        arguments = write_case(case, Path(name), **machine)
        return [_run_engine(case, arguments, Path(name), engine, env) for engine in ENGINES]


def _through_package(case, env, excused, **machine):
    with time_limit(HANG_SECONDS):
        program, log = compile_case(case, env, **machine)
        return [Result(*run_case(case, program, engine, excused), log) for engine in ENGINES]


def simulate(case, env=None, excused=(), **machine):
    """Runs both engines, which must agree on every bit and every cycle."""
    # IPUSIM names another build of the command to test, such as one with sanitizers.
    through = _through_command if "IPUSIM" in os.environ else _through_package
    fast, reference = through(case, env, excused, **machine)
    for one, other in zip(fast.outputs, reference.outputs, strict=True):
        assert_same_bits(one, other)
    assert fast.profile == reference.profile
    cycles = fast.profile["cycles"]
    assert sum(cycles[part] for part in ("compute", "exchange", "sync", "host")) == cycles["total"]
    assert not [step for step in fast.profile["steps"] if step["name"].startswith("unmarked")]
    return fast


def check(case, *expected, compare=assert_same_values, **settings):
    """The outputs are exactly `expected`, or, if none is given, what onnxruntime computes."""
    result = simulate(case, **settings)
    for actual, wanted in zip(result.outputs, expected or onnxruntime_outputs(case), strict=True):
        compare(actual, wanted)
    return result


def check_bits(case, *expected, **settings):
    return check(case, *expected, compare=assert_same_bits, **settings)


def assert_refusal(done, *words):
    assert done.returncode == 2, done.stderr
    assert "internal" not in done.stderr.lower()
    for word in words:
        assert word in done.stderr


def refused(case, *words, **machine):
    """The run ends with status 2, writes no output, and has all of `words` in its message."""
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "out"
        done = ipusim(*write_case(case, Path(name), **machine), "--output-dir", out)
        assert not list(out.glob("*"))
    assert_refusal(done, *words)
    return done.stderr
