"""Inputs, outputs and --expect."""

from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper

from harness.command import assert_refusal, assert_same_bits, ipusim, succeed
from harness.data import any_values

TYPES = {"f32": "f4", "f16": "f2", "i32": "i4", "u32": "u4", "bool": "?", "f64": "f8"}
TYPES |= {"i64": "i8", "u64": "u8", "i8": "i1", "u8": "u1", "i16": "i2", "u16": "u2"}


def through(program, *flags):
    succeed("run", program, *flags, "--output-dir", "out")
    return np.load("out/y.npy")


def npy_with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + data


def npy_with_shape(shape, data=b""):
    return npy_with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}", data)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("shape", [(), (0, 2), (5,), (2, 3, 4)])
def test_every_type_comes_back_as_it_went_in(echo, rng, name, shape):
    x = any_values(rng, shape, TYPES[name])
    np.save("x.npy", x)
    assert_same_bits(through(echo(f"{name}{list(shape)}"), "--input", "x=x.npy"), x)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8"])
@pytest.mark.parametrize("order", "CF")
def test_npy_as_numpy_may_save_it(echo, rng, version, dtype, order):
    x = any_values(rng, (2, 3, 4), "f4")
    with open("données 1=2.npy", "wb") as file:
        np.lib.format.write_array(file, x.astype(dtype, order=order), (version, 0))
    assert_same_bits(through(echo("f32[2,3,4]"), "--input", "x=données 1=2.npy"), x)


@pytest.mark.parametrize("dtype", ["<i8", ">i8", ">i4"])
def test_64_bit_integers_stand_in(echo, rng, dtype):
    x = any_values(rng, (2, 3), "i4")
    np.save("x.npy", x.astype(dtype, order="F"))
    assert_same_bits(through(echo("i32[2,3]"), "--input", "x=x.npy"), x)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a .npy file"),
        (b"PK\3\4", ".npz"),
        (b"\x93NUMPY\4\0\0\0", "format 4"),
        (b"\x93NUMPY\2\0\xff\xff\xff\xff{", "cut short"),
        (npy_with_shape("(2,)", bytes(7)), "cut short"),
        (npy_with_shape("(2,)", bytes(9)), "too long"),
        (npy_with_shape(f"({2**60},)"), "cut short"),
        (npy_with_shape(f"({2**60}, {2**60})"), "too many elements"),
        (npy_with_shape(f"({2**70},)"), "damaged"),
        (npy_with_shape("(-2,)"), "negative"),
        (npy_with_header("{'descr': '<f4'"), "damaged"),
        (npy_with_header("{'descr': [('a', '<f4')]}"), "records"),
        (npy_with_header("{'descr': '|O', 'fortran_order': False, 'shape': ()}"), "'|O'"),
    ],
)
def test_damaged_npy_is_refused(echo, content, cause):
    Path("x.npy").write_bytes(content)
    assert_refusal(ipusim("run", echo("f32[2]"), "--input", "x=x.npy"), "x.npy", cause)


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (np.zeros(3, "i4"), ["'x'", "[2]", "[3]"]),
        (np.zeros(2, "f4"), ["'x'", "i32", "f32"]),
        (np.array([0, 2**31]), ["'x'", "2147483648"]),
    ],
)
def test_wrong_input_is_refused(echo, x, words):
    np.save("x.npy", x)
    assert_refusal(ipusim("run", echo("i32[2]"), "--input", "x=x.npy"), *words)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "missing input 'x'"),
        ("--input z=x.npy", "no input 'z'; the inputs are 'x'"),
        ("--input x.npy", "NAME=FILE"),
        ("--input x=absent.npy", "absent.npy"),
        ("--input x=a.npy --input x=b.npy", "twice"),
        ("--inputs absent", "not a folder"),
        ("--inputs . --random-inputs", "none of the inputs"),
        ("--random-inputs --expect .", "y.npy"),
    ],
)
def test_missing_files_are_named(echo, flags, cause):
    assert_refusal(ipusim("run", echo("f32[2]"), *flags.split()), cause)


def test_onnx_test_data_set(echo):
    program = echo("f32[2]")
    tensor = numpy_helper.from_array(np.array([1, 2], "f4")).SerializeToString()
    Path("input_0.pb").write_bytes(tensor)
    Path("output_0.pb").write_bytes(tensor)
    assert list(through(program, "--inputs", ".", "--expect", ".")) == [1, 2]
    Path("input_1.pb").write_bytes(tensor)
    assert_refusal(ipusim("run", program, "--inputs", "."), "input_1.pb")


def splitmix64(seed, name):
    def step(state):
        bits = (state + 0x9E3779B97F4A7C15) % 2**64
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            bits = (bits ^ bits >> shift) * factor % 2**64
        return bits

    for byte in name.encode():
        seed = step(seed) ^ byte
    return np.array([step(seed + i * 0x9E3779B97F4A7C15) for i in range(1000)], np.uint64)


@pytest.mark.parametrize("seed", [0, 7, 2**64 - 1])
def test_random_inputs_are_the_same_on_every_host(echo, seed):
    bits = splitmix64(seed, "x")
    for tensor_type, expected in {
        "f32[1000]": (bits.view("i8") >> 39) / 2**24,
        "f16[1000]": (bits.view("i8") >> 52) / 2**11,
        "i64[1000]": (bits >> 32) * 100 >> 32,
        "bool[1000]": bits >> 63,
    }.items():
        actual = through(echo(tensor_type), "--random-inputs", "--seed", seed)
        np.testing.assert_array_equal(actual, expected)


def test_output_names_become_safe_and_distinct_files(echo):
    program = echo("f32[2]", ["a/b", "a:b", "a_b", "../up", "输出", "é" * 200])
    succeed("run", program, "--random-inputs", "--output-dir", "out")
    stems = {"a_b_2", "a_b_3", "a_b", ".._up", "输出", "é" * 120}
    assert {path.name for path in Path("out").iterdir()} == {f"{stem}.npy" for stem in stems}
    succeed("run", program, "--random-inputs", "--expect", "out")


@pytest.mark.parametrize(
    ("name", "x", "y", "flags", "status", "words"),
    [
        ("f32", [np.nan, -np.inf], [np.nan, -np.inf], "", 0, "matches exactly"),
        ("f32", [1, 1000], [1, 1000.5], "", 0, "largest difference is 0.5"),
        ("f32", [1, 1000], [1, 1000.5], "--rtol 0 --atol 0.5", 0, "matches"),
        ("f32", [1, 1000], [1, 1000.5], "--rtol 1e-4", 1, "1 of 2 elements"),
        ("f32", [1, 5], [1.5, 7.5], "", 1, "at [1]: got 5, expected 7.5"),
        ("f32", [1, 5], [np.inf, 5], "--rtol 1", 1, "at [0]: got 1, expected inf"),
        ("f32", [np.nan, 5], [1, 5], "--atol 9", 1, "got nan"),
        ("f32", [1, 5], [[1, 5]], "", 1, "[1,2] was expected"),
        ("i32", [1, 1000000], [1, 1000001], "--rtol 0.1", 1, "expected 1000001"),
    ],
)
def test_expect(echo, name, x, y, flags, status, words):
    np.save("x.npy", np.array(x, TYPES[name]))
    np.save("y.npy", np.array(y, TYPES[name]))
    done = ipusim("run", echo(f"{name}[2]"), "--inputs", ".", "--expect", ".", *flags.split())
    assert done.returncode == status
    assert words in done.stdout
