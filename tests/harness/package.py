"""Runs cases in this process, through the ipusim package."""

import os
import signal
import tempfile
from contextlib import contextmanager

import numpy as np
import pytest

import ipusim


@contextmanager
def time_limit(seconds):
    def give_up(*_):
        raise TimeoutError(f"still going after {seconds} s")

    previous = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)


@contextmanager
def stderr_into(file):
    saved = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def compile_case(case, env=None, tiles=4, **settings):
    """Compiles for the case's inputs, as `ipusim run` does. Returns the program and its log."""
    declared = ipusim.model_inputs(case.model)
    run_time = {name for name, each in declared.items() if not each.fixes_shape}
    constants = {name: x for name, x in case.inputs.items() if name not in run_time}
    shapes = {name: x.shape for name, x in case.inputs.items() if name not in constants}
    with tempfile.TemporaryFile() as log, stderr_into(log), pytest.MonkeyPatch.context() as patch:
        for name, value in (env or {}).items():
            patch.setenv(name, value)
        program = ipusim.compile(
            case.model, tiles=tiles, constants=constants, input_shapes=shapes, **settings
        )
        log.seek(0)
        return program, log.read().decode(errors="replace")


def assert_clean(result, excused=()):
    """The only reports are of NaNs and overflows that the outputs bear out, or are `excused`."""
    excused = set(excused)
    for output in result.outputs.values():
        if output.dtype.kind == "f" and np.isnan(output).any():
            excused.add("NaN")
        if output.dtype.kind == "f" and (abs(output) == np.finfo(np.float16).max).any():
            excused.add("f16 overflow")
    assert [str(finding) for finding in result.findings if finding.kind not in excused] == []


def run_case(case, program, engine, excused=()):
    """Returns the outputs and the profile. The reference engine's run is checked too."""
    with ipusim.Device(program, engine, check=engine == "reference") as device:
        result = device.run({name: case.inputs[name] for name in program.inputs})
    assert_clean(result, excused)
    return [result.outputs[name] for name in case.output_names], result.profile
