"""Codelets for tests, and runs on both engines."""

import ipusim
from harness.command import ENGINES, assert_same_bits
from harness.package import assert_clean


def each_word(body, *operands):
    """A codelet that shares the words of `out` among the workers.

    `body` finds a word of each operand in $a0, $a1 and so on, and leaves its result in $a0.
    """
    loads = "".join(
        f"ld32 $m0, $mvertex_base, $mzero, {name}\nld32 $a{number}, $m0, $mzero, $m3\n"
        for number, name in enumerate(operands)
    )
    return f"""
        ld32 $m1, $mvertex_base, $mzero, out
        ld32 $m2, $mvertex_base, $mzero, out_size
        .if out_type == F16
        add $m2, $m2, 1
        shr $m2, $m2, 1
        .endif
        get $m3, $WSR
next:   cmpult $m4, $m3, $m2
        brz $m4, done
        {loads}
        {body}
        st32 $a0, $m1, $mzero, $m3
        add $m3, $m3, WORKERS
        bri next
done:   exitz $mzero
"""


def typed_add(x, y):
    """Adds two aux registers into $a0, in the type of `out`."""
    return f"""
        .if out_type == F32
        f32add $a0, {x}, {y}
        .elseif out_type == F16
        f16v2add $a0, {x}, {y}
        .else
        atom $m5, {x}
        atom $m6, {y}
        add $m5, $m5, $m6
        st32 $m5, $m1, $mzero, $m3
        ld32 $a0, $m1, $mzero, $m3
        .endif
"""


def run(program, **inputs):
    """The engines must agree on every bit and every cycle, and the checker finds nothing."""
    results = []
    for engine in ENGINES:
        with ipusim.Device(program, engine, check=engine == "reference") as device:
            results.append(device.run(inputs))
    fast, reference = results
    assert_clean(reference)
    for name, value in fast.outputs.items():
        assert_same_bits(value, reference.outputs[name])
    assert fast.profile == reference.profile
    assert not [step for step in fast.profile["steps"] if step["name"].startswith("unmarked")]
    return fast
