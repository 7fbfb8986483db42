"""Short sources that expand without end."""

from pathlib import Path

import pytest

from harness.capped import capped
from harness.command import assert_refusal


def macros(depth, body="m{0}"):
    """Each uses the next, as `body` says."""
    lines = [f".macro m{i}\n{body.format(i + 1)}\n.endm" for i in range(depth - 1)]
    return "\n".join([*lines, f".macro m{depth - 1}\n.endm", "m0", "exitz $mzero"])


def includes(depth):
    for i in range(depth):
        Path(f"{i}.s").write_text(f'.include "{i + 1}.s"' if i + 1 < depth else "exitz $mzero")
    return '.include "0.s"'


def assemble(source, *flags):
    Path("main.s").write_text(source)
    return capped("asm", "main.s", "-o", "main.ipux", *flags)


@pytest.mark.parametrize("nest", [macros, includes])
def test_expansions_nest_64_deep(nest):
    assert assemble(nest(64)).returncode == 0
    assert_refusal(assemble(nest(65)), "nested more than 64 deep")


REFUSALS = {
    "repetitions": (".rept 65537\n.endr", "from 0 to 65536"),
    "tokens": (macros(60, "m{0}; m{0}"), "more than 1,000,000 tokens"),
    "statements": (".rept 65536\nnop; nop; nop\n.endr", "more than 150,000 statements"),
    "included text": ('.rept 17\n.include "comment.s"\n.endr', "more than 16 MiB"),
    "brackets": (".word " + "(" * 100_000, "nested too deeply"),
    "constants": (
        "".join(f".equ k{i}, k{i + 1}\n" for i in range(10_000)) + ".equ k10000, 1\n.word k0",
        "through too many constants",
    ),
    "space": (".zero 1 << 30", "does not fit"),
    "entry points": (".rept 1001, i\n.entry e\\i\nnop\n.endr", "more than 1,000 entry points"),
    "all tiles": (".rept 9999\nnop\n.endr", "more than 100,000,000 statements"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refused_quickly(name):
    Path("comment.s").write_text("// " + "x" * (1 << 20))
    source, words = REFUSALS[name]
    chips = 8 if name == "all tiles" else 1
    assert_refusal(assemble(source, "--ipus", chips), "main.s:", words)
