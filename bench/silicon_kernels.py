"""The programs behind the published figures for computing. Each checks its own results."""

import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.testing import assert_array_equal
from numpy.typing import NDArray
from onnx import helper

from command import checked_profile, run_ipusim
from figures import chip_cycles
from small_models import one_node_model, small_integers
from timed_assembly import Machine, run_timed, target_fields

Floats = NDArray[np.float32]

LAUNCH = "setzi $m0, worker; setzi $m1, state; runall $m0, $m1, 4; sync local"

# Each worker finds its parts of x, y and z in m0, m1 and m2, and their length in pairs in m3.
VERTEX = """
worker:
    ld32 $m0, $mvertex_base, $mzero, 0
    ld32 $m1, $mvertex_base, $mzero, 1
    ld32 $m2, $mvertex_base, $mzero, 2
    ld32 $m3, $mvertex_base, $mzero, 3
    {code}
    exitz $mzero
.data
state: {state}
.align 8
x:  .zero 4 * {size} + 16       // a loop may read ahead
.interleaved
y:  .zero 4 * {size} + 16
z:  .zero 4 * {size}
.input x, f32[{size}], x
.input y, f32[{size}], y
.output new_x, f32[{size}], x
.output new_y, f32[{size}], y
.output z, f32[{size}], z
"""


