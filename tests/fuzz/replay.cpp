// Stands in for libFuzzer: runs a fuzz target once on each file named.
#include <cstdio>

#include "support/files.h"
#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t* /*data*/, size_t size, size_t /*max_size*/) { return size; }

int main(int argc, char** argv) {
  if (argc < 2) {
    fmt::print(stderr, "usage: {} FILE...\n", argv[0]);
    return 2;
  }
  for (const char* path : std::span(argv + 1, argv + argc)) {
    fmt::print(stderr, "{}\n", path);
    const std::vector<std::byte> file = ipusim::read_file(path);
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(file.data()), file.size());
  }
}
