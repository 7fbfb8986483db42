// Each tile holds a row of x. It fetches the next tile's row, and adds it to its own:
//
//   y[t] = x[t] + x[(t + 1) % TILES]
//
//   ipusim asm examples/assembly/ring_add.s -o out/ring_add.ipux --tiles 4
//   ipusim run out/ring_add.ipux --random-inputs --output-dir out

.equ PAIRS, 4                       // of floats, for each worker
.equ ROW, 2 * PAIRS * WORKERS
.equ LONGEST_FLIGHT, 400            // cycles: more than any word takes to cross the chip

.input  x, f32[TILES, ROW], own
.output y, f32[TILES, ROW], sum

.entry
.step read, host
        sync host

// A compiler would time each listener to the cycle. With one sender to hear, it is enough to
// start listening early and to stop late.
.step pass_rows, exchange, op=ring_add
        sync internal
        delaypic 0, next
        delayxpic 0, (TILE + 1) % TILES
        delay LONGEST_FLIGHT / 2
        send ROW, own
        delay LONGEST_FLIGHT
        delayxpic 0, NO_SOURCE
        sync receive

.step add_rows, op=ring_add, flops=TILES * ROW
        setzi $m0, add_share
        setzi $m1, own
        runall $m0, $m1, 2 * PAIRS  // each worker's vertex base is its share of the row
        setzi $m2, 1
        put $HOST_TRANSFER, $m2
        sync local

.step write, host
        sync host
        exitz $mzero

// A worker. The three pointers are offsets from its vertex base.
add_share:
        setzi $m0, 0
        setzi $m1, next - own
        setzi $m2, sum - own
.align 8
        { rpt PAIRS, (done - loop) / 8 - 1; fnop }
loop:   { ld64step $a0:1, $mvertex_base, $m0+=, 1; fnop }
        { ld64step $a2:3, $mvertex_base, $m1+=, 1; fnop }
        { nop; f32v2add $a0:1, $a0:1, $a2:3 }
        { st64step $a0:1, $mvertex_base, $m2+=, 1; fnop }
done:   exitz $mzero

.data
own:    .space 4 * ROW
next:   .space 4 * ROW
sum:    .space 4 * ROW
