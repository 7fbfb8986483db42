#include "support/host_memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <initializer_list>

namespace ipusim {
namespace {

/// A container sees only the top of its group's path, so folders may be missing.
int64_t least_from_group_up(const std::string& folder, std::string group, const char* file) {
  int64_t least = INT64_MAX;
  while (true) {
    int64_t limit = 0;  // the file holds a number, or "max"
    if (std::ifstream(folder + group + file) >> limit) least = std::min(least, limit);
    const size_t slash = group.rfind('/');
    if (slash == std::string::npos) return least;
    group.resize(slash);
  }
}

}  // namespace

int64_t control_group_limit(const std::string& list_path, const std::string& folder) {
  int64_t least = INT64_MAX;
  std::ifstream list(list_path);
  for (std::string id, controller, group; std::getline(list, id, ':') &&
                                          std::getline(list, controller, ':') &&
                                          std::getline(list, group);) {
    if (controller.empty()) {  // version 2 has one tree for all controllers
      least = std::min(least, least_from_group_up(folder, group, "/memory.max"));
    } else if (controller == "memory") {
      least =
          std::min(least, least_from_group_up(folder + "/memory", group, "/memory.limit_in_bytes"));
    }
  }
  return least;
}

int64_t host_memory_bytes() {
  static const int64_t bytes = [] {
    int64_t least = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
    for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
      rlimit limit{};
      if (getrlimit(resource, &limit) == 0 && limit.rlim_cur < static_cast<rlim_t>(least)) {
        least = static_cast<int64_t>(limit.rlim_cur);
      }
    }
    return std::min(least, control_group_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
  }();
  return bytes;
}

}  // namespace ipusim
