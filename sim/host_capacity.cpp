#include "sim/host_capacity.h"

#include <algorithm>
#include <set>

#include "support/error.h"
#include "support/host_memory.h"
#include "support/text.h"

namespace ipusim {
namespace {

void check_host_holds(int64_t bytes, std::string_view what) {
  if (bytes <= host_memory_bytes()) return;
  fail("{} take {} MiB, which is more than this computer's {} MiB of memory", what,
       with_commas(bytes >> 20), with_commas(host_memory_bytes() >> 20));
}

}  // namespace

void check_host_holds_images(const Executable& executable) {
  int64_t bytes = 0;
  for (const TileImage& image : executable.tiles) {
    for (const Segment& segment : image.segments) {
      bytes += std::ssize(executable.blobs[segment.blob].bytes);
    }
  }
  check_host_holds(bytes, "the code and data of the program's tiles");
}

void check_host_holds_streams(const Executable& executable, const EntryPoint& entry) {
  int64_t bytes = 0;
  for (const uint32_t index : std::set(entry.streams.begin(), entry.streams.end())) {
    const HostMapping& mapping = executable.streams[index].mapping;
    bytes += element_count(mapping.type.shape) *
             std::max(size_of(mapping.type.dtype), device_size_of(mapping.device_dtype));
  }
  check_host_holds(bytes, "the program's inputs and outputs");
}

}  // namespace ipusim
