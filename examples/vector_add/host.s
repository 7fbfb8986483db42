// Runs one transfer between the host and the tiles: 0 for the inputs, 1 for the outputs.
// Use it in that order, since HOST_TRANSFER starts at 0. It changes $m0.
.macro transfer name, number
  .if \number != 0
        setzi $m0, \number
        put $HOST_TRANSFER, $m0
  .endif
  .step \name, host
        sync host
.endm
