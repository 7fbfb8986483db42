// y = x * x, one element on each tile.
.input  x, i32[TILES], value
.output y, i32[TILES], value

.entry
        sync host                 // transfer 0 brings x
        setzi $m0, square
        setzi $m1, value
        run $m0, $m1, 0
        setzi $m2, 1
        put $HOST_TRANSFER, $m2
        sync local
        sync host                 // transfer 1 takes y
        exitz $mzero

square: ld32 $m0, $mvertex_base, $mzero, 0
        mul $m0, $m0, $m0
        st32 $m0, $mvertex_base, $mzero, 0
        exitz $mzero

.data
value:  .zero 4
