// The median of each 3x3 window. `window` is `rows` + 2 rows of `columns` + 2 pixels, and `out` is
// `rows` rows of `columns`. Worker w takes rows w, w + WORKERS and so on.

// Puts three registers in rising order. It uses $a3.
.macro order low, middle, high
        f32min $a3, \low, \middle
        f32max \middle, \low, \middle
        f32min \low, $a3, \high
        f32max $a3, $a3, \high
        f32max \high, \middle, $a3
        f32min \middle, \middle, $a3
.endm

// Loads one column of the window at $m0, in order.
.macro column index, low, middle, high
        ld32 \low, $m0, $mzero, \index
        ld32 \middle, $m0, $m4, \index
        ld32 \high, $m0, $m5, \index
        order \low, \middle, \high
.endm

        ld32 $m2, $mvertex_base, $mzero, columns
        add $m4, $m2, 2
        mul $m4, $m4, 4                 // bytes to the window's next row
        mul $m5, $m4, 2                 // and to the one after
        get $m6, $WSR                   // the row

row:    ld32 $m7, $mvertex_base, $mzero, rows
        cmpult $m7, $m6, $m7
        brz $m7, done
        ld32 $m0, $mvertex_base, $mzero, window
        mul $m7, $m6, $m4
        add $m0, $m0, $m7
        ld32 $m1, $mvertex_base, $mzero, out
        mul $m7, $m6, $m2
        mul $m7, $m7, 4
        add $m1, $m1, $m7
        add $m3, $m2, -1

pixel:  column 0, $a4, $a6, $a5
        column 1, $a0, $a7, $a2
        f32max $a4, $a4, $a0
        f32min $a5, $a5, $a2
        column 2, $a0, $a1, $a2
        f32max $a4, $a4, $a0            // the largest of the lows
        f32min $a5, $a5, $a2            // the smallest of the highs
        order $a6, $a1, $a7             // the median of the middles
        order $a4, $a1, $a5             // and the median of those three
        st32step $a1, $mzero, $m1+=, 1
        add $m0, $m0, 4
        brnzdec $m3, pixel

        add $m6, $m6, WORKERS
        bri row
done:   exitz $mzero