def run_vertex(target: str, length: int, code: str) -> tuple[Floats, Floats, dict[str, Any]]:
    """Runs `code` on six workers of one tile, over x and y of `length` elements."""
    workers = target_fields(target)["workers"]
    starts = [length // 2 * worker // workers for worker in range(workers + 1)]
    state = "; ".join(
        f".word x + {8 * first}, y + {8 * first}, z + {8 * first}, {end - first}"
        for first, end in pairwise(starts)
    )
    size = max(length, 2)
    x, y = small_integers(2, size)
    vertex = VERTEX.format(code=code, state=state, size=size)
    return x, y, run_timed(Machine(target, 1), LAUNCH, "sync host", vertex, {"x": x, "y": y})


def repeat(*bundles: str) -> str:
    """A loop of m3 passes."""
    body = "\n".join(f"{{ {bundle}{'' if ';' in bundle else '; fnop'} }}" for bundle in bundles)
    return f"\n.align 8\n{{ rpt $m3, {len(bundles) - 1}; fnop }}\n{body}\n"


def load(pair: str, pointer: str) -> str:
    return f"ld64step ${pair}, $mzero, ${pointer}+=, 1"


def store(pair: str, pointer: str) -> str:
    return f"st64step ${pair}, $mzero, ${pointer}+=, 1"


def set_float(register: str, value: float) -> str:
    """For a value that needs only the top 12 bits."""
    return f"orhi ${register}, $azero, {int(np.float32(value).view(np.uint32)) >> 20}"


def add(target: str, length: int) -> float:
    loop = repeat(
        load("a2:3", "m1"),
        load("a0:1", "m0") + "; f32v2add $a4:5, $a0:1, $a2:3",
        store("a4:5", "m2"),
    )
    x, y, result = run_vertex(target, length, load("a0:1", "m0") + loop)
    assert_array_equal(result["z"], x + y)
    return float(result["cycles"][0])


def scaled_add(target: str, length: int) -> float:
    start = f"{{ {load('a2:3', 'm1')}; {set_float('a6', -2)} }}"
    loop = repeat(
        "ld64 $a0:1, $mzero, $m0, 0; f32v2mul $a4:5, $a6:B, $a2:3",
        load("a2:3", "m1") + "; f32v2add $a4:5, $a0:1, $a4:5",
        store("a4:5", "m0"),
    )
    x, y, result = run_vertex(target, length, start + loop)
    assert_array_equal(result["new_x"], x - 2 * y)
    return float(result["cycles"][0])


def rotation(target: str, length: int) -> float:
    """`f32v2axpy` gives the result of the one before it."""
    fetch = "ld2x64pace $a0:1, $a2:3, $m4:5+=, $mzero, 0"
    minus_sine_y, sine_x = "f32v2mul $a4:5, $a7:B, $a2:3", "f32v2mul $a4:5, $a6:B, $a0:1"
    new_x, new_y = "f32v2axpy $a4:5, $a0:1, $a4:5", "f32v2axpy $a4:5, $a2:3, $a4:5"
    start = [set_float("a6", 3), "uput $TAS, $a6", set_float("a6", 2), set_float("a7", -2)]
    start += ["tapack $m4:5, $m0, $m1, $mzero", fetch, minus_sine_y, new_x, sine_x]
    loop = repeat(
        f"{fetch}; {new_y}",
        f"{store('a4:5', 'm0')}; {minus_sine_y}",
        f"nop; {new_x}",
        f"{store('a4:5', 'm1')}; {sine_x}",
    )
    x, y, result = run_vertex(target, length, "\n".join(start) + loop)
    assert_array_equal([result["new_x"], result["new_y"]], [3 * x - 2 * y, 2 * x + 3 * y])
    return float(result["cycles"][0])


def dot(target: str, length: int) -> float:
    """Each worker leaves two partial sums."""
    fetch = "ld2x64pace $a0:1, $a2:3, $m4:5+=, $mzero, 0"
    start = f"setzi $a0, 8; uput $FP_CLR, $a0; tapack $m4:5, $m0, $m1, $mzero; {fetch}"
    loop = repeat(f"{fetch}; f32v2mac $a0:1, $a2:3")
    end = f"f32v2gina $a0:1, $azeros, 0; {store('a0:1', 'm2')}"
    x, y, result = run_vertex(target, length, start + loop + end)
    assert_array_equal(result["z"].sum(), x @ y)
    return float(result["cycles"][0])


def copy(target: str, size: int) -> float:
    """`size` bytes from the plain region to the interleaved one."""
    start = f"{load('a0:1', 'm0')}; tapack $m4:5, $m0, $mzero, $m2"
    loop = repeat("ldst64pace $a0:1, $a0:1, $m4:5+=, $mzero, 0")
    x, _, result = run_vertex(target, size // 4, start + loop)
    assert_array_equal(result["z"][: size // 4], x[: size // 4])
    return float(result["cycles"][0])


def read_bandwidth(target: str) -> float:
    """Bytes a cycle, if all tiles do as this one: each worker reads 64 KiB, 128 bits at a time."""
    loads = 4095
    worker = f"worker: setzi $m0, state; setzi $m3, {loads}"
    worker += repeat("ld128step $a0:3, $mzero, $m0+=, 1")
    worker += f"exitz $mzero\n.interleaved\nstate: .zero {16 * loads}"
    (cycles,) = run_timed(Machine(target, 1), LAUNCH, after=worker)["cycles"]
    fields = target_fields(target)
    return float(fields["tiles"] * fields["workers"] * loads * 16 / cycles)


def load_latency(target: str) -> float:
    """Workers follow a word that points to itself."""

    def chase(loads: int) -> int:
        worker = f"worker: setzi $m0, state; setzi $m3, {loads}"
        worker += repeat("ld32 $m0, $m0, $mzero, 0") + "exitz $mzero\n.data\nstate: .word state"
        return int(run_timed(Machine(target, 1), LAUNCH, after=worker)["cycles"][0])

    return (chase(200) - chase(100)) / 100


def word_copy(target: str) -> float:
    timed = "setzi $m0, word; ld32 $m1, $m0, $mzero, 0; st32 $m1, $m0, $mzero, 1"
    data = ".data\nword: .word 7, 0\n.output copy, i32[1], word + 4"
    result = run_timed(Machine(target, 1), timed, after=data)
    assert_array_equal(result["copy"], [7])
    return float(result["cycles"][0])


def matmul_profile(target: str, x: Floats, w: Floats, bits: int, *flags: str) -> dict[str, Any]:
    """Through the compiler."""
    dtype = np.dtype(f"float{bits}")
    node = helper.make_node("MatMul", ["x", "w"], ["y"], "product")
    with tempfile.TemporaryDirectory() as folder:
        model, program = Path(folder, "product.onnx"), Path(folder, "product.ipux")
        model.write_bytes(one_node_model(node, x.astype(dtype), {"w": w.astype(dtype)}))
        run_ipusim("compile", model, "-o", program, "--target", target, *flags)
        return checked_profile(program, x.astype(dtype), {"y": (x @ w).astype(dtype)})


def amp(target: str, rows: int) -> float:
    options = ["--option", "partialsType=half", "--option", "use128BitConvUnitLoad=true"]
    x, w = small_integers(rows, 16), small_integers(16, 16)
    return float(matmul_profile(target, x, w, 16, "--tiles", "1", *options)["cycles"]["compute"])


def product(target: str, size: int, bits: int) -> float:
    x, w = small_integers(2, size, size)
    return chip_cycles(matmul_profile(target, x, w, bits))
