#include <algorithm>
#include <array>
#include <cstring>

#include "graph/proto/external_data.h"
#include "graph/proto/proto.h"
#include "graph/proto/wire.h"
#include "graph/scalars.h"
#include "graph/shapes.h"
#include "support/error.h"
#include "support/text.h"

namespace ipusim::onnx {
namespace {

// Field numbers.
enum TensorField : uint8_t {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};
enum SparseField : uint8_t { kSparseValues = 1, kSparseIndices = 2, kSparseDims = 3 };

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype;
  TensorField list = kInt32Data;  ///< holds the elements when they are not raw bytes
};

/// In the order of ONNX's numbers.
constexpr std::array<ElementType, 17> kElementTypes{{
    {"UNDEFINED"},
    {"FLOAT", DType::F32, kFloatData},
    {"UINT8", DType::U8},
    {"INT8", DType::I8},
    {"UINT16", DType::U16},
    {"INT16", DType::I16},
    {"INT32", DType::I32},
    {"INT64", DType::I64, kInt64Data},
    {"STRING"},
    {"BOOL", DType::Bool},
    {"FLOAT16", DType::F16},
    {"DOUBLE", DType::F64, kDoubleData},
    {"UINT32", DType::U32, kUint64Data},
    {"UINT64", DType::U64, kUint64Data},
    {"COMPLEX64"},
    {"COMPLEX128"},
    {"BFLOAT16"},
}};

/// A sparse tensor is expanded, so all but small ones must be in proportion to the file.
constexpr int64_t kMaxElementsPerSparseValue = 4096;

struct TensorFields {
  std::string name;
  Shape dims;
  int64_t element_type = 0;
  bool external = false;
  ExternalData::Entries external_entries;
  std::string_view raw;
  std::map<uint32_t, std::vector<int64_t>> lists;  ///< by field number
};

std::pair<std::string, std::string> read_entry(std::string_view bytes) {
  enum : uint8_t { kKey = 1, kValue };
  std::pair<std::string, std::string> entry;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() == kKey) entry.first = field.text();
    if (field.number() == kValue) entry.second = field.text();
  });
  return entry;
}

TensorFields read_tensor_fields(std::string_view bytes) {
  TensorFields tensor;
  for_each_field(bytes, [&](const Field& field) {
    const uint32_t number = field.number();
    if (number == kDims) field.append_to(tensor.dims);
    if (number == kDataType) tensor.element_type = field.integer();
    if (number == kName) tensor.name = field.text();
    if (number == kRawData) tensor.raw = field.bytes();
    if (number == kDataLocation) tensor.external = field.integer() != 0;
    if (number == kExternalData) tensor.external_entries.insert(read_entry(field.bytes()));
    if (number == kFloatData) field.append_to(tensor.lists[number], Field::Encoding::Fixed32);
    if (number == kDoubleData) field.append_to(tensor.lists[number], Field::Encoding::Fixed64);
    if (number == kInt32Data || number == kInt64Data || number == kUint64Data) {
      field.append_to(tensor.lists[number]);
    }
  });
  return tensor;
}

HostTensor decode_inline(TensorFields& fields, const TensorType& type) {
  const int64_t count = element_count(type.shape);
  const int size = size_of(type.dtype);
  const std::vector<int64_t>& list = fields.lists[kElementTypes[fields.element_type].list];
  const int64_t bytes = fields.raw.empty() ? std::ssize(list) * size : std::ssize(fields.raw);
  if (bytes != count * size) {
    fail("{} needs {} bytes of data, but it has {}", to_string(type), count * size, bytes);
  }

  HostTensor tensor = HostTensor::zeros(type);
  if (fields.raw.empty()) {
    for (int64_t i = 0; i < count; ++i) store_integer(tensor, i, list[i]);
  } else {
    std::memcpy(tensor.bytes.data(), fields.raw.data(), bytes);
  }
  return tensor;
}

