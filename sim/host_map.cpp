#include "sim/host_map.h"

#include <string_view>
#include <vector>

#include "support/error.h"
#include "support/text.h"

namespace ipusim::host_map {
namespace {

/// `name_of` gives null for an item that does not count.
template <typename Item, typename NameOf>
uint32_t index_named(const std::vector<Item>& items, const std::string& name, std::string_view what,
                     NameOf name_of) {
  std::vector<std::string> names;
  for (uint32_t index = 0; index < items.size(); ++index) {
    const std::string* candidate = name_of(items[index]);
    if (!candidate) continue;
    if (*candidate == name) return index;
    names.push_back(*candidate);
  }
  fail("there is no {} '{}'; the program has {}", what, printable(name), quoted_list(names));
}

uint64_t address_of_stream(const Executable& executable, const std::string& name, bool is_input) {
  const auto name_of = [&](const Stream& stream) {
    return stream.is_input == is_input ? &stream.mapping.name : nullptr;
  };
  return stream_address(
      index_named(executable.streams, name, is_input ? "input" : "output", name_of));
}

constexpr auto kOwnName = [](const auto& item) { return &item.name; };

}  // namespace

uint64_t input_address(const Executable& executable, const std::string& name) {
  return address_of_stream(executable, name, true);
}

uint64_t output_address(const Executable& executable, const std::string& name) {
  return address_of_stream(executable, name, false);
}

uint64_t variable_address(const Executable& executable, const std::string& name) {
  return variable_address(variable_number(executable, name));
}

uint32_t variable_number(const Executable& executable, const std::string& name) {
  return index_named(executable.variables, name, "variable", kOwnName);
}

uint32_t entry_point_number(const Executable& executable, const std::string& name) {
  return index_named(executable.entry_points, name, "entry point", kOwnName);
}

}  // namespace ipusim::host_map
