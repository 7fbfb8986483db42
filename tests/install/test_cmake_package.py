"""What `cmake --install` gives, used from outside the checkout."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness.command import ROOT
from harness.install import install_and_move, output_of

MODEL = """
<ir_version: 8, opset_import: ["": 17]>
square (float[4] x) => (float[4] y) { y = Mul(x, x) }
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install_and_move(tmp_path_factory.mktemp("install"))


def test_the_prefix_holds_only_names_of_ours_and_no_path_of_the_build(prefix):
    assert [path.name for path in (prefix / "include").iterdir()] == ["ipusim"]
    assert [
        path for path in prefix.glob("*/*") if path.is_file() and "ipusim" not in path.name
    ] == []
    for path in prefix.rglob("*.cmake"):
        assert str(ROOT) not in path.read_text()
        assert "first prefix" not in path.read_text()


def test_a_program_assembles_compiles_and_runs_beside_headers_named_like_ours(prefix, tmp_path):
    source = shutil.copytree(Path(__file__).parent / "consumer", tmp_path / "source")
    ours = prefix / "include" / "ipusim"
    headers = sorted(path.relative_to(ours) for path in ours.rglob("*.h"))
    for header in headers:
        (source / "own" / header).parent.mkdir(parents=True, exist_ok=True)
        (source / "own" / header).write_text("#error this is not the header of ipusim\n")
    (source / "own/all.h").write_text("".join(f"#include <ipusim/{name}>\n" for name in headers))
    output_of("cmake", "-S", source, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path / "build")

    x = np.array([1.5, -2, 3, 0.25], np.float32)
    np.save(tmp_path / "x.npy", x)
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "square.onnx")
    assert output_of(tmp_path / "build/consumer", "square.onnx", "x.npy", ".", cwd=tmp_path) == ""
    np.testing.assert_array_equal(np.load(tmp_path / "assembled.npy"), x)
    np.testing.assert_array_equal(np.load(tmp_path / "compiled.npy"), x * x)
    np.testing.assert_array_equal(np.load(tmp_path / "copied.npy"), x)