HostTensor decode(TensorFields& fields, ExternalData& external) {
  const TensorType type{to_dtype(fields.element_type), fields.dims};
  check_shape(type.shape);
  HostTensor tensor =
      fields.external ? external.read(fields.external_entries, type) : decode_inline(fields, type);
  if (type.dtype == DType::Bool) {
    for (std::byte& flag : tensor.bytes) flag = std::min(flag, std::byte{1});
  }
  return tensor;
}

/// `indices` holds either row-major offsets, or one row of coordinates for each value.
HostTensor expand_sparse(const HostTensor& values, const HostTensor& indices, const Shape& shape,
                         ExternalData& external) {
  check_shape(shape);
  const int64_t count = element_count(values.type.shape);
  const Shape limits = indices.type.shape.size() == 1 ? Shape{element_count(shape)} : shape;
  if (indices.type.dtype != DType::I64 ||
      element_count(indices.type.shape) != count * std::ssize(limits)) {
    fail("sparse indices {} do not place {} values in {}", to_string(indices.type), count,
         to_string(shape));
  }
  const int size = size_of(values.type.dtype);
  if (element_count(shape) > count * kMaxElementsPerSparseValue &&
      !external.take_from_allowance(element_count(shape) * size)) {
    fail(
        "expanding {} to {} passes the {} MiB allowed for tensors with under one value in {} "
        "elements: store it dense",
        counted(count, "value"), to_string(shape), ExternalData::kAllowanceBytes >> 20,
        with_commas(kMaxElementsPerSparseValue));
  }

  HostTensor dense = HostTensor::zeros({values.type.dtype, shape});
  const int64_t* coordinate = indices.as<int64_t>().data();
  for (int64_t i = 0; i < count; ++i) {
    int64_t offset = 0;
    for (const int64_t limit : limits) {
      if (*coordinate < 0 || *coordinate >= limit) {
        fail("the sparse index {} lies outside {}", *coordinate, to_string(shape));
      }
      offset = offset * limit + *coordinate++;
    }
    std::memcpy(&dense.bytes[offset * size], &values.bytes[i * size], size);
  }
  return dense;
}

TensorProto value_or_problem(const std::string& name, const std::function<HostTensor()>& make) {
  try {
    return {name, std::make_shared<const HostTensor>(make()), {}};
  } catch (const Error& error) {
    return {name, nullptr, error.what()};
  }
}

}  // namespace

DType to_dtype(int64_t element_type) {
  const bool named = element_type >= 0 && element_type < std::ssize(kElementTypes);
  if (named) {
    if (const std::optional<DType> dtype = kElementTypes[element_type].dtype) return *dtype;
  }
  fail("the element type {} is not supported: use FLOAT, FLOAT16, DOUBLE, BOOL or an integer type",
       named ? std::string(kElementTypes[element_type].name) : std::to_string(element_type));
}

const std::shared_ptr<const HostTensor>& TensorProto::usable_value(const std::string& what) const {
  if (!value) fail("{}: {}", what, problem);
  return value;
}

TensorProto parse_tensor_proto(std::string_view bytes, ExternalData& external) {
  TensorFields fields = read_tensor_fields(bytes);
  return value_or_problem(fields.name, [&] { return decode(fields, external); });
}

TensorProto parse_sparse_tensor_proto(std::string_view bytes, ExternalData& external) {
  TensorFields values;
  TensorFields indices;
  Shape shape;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() == kSparseValues) values = read_tensor_fields(field.bytes());
    if (field.number() == kSparseIndices) indices = read_tensor_fields(field.bytes());
    if (field.number() == kSparseDims) field.append_to(shape);
  });
  return value_or_problem(values.name, [&] {
    return expand_sparse(decode(values, external), decode(indices, external), shape, external);
  });
}

DType declared_dtype(const ValueInfoProto& value, std::string_view role) {
  if (value.element_type == 0) fail("the {} '{}' is not declared as a tensor", role, value.name);
  try {
    return to_dtype(value.element_type);
  } catch (const Error& error) {
    fail("the {} '{}': {}", role, value.name, error.what());
  }
}

}  // namespace ipusim::onnx
