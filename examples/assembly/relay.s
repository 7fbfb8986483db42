// Sixteen words go from the host to the first chip, over the IPU-Links to the last, and back to
// the host. The comments count cycles for Mk2 and two chips.
//
//   ipusim asm examples/assembly/relay.s --ipus 2 -o out/relay.ipux
//   ipusim run out/relay.ipux --random-inputs

LAST = (IPUS - 1) * TILES

.interleaved
words:  .space 64                 // at the same address on every tile

.tiles 0
.input  x, i32[16], words
.link   words, 16, LAST, words
.step   read, host
        sync host                 // 1, the barrier's 150, and 11,717 + 3 for the host: 11,871
.step   relay, exchange
        sync external             // 1, the global sync's 600, and 197 + 16 for the link: 12,685
        exitz $mzero

.tiles LAST
.output y, i32[16], words
        setzi $m0, 1
        put $HOST_TRANSFER, $m0
.step   relay, exchange
        sync external             // waits until 12,685
.step   write, host
        sync host                 // 11,871 again: 24,556
        exitz $mzero              // 24,557
