// The numeric fields of a Target as data, shared by its checks and its file format.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

#include "isa/target.h"

namespace ipusim {

struct TargetField {
  std::string_view name;
  std::variant<int Target::*, uint32_t Target::*, double Target::*> member;
  double min = 0;
  double max = 0;

  bool is_integer() const { return !std::holds_alternative<double Target::*>(member); }
  double get(const Target& target) const;

  /// Throws Error if the field cannot take `value`.
  void check(double value) const;
  void set(Target& target, double value) const;
};

std::span<const TargetField> target_fields();

/// Null if there is none of that name.
const TargetField* find_target_field(std::string_view name);
const Target* find_target_preset(std::string_view name);

/// `target` with another clock. The host link and the IPU-Links keep their latencies in seconds.
Target with_clock(Target target, double clock_hz);

/// `target` changed as a target file with these fields changes its base. Throws Error.
Target with_fields(Target target, std::string_view json);

}  // namespace ipusim
