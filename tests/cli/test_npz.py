"""Inputs and expected outputs in .npz archives."""

import io
import resource
import struct
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

from harness.command import IPUSIM, assert_refusal, assert_same_bits, ipusim, succeed
from harness.data import any_values

X = np.array([1, 2], "f4")


def through(program, *flags):
    succeed("run", program, *flags, "--output-dir", "out")
    return np.load("out/y.npy")


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def header(shape):
    file = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, fields)
    return file.getvalue()


def archive(content, method=zipfile.ZIP_DEFLATED, **lies):
    """x.npz, whose directory states `lies` about its one member."""
    with zipfile.ZipFile("x.npz", "w", method) as file:
        file.writestr("x.npy", content)
        for field, value in lies.items():
            setattr(file.filelist[0], field, value)
    return "x.npz"


def in_little_memory(*arguments):
    return subprocess.run(
        [IPUSIM, *arguments],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (48 << 20, 48 << 20)),
    )


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("zip64", [False, True])
def test_archives_as_numpy_saves_them(echo, rng, monkeypatch, save, zip64):
    if zip64:  # every size and offset is then written as in an archive of over 4 GiB
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    x = any_values(rng, (2, 3, 4), "f4")
    save("données 1.npz", notes=np.array(["unused"]), x=x.astype(">f8", order="F"), y=x)
    assert (b"PK\6\6" in Path("données 1.npz").read_bytes()) == zip64
    flags = ["--inputs", "données 1.npz", "--expect", "données 1.npz"]
    assert_same_bits(through(echo("f32[2,3,4]"), *flags), x)


def test_a_large_member_arrives_whole(model, rng):
    a, b = rng.normal(size=(2, 50_000, 3)).astype("f4")
    np.savez_compressed("in.npz", a=a.astype("f8"), b=b)
    assert_same_bits(through(model, "--tiles", 8, "--inputs", "in.npz"), np.maximum(a + b, 0))


def test_arrays_without_names_go_by_position(model):
    a, b = np.ones((1, 3), "f4"), np.full((2, 3), 2, "f4")
    np.savez("in.npz", b, b)
    np.savez("one.npz", a[[0, 0]])
    flags = ["--tiles", 2, "--inputs", "in.npz"]
    assert_same_bits(through(model, *flags), b + b)
    assert_same_bits(through(model, *flags, "--input", "b=one.npz"), a + b)
    np.savez("in.npz", b, b, b)
    assert_refusal(ipusim("run", model, *flags), "in.npz:arr_2.npy", "one too many")


def test_names_that_no_file_could_have(echo):
    program = echo("f32[2]", ["a/b:0", "输出"])
    np.savez("all.npz", **{"x": X, "a/b:0": X, "输出": X + 1})
    done = ipusim("run", program, "--input", "x=all.npz", "--expect", "all.npz")
    assert done.returncode == 1
    assert "'a/b:0' f32[2] matches" in done.stdout
    assert "'输出' f32[2] differs" in done.stdout


def test_a_missing_array_is_named_beside_those_that_are_there(echo):
    np.savez("in.npz", image=X, label=X)
    for flags in ("--inputs in.npz", "--input x=in.npz", "--random-inputs --expect in.npz"):
        assert_refusal(ipusim("run", echo("f32[2]"), *flags.split()), "'image.npy', 'label.npy'")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"CRC": 1}, "CRC"),
        ({"file_size": 130}, "damaged"),
        ({"file_size": 200}, "damaged"),
        ({"flag_bits": 1}, "password"),
        ({"method": zipfile.ZIP_BZIP2}, "numpy.savez"),
    ],
)
def test_a_damaged_member_is_refused(echo, settings, cause):
    done = ipusim("run", echo("f32[2]"), "--inputs", archive(npy(X), **settings))
    assert_refusal(done, "x.npz:x.npy", cause)


def test_a_damaged_archive_is_refused_or_read_right(echo):
    program = echo("f32[2]")
    np.savez_compressed("x.npz", x=X, y=X)
    whole = Path("x.npz").read_bytes()
    Path("x.npz").write_bytes(whole[:-30])
    assert_refusal(ipusim("run", program, "--inputs", "x.npz"), "x.npz", "cut short")
    for at in range(0, len(whole), 7):
        Path("x.npz").write_bytes(whole[:at] + struct.pack("B", whole[at] ^ 255) + whole[at + 1 :])
        assert ipusim("run", program, "--inputs", "x.npz", "--expect", "x.npz").returncode in (0, 2)


def test_huge_claims_allocate_nothing(echo, model):
    claim = header((2**28, 3))
    Path("x.npy").write_bytes(claim)
    assert_refusal(in_little_memory("run", model, "--input", "a=x.npy"), "cut short")
    assert_refusal(in_little_memory("run", model, "--input", f"a={archive(claim)}"), "cut short")
    archive(claim, file_size=len(claim) + 12 * 2**28)
    assert_refusal(in_little_memory("run", model, "--input", "a=x.npz"), "damaged")
    archive(header((2**24,)) + bytes(2**26))
    assert_refusal(in_little_memory("run", echo("f32[2]"), "--inputs", "x.npz"), "only 2 elements")


def test_a_member_of_unknown_shape_must_fit_in_memory(echo, model):
    archive(header((2**23, 3)) + bytes(12 * 2**23))
    assert_refusal(in_little_memory("run", model, "--input", "a=x.npz"), "x.npy", "over half")
    done = in_little_memory("run", echo("f32[2]", ["x"]), "--random-inputs", "--expect", "x.npz")
    assert_refusal(done, "x.npy", "over half")
