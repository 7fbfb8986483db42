// Targets as JSON.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <utility>

#include "isa/target.h"
#include "isa/target_fields.h"
#include "support/error.h"
#include "support/paths.h"
#include "support/text.h"

namespace ipusim {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kFormat = "ipusim-target";
constexpr int kVersion = 1;
constexpr std::string_view kDefaultBase = "mk2";
constexpr std::string_view kHeaderKeys[] = {"format", "version", "base", "name"};
constexpr size_t kLargestFile = 1 << 16;

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t best = std::min({diagonal + (letter != b[j]), row[j] + 1, row[j + 1] + 1});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

[[noreturn]] void refuse_key(const std::string& key) {
  std::vector<std::string_view> known(std::begin(kHeaderKeys), std::end(kHeaderKeys));
  for (const TargetField& field : target_fields()) known.push_back(field.name);
  const auto distance = [&](std::string_view name) { return edit_distance(to_lower(key), name); };
  const std::string_view nearest = std::ranges::min(known, {}, distance);
  if (2 * distance(nearest) <= nearest.size()) {
    fail("unknown field '{}'; did you mean '{}'?", printable(key), nearest);
  }
  fail("unknown field '{}'; the fields are {}", printable(key), fmt::join(known, ", "));
}

std::string text_of(const Json& file, const char* key, std::string_view fallback) {
  if (!file.contains(key)) return std::string(fallback);
  if (!file[key].is_string())
    fail("{} must be a string, not a JSON {}", key, file[key].type_name());
  return file[key].get<std::string>();
}

double number_of(const Json& file, const std::string& key) {
  if (!file[key].is_number())
    fail("{} must be a number, not a JSON {}", key, file[key].type_name());
  return file[key].get<double>();
}

Json parse_object(std::string_view text) {
  // The parser would stop at a zero byte, and take what came before for the whole file.
  if (text.find('\0') != std::string_view::npos) fail("it is not text; save it as UTF-8");
  std::set<std::string> keys;
  const auto check_part = [&](int depth, Json::parse_event_t event, Json& part) {
    if (depth == 1 && event == Json::parse_event_t::key &&
        !keys.insert(part.get<std::string>()).second) {
      fail("the field '{}' is given twice", printable(part.get<std::string>()));
    }
    if (depth > 2) fail("values are nested too deeply; a target holds only numbers and strings");
    return true;
  };
  try {
    Json file = Json::parse(text, check_part, /*allow_exceptions=*/true,
                            /*ignore_comments=*/true);
    if (!file.is_object()) fail(R"(expected an object such as {{"base": "mk2", "tiles": 368}})");
    return file;
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    fail("not valid JSON: {}", what.substr(what.find(' ') + 1));
  }
}

Target base_of(const Json& file) {
  const std::string format = text_of(file, "format", kFormat);
  if (format != kFormat) fail("format is '{}', but must be '{}'", format, kFormat);
  if (file.contains("version") && number_of(file, "version") != kVersion) {
    fail("version is {}, but this ipusim reads version {}", number_of(file, "version"), kVersion);
  }
  const std::string base = text_of(file, "base", kDefaultBase);
  const Target* preset = find_target_preset(base);
  if (!preset)
    fail("unknown base '{}'; the presets are {}", printable(base),
         fmt::join(target_presets(), ", "));
  return *preset;
}

Target changed_by(const Json& file, Target target) {
  Target given = target;
  std::vector<const TargetField*> fields;
  for (const auto& item : file.items()) {
    if (std::ranges::count(kHeaderKeys, item.key()) != 0) continue;
    const TargetField* field = find_target_field(item.key());
    if (!field) refuse_key(item.key());
    field->set(given, number_of(file, item.key()));
    fields.push_back(field);
  }
  // Derive first, so that what the file states wins.
  target = with_tile_bytes(with_tiles(with_clock(target, given.clock_hz), given.tiles),
                           given.tile_bytes);
  for (const TargetField* field : fields) field->set(target, field->get(given));
  target.name = text_of(file, "name", target.name);
  validate(target);
  return target;
}

}  // namespace

Target parse_target(std::string_view json, const std::string& source) {
  try {
    const Json file = parse_object(json);
    return changed_by(file, base_of(file));
  } catch (const Error& error) {
    fail("target {}: {}", source, error.what());
  }
}

Target with_fields(Target target, std::string_view json) {
  return changed_by(parse_object(json), std::move(target));
}

Target load_target(const std::string& name_or_path) {
  if (const Target* preset = find_target_preset(name_or_path)) return *preset;
  std::error_code ignored;
  std::ifstream file(name_or_path, std::ios::binary);
  if (!file || std::filesystem::is_directory(name_or_path, ignored)) {
    fail("target '{}' is neither a preset ({}) nor a JSON file that can be read", name_or_path,
         fmt::join(target_presets(), ", "));
  }
  OverwriteGuard::note_input(name_or_path);
  std::string text(kLargestFile + 1, '\0');
  file.read(text.data(), std::ssize(text));
  text.resize(static_cast<size_t>(file.gcount()));
  if (text.size() > kLargestFile) {
    fail("target {}: over {} bytes, too long for a target file", name_or_path, kLargestFile);
  }
  return parse_target(normalize_text(text), name_or_path);
}

std::string to_json(const Target& target) {
  Json file = {{"format", kFormat}, {"version", kVersion}, {"name", target.name}};
  for (const TargetField& field : target_fields()) {
    std::visit([&](auto member) { file[std::string(field.name)] = target.*member; }, field.member);
  }
  return file.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace ipusim
