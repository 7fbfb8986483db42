#pragma once

#include <nlohmann/json_fwd.hpp>

namespace ipusim {

/// Throws Error about the first part of `value` that breaks `schema`, by its path. It knows the
/// keywords of profile.schema.json: $ref within the file, type, enum, minimum, maximum, required,
/// properties, items, minItems and maxItems.
void check_against_schema(const nlohmann::json& value, const nlohmann::json& schema);

}  // namespace ipusim
