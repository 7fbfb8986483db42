// c = a + b on the workers of one tile. docs/tutorials/vector-add.md explains it.
.include "host.s"

PAIRS = 8                           // of floats, for each worker
LENGTH = 2 * PAIRS * WORKERS

.tiles 0
.input  a, f32[LENGTH], a
.input  b, f32[LENGTH], b
.output c, f32[LENGTH], c

.data
a:      .space 4 * LENGTH
b:      .space 4 * LENGTH
c:      .space 4 * LENGTH

.text
.entry
        transfer read, 0
.step add, op=vector_add, flops=LENGTH
.owns c
        setzi $m0, worker
        setzi $m1, a
        runall $m0, $m1, 2 * PAIRS  // worker n gets a + n * 2 * PAIRS words as its vertex base
        sync local                  // waits for the workers
        transfer write, 1
        exitz $mzero

worker: setzi $m0, 0                // the offsets of its shares of a, b and c
        setzi $m1, b - a
        setzi $m2, c - a
.align 8
        { rpt PAIRS, (done - loop) / 8 - 1; fnop }
loop:   { ld64step $a0:1, $mvertex_base, $m0+=, 1; fnop }
        { ld64step $a2:3, $mvertex_base, $m1+=, 1; fnop }
        { nop; f32v2add $a0:1, $a0:1, $a2:3 }
        { st64step $a0:1, $mvertex_base, $m2+=, 1; fnop }
done:   exitz $mzero
