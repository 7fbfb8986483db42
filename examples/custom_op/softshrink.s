// Moves each element towards 0 by the attribute `lambd`, and no further: x - clamp(x, -lambd, lambd).
.if in0_type != F32 | lambd_type != F32
        .error "Softshrink takes an f32 tensor and a float lambd"
.endif
        ld32 $m0, $mvertex_base, $mzero, in0
        ld32 $m1, $mvertex_base, $mzero, out
        ld32 $m2, $mvertex_base, $mzero, out_size
        ld32 $a2, $mvertex_base, $mzero, lambd
        f32sub $a3, $azero, $a2
        get $m3, $WSR                   // worker w takes elements w, w + WORKERS and so on
next:   cmpult $m4, $m3, $m2
        brz $m4, done
        ld32 $a0, $m0, $mzero, $m3
        f32min $a1, $a0, $a2
        f32max $a1, $a1, $a3
        f32sub $a0, $a0, $a1
        st32 $a0, $m1, $mzero, $m3
        add $m3, $m3, WORKERS
        bri next
done:   exitz $mzero
