// Each worker should fill its four words with its own number. docs/debugging.md finds the bug.
WIDTH = 4

.tiles 0
.output stripes, i32[WIDTH * WORKERS], stripes

.data
stripes: .space 4 * WIDTH * WORKERS

.text
.entry
.step fill, op=paint
.owns stripes
        setzi $m0, worker
        setzi $m1, stripes
        runall $m0, $m1, WIDTH
        setzi $m0, 1
        put $HOST_TRANSFER, $m0
.step write, host
        sync host
        exitz $mzero

worker: get $m0, $WSR
        setzi $m1, 0
        setzi $m2, WIDTH
loop:   st32step $m0, $mvertex_base, $m1+=, 1
        brnzdec $m2, loop
        exitz $mzero
