#include "traces/json_schema.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "support/error.h"

namespace ipusim {
namespace {

using Json = nlohmann::json;

struct Mismatch {
  std::string problem;
  std::string path;  ///< grows from its end, so that a good file never pays for it
};

std::string shown(const Json& value) {
  constexpr size_t kLongest = 40;
  if (value.is_structured()) return fmt::format("an {}", value.type_name());
  const std::string text = value.dump(-1, ' ', /*ensure_ascii=*/true);
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

bool has_type(const Json& value, const Json& type) {
  if (type.is_array()) {
    return std::ranges::any_of(type, [&](const Json& one) { return has_type(value, one); });
  }
  const auto& name = type.get_ref<const std::string&>();
  return name == "integer" ? value.is_number_integer() : name == value.type_name();
}

/// The library's own comparison wraps a large unsigned number round to a negative one.
bool is_less(const Json& a, const Json& b) { return a.get<long double>() < b.get<long double>(); }

bool obeys(const Json& value, std::string_view keyword, const Json& rule) {
  if (keyword == "type") return has_type(value, rule);
  if (keyword == "enum") return std::find(rule.begin(), rule.end(), value) != rule.end();
  if (keyword == "minimum") return !value.is_number() || !is_less(value, rule);
  if (keyword == "maximum") return !value.is_number() || !is_less(rule, value);
  if (keyword == "minItems") return !value.is_array() || value.size() >= rule.get<size_t>();
  if (keyword == "maxItems") return !value.is_array() || value.size() <= rule.get<size_t>();
  return true;
}

class Checker {
 public:
  explicit Checker(const Json& root) : definitions_(root.at("$defs")) {}

  std::optional<Mismatch> check(const Json& value, const Json& schema) const {
    for (const auto& [keyword, rule] : schema.get_ref<const Json::object_t&>()) {
      if (!obeys(value, keyword, rule)) {
        return Mismatch{
            fmt::format("is {}, which breaks the rule {}: {}", shown(value), keyword, rule.dump())};
      }
      if (auto mismatch = check_parts(value, keyword, rule)) return mismatch;
    }
    return {};
  }

 private:
  std::optional<Mismatch> check_parts(const Json& value, std::string_view keyword,
                                      const Json& rule) const {
    if (keyword == "$ref") {
      const auto& pointer = rule.get_ref<const std::string&>();
      return check(value, definitions_.at(pointer.substr(pointer.rfind('/') + 1)));
    }
    if (keyword == "items" && value.is_array()) return check_items(value, rule);
    if (keyword == "properties" && value.is_object()) return check_properties(value, rule);
    if (keyword != "required" || !value.is_object()) return {};
    for (const Json& name : rule) {
      const auto& key = name.get_ref<const std::string&>();
      if (!value.contains(key)) return Mismatch{"is missing", "." + key};
    }
    return {};
  }

  std::optional<Mismatch> check_items(const Json& array, const Json& schema) const {
    for (size_t i = 0; i < array.size(); ++i) {
      if (const auto found = check(array[i], schema)) {
        return Mismatch{found->problem, fmt::format("[{}]{}", i, found->path)};
      }
    }
    return {};
  }

  std::optional<Mismatch> check_properties(const Json& object, const Json& schemas) const {
    for (const auto& [key, schema] : schemas.get_ref<const Json::object_t&>()) {
      if (!object.contains(key)) continue;
      if (const auto found = check(object[key], schema)) {
        return Mismatch{found->problem, fmt::format(".{}{}", key, found->path)};
      }
    }
    return {};
  }

  const Json& definitions_;
};

}  // namespace

void check_against_schema(const Json& value, const Json& schema) {
  if (const auto mismatch = Checker(schema).check(value, schema)) {
    fail("{} {}", mismatch->path.empty() ? "it" : mismatch->path.substr(1), mismatch->problem);
  }
}

}  // namespace ipusim
