#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ipusim {

/// Element types that files and models use. Executables store these numbers.
enum class DType : uint8_t {
  F32 = 0,
  F16 = 1,
  I32 = 2,
  U32 = 3,
  Bool = 4,
  F64 = 5,
  I64 = 6,
  U64 = 7,
  I8 = 8,
  U8 = 9,
  I16 = 10,
  U16 = 11,
};
inline constexpr int kDTypeCount = 12;

/// "f32", "i64", "bool" and so on.
std::string_view to_string(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

/// Bytes of one element on the host.
int size_of(DType dtype);

bool is_float(DType dtype);

/// The type that stands in for `dtype` on the device: f32, f16, i32, u32 or bool.
DType device_type(DType dtype);

/// Bytes of one element in tile memory. A bool is a whole word, 0 or 1.
inline int device_size_of(DType dtype) { return dtype == DType::F16 ? 2 : 4; }

}  // namespace ipusim
