#include "support/tensor.h"

#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "support/strided.h"
#include "tests/catch.h"

namespace ipusim {
namespace {

template <typename T>
HostTensor tensor_of(DType dtype, const std::vector<T>& values) {
  HostTensor tensor = HostTensor::zeros({dtype, {std::ssize(values)}});
  std::ranges::copy(values, tensor.as<T>().begin());
  return tensor;
}

TEST_CASE("shapes are counted, and absurd ones refused") {
  CHECK(element_count({}) == 1);
  CHECK(element_count({2, 0, 3}) == 0);
  CHECK(row_major_strides({2, 3, 4}) == Shape{12, 4, 1});
  CHECK(to_string(TensorType{DType::F16, {2, 3}}) == "f16[2,3]");
  CHECK_THROWS_WITH(element_count({2, -1}), contains("negative"));
  CHECK_THROWS_WITH(element_count({1LL << 40, 1LL << 40}), contains("too many"));
  CHECK_THROWS_WITH(HostTensor::zeros({DType::F32, {1LL << 50}}), contains("memory"));
}

TEST_CASE("a double is rounded to f16 once") {
  // 2049 is halfway between 2048 (0x6800) and 2050; f32 cannot see the 1e-9.
  const auto doubles =
      tensor_of<double>(DType::F64, {2049, 2049 + 1e-9, 2051 - 1e-9, 1e300, -1e-300});
  CHECK(convert(doubles, DType::F16, "x") ==
        tensor_of<uint16_t>(DType::F16, {0x6800, 0x6801, 0x6801, 0x7c00, 0x8000}));
}

TEST_CASE("integers must fit") {
  CHECK(to_device_storage(tensor_of<int64_t>(DType::I64, {INT32_MIN, INT32_MAX}), "x") ==
        tensor_of<int32_t>(DType::I32, {INT32_MIN, INT32_MAX}));
  CHECK_THROWS_WITH(to_device_storage(tensor_of<int64_t>(DType::I64, {0, 1LL << 31}), "ids"),
                    contains("ids: element 1 is 2147483648"));
  CHECK_THROWS(convert(tensor_of<int32_t>(DType::I32, {-1}), DType::U32, "x"));
  CHECK_THROWS(convert(tensor_of<float>(DType::F32, {2147483648.0F}), DType::I32, "x"));
  CHECK_THROWS(convert(tensor_of<float>(DType::F32, {std::nanf("")}), DType::I32, "x"));
}

TEST_CASE("bools are words of 0 or 1 on the device") {
  CHECK(to_device_storage(tensor_of<uint8_t>(DType::Bool, {0, 1, 255}), "x") ==
        tensor_of<uint32_t>(DType::U32, {0, 1, 1}));
}

TEST_CASE("a strided copy equals an element-by-element one") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const int size = 1 << random() % 4;
    Shape shape(random() % 4);
    for (int64_t& count : shape) count = random() % (random() % 3 == 0 ? 70 : 5);
    const int64_t total = element_count(shape);
    const Shape strides = row_major_strides(shape);

    // The source is a random permutation of the axes, some reversed and some broadcast.
    std::vector<size_t> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    std::vector<CopyLoop> loops(shape.size());
    int64_t stride = 1;
    for (const size_t axis : order) {
      loops[axis] = {shape[axis], stride * Shape{1, 1, 1, -1, 0}[random() % 5], strides[axis]};
      stride *= shape[axis];
    }
    std::vector<std::byte> source((2 * total + 1) * size);
    for (std::byte& byte : source) byte = static_cast<std::byte>(random());
    const std::byte* middle = source.data() + total * size;

    std::vector<std::byte> expected(total * size);
    for (int64_t i = 0; i < total; ++i) {
      int64_t from = 0;
      for (const CopyLoop& loop : loops) from += i / loop.to_stride % loop.count * loop.from_stride;
      std::memcpy(&expected[i * size], middle + from * size, size);
    }
    std::vector<std::byte> copied(total * size);
    strided_copy(middle, copied.data(), loops, size);
    REQUIRE((copied == expected));
  }
}

}  // namespace
}  // namespace ipusim
