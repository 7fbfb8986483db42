#include "support/host_memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include <initializer_list>

namespace ipusim {

int64_t host_memory_bytes() {
  static const int64_t bytes = [] {
    int64_t least = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
    for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
      rlimit limit{};
      if (getrlimit(resource, &limit) == 0 && limit.rlim_cur < static_cast<rlim_t>(least)) {
        least = static_cast<int64_t>(limit.rlim_cur);
      }
    }
    return least;
  }();
  return bytes;
}

}  // namespace ipusim
