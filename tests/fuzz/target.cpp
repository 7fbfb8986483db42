// Target files, and what is derived from a target.
#include "isa/target.h"

#include "exchange/topology.h"
#include "support/text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ipusim;
  using namespace ipusim::testing;
  Target target;
  const auto parse = [&] {
    target = parse_target(normalize_text(text_of(data, size)), "the file");
  };
  if (!is_accepted(parse)) return 0;
  validate(target);
  ensure(parse_target(to_json(target), "its copy") == target, "a target reads back the same");
  const Topology topology(target);
  const int latency = topology.latency(0, target.tiles - 1);
  ensure(latency > 0 && latency <= topology.latency_bound(), "a word takes a bounded time");
  return 0;
}
