// Cycles derived on paper. The supervisor's latency is 6, and worker n has the cycles 6k + n.
#include "tests/sim/core/directed_cases.h"
#include "tests/sim/core/test_tile.h"

namespace ipusim::testing {
namespace {

/// `runall` issues in cycle 6, so workers 1 to 5 start in 7 to 11, and worker 0 in 12. Each then
/// has a slot every 6 cycles, so with n slots each the last is in cycle 6n + 6.
std::string on_all_workers(const std::string& supervisor, const std::string& body) {
  return "setzi $m0, worker; runall $m0, $m15, 0\n" + supervisor + "\n.align 8\nworker:\n" + body;
}

/// The barrier stops the tile in cycle 0 and releases it in 100.
std::string in_exchange(const std::string& code) { return "sync internal\n" + code; }

}  // namespace

std::vector<ProgramCase> timing_cases() {
  return {
      {"independent instructions", "setzi $m0, 1; setzi $m1, 2; nop; exitz $m15", "end @3"},
      {"a result is seen 6 cycles later", "setzi $m0, 1; nop; add $m1, $m0, 1; exitnz $m1",
       "end @12"},
      {"a taken branch", "bri on; nop; on: exitz $m15", "end @6"},
      {"a branch not taken", "brnz $m15, on; on: exitz $m15", "end @1"},
      // brnzdec issues in 6, 12 and 18, and falls through the last time.
      {"a loop", "setzi $m0, 2; top: brnzdec $m0, top; exitz $m15", "end @19"},
      {"a CSR write", "put $FP_ICTL, $m15; exitz $m15", "end @6"},
      {"a delay", "delay 41; exitz $m15", "end @42"},
      {"weight loads",
       "setzi $m0, 0x80000; put $CCCSLOAD, $m0; ld128putcs 0; ld128putcs 2; ld64putcs 4\n"
       "ld64putcs 5; ld64putcs 63; get $m0, $CCCSLOAD; put $HOST_TRANSFER, $m0; sync host; exitz "
       "$m15",
       "transfer 524344 @29, end @129"},
      {"the tile's number and the cycle counter",
       "delay 9; get $m0, $COUNT_L; get $m1, $TILE_ID; mul $m0, $m0, $m1\n"
       "put $HOST_TRANSFER, $m0; sync host; exitz $m15",
       "transfer 30 @29, end @129"},

      {"the end waits for the workers", on_all_workers("exitz $m15", "nop; nop; exitz $m15"),
       "end @25"},
      {"a local sync", on_all_workers("sync local; exitz $m15", "exitnz $m15"), "end @19"},
      {"a barrier waits for the workers", on_all_workers("sync internal; exitz $m15", "exitz $m15"),
       "barrier @13, end @113"},
      // 1 + 10 * 2 + 1 slots.
      {"a repeat costs only its body",
       on_all_workers("exitz $m15",
                      "{ rpt 10, 1; fnop }; { nop; fnop }; { nop; fnop }; exitz $m15"),
       "end @139"},
      // 1 + 4 * (1 + 1) + 1 slots.
      {"a worker's branch costs one slot",
       on_all_workers("exitz $m15", "setzi $m0, 3; top: nop; brnzdec $m0, top; exitz $m15"),
       "end @67"},
      // 3 + 3 + 5 + 4 + 3 + 6 + 5 + 5 slots, the last with the exit.
      {"slow float instructions",
       on_all_workers(
           "exitz $m15",
           "f32div $a0, $a0, $a0; f32oox $a0, $a0; f32sqrt $a0, $a0; f32oorx $a0, $a0\n"
           "f32exp $a0, $a0; f32ln $a0, $a0; f32tanh $a0, $a0; { exitz $m15; f32sigm $a0, $a0 }"),
       "end @211"},
      // Worker 0 has cycles 12, 18 and 24. The supervisor's eight nops take 7 to 11 and 13 to 15.
      {"the supervisor has the slots that no worker owns",
       "setzi $m0, worker; run $m0, $m15, 0; nop; nop; nop; nop; nop; nop; nop; nop\n"
       ".step late\nexitz $m15; worker: nop; nop; exitz $m15",
       "step 0 @25, end @25"},
      {"a worker's slot is not the supervisor's",
       "setzi $m0, worker; run $m0, $m15, 0; nop; nop; nop; nop; nop\n"
       ".step sixth\nnop; exitz $m15; worker: nop; nop; exitz $m15",
       "step 0 @13, end @25"},
      // Worker 1 ends in cycle 7, so the supervisor has its next slot, 13, and starts worker 0.
      {"a launch waits for a free worker",
       on_all_workers("run $m0, $m15, 0; exitz $m15", "exitz $m15"), "end @19"},
      {"steps in a loop", "setzi $m0, 1\n.step a\ntop: nop\n.step b\nbrnzdec $m0, top; exitz $m15",
       "step 0 @1, step 1 @6, step 0 @12, step 1 @13, end @14"},

      {"sends", in_exchange("delay 4; send 3, 0x80000; sendoff 100; sync receive; exitz $m15"),
       "barrier @0, send 3 from 0x80000 @105, send 100 from 0x8000c @108, receive @208, end @209"},
      {"a wide send takes a cycle for 8 bytes, and its continuation is wide too",
       in_exchange("send64 3, 0x80000; sendoff 2; sync receive; exitz $m15"),
       "barrier @0, send 3 wide from 0x80000 @100, send 2 wide from 0x80018 @103, receive @105, "
       "end @106"},
      {"the receive side changes as an instruction ends",
       in_exchange(
           "delayxpic 0, 2; delaypic 9, 0x90000; delayxpic 3, NO_SOURCE; sync receive; exitz $m15"),
       "barrier @0, listen to 2 @101, listen to 32767 @115, point at 0x90000 @111, receive @115, "
       "end @116"},
      {"merged forms keep sending",
       in_exchange("send 1, 0x80000; sendxpic 2, 1; sendpic 5, 0x90000; sync receive; exitz $m15"),
       "barrier @0, send 1 from 0x80000 @100, send 2 from 0x80004 @101, send 5 from 0x8000c @103, "
       "listen to 1 @103, point at 0x90000 @108, receive @108, end @109"},
  };
}

std::vector<ProgramCase> fault_cases() {
  // `run` issues in cycle 7, so the worker's slots are 12, 18, 24 and so on. m13 is 0x60000.
  const auto worker = [](const char* name, const std::string& body, const std::string& kind,
                         int cycle) {
    return ProgramCase{name, on_one_worker(body), kind + " in worker 0 @" + std::to_string(cycle)};
  };
  const std::string exchange_clash = "barrier @0, exchange clash in supervisor @";
  return {
      worker("a load below memory", "ld32 $m0, $m15, $m15, 0", "bad address", 12),
      worker("a load past memory",
             "setzi $m0, 0xE7FFC; ld32 $m1, $m0, $m15, 0; ld32 $m1, $m0, $m15, 1", "bad address",
             24),
      worker("an address that wraps", "add $m0, $m15, -8; ld64 $a0:1, $m0, $m15, 0", "bad address",
             18),
      worker("a store to code", "setzi $m0, worker; st32 $m0, $m0, $m15, 0", "bad address", 18),
      worker("128 bits from the plain region", "ld128 $a0:3, $m13, $m15, 0", "bad address", 12),
      worker("misalignment", "setzi $m0, 4; ld64 $a0:1, $m13, $m0, 0", "misaligned access", 18),
      worker("one plain bank",
             "add $m2, $m13, 8; tapack $m0:1, $m13, $m2, $m15; ld2x64pace $a0:1, $a2:3, $m0:1+=, "
             "$m15, 0",
             "bank clash", 24),
      // The pointers are one word apart, and then two.
      worker("one interleaved bank",
             "setzi $m2, 0x80000; add $m3, $m2, 8; tapack $m0:1, $m3, $m15, $m2\n"
             "ldst64pace $a0:1, $a2:3, $m0:1+=, $m15, 0b0100; ldst64pace $a0:1, $a2:3, $m0:1+=, "
             "$m15, 0",
             "bank clash", 36),
      // The ninth store is the first past the end.
      worker("a loop that runs off memory",
             "setzi $m0, 0xE7FC0; rpt 20, 0; { st64step $a0:1, $m15, $m0+=, 1; fnop }",
             "bad address", 72),
      worker("no instruction", "nop; .word 0", "bad instruction", 18),
      worker("a supervisor's instruction", "sync local", "bad instruction", 12),
      worker("two writes of a register", ".word 0x97000FD0, 0x7F000000  // ld32 $a0 and setzi $a0",
             "bad instruction", 12),
      worker("a branch in a loop body", "nop; rpt 2, 0; { bri worker; fnop }", "bad instruction",
             24),
      worker("a loop body that is no bundle", "nop; rpt 2, 0; nop; nop", "bad instruction", 24),
      worker("a misaligned loop body", "rpt 2, 0; { nop; fnop }", "bad instruction", 12),
      worker("too many passes", "setzi $m0, 65536; rpt $m0, 0; { nop; fnop }", "bad operand", 18),
      worker("a supervisor's CSR", "get $m0, $TILE_ID", "bad operand", 12),
      worker("running off the code", "nop", "bad program counter", 18),
      worker("a jump into data", "br $m13", "bad program counter", 18),
      worker("a jump between words", "setzi $m0, worker + 2; br $m0", "bad program counter", 24),
      worker("a float trap", "setzi $a0, 1; uput $FP_CTL, $a0; f32div $a0, $a15, $a15",
             "floating-point exception", 24),
      worker("a trap", "trap 7", "trap", 12),
      {"16 units on a tile with 8", on_one_worker("f32sisov2amp $a0:1, $a2, $a4:5, 0"),
       "bad instruction in worker 0 @12", "mk1"},
      // Worker 4 traps in its fourth slot; the others loop for ever, or would trap later.
      {"the earliest fault",
       on_all_workers(
           "exitz $m15",
           "get $m0, $WSR; add $m1, $m0, -4; brz $m1, now; brz $m0, .; nop; now: trap 0"),
       "trap in worker 4 @28"},
      {"a supervisor's fault before a worker's",
       "setzi $m0, worker; run $m0, $m15, 0; delay 9; trap 0; worker: nop; trap 0",
       "trap in supervisor @17"},
      {"a worker's fault before the supervisor's",
       "setzi $m0, worker; run $m0, $m15, 0; delay 11; trap 0; worker: nop; trap 0",
       "trap in worker 0 @18"},

      {"floats on the supervisor", "f32add $a0, $a0, $a0", "bad instruction in supervisor @0"},
      {"a bundle on the supervisor", "nop; { nop; fnop }", "bad instruction in supervisor @1"},
      {"runall with a worker active",
       "setzi $m0, w; run $m0, $m15, 0; runall $m0, $m15, 0; w: exitz $m15",
       "workers still active in supervisor @7"},
      {"weights with a worker active", "setzi $m0, w; run $m0, $m15, 0; ld64putcs 0; w: exitz $m15",
       "workers still active in supervisor @7"},
      {"a weight word too far",
       "setzi $m0, 0x60000; put $CCCSLOAD, $m0; ld64putcs 30; ld64putcs 31; ld64putcs 32",
       "bad operand in supervisor @14", "mk1"},
      {"weights past memory",
       "setzi $m0, 0xE7FF0; put $CCCSLOAD, $m0; ld64putcs 0; ld64putcs 1; ld64putcs 2",
       "bad address in supervisor @14"},
      {"a send with no barrier", "send 1, 0x80000", "exchange clash in supervisor @0"},
      {"a send after a store",
       in_exchange("setzi $m0, 0x80000; st32 $m0, $m0, $m15, 0; send 1, 0x80000"),
       exchange_clash + "107"},
      {"a load in an exchange", in_exchange("send 1, 0x80000; ld32 $m0, $m15, $m15, 0"),
       exchange_clash + "101"},
      {"a launch in an exchange", in_exchange("delayxpic 0, 0; run $m0, $m0, 0"),
       exchange_clash + "101"},
      {"a barrier in an exchange", in_exchange("send 2, 0x80000; sync internal"),
       exchange_clash + "102"},
      {"the end in an exchange", in_exchange("send 2, 0x80000; exitz $m15"),
       exchange_clash + "102"},
      {"nothing to continue", in_exchange("sendoff 1"), exchange_clash + "100"},
      {"a send past memory", in_exchange("send 2, 0xE7FFC"),
       "barrier @0, bad address in supervisor @100"},
      {"receiving into code", in_exchange("delaypic 0, 0x4C000"),
       "barrier @0, bad address in supervisor @100"},
      {"a tile that is not there", in_exchange("delayxpic 0, 4"),
       "barrier @0, bad operand in supervisor @100"},
  };
}

}  // namespace ipusim::testing
