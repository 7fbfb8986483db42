// Multiplies the f32 tensor `x` by the scalar `factor`, in place. docs/codelets.md uses it.
        ld32 $m0, $mvertex_base, $mzero, x
        ld32 $m1, $mvertex_base, $mzero, x_size
        ld32 $a1, $mvertex_base, $mzero, factor
        get $m2, $WSR                   // worker w takes elements w, w + WORKERS and so on
next:   cmpult $m3, $m2, $m1
        brz $m3, done
        ld32 $a0, $m0, $mzero, $m2
        f32mul $a0, $a0, $a1
        st32 $a0, $m0, $mzero, $m2
        add $m2, $m2, WORKERS
        bri next
done:   exitz $mzero
