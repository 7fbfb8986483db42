#include "traces/profile_reader.h"

#include <nlohmann/json.hpp>

#include "isa/target_fields.h"
#include "support/arithmetic.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"
#include "traces/json_schema.h"
#include "traces/profile.h"

namespace ipusim {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kSchema =
#include "embedded/profile_schema.inc"
    ;
constexpr std::string_view kAdvice = "'ipusim run --profile FILE' writes one";

void check_length(const Json& list, size_t length, std::string_view what) {
  if (list.size() != length) fail("{} has {} entries, but needs {}", what, list.size(), length);
}

void check_lengths(const Json& object, std::initializer_list<const char*> keys, size_t length,
                   std::string_view what) {
  for (const char* key : keys) check_length(object[key], length, fmt::format("{}.{}", what, key));
}

void check_index(const Json& index, size_t count, std::string_view what) {
  if (index.get<size_t>() >= count)
    fail("{} is {}, but must be below {}", what, index.dump(), count);
}

void check_indices(const Json& indices, size_t count, std::string_view what) {
  for (const Json& index : indices) check_index(index, count, what);
}

void check_parts_add_up(const Json& cycles) {
  long double sum = 0;
  for (const char* part : {"compute", "exchange", "sync", "host"})
    sum += cycles[part].get<long double>();
  if (sum != cycles["total"].get<long double>()) {
    fail("cycles.total is {}, but its parts add up to {:.0f}", cycles["total"].dump(), sum);
  }
}

void check_plan(const Json& plan, size_t tiles) {
  const size_t names = plan["names"].size();
  const size_t steps = plan["steps"]["names"].size();
  check_lengths(plan["steps"], {"chip_bytes", "most_tile_bytes"}, steps, "a memory plan's steps");
  check_lengths(
      plan["tiles"],
      {"variable_bytes", "gap_bytes", "code_bytes", "state_bytes", "peak_step", "largest"}, tiles,
      "a memory plan's tiles");
  check_indices(plan["tiles"]["peak_step"], steps, "a tile's peak_step");
  check_index(plan["fullest_tile"], tiles, "fullest_tile");
  for (const Json& pairs : plan["tiles"]["largest"]) {
    for (const Json& pair : pairs) check_index(pair[0], names, "a variable's name");
  }
  for (const Json& variable : plan["fullest_tile_variables"]) {
    check_index(variable["name"], names, "a variable's name");
    check_index(variable["first_step"], steps, "a variable's first_step");
    check_index(variable["last_step"], steps, "a variable's last_step");
  }
}

void check_timeline(const Json& timeline, int tiles, size_t steps) {
  check_index(timeline["tiles_per_row"], tiles + 1, "tiles_per_row");
  const size_t rows = ceil_div(tiles, timeline["tiles_per_row"].get<int>());
  for (const Json& superstep : timeline["supersteps"]) {
    check_lengths(superstep, {"exchange_ends", "arrivals"}, rows, "a superstep");
  }
  const Json& path = timeline["path"];
  check_lengths(path, {"starts", "cycles"}, path["steps"].size(), "a timeline's path");
  check_indices(path["steps"], steps, "a step of a timeline's path");
}

/// Printing recurses, so a value that is not flat must not get that far.
Target target_of(const Json& fields) {
  Json known = Json::object();
  for (const auto& [name, field] : fields.items()) {
    if (field.is_structured()) fail("a field of its target is an {}", field.type_name());
    // A later release may add fields.
    if (name == "name" || find_target_field(name) != nullptr) known[name] = field;
  }
  return parse_target(known.dump(), "in it");
}

/// What a schema cannot say.
void check_references(const Json& profile) {
  const Target target = target_of(profile["target"]);
  check_parts_add_up(profile["cycles"]);
  check_length(profile["ipus"], target.ipus, "ipus");
  check_length(profile["timelines"], target.ipus, "timelines");
  const Json& memory = profile["memory"];
  check_lengths(memory, {"peak_tile_bytes", "code_tile_bytes"}, target.total_tiles(), "memory");
  check_lengths(profile["tile_cycles"], {"compute", "exchange"}, target.total_tiles(),
                "tile_cycles");
  check_lengths(profile["floorplan"], {"tile_columns", "tile_rows"}, target.tiles, "floorplan");
  for (const Json& step : profile["steps"]) {
    check_index(step["ipu"], target.ipus, "a step's ipu");
    if (step["op_index"].is_null()) continue;
    check_index(step["op_index"], profile["ops"].size(), "a step's op_index");
  }
  for (const Json& plan : memory["plans"]) check_plan(plan, target.tiles);
  for (const Json& timeline : profile["timelines"]) {
    check_timeline(timeline, target.tiles, profile["steps"].size());
  }
}

Json parse(const std::string& text, const std::string& path) {
  try {
    // The parser would stop at a zero byte, and take what came before for the whole file.
    if (text.find('\0') != std::string::npos) fail("'{}' is not a profile: it is not text", path);
    return Json::parse(text);
  } catch (const Json::exception& error) {
    constexpr size_t kLongest = 200;
    const std::string_view what = error.what();
    fail("'{}' is damaged, or is not a profile: {}\nhint: {}", path,
         printable(what.substr(what.find(' ') + 1, kLongest)), kAdvice);
  }
}

void check_kind(const Json& profile, const std::string& path) {
  if (!profile.contains("format") || profile["format"] != kProfileFormat) {
    fail("'{}' is not a profile: {}\nhint: {}", path,
         profile.contains("traceEvents") ? "it is a trace"
                                         : R"(it lacks "format": "ipusim-profile")",
         kAdvice);
  }
  if (!profile.contains("version") || !profile["version"].is_number()) return;
  if (profile["version"].get<double>() > kProfileVersion) {
    fail("'{}' is a profile of version {}, but this ipusim reads version {}; use a newer ipusim",
         path, profile["version"].dump(), kProfileVersion);
  }
}

}  // namespace

std::string read_profile(const std::string& path) {
  std::string text = read_text_file(path);
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) text = normalize_text(text);
  const Json profile = parse(text, path);
  check_kind(profile, path);
  try {
    check_against_schema(profile, Json::parse(kSchema));
    check_references(profile);
  } catch (const Error& error) {
    fail("the profile '{}' is damaged: {}\nhint: {} again", path, printable(error.what()), kAdvice);
  }
  return text;
}

}  // namespace ipusim
