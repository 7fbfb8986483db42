#include "traces/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "support/text.h"

namespace ipusim {
namespace {

using Json = nlohmann::json;

std::string text_of(const Json& value) {
  if (value.is_number_integer()) return with_commas(value.get<int64_t>());
  if (value.is_number()) return fmt::format("{:g}", value.get<double>());
  const std::string text = value.is_string() ? value.get<std::string>() : "";
  return text.empty() ? "none" : printable(text);
}

/// The name comes last, so that no name can upset the columns.
std::string row(int64_t before, int64_t after, std::string_view name) {
  const int64_t change = after - before;
  const std::string share = change == 0 || before == 0
                                ? ""
                                : fmt::format("{:+.1f} %", 100.0 * static_cast<double>(change) /
                                                               static_cast<double>(before));
  return fmt::format("{:>14} {:>14} {:>14} {:>10}  {}\n", with_commas(before), with_commas(after),
                     (change > 0 ? "+" : "") + with_commas(change), share, name);
}

std::string heading(std::string_view title) {
  return fmt::format("{:>14} {:>14} {:>14} {:>10}  {}\n", "before", "after", "change", "", title);
}

std::string changed_field(const Json& before, const Json& after, const std::string& key) {
  const Json old_value = before.value(key, Json());
  const Json new_value = after.value(key, Json());
  if (old_value == new_value) return "";
  return fmt::format("    {}: {} -> {}\n", key, text_of(old_value), text_of(new_value));
}

std::string target_changes(const Json& before, const Json& after) {
  std::string text;
  for (const auto& field : before.items()) text += changed_field(before, after, field.key());
  return text.empty() ? "The target is the same.\n\n" : "The target differs:\n" + text + '\n';
}

std::string total_changes(const Json& before, const Json& after) {
  std::string text = heading("Run");
  const auto add = [&](std::string_view name, const auto& figure) {
    text += row(figure(before), figure(after), name);
  };
  for (const char* part : {"total", "compute", "exchange", "sync", "host"}) {
    add(fmt::format("{} cycles", part),
        [&](const Json& profile) { return profile["cycles"][part].get<int64_t>(); });
  }
  add("nanoseconds", [](const Json& profile) {
    const double seconds =
        profile["cycles"]["total"].get<double>() / profile["target"]["clock_hz"].get<double>();
    return std::llround(std::min(seconds * 1e9, 1e18));
  });
  for (const char* key : {"instructions", "flops", "supersteps"}) {
    add(key, [&](const Json& profile) { return profile[key].get<int64_t>(); });
  }
  add("bytes on the fullest tile", [](const Json& profile) {
    return std::ranges::max(profile["memory"]["peak_tile_bytes"].get<std::vector<int64_t>>());
  });
  return text;
}

/// One side is null if only the other run has the op.
struct OpPair {
  const Json* before = nullptr;
  const Json* after = nullptr;
};

int64_t cycles_of(const Json* op) { return op != nullptr ? (*op)["cycles"].get<int64_t>() : 0; }

/// Ops match by name and type. Those that share both match in order.
std::vector<OpPair> match_ops(const Json& before, const Json& after) {
  using Key = std::pair<std::string, std::string>;
  const auto key = [](const Json& op) {
    return Key(op["name"].get<std::string>(), op["type"].get<std::string>());
  };
  std::vector<OpPair> pairs;
  std::map<Key, std::deque<size_t>> unmatched;
  for (const Json& op : before) {
    unmatched[key(op)].push_back(pairs.size());
    pairs.push_back({&op});
  }
  for (const Json& op : after) {
    std::deque<size_t>& waiting = unmatched[key(op)];
    if (waiting.empty()) {
      pairs.push_back({nullptr, &op});
    } else {
      pairs[waiting.front()].after = &op;
      waiting.pop_front();
    }
  }
  return pairs;
}

/// Empty if nothing changed.
std::string op_change(const OpPair& pair) {
  const auto [before, after] = pair;
  const Json& op = before != nullptr ? *before : *after;
  std::string name = fmt::format("{} ({})", text_of(op["name"]), text_of(op["type"]));
  std::string details;
  if (before == nullptr || after == nullptr) {
    name += before == nullptr ? ", added" : ", removed";
  } else {
    for (const char* key : {"tiles", "flops", "exchanged_bytes", "precision", "plan"}) {
      details += changed_field(*before, *after, key);
    }
    if (details.empty() && cycles_of(before) == cycles_of(after)) return "";
  }
  return row(cycles_of(before), cycles_of(after), name) + details;
}

std::string op_changes(const Json& before, const Json& after) {
  std::vector<OpPair> pairs = match_ops(before, after);
  std::ranges::stable_sort(pairs, std::greater{}, [](const OpPair& pair) {
    return std::abs(cycles_of(pair.after) - cycles_of(pair.before));
  });
  std::string text;
  int64_t same = 0;
  for (const OpPair& pair : pairs) {
    const std::string change = op_change(pair);
    same += change.empty() ? 1 : 0;
    text += change;
  }
  if (text.empty()) return "No op changed.\n";
  return heading("Cycles of ops, the largest change first") + text +
         fmt::format("Unchanged: {}\n", counted(same, "op"));
}

}  // namespace

std::string diff_profiles(std::string_view before, std::string_view after) {
  const Json a = Json::parse(before);
  const Json b = Json::parse(after);
  return target_changes(a["target"], b["target"]) + total_changes(a, b) + '\n' +
         op_changes(a["ops"], b["ops"]);
}

}  // namespace ipusim
