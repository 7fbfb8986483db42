"""Files that are too large, and small programs that declare too much."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import ipusim
from harness.capped import capped
from harness.command import assert_refusal, succeed
from harness.models import op

X = np.ones((2, 3), np.float32)


def hole(name, size):
    with open(name, "wb") as file:
        file.truncate(size)
    return name


@pytest.fixture
def model():
    onnx.save(op("Relu", X).model, "model.onnx")
    return "model.onnx"


@pytest.mark.parametrize(
    "command",
    ["run big.onnx", "run big.ipux", "asm big.s -o a.ipux", "run model.onnx --input x0=big.npy"],
)
def test_a_file_larger_than_memory_is_not_read(model, command):
    name = hole(next(x for x in command.replace("=", " ").split() if "big" in x), 1 << 36)
    assert_refusal(capped(*command.split()), name, "65,536 MiB", "512 MiB of memory")


def test_a_target_file_is_short():
    assert_refusal(capped("targets", hole("big.json", 1 << 36)), "over 65536 bytes")


def test_a_npy_header_is_only_a_claim(model):
    with open("x.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": True, "shape": (2**20, 2**20)}
        np.lib.format.write_array_header_1_0(file, header)
    assert_refusal(capped("run", model, "--input", "x0=x.npy"), "cut short")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"tiles": 16384}, "from 1 to 16383"),
        ({"ipus": 65}, "from 1 to 64"),
        ({"tiles": 2049, "ipus": 64}, "at most 131,072"),
    ],
)
def test_machines(model, fields, words):
    flags = [word for name, value in fields.items() for word in (f"--{name}", value)]
    assert_refusal(capped("run", model, "--random-inputs", *flags), words)
    Path("target.json").write_text(json.dumps(fields))
    assert_refusal(capped("targets", "target.json"), words)


def test_the_largest_machine_is_a_target():
    Path("target.json").write_text(json.dumps({"tiles": 2048, "ipus": 64}))
    succeed("targets", "target.json")


def test_one_blob_on_every_tile():
    Path("a.s").write_text("exitz $mzero\n.data\n.word 1\n.rept 60000\n.word 1, 2\n.endr\n")
    succeed("asm", "a.s", "-o", "a.ipux")
    assert Path("a.ipux").stat().st_size < 1 << 20
    assert_refusal(capped("run", "a.ipux"), "the program's tiles take 673 MiB")


def test_the_batches_of_a_step():
    def compile_for(batches):
        return ipusim.compile(op("Relu", X).model, tiles=1, step=ipusim.Step(batches))

    with pytest.raises(ipusim.Error, match="at most 4,294,967,295 bytes"):
        compile_for(2**32 // X.nbytes + 1)
    compile_for(2**32 // X.nbytes).save("a.ipux")
    assert_refusal(capped("run", "a.ipux", "--random-inputs"), "inputs and outputs take 8,191 MiB")
