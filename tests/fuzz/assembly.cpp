// Assembly. What assembles must be a valid executable, which can be saved and listed.
#include "isa/assembler.h"
#include "isa/disassembler.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ipusim;
  using namespace ipusim::testing;
  static const Target target = with_ipus(with_tiles(load_target("mk2"), 2), 2);
  const std::string_view source = text_of(data, size);
  // No file is read: one that is included is the second half of the input.
  const auto include = [&](const std::string&) { return std::string(source.substr(size / 2)); };
  Executable program;
  if (!is_accepted([&] { program = assemble(source, target, "fuzz.s", include); })) {
    is_accepted([&] { assemble_codelet(source, target, "fuzz.s", {{"COUNT", 4}}, include); });
    return 0;
  }
  ensure(deserialize(serialize(program), "its copy") == program, "a program loads as it was saved");
  ensure(assemble(disassemble(program), target, "listing.s", {}) == program,
         "a listing assembles to the same program");
  return 0;
}
