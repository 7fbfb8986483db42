#include "support/dtype.h"

#include <array>

namespace ipusim {
namespace {

struct Facts {
  std::string_view name;
  int bytes;
  DType on_device;
};

// In the order of the enumeration.
constexpr std::array<Facts, kDTypeCount> kFacts{{
    {"f32", 4, DType::F32},
    {"f16", 2, DType::F16},
    {"i32", 4, DType::I32},
    {"u32", 4, DType::U32},
    {"bool", 1, DType::Bool},
    {"f64", 8, DType::F32},
    {"i64", 8, DType::I32},
    {"u64", 8, DType::U32},
    {"i8", 1, DType::I32},
    {"u8", 1, DType::U32},
    {"i16", 2, DType::I32},
    {"u16", 2, DType::U32},
}};

const Facts& facts(DType dtype) { return kFacts.at(static_cast<size_t>(dtype)); }

}  // namespace

std::string_view to_string(DType dtype) { return facts(dtype).name; }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 0; i < kFacts.size(); ++i) {
    if (kFacts[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

int size_of(DType dtype) { return facts(dtype).bytes; }

bool is_float(DType dtype) {
  return dtype == DType::F32 || dtype == DType::F16 || dtype == DType::F64;
}

DType device_type(DType dtype) { return facts(dtype).on_device; }

}  // namespace ipusim
