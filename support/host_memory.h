#pragma once

#include <cstdint>
#include <string>

namespace ipusim {

/// The most that this process could hold: the computer's memory, or its own limit if that is less.
int64_t host_memory_bytes();

/// The least memory limit of the control groups that a file like /proc/self/cgroup lists, and of
/// those above them, as mounted in `folder`. It is INT64_MAX if there is none.
int64_t control_group_limit(const std::string& list_path, const std::string& folder);

}  // namespace ipusim
